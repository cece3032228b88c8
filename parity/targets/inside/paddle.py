"""Runs in a worker: Paddle Inference with TensorRT.

Paddle finds what it has cached by the folder alone, and then ignores the model that it is given.
So each conversion has a new cache folder, inside its own.
"""

from __future__ import annotations

import gc
import json
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
from paddle import inference
from paddle.base import core
from paddle.base.proto import framework_pb2

from parity.arrays import Tensors
from parity.errors import ParityError, UnsupportedError
from parity.frameworks.lowering import Names
from parity.frameworks.paddle.saved import GPU_POOL_MIB, configured, predict, saved_files
from parity.targets.inside.plans import summary

_PRECISIONS = {"fp32": "Float32", "fp16": "Half", "int8": "Int8"}
_NO_WORK = {"feed", "fetch", "data", "p", "constant", "parameter", "combine", "split"}
_NO_WORK |= {"full", "full_int_array", "shadow_feed", "shadow_output"}
_CACHE = "_opt_cache"  # 2.6 writes its calibration table here, whichever folder it is given

Profile = dict[str, list[list[int]]]


def _has_tensorrt() -> bool:
    return any(inference.get_trt_compile_version())


def tensorrt_version() -> str:
    """The release that Paddle has loaded."""
    if not _has_tensorrt():
        raise UnsupportedError(
            "this PaddlePaddle has no TensorRT; the preset paddle-trt has 2.6 with TensorRT 8.5: "
            "--parity-env paddle-trt=paddle-trt"
        )
    return ".".join(map(str, inference.get_trt_runtime_version()))


def _is_json(folder: str) -> bool:
    return saved_files(folder)[0].endswith(".json")


def _config(folder: str, precision: str, settings: dict[str, Any]) -> Any:
    """On a build without TensorRT, only the optimised-model cache is left."""
    converted = Path(folder, "converted")
    config = configured(saved_files(str(converted) if converted.exists() else folder))
    Path(folder, _CACHE).mkdir(exist_ok=True)
    config.set_optim_cache_dir(f"{folder}/{_CACHE}")
    if hasattr(config, "use_optimized_model"):
        config.use_optimized_model(True)
    if _has_tensorrt():
        config.enable_use_gpu(GPU_POOL_MIB, 0)
    if _has_tensorrt() and not _is_json(folder):
        config.enable_tensorrt_engine(
            workspace_size=settings["workspace"] << 20,
            max_batch_size=settings["max_batch"] or 1,
            min_subgraph_size=settings["min_nodes"],
            precision_mode=getattr(inference.PrecisionType, _PRECISIONS[precision]),
            use_static=True,
            use_calib_mode=precision == "int8",
        )
        config.enable_tensorrt_inspector()
        config.exp_disable_tensorrt_ops(settings["exclude"])
        if settings["max_batch"] is None:
            config.enable_tuned_tensorrt_dynamic_shape(f"{folder}/shapes.pbtxt", False)
    return config


def _feed(config: Any, names: Names, batches: list[Tensors]) -> None:
    """Run a predictor whose purpose is the file that it writes as it is destroyed."""
    predictor = inference.create_predictor(config)
    for batch in batches:
        predict(predictor, {names["inputs"][name]: value for name, value in batch.items()})
    del predictor
    gc.collect()


def convert(
    folder: str,
    names: Names,
    precision: str,
    profile: Profile,
    dtypes: dict[str, str],
    settings: dict[str, Any],
    calibration: list[Tensors],
) -> None:
    """Prepare what a predictor needs: tuned shapes and a calibration table, or a 3.x program."""
    if not _has_tensorrt():
        return
    if _is_json(folder):
        _convert_json(folder, precision, profile, dtypes, settings)
        return
    if settings["max_batch"] is None:
        tuning = configured(saved_files(folder))
        tuning.collect_shape_range_info(f"{folder}/shapes.pbtxt")
        ends = (0, 1, 1, 2)  # the most frequent shape becomes the optimum
        blanks = [{n: np.zeros(profile[n][end], dtypes[n]) for n in profile} for end in ends]
        _feed(tuning, names, blanks)
    if calibration:
        _feed(_config(folder, precision, settings), names, calibration)
        # Without a table, the next predictor would calibrate again, and so run natively.
        if not any(path.stat().st_size for path in Path(folder, _CACHE).glob("trt_calib_*")):
            raise ParityError("Paddle's calibration wrote no table")


