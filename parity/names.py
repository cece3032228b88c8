"""The fixed vocabulary: frameworks, targets, precisions, stages and verdicts."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Literal, TypeVar, get_args

from parity.errors import InputError, unknown

FrameworkName = Literal["tensorflow", "mxnet", "paddle", "onnx"]
TargetName = Literal["onnxruntime", "tensorrt", "litert", "tftrt", "paddle-trt", "mxnet-trt"]
Precision = Literal["fp32", "tf32", "fp16", "bf16", "int8", "fp8"]
Stage = Literal["native", "export", "convert", "build", "engine"]
Device = Literal["cpu", "gpu"]
Method = Literal["max", "percentile", "entropy"]
"""How calibration picks a range."""
Verdict = Literal[
    "pass", "mismatch", "error", "fallback", "known", "built", "unsupported", "skipped"
]

FRAMEWORKS: tuple[FrameworkName, ...] = ("tensorflow", "mxnet", "paddle")
ORIGINS: tuple[FrameworkName, ...] = get_args(FrameworkName)
"""The frameworks, and ``onnx`` for a model that comes as an ONNX file."""
TARGETS: tuple[TargetName, ...] = get_args(TargetName)
ONNX_TARGETS: tuple[TargetName, ...] = ("onnxruntime", "tensorrt")
"""The targets that take an export. Only they are checked unless others are asked for."""
FED_BY: Mapping[TargetName, FrameworkName] = {
    "litert": "tensorflow",
    "tftrt": "tensorflow",
    "paddle-trt": "paddle",
    "mxnet-trt": "mxnet",
}
"""The other targets, each with the one framework that converts for it."""
INSIDE: tuple[TargetName, ...] = ("tftrt", "paddle-trt", "mxnet-trt")
"""The targets that run TensorRT inside a framework, in an environment that gives both results."""
PRECISIONS: tuple[Precision, ...] = get_args(Precision)
STAGES: tuple[Stage, ...] = get_args(Stage)
VERDICTS: tuple[Verdict, ...] = get_args(Verdict)
QUANTISED: tuple[Precision, ...] = ("int8", "fp8")
OFFERED: Mapping[TargetName, Sequence[Precision]] = {
    "onnxruntime": ("fp32",),
    "litert": ("fp32", "int8"),
    "tftrt": ("fp32", "fp16", "int8"),
    "paddle-trt": ("fp32", "fp16", "int8"),
    "mxnet-trt": ("fp32", "fp16"),
}
"""What a target can run, where that is fixed. Other precisions get an item only if asked for."""

_ALIASES: Mapping[str, str] = {
    "float32": "fp32",
    "float16": "fp16",
    "half": "fp16",
    "bfloat16": "bf16",
    "float8": "fp8",
    "tf": "tensorflow",
    "paddlepaddle": "paddle",
    "trt": "tensorrt",
    "tf-trt": "tftrt",
    "tflite": "litert",
    "ort": "onnxruntime",
}

_Name = TypeVar("_Name", bound=str)


def choose(kind: str, text: object, valid: Sequence[_Name]) -> _Name:
    """Return the member of ``valid`` that ``text`` spells, in any letter case or by an alias."""
    folded = str(text).strip().lower()
    for name in valid:
        if name.lower() in (folded, _ALIASES.get(folded)):
            return name
    raise InputError(unknown(kind, text, valid))


def spellings(valid: Sequence[str]) -> list[str]:
    """The names and their aliases."""
    return [*valid, *(alias for alias, name in _ALIASES.items() if name in valid)]


def route_name(framework: str, target: str, precision: str, variant: str) -> str:
    """Such as ``paddle-tensorrt-fp16``."""
    return "-".join(filter(None, (framework, target, precision, variant)))
