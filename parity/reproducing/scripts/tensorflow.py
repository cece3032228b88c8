"""TensorFlow's part of a script."""

from __future__ import annotations

from parity.frameworks.lowering import DEFAULT_OPSET, Plan
from parity.reproducing.scripts.upstream import Code, Listing

_UNUSED = ("signature", "settle", "use_gpu", "device", "export", "_frozen", "save", "to_tflite")


def write(listing: Listing, plan: Plan, opset: int | None) -> Code:
    """The model is a plain function. ``Function`` traces, runs and exports it."""
    grouped = any(n["op"] == "conv2d" and n["attributes"]["groups"] > 1 for n in plan["nodes"])
    run = "with unfused():\n    native" if grouped else "native"
    return Code(
        imports="from parity.frameworks.tensorflow.model import Function, tf, unfused",
        model=listing.function("model", keyed=True),
        run="function = Function(lambda xs: model(*xs.values()), SIGNATURE)\n"
        f"{run} = function.run(INPUTS)",
        export=f"function.to_onnx(folder, {opset or DEFAULT_OPSET})\nnames = function.outputs",
        exporter=("tf2onnx",),
        omit=tuple(f"def {name}(" for name in _UNUSED),
    )
