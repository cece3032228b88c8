"""Runs in a worker: parsing ONNX and building an engine."""

from __future__ import annotations

from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

from parity.arrays import Tensors
from parity.errors import RefusalError, UnsupportedError
from parity.targets.tensorrt.installed import LOGGER, builder, require, trt
from parity.targets.tensorrt.timings import shared_timings

_PRODUCTS = ("CONVOLUTION", "DECONVOLUTION", "MATRIX_MULTIPLY", "FULLY_CONNECTED")
_POINTWISE = ("ACTIVATION", "ELEMENTWISE", "PARAMETRIC_RELU", "SCALE", "UNARY")
_ARITHMETIC = (*_PRODUCTS, *_POINTWISE, "LRN", "POOLING", "REDUCE", "RESIZE", "SOFTMAX")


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
    folder: str,
    calibration: list[Tensors],
    entropy: bool,
    timings: str | None,
    shape_values: dict[str, list[int]] | None = None,
    plugin_nodes: bool = False,
) -> Any:
    """Return the serialised engine. A network that is not ``typed`` gets its precision here."""
    kinds = trt.NetworkDefinitionCreationFlag
    kind = kinds.STRONGLY_TYPED if typed else getattr(kinds, "EXPLICIT_BATCH", None)
    network = builder().create_network(0 if kind is None else 1 << int(kind))
    parser = trt.OnnxParser(network, LOGGER)
    if not parser.parse_from_file(onnx):
        errors = (str(parser.get_error(index)) for index in range(parser.num_errors))
        raise RefusalError("TensorRT's parser refuses the model: " + "\n".join(errors))

    config = builder().create_builder_config()
    config.profiling_verbosity = trt.ProfilingVerbosity.DETAILED
    (config.set_flag if tf32 else config.clear_flag)(trt.BuilderFlag.TF32)
    _apply(settings, config)
    if not plugin_nodes:  # a plugin gets a handle to cuDNN or cuBLAS only if that library is on
        _leave_out_libraries(config)
    inputs = [network.get_input(index) for index in range(network.num_inputs)]
    outputs = [network.get_output(index) for index in range(network.num_outputs)]
    # An output is open, although no input is, if its shape depends on the data.
    if shape_values or any(-1 in tuple(tensor.shape) for tensor in inputs + outputs):
        for profile in profiles:
            config.add_optimization_profile(_profile(inputs, profile, shape_values or {}))
        if calibration:
            shapes = {name: [list(value.shape)] * 3 for name, value in calibration[0].items()}
            config.set_calibration_profile(_profile(inputs, shapes, shape_values or {}))
    constrained = False
    if not typed:
        _set_flags(network, config, flag)
        if dtype:
            constrained = _constrain(network, dtype, products_only)
        if kept:
            constrained |= _keep_fp32(network, kept)
    if calibration:
        from parity.targets.tensorrt.calibrator import make_calibrator

        cache = Path(folder, "calibration.cache")
        config.int8_calibrator = calibrator = make_calibrator(calibration, cache, entropy=entropy)

    context: AbstractContextManager[None] = nullcontext()
    if timings:
        context = shared_timings(config, Path(timings))
    with context:
        if constrained:
            config.set_flag(trt.BuilderFlag.OBEY_PRECISION_CONSTRAINTS)
        plan = builder().build_serialized_network(network, config)
        if plan is None and constrained:  # some layer has no such kernel
            config.clear_flag(trt.BuilderFlag.OBEY_PRECISION_CONSTRAINTS)
            config.set_flag(trt.BuilderFlag.PREFER_PRECISION_CONSTRAINTS)
            plan = builder().build_serialized_network(network, config)
    if calibration and calibrator.failure:  # TensorRT swallows a callback's exception
        raise calibrator.failure
    return require(plan, "TensorRT's builder fails")


def _apply(settings: dict[str, Any], config: Any) -> None:
    config.set_memory_pool_limit(trt.MemoryPoolType.WORKSPACE, settings["workspace"] << 20)
    for flag in settings["flags"]:
        config.set_flag(getattr(trt.BuilderFlag, flag))
    if settings["optimization_level"] is not None:
        if not hasattr(config, "builder_optimization_level"):
            raise UnsupportedError(f"TensorRT {trt.__version__} has no optimization level")
        config.builder_optimization_level = settings["optimization_level"]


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


def _leave_out_libraries(config: Any) -> None:
    """Use TensorRT's own kernels only, as it does by default from release 10 on."""
    if not trt.__version__.startswith("8."):
        return
    sources = config.get_tactic_sources()
    for name in ("CUDNN", "CUBLAS", "CUBLAS_LT"):
        sources &= ~(1 << int(getattr(trt.TacticSource, name)))
    config.set_tactic_sources(sources)


def _set_flags(network: Any, config: Any, flag: str | None) -> None:
    if flag:
        config.set_flag(getattr(trt.BuilderFlag, flag))
    ends = [network.get_input(index) for index in range(network.num_inputs)]
    ends += [network.get_output(index) for index in range(network.num_outputs)]
    for tensor in ends:
        if tensor.dtype == trt.DataType.INT8:
            tensor.dynamic_range = (-127.0, 127.0)  # a scale of 1: plain integers
            config.set_flag(trt.BuilderFlag.INT8)


def _constrain(network: Any, dtype: str, products_only: bool) -> bool:
    """A flag only permits a precision, so ask each layer for it. False if none computes."""
    constrained = False
    for layer in map(network.get_layer, range(network.num_layers)):
        computes = layer.type.name in (_PRODUCTS if products_only else _ARITHMETIC)
        result = layer.get_output(0)
        if computes and result.dtype == trt.DataType.FLOAT and not result.is_shape_tensor:
            layer.precision = getattr(trt.DataType, dtype)
            constrained = True
    return constrained


def _keep_fp32(network: Any, nodes: dict[str, list[str]]) -> bool:
    """Hold the layers of these ONNX nodes to float32. False if none of them computes in floats."""
    found = False
    for layer in layers_of(network, nodes):
        output = layer.get_output(0)
        if output.dtype == trt.DataType.FLOAT and not output.is_shape_tensor:
            layer.precision = trt.DataType.FLOAT
            layer.set_output_type(0, trt.DataType.FLOAT)
            found = True
    return found


def layers_of(network: Any, nodes: dict[str, list[str]]) -> list[Any]:
    """The layers that the parser made of some nodes, which are given by name with their outputs."""
    layers = [network.get_layer(index) for index in range(network.num_layers)]
    if any(getattr(layer, "metadata", "") for layer in layers):
        marks = {f"[ONNX Layer: {name}]" for name in nodes}
        return [layer for layer in layers if layer.metadata in marks]
    # An older parser adds a node's layers one after another, and names only the last one's output.
    tensors, pending = {name for own in nodes.values() for name in own}, []
    found: list[Any] = []
    for layer in layers:
        pending.append(layer)
        if not (name := layer.get_output(0).name).startswith("(Unnamed"):
            found, pending = found + pending * (name in tensors), []
    return found
