"""Runs in a worker: Torch-TensorRT. It is imported late, since that needs a GPU."""

from __future__ import annotations

import importlib.util
import re
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import torch

from parity.arrays import Tensors
from parity.errors import RefusalError, UnsupportedError
from parity.frameworks.lowering import Names
from parity.frameworks.pytorch.exporting import sizes_of_one
from parity.frameworks.pytorch.graph import Graph
from parity.frameworks.pytorch.program import Program
from parity.frameworks.pytorch.tensors import inference, to_array, to_tensor
from parity.targets.inside.plans import summary

_NO_WORK = re.compile(r"aten\.(sym_|_assert|clone|alias|detach)|<")  # the last is a size's sum
_SAME = 5e-5
"""The relative L2 distance up to which two float32 computations count as one."""


def tensorrt_version() -> str:
    """The release that Torch-TensorRT has loaded. Empty without a GPU."""
    advice = "the preset torch-tensorrt has it: --parity-env torch-tensorrt=torch-tensorrt"
    if importlib.util.find_spec("torch_tensorrt") is None:
        raise UnsupportedError(f"this PyTorch has no Torch-TensorRT; {advice}")
    if not torch.cuda.is_available():
        return ""
    _torch_tensorrt()  # which puts TensorRT-RTX in TensorRT's place
    return str(importlib.import_module("tensorrt").__version__)


def _torch_tensorrt() -> Any:
    """TensorRT-RTX's wheels have a `plugin` package that does not import, as its bindings lack it.

    Torch-TensorRT does without that package if it is absent, but fails on looking into it.
    """
    bindings = "tensorrt_rtx_bindings"
    if importlib.util.find_spec(bindings) and not importlib.util.find_spec(f"{bindings}.plugin"):
        modules: dict[str, Any] = sys.modules
        modules.setdefault("tensorrt.plugin", None)  # Python's mark for an absent module
    return importlib.import_module("torch_tensorrt")


def _device() -> Any:
    return torch.device("cuda", 0)


def _dtypes(values: dict[str, Any], names: dict[str, str]) -> dict[str, Any]:
    """By the model's names, which are in the program's order."""
    return {name: values[theirs].dtype for name, theirs in names.items()}


def retraced(graph: Graph, dtypes: Sequence[Any], profile: Sequence[Any]) -> tuple[Any, Any]:
    """The program and its example. Torch-TensorRT takes an engine's profile from the trace."""
    opened = [
        {
            axis: torch.export.Dim.DYNAMIC(min=least, max=most)
            for axis, (least, most) in enumerate(zip(low, high, strict=True))
            if least != most
        }
        for low, _, high in profile
    ]
    # Tracing takes a size of 1 for a constant.
    small = any(
        ends[1][axis] < 2 for ends, own in zip(profile, opened, strict=True) for axis in own
    )
    example = tuple(
        graph.adapted(torch.ones(tuple(ends[2 if small else 1]), dtype=dtype))
        for ends, dtype in zip(profile, dtypes, strict=True)
    )
    shapes = (tuple(opened),) if any(opened) else None
    return torch.export.export(graph, example, dynamic_shapes=shapes), example


