"""Runs in a worker: a saved Paddle program, and its export.

Paddle Inference runs it, since ``paddle.jit.load`` would unpickle a file that lies beside it.
"""

from __future__ import annotations

import inspect
import json
import math
import os
import re
import shutil
import struct
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import paddle2onnx
from google.protobuf.message import DecodeError
from paddle import inference
from paddle.base.proto.framework_pb2 import ProgramDesc, VarType

from parity.arrays import Tensors
from parity.errors import ParityError, RefusalError
from parity.frameworks.dataflow import Dataflow, Noted
from parity.frameworks.lowering import DEFAULT_OPSET, Names, Signature

GPU_POOL_MIB = 100
"""What a predictor takes at first. It takes more as it needs it."""

_WEIGHT = re.compile(r"(.+)\.[wb]_\d+.*")
_JSON_DTYPES = {"f16": "float16", "f32": "float32", "f64": "float64", "ui8": "uint8"}
_JSON_DTYPES |= {f"i{bits}": f"int{bits}" for bits in (8, 16, 32, 64)}
_PROTO_DTYPES = dict(
    enumerate(("bool", "int16", "int32", "int64", "float16", "float32", "float64"))
)
_PROTO_DTYPES |= {20: "uint8", 21: "int8"}
_BYTES = {"BOOL": 1, "INT8": 1, "UINT8": 1, "INT16": 2, "FP16": 2, "BF16": 2}
_BYTES |= {"INT32": 4, "FP32": 4, "INT64": 8, "FP64": 8}


def saved_files(folder: str) -> list[str]:
    """The program in a folder that ``save`` wrote to, and its parameters if it has any."""
    names = ("model.json", "model.pdmodel", "model.pdiparams")
    return [str(path) for name in names if (path := Path(folder, name)).exists()]


def configured(files: list[str]) -> Any:
    """The settings of a predictor for a program and its parameters."""
    config = inference.Config(files[0], files[1] if files[1:] else "")
    if hasattr(config, "disable_mkldnn"):  # it is on by default from 3.0
        config.disable_mkldnn()
    return config


def predict(predictor: Any, feeds: Tensors) -> list[Any]:
    """The outputs, in the program's order."""
    for name, value in feeds.items():
        predictor.get_input_handle(name).copy_from_cpu(np.ascontiguousarray(value))
    if predictor.run() is False:
        raise ParityError("Paddle Inference does not run the model")
    return [predictor.get_output_handle(n).copy_to_cpu() for n in predictor.get_output_names()]


def export(files: list[str], folder: str, opset: int | None, outputs: list[str]) -> dict[str, str]:
    """Write ``model.onnx``, and return its name for each output."""
    optimises = "optimize_tool" in inspect.signature(paddle2onnx.export).parameters
    paddle2onnx.export(
        files[0],
        files[1] if files[1:] else "",
        f"{folder}/model.onnx",
        opset_version=opset or DEFAULT_OPSET,
        auto_upgrade_opset=opset is None,
        **({"optimize_tool": "None"} if optimises else {}),  # any other choice runs pip
    )
    exported = [output.name for output in onnx.load(f"{folder}/model.onnx").graph.output]
    if len(exported) != len(outputs):
        raise RefusalError(f"the export has {len(exported)} of the model's {len(outputs)} outputs")
    return dict(zip(outputs, exported, strict=True))


class Program:
    """A program that runs op by op, with no optimising pass."""

    def __init__(self, files: list[str]) -> None:
        self._files = files
        read = _read_json if files[0].lower().endswith(".json") else _read_proto
        self._described, weights = read(Path(files[0]))
        if weights and not files[1:]:
            raise ParityError("the weights are missing: there is no .pdiparams file beside it")
        if weights:
            _verify_parameters(Path(files[1]), weights)
        self._start(gpu=False)
        self.inputs = {name: name for name in self._predictor.get_input_names()}
        self.outputs = list(self._predictor.get_output_names())

    def _start(self, *, gpu: bool) -> None:
        config = configured(self._files)
        config.switch_ir_optim(False)
        if gpu:
            config.enable_use_gpu(GPU_POOL_MIB, 0)
        self._device = "gpu" if config.use_gpu() else "cpu"
        self._predictor = inference.create_predictor(config)

    def use_gpu(self) -> None:
        """Load the program again, on the GPU."""
        self._start(gpu=True)

    def device(self) -> str:
        """The predictor's own word, since it does not tell where a tensor lies."""
        return self._device

    def signature(self) -> Signature:
        """The inputs and outputs."""
        return {"inputs": {n: self._described[n] for n in self.inputs}, "outputs": self.outputs}

    def settle(self, inputs: Mapping[str, Any]) -> None:
        """A program states every rank."""

    def run(self, feeds: Tensors) -> Tensors:
        """The native result."""
        return dict(zip(self.outputs, predict(self._predictor, feeds), strict=True))

    def inner(self, feeds: Tensors) -> list[Noted]:
        """Each op's results. Where they have no names, the latest weight tells the layer."""
        flow, layer, written = Dataflow(self.inputs), "", False
        reads: list[str] = []

        def read(op: str, name: str, tensor: Any) -> None:
            nonlocal written, layer
            if written:  # so this is the next op
                reads.clear()
            written = False
            reads.append(name)
            if weight := _WEIGHT.fullmatch(name):
                layer = weight[1]

        def write(op: str, name: str, tensor: Any) -> None:
            nonlocal written
            written, kind = True, op.removeprefix("pd_op.").partition(":")[0].rstrip("_")
            if flow.is_live(reads) and not kind.startswith("shape") and not _WEIGHT.fullmatch(name):
                where = f" in or after {layer!r}" * bool(layer) if ":" in op else f" for {name!r}"
                flow.note(name, reads, np.array(tensor), f"at the op {kind}{where}")

        predictor = Program(self._files)._predictor  # a hook cannot be removed
        predictor.register_input_hook(read)
        predictor.register_output_hook(write)
        predict(predictor, feeds)
        return flow.ending_in({name: name for name in self.outputs})

    def save(self, folder: str) -> Names:
        """Copy the files, under the names that the exporter expects."""
        program = "model.json" if self._files[0].lower().endswith(".json") else "model.pdmodel"
        for source, name in zip(self._files, (program, "model.pdiparams"), strict=False):
            shutil.copyfile(source, Path(folder, name))
        return {"inputs": self.inputs, "outputs": {name: name for name in self.outputs}}

    def export(self, folder: str, opset: int | None) -> Names:
        """Export a copy of the files."""
        self.save(folder)
        outputs = export(saved_files(folder), folder, opset, self.outputs)
        return {"inputs": self.inputs, "outputs": outputs}


