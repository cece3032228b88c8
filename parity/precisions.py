"""The precisions. A new one is an entry here and a row in ``numerics/tolerances.yaml``."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from parity.formats import BF16, FP4, FP8, FP16, FP32, TF32, Format

Precision = Literal["fp32", "tf32", "fp16", "bf16", "int8", "fp8", "fp4"]

# Float32 has no spare bits in which to shift its own grid, so it is emulated one bit short.
_SINGLE = Format(23)


@dataclass(frozen=True)
class Codes:
    """The values that a QuantizeLinear node gives."""

    largest: float
    opset: int
    """The first opset that can express them."""
    format: Format | None = None
    """None for integers."""
    alike: tuple[str, ...] = ()
    """Other members of ``onnx.TensorProto``, whose graphs are judged by the same row."""


@dataclass(frozen=True, kw_only=True)
class PrecisionSpec:
    """What a runtime may do to numbers at one precision, and what ONNX and TensorRT call it."""

    aliases: tuple[str, ...] = ()
    storage: Format = _SINGLE
    """The format of every weight and of every tensor between nodes."""
    factors: Format | None = None
    """The format to which a product's operands are cut, by rounding or by truncation."""
    accumulator: Format = FP32
    """The format of a product's running sum."""
    codes: Codes | None = None
    """Set if the precision comes from QuantizeLinear and DequantizeLinear (Q/DQ) nodes."""
    onnx_type: str | None = None
    """The member of ``onnx.TensorProto``, unless the graph stays in float32."""
    tensorrt_type: str = "FLOAT"
    """The member of ``tensorrt.DataType``."""
    tensorrt_flag: str | None = None
    """The member of ``tensorrt.BuilderFlag`` that turns it on in a weakly typed network."""
    inspector: str | None = None
    """A pattern for its tensors' type in the engine inspector's report."""
    capability: tuple[int, int] = (0, 0)
    """The first GPUs that compute in it."""
    convertible: bool = True
    """Whether parity can convert a float32 graph to it. If not, a model has to be in it already."""

    @property
    def narrow(self) -> bool:
        """Whether it is a floating-point type that takes the place of float32 in the graph."""
        return self.onnx_type is not None and self.codes is None


PRECISIONS: Mapping[Precision, PrecisionSpec] = {
    "fp32": PrecisionSpec(aliases=("float32",), inspector="fp32|float"),
    "tf32": PrecisionSpec(factors=TF32, capability=(8, 0)),
    "fp16": PrecisionSpec(
        aliases=("float16", "half"),
        storage=FP16,
        accumulator=FP16,
        onnx_type="FLOAT16",
        tensorrt_type="HALF",
        tensorrt_flag="FP16",
        inspector="fp16|half",
        capability=(5, 3),
    ),
    "bf16": PrecisionSpec(
        aliases=("bfloat16",),
        storage=BF16,
        onnx_type="BFLOAT16",
        tensorrt_type="BF16",
        tensorrt_flag="BF16",
        inspector="bf16|bfloat16",
        capability=(8, 0),
    ),
    "int8": PrecisionSpec(
        codes=Codes(127.0, opset=13, alike=("UINT8", "INT16", "UINT16", "INT4", "UINT4")),
        onnx_type="INT8",
        tensorrt_type="INT8",
        tensorrt_flag="INT8",
        inspector="(?<!u)int8",
        capability=(6, 1),
    ),
    "fp8": PrecisionSpec(
        aliases=("float8",),
        accumulator=Format(12),  # Hopper keeps about 14 bits but truncates, so errors add up
        codes=Codes(
            FP8.largest,
            opset=19,
            format=FP8,
            alike=("FLOAT8E5M2", "FLOAT8E4M3FNUZ", "FLOAT8E5M2FNUZ"),
        ),
        onnx_type="FLOAT8E4M3FN",
        tensorrt_type="FP8",
        inspector="fp8|e4m3",
        capability=(8, 9),
    ),
    "fp4": PrecisionSpec(
        aliases=("nvfp4",),
        codes=Codes(FP4.largest, opset=23, format=FP4),
        onnx_type="FLOAT4E2M1",
        tensorrt_type="FP4",
        inspector="fp4|e2m1",
        capability=(10, 0),
        convertible=False,
    ),
}
"""From the finest to the coarsest."""

QUANTISED: tuple[Precision, ...] = tuple(name for name, spec in PRECISIONS.items() if spec.codes)
FLOATS: tuple[Precision, ...] = tuple(name for name in PRECISIONS if name not in QUANTISED)
CONVERTIBLE: tuple[Precision, ...] = tuple(n for n, spec in PRECISIONS.items() if spec.convertible)
