"""The types that TensorRT's own quantisers give, which ONNX's inference does not know."""

from __future__ import annotations

from onnx import NodeProto, TensorProto, helper

RESULT_TYPES = {
    "TRT_FP8QuantizeLinear": (TensorProto.FLOAT8E4M3FN,),
    "TRT_INT4QuantizeLinear": (TensorProto.INT4,),
    "TRT_FP4DynamicQuantize": (TensorProto.FLOAT4E2M1, TensorProto.FLOAT8E4M3FN),
    "TRT_MXFP8DynamicQuantize": (TensorProto.FLOAT8E4M3FN, TensorProto.UINT8),
}
"""The codes' type, and for a dynamic one that of each block's scale."""


def for_inference(node: NodeProto) -> list[NodeProto]:
    """The node, or for one of those ops, casts that give the same types. They are not to be run."""
    first, results = node.input[:1], node.output
    if node.op_type in ("TRT_FP8DequantizeLinear", "TRT_INT4DequantizeLinear"):
        return [helper.make_node("CastLike", node.input[:2], results)]
    kinds = RESULT_TYPES.get(node.op_type)
    if node.op_type == "TRT_MXFP8DequantizeLinear":
        stated = (entry.i for entry in node.attribute if entry.name == "output_dtype")
        kinds = (next(stated, TensorProto.FLOAT),)
    pairs = zip(results, kinds or (), strict=False)
    return [helper.make_node("Cast", first, [name], to=kind) for name, kind in pairs] or [node]