class Converted:
    """The compiled module, or if ``cached`` the program that it is saved as.

    The values of the ``exposed`` nodes are outputs too.
    """

    def __init__(
        self,
        folder: str,
        names: Names,
        precision: str,
        profile: dict[str, list[list[int]]],
        settings: dict[str, Any],
        exposed: Sequence[str] = (),
        cached: bool = False,
        **_: Any,
    ) -> None:
        source, self._saved = Program(f"{folder}/model.pt2"), Path(folder, "compiled.pt2")
        self._inputs = _dtypes(source.inputs, names["inputs"])
        self._outputs = _dtypes(source.outputs, names["outputs"])
        self._outputs |= dict.fromkeys((f"/{name}" for name in exposed), torch.float32)
        self._graph = Graph(source.program, _device(), half=precision == "fp16", exposed=exposed)
        self._nodes = 0
        self._library = _torch_tensorrt()
        if cached:  # this unpickles, but only what `caches` has written
            self._module = torch.export.load(self._saved).module()
            return
        with inference(self._graph), sizes_of_one():
            shapes = [profile[name] for name in self._inputs]
            program, example = retraced(self._graph, [*self._inputs.values()], shapes)
            self._module = self._compiled(program, example, precision, settings)

    def _compiled(self, program: Any, example: Any, precision: str, settings: Any) -> Any:
        def count(part: Any) -> None:
            self._nodes += len([*working(part)])

        folder, dynamo = self._saved.parent, self._library.dynamo
        # Only under the debugger does an engine keep its layers' types for the inspector.
        debugger = dynamo.Debugger(
            "error", save_engine_profile=True, engine_builder_monitor=False, logging_dir=str(folder)
        )
        with debugger, dynamo.conversion.TRT_INTERPRETER_CALL_PRE_OBSERVER.add(count):
            module = dynamo.compile(
                program,
                arg_inputs=example,
                use_explicit_typing=True,
                disable_tf32=precision != "tf32",
                min_block_size=settings["min_nodes"],
                torch_executed_ops={*excluded(settings["exclude"])},
                workspace_size=settings["workspace"] << 20,
                optimization_level=settings["optimization_level"],
                timing_cache_path=str(folder / "timings"),
            )
        for engine in _engines(module):
            engine.disable_profiling()
        return module

    def run(self, feeds: Tensors) -> Tensors:
        """Inputs and outputs are converted out here, so that no engine consists of casts."""
        given = [self._graph.adapted(to_tensor(feeds[n], kind)) for n, kind in self._inputs.items()]
        with inference(self._graph):
            results = zip(self._outputs.items(), self._module(*given), strict=True)
        return {
            name: to_array(y.to(kind) if y.dtype == self._graph.adapted(kind) else y)
            for (name, kind), y in results
        }

    def caches(self) -> bool:
        """Save the module, if it has engines."""
        if engines := _engines(self._module):
            with sizes_of_one():
                self._library.save(self._module, str(self._saved), retrace=False)
        return bool(engines)

    def describe(self) -> dict[str, Any]:
        """The partition of the graph."""
        plans = [engine.serialized_engine for engine in _engines(self._module)]
        outside = [*working(self._module)]
        idle = bool(outside) and not self._nodes  # engines that only copy, or work out sizes
        return summary(0 if idle else len(plans), self._nodes, outside, plans)


def _engines(module: Any) -> list[Any]:
    return [part for part in module.modules() if hasattr(part, "serialized_engine")]


def working(module: Any) -> Iterator[str]:
    """The op of each node that computes, in this graph and in those that it calls."""
    for part in module.modules():
        for node in part.graph.nodes if isinstance(part, torch.fx.GraphModule) else ():
            if node.op == "call_function" and not _NO_WORK.match(str(node.target)):
                yield str(node.target)


def excluded(names: Sequence[str]) -> Iterator[str]:
    """The full name of each overload of ops such as ``aten.add`` or ``aten.add.Tensor``."""
    for name in names:
        space, op, overload, *_ = [*name.removeprefix("torch.ops.").split("."), "", ""]
        known = getattr(getattr(torch.ops, space or "aten"), op, None) if op else None
        found = [own for own in known.overloads() if overload in ("", own)] if known else []
        if not found:
            raise RefusalError(f"exclude: PyTorch has no op {name!r}; one is aten.add.Tensor")
        yield from (f"torch.ops.{space}.{op}.{own}" for own in found)


class Pairing:
    """Finds the nodes of the program that compute the tensors of its ONNX export."""

    def __init__(self, folder: str, names: Names, **_: Any) -> None:
        source = Program(f"{folder}/model.pt2")
        self._inputs = _dtypes(source.inputs, names["inputs"])
        self._graph = Graph(source.program, "cpu")

    def nodes(self, feeds: Tensors, wanted: Tensors) -> dict[str, list[str]]:
        """For each wanted tensor, the inner nodes that have its value on these inputs."""
        tensors = {name: to_tensor(value).nan_to_num().double() for name, value in wanted.items()}
        sizes = {name: tensor.norm() for name, tensor in tensors.items()}
        found: list[tuple[str, str, Any, int]] = []
        results: list[Any] = []

        def look(node: Any, value: Any) -> None:
            results.extend(value if node.op == "output" else ())
            if node.op != "call_function" or getattr(value, "dtype", None) != torch.float32:
                return
            ours = value.nan_to_num().double()
            size = ours.norm()
            for name, theirs in tensors.items():
                near = _SAME * sizes[name]
                alike = theirs.shape == ours.shape and abs(size - sizes[name]) < near
                if alike and (ours - theirs).norm() < near:
                    found.append((name, node.name, value, value._version))

        with inference(self._graph):
            self._graph.watch([to_tensor(feeds[n], kind) for n, kind in self._inputs.items()], look)
        paired: dict[str, list[str]] = {}
        for name, node, value, version in found:
            # A later op may have written over it.
            if value._version == version and not any(value is result for result in results):
                paired.setdefault(name, []).append(node)
        return paired
