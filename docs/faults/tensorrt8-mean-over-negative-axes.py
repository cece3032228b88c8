"""Error when building reduce_mean in FP32 with TensorRT

Exits with 0 if the fault does not show.
"""

from __future__ import annotations

import base64
import logging
import sys
import tempfile
import traceback
import zlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from typing import Any

import tensorrt as trt


def unpack(text: str) -> bytearray:
    """Data that is stored in this file."""
    return bytearray(zlib.decompress(base64.b64decode(text)))


# The ONNX model; large weights are shown as inputs.
#   <
#      ir_version: 8,
#      opset_import: ["" : 17]
#   >
#   mxnet_converted_model (float[?,4,5] input_0) => (float[?,?] mean0)
#      <int64[1] mean0_1 =  {1}, int64[1] mean0_0 =  {0}, int64[1] mean0_axes_dim =  {1}>
#   {
#      mean0_reduce = ReduceMean <axes: ints = [-1], keepdims: int = 0> (input_0)
#      mean0_reduce_shape = Shape (mean0_reduce)
#      mean0_reduce_dim = Shape (mean0_reduce_shape)
#      mean0_in_shape = Shape (input_0)
#      mean0_in_dim = Shape (mean0_in_shape)
#      mean0_equal = Equal (mean0_axes_dim, mean0_in_dim)
#      mean0_where0 = Where (mean0_equal, mean0_1, mean0_reduce_dim)
#      mean0_tile = Tile (mean0_0, mean0_where0)
#      mean0_unsqueeze = Unsqueeze (mean0_0, mean0_0)
#      mean0_where1 = Where (mean0_equal, mean0_1, mean0_0)
#      mean0_SND = ScatterND (mean0_tile, mean0_unsqueeze, mean0_where1)
#      mean0 = Reshape (mean0_reduce, mean0_SND)
#   }
MODEL = bytes(
    unpack(
        "eNp1Uk1Lw0AQzZaEbEdp46ooeJEFDwaUtHgqCFrqRbCHVhG8hNgMNNikbT60+Gv67/wZuum65kMNJDNv3tvZt5mltPdh"
        "wC2YQbTIUtdh2yF6kePG6GcT5DDaxDtRs/dA91aYXH2qh6yJabeBviAu/CBMDrU1acApVFowVkZuMvUWyI1xHuAM/iCZ"
        "VamJxkp+XLhsSU0QVRueQI1QxxG41KirZPl5cgIqMrYlES4zb8aNmzzAJZSrYErQgV9u1ZZvU4zR4cZjHsVf+V7hQIVn"
        "IFEazJDr9+IL54VUJawtkyxKlhniO/Lmg0rh4h9nP4vLG3aUoWso7Qz1/hWTHdaUaDwc8OZ44qUpxsNBfdJQqJixSbk5"
        "QjmG/XAVYepO5tErxin6bjj3cWZblFhmj5C+Mq0qmqo49oHS1Gb2dFRcBwtalDAADRpUF6/xvAvSgihSQemC0voNa+cL"
        "rpzj0Q=="
    )
)


BUILD = {
    "profiles": [{"input_0": ((1, 4, 5), (3, 4, 5), (3, 4, 5))}],
    "settings": {"workspace": 4096, "optimization_level": None, "flags": []},
    "tf32": False,
    "typed": False,
    "flag": None,
    "dtype": None,
    "products_only": False,
    "kept": {},
}


_LOG = logging.getLogger(__name__)


class _Logger(trt.ILogger):
    """Keeps the errors, prints warnings too so that they outlive a crash, and logs the rest."""

    def __init__(self) -> None:
        trt.ILogger.__init__(self)
        self.errors: list[str] = []

    def log(self, severity: Any, message: str) -> None:
        if int(severity) <= int(trt.ILogger.Severity.ERROR):
            self.errors.append(message)
        line = f"[TensorRT {severity.name.lower()}] {message}"
        if int(severity) <= int(trt.ILogger.Severity.WARNING):
            print(line, file=sys.stderr)
        else:
            _LOG.log(logging.INFO if severity.name == "INFO" else logging.DEBUG, line)


LOGGER = _Logger()


def _apply(settings: dict[str, Any], config: Any) -> None:
    config.set_memory_pool_limit(trt.MemoryPoolType.WORKSPACE, settings["workspace"] << 20)
    for flag in settings["flags"]:
        config.set_flag(getattr(trt.BuilderFlag, flag))
    if settings["optimization_level"] is not None:
        if not hasattr(config, "builder_optimization_level"):
            raise RuntimeError(f"TensorRT {trt.__version__} has no optimization level")
        config.builder_optimization_level = settings["optimization_level"]


def _leave_out_libraries(config: Any) -> None:
    """Use TensorRT's own kernels only, as it does by default from release 10 on."""
    if not trt.__version__.startswith("8."):
        return
    sources = config.get_tactic_sources()
    for name in ("CUDNN", "CUBLAS", "CUBLAS_LT"):
        sources &= ~(1 << int(getattr(trt.TacticSource, name)))
    config.set_tactic_sources(sources)


