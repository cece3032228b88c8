"""Paddle's part of a script. The functions after ``write`` run only where they are pasted."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from parity.arrays import Tensors
from parity.frameworks.lowering import Plan
from parity.reproducing.scripts.upstream import Code, Listing

if TYPE_CHECKING:
    import paddle

    from parity.frameworks.paddle.saved import export, saved_files


def write(listing: Listing, plan: Plan, opset: int | None) -> Code:
    """The model is a layer, which runs eagerly and is traced for export."""
    return Code(
        imports=f"from {__name__} import paddle, run, save_and_export",
        model=f"class Model(paddle.nn.Layer):\n{listing.function('forward', method=True)}",
        run="layer = Model()\nnative = run(layer, WEIGHTS, INPUTS)",
        export=f"names = save_and_export(layer, SIGNATURE, {opset}, folder, [*native])",
        exporter=("paddle2onnx",),
    )


def run(layer: Any, weights: Tensors, inputs: Tensors) -> Tensors:
    """Give the layer its parameters, and run it on the CPU."""
    paddle.set_device("cpu")
    for name, value in weights.items():
        layer.add_parameter(name, layer.create_parameter(value.shape))
        getattr(layer, name).set_value(value)
    layer.eval()
    with paddle.no_grad():
        results = layer(*map(paddle.to_tensor, inputs.values()))
    return {f"output_{index}": y.numpy() for index, y in enumerate(results)}


def save_and_export(
    layer: Any, signature: dict[str, Any], opset: int | None, folder: str, outputs: list[str]
) -> dict[str, str]:
    specs = [paddle.static.InputSpec(x["shape"], x["dtype"], name) for name, x in signature.items()]
    traced = paddle.jit.to_static(layer, input_spec=specs, full_graph=True)
    paddle.jit.save(traced, f"{folder}/model")
    return export(saved_files(folder), folder, opset, outputs)