def load(kind: str, files: list[str], signature: str | None, outputs: list[str] | None) -> Program:
    """A ``.json`` or ``.pdmodel`` program, and the file of its parameters if it has any."""
    return Program(files)


def _input(sizes: Any, dtype: str) -> dict[str, Any]:
    return {"shape": [None if size < 0 else size for size in sizes], "dtype": dtype}


def _read_json(path: Path) -> tuple[dict[str, Any], list[Any]]:
    """The inputs, and the shapes of the parameters."""
    ops = json.loads(path.read_bytes())["program"]["regions"][0]["blocks"][0]["ops"]
    inputs = {}
    for op in ops:
        if op["#"].endswith((".data", ".feed")):
            name = next(entry["AT"]["D"] for entry in op["A"] if entry["N"] == "name")
            kind, sizes = op["O"][0]["TT"]["D"][:2]
            dtype = kind["#"].rpartition("t_")[2]
            inputs[name] = _input(sizes, _JSON_DTYPES.get(dtype, dtype))
    stored = (op["O"]["TT"]["D"] for op in ops if op["#"] == "p")
    return inputs, [sizes for _, sizes, *_ in stored if sizes]  # an RNN's state has none, unsaved


def _read_proto(path: Path) -> tuple[dict[str, Any], list[Any]]:
    try:
        variables = ProgramDesc.FromString(path.read_bytes()).blocks[0].vars
    except (DecodeError, IndexError):
        raise ParityError(f"{path.name} is cut short or is no Paddle program") from None
    field = "dense_tensor" if hasattr(variables[0].type, "dense_tensor") else "lod_tensor"
    tensors = {v.name: getattr(v.type, field).tensor for v in variables if v.type.HasField(field)}
    inputs = {
        n: _input(t.dims, _PROTO_DTYPES.get(t.data_type, "other")) for n, t in tensors.items()
    }
    stored = (tensors[v.name] for v in variables if v.persistable and v.name in tensors)
    return inputs, [tensor.dims for tensor in stored if tensor.dims]


def _verify_parameters(path: Path, wanted: Iterable[Sequence[int]]) -> None:
    """Raise ParityError unless the file holds tensors of these sizes, which Paddle does not check.

    The file stores no names.
    """
    try:
        held = Counter(_sizes(path))
    except (struct.error, DecodeError, KeyError, OSError, OverflowError, ValueError):
        return  # Paddle's own reader has the last word on what this one cannot read
    needed = Counter(math.prod(shape) for shape in wanted)
    if held.total() < needed.total():
        cause = f"it holds {held.total()} tensors, and the program has {needed.total()}"
    elif missing := needed - held:
        cause = f"it holds no tensor of {next(iter(missing)):,} values"
    else:
        return
    raise ParityError(f"{path.name} is cut short or belongs to another model: {cause}")


def _sizes(path: Path) -> Iterator[int]:
    """Each tensor is a version, levels of offsets, another version, a description and the data."""
    with path.open("rb") as file:
        while head := file.read(12):
            for _ in range(struct.unpack("<IQ", head)[1]):
                file.seek(struct.unpack("<Q", file.read(8))[0], os.SEEK_CUR)
            _, length = struct.unpack("<IH2x", file.read(8))
            tensor = VarType.TensorDesc.FromString(file.read(length))
            size = math.prod(tensor.dims)
            file.seek(max(size, 0) * _BYTES[VarType.Type.Name(tensor.data_type)], os.SEEK_CUR)
            yield size