@cache
def _load_own() -> None:
    if hasattr(trt, "init_libnvinfer_plugins"):
        trt.init_libnvinfer_plugins(LOGGER, "")


@cache
def builder() -> Any:
    """The process's builder. Creating one takes seconds in some releases."""
    _load_own()
    return trt.Builder(LOGGER)


def _profile(
    inputs: list[Any], shapes: dict[str, list[list[int]]], values: dict[str, list[int]]
) -> Any:
    profile = builder().create_optimization_profile()
    for tensor in inputs:
        # The parser puts __ before the name of an input that is also an output.
        name = tensor.name if tensor.name in shapes else tensor.name.removeprefix("__")
        if tensor.is_shape_tensor and name in values:
            profile.set_shape_input(tensor.name, *[values[name]] * 3)
        else:
            profile.set_shape(tensor.name, *shapes[name])
    return profile


def _set_flags(network: Any, config: Any, flag: str | None) -> None:
    if flag:
        config.set_flag(getattr(trt.BuilderFlag, flag))
    ends = [network.get_input(index) for index in range(network.num_inputs)]
    ends += [network.get_output(index) for index in range(network.num_outputs)]
    for tensor in ends:
        if tensor.dtype == trt.DataType.INT8:
            tensor.dynamic_range = (-127.0, 127.0)  # a scale of 1: plain integers
            config.set_flag(trt.BuilderFlag.INT8)


def require(result: Any, failure: str) -> Any:
    """Return ``result``, unless it is the None or False by which TensorRT reports failure."""
    if result is None or result is False:
        cause = f": {LOGGER.errors[0].strip()}" if LOGGER.errors else ""
        raise RuntimeError(failure + cause)
    return result


def build(
    *,
    onnx: str,
    profiles: list[dict[str, list[list[int]]]],
    settings: dict[str, Any],
    tf32: bool,
    typed: bool,
    flag: str | None,
    dtype: str | None,
    products_only: bool,
    kept: dict[str, list[str]],
    shape_values: dict[str, list[int]] | None = None,
) -> Any:
    """Return the serialised engine. A network that is not ``typed`` gets its precision here."""
    kinds = trt.NetworkDefinitionCreationFlag
    kind = kinds.STRONGLY_TYPED if typed else getattr(kinds, "EXPLICIT_BATCH", None)
    network = builder().create_network(0 if kind is None else 1 << int(kind))
    parser = trt.OnnxParser(network, LOGGER)
    if not parser.parse_from_file(onnx):
        errors = (str(parser.get_error(index)) for index in range(parser.num_errors))
        raise RuntimeError("TensorRT's parser refuses the model: " + "\n".join(errors))

    config = builder().create_builder_config()
    config.profiling_verbosity = trt.ProfilingVerbosity.DETAILED
    (config.set_flag if tf32 else config.clear_flag)(trt.BuilderFlag.TF32)
    _apply(settings, config)
    _leave_out_libraries(config)
    inputs = [network.get_input(index) for index in range(network.num_inputs)]
    outputs = [network.get_output(index) for index in range(network.num_outputs)]
    # An output is open, although no input is, if its shape depends on the data.
    if shape_values or any(-1 in tuple(tensor.shape) for tensor in inputs + outputs):
        for profile in profiles:
            config.add_optimization_profile(_profile(inputs, profile, shape_values or {}))
    constrained = False
    if not typed:
        _set_flags(network, config, flag)

    context: AbstractContextManager[None] = nullcontext()
    with context:
        if constrained:
            config.set_flag(trt.BuilderFlag.OBEY_PRECISION_CONSTRAINTS)
        plan = builder().build_serialized_network(network, config)
        if plan is None and constrained:  # some layer has no such kernel
            config.clear_flag(trt.BuilderFlag.OBEY_PRECISION_CONSTRAINTS)
            config.set_flag(trt.BuilderFlag.PREFER_PRECISION_CONSTRAINTS)
            plan = builder().build_serialized_network(network, config)
    return require(plan, "TensorRT's builder fails")


@contextmanager
def step(name: str) -> Iterator[None]:
    """Name what comes next, in case it crashes, and exit with 1 if it raises."""
    print(f"Step: {name}", flush=True)
    try:
        yield
    except (Exception, SystemExit) as error:
        traceback.print_exc(limit=-3)
        print(f"FAILED: {type(error).__name__}: {error}")
        print("Expected: this step succeeds.")
        sys.exit(1)


def main():
    with tempfile.NamedTemporaryFile(suffix=".onnx") as file, step("build the engine"):
        file.write(MODEL)
        file.flush()
        plan = build(onnx=file.name, **BUILD)
    print(f"The engine has {plan.nbytes} bytes.")
    print("OK: the fault does not show.")


if __name__ == "__main__":
    main()
