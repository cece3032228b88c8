"""PyTorch's part of a script. The function after ``write`` runs only where it is pasted."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from parity.arrays import Tensors
from parity.frameworks.lowering import Plan
from parity.reproducing.scripts.upstream import Code, Listing

if TYPE_CHECKING:
    import torch

_FORWARD = """
    def forward(self, tensors):
        return self.compute(*tensors)"""


def write(listing: Listing, plan: Plan, opset: int | None) -> Code:
    """The model is a module, which runs eagerly and is traced for export."""
    how = f'{opset}, "{plan.get("exporter", "dynamo")}"'
    method = listing.function("compute", method=True)
    return Code(
        imports=f"from {__name__} import torch, run\n"
        "from parity.frameworks.pytorch.exporting import export",
        model=f"class Model(torch.nn.Module):\n{method}\n{_FORWARD}",
        run="module = Model()\nnative = run(module, WEIGHTS, INPUTS)",
        export=f'export(module, SIGNATURE, [*native], folder + "/model.onnx", {how})\n'
        "names = {name: name for name in native}",
        exporter=("onnxscript",),
    )


def run(module: Any, weights: Tensors, inputs: Tensors) -> Tensors:
    """Give the module its weights, and run it on the CPU."""
    for name, value in weights.items():
        module.register_buffer(name, torch.tensor(value))
    results = module.eval()([*map(torch.tensor, inputs.values())])
    return {f"output_{index}": y.numpy() for index, y in enumerate(results)}