def _convert_json(
    folder: str, precision: str, profile: Profile, dtypes: dict[str, str], settings: dict[str, Any]
) -> None:
    from paddle.tensorrt import export

    if precision == "int8" or settings["max_batch"]:
        raise UnsupportedError(
            "Paddle 3 neither calibrates a .json program nor has implicit batches"
        )
    inputs = [
        export.Input(
            min_input_shape=tuple(low),
            optim_input_shape=tuple(usual),
            max_input_shape=tuple(high),
            input_data_type=dtypes[name],
        )
        for name, (low, usual, high) in profile.items()
    ]
    # Only the constructor passes this on to the partitioner.
    config = export.TensorRTConfig(inputs=inputs, min_subgraph_size=settings["min_nodes"])
    config.precision_mode = getattr(export.PrecisionMode, precision.upper())
    config.workspace_size = settings["workspace"] << 20
    config.disable_ops = settings["exclude"] or None
    config.save_model_dir = f"{folder}/converted/model"
    export.convert(f"{folder}/model", config)


@contextmanager
def _logged(lines: list[str]) -> Iterator[None]:
    """Collect what Paddle's C++ side logs, which is its only word on using the cache."""
    with tempfile.TemporaryFile() as log:
        kept = os.dup(2)
        os.dup2(log.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(kept, 2)
            os.close(kept)
            log.seek(0)
            lines += log.read().decode(errors="replace").splitlines()
            print(*lines, sep="\n", file=sys.stderr)


class Converted:
    """A predictor. The first fills the cache, and one that is ``cached`` has to load from it."""

    def __init__(
        self,
        folder: str,
        names: Names,
        precision: str,
        settings: dict[str, Any],
        cached: bool = False,
        **_: Any,
    ) -> None:
        self._folder, self._names = folder, names
        self._config = partial(_config, folder, precision, settings)
        log: list[str] = []
        with _logged(log):
            self._predictor = inference.create_predictor(self._config())

        def said(*words: str) -> bool:
            return any(word in line for line in log for word in words)

        loaded = said("] Load TRT Optimized Info from", "Load Optimized model from")
        if cached and (not loaded or said("Save TRT Optimized Info to", "Optimized model saved")):
            raise ParityError("a second predictor does not load from the cache that the first left")

    def run(self, feeds: Tensors) -> Tensors:
        """Compute the outputs."""
        named = {self._names["inputs"][name]: value for name, value in feeds.items()}
        return dict(zip(self._names["outputs"], predict(self._predictor, named), strict=True))

    def caches(self) -> bool:
        """Whether there is anything to cache: an engine, or from 3.0 on the optimised program."""
        return hasattr(inference.Config, "use_optimized_model") or self._partition[0] > 0

    @cached_property
    def _partition(self) -> tuple[int, int, list[str]]:
        if _is_json(self._folder):
            converted = saved_files(f"{self._folder}/converted") or saved_files(self._folder)
            ops = _json_ops(converted[0])
            outside = [op for op in ops if op != "tensorrt_engine"]
            inside = len(_json_ops(saved_files(self._folder)[0])) - len(outside)
            return len(ops) - len(outside), max(inside, 0), outside
        # Only the older kind of predictor tells its program. Its engines come from the cache.
        older = core.create_paddle_predictor(self._config())
        program = framework_pb2.ProgramDesc.FromString(older.program().serialize_to_string())
        nodes = _working(program.blocks[0])
        engines = [op for op in nodes if op.type == "tensorrt_engine"]
        inside = sum(len(_working(_held(engine, program))) for engine in engines)
        return len(engines), inside, [op.type for op in nodes if op.type != "tensorrt_engine"]

    def describe(self) -> dict[str, Any]:
        """The partition of the optimised program."""
        plans = sorted(Path(self._folder, _CACHE).glob("trt_serialized_*"))
        return summary(*self._partition, (path.read_bytes() for path in plans))


def _json_ops(path: str) -> list[str]:
    ops = json.loads(Path(path).read_bytes())["program"]["regions"][0]["blocks"][0]["ops"]
    return [name for op in ops if (name := op["#"].rpartition(".")[2]) not in _NO_WORK]


def _working(block: Any) -> list[Any]:
    return [op for op in block.ops if op.type not in ("feed", "fetch")]


def _held(engine: Any, program: Any) -> Any:
    """The block of ops that an engine op stands for."""
    attributes = {attribute.name: attribute for attribute in engine.attrs}
    if "subgraph" not in attributes:
        return program.blocks[attributes["sub_block"].block_idx]
    block = attributes["subgraph"].s
    return framework_pb2.BlockDesc.FromString(block if isinstance(block, bytes) else block.encode())
