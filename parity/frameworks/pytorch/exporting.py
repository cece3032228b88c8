"""Runs in a worker: exporting a module whose inputs and outputs are flat lists of tensors."""

from __future__ import annotations

import importlib.util
import sys
from collections.abc import Mapping, Sequence
from typing import Any

import torch

from parity.errors import RefusalError, UnsupportedError
from parity.frameworks.lowering import EXPORTER_OPSETS, Names


def tracing_inputs(module: Any, inputs: Mapping[str, Any]) -> tuple[tuple[Any, ...], Any]:
    """The arguments and the dynamic shapes for ``torch.export``."""
    device = getattr(next(iter(module.state_dict().values()), None), "device", "cpu")
    examples, shapes = [], []
    for entry in inputs.values():
        dtype = getattr(torch, entry["dtype"])
        examples.append(torch.ones(entry["example"], dtype=dtype, device=device))
        axes = [axis for axis, size in enumerate(entry["shape"]) if size is None]
        # With Dim.AUTO, a size that the model fixes would silently stop being open.
        shapes.append(dict.fromkeys(axes, torch.export.Dim.DYNAMIC))
    return (tuple(examples),), (tuple(shapes),) if any(shapes) else None


def sizes_of_one() -> Any:
    """A context in which tracing leaves a size open although it may be 1."""
    return torch.fx.experimental._config.patch(backed_size_oblivious=True)


def save(module: Any, inputs: Mapping[str, Any], outputs: Sequence[str], folder: str) -> Names:
    """Trace the module, and write that program as ``model.pt2``."""
    given, shapes = tracing_inputs(module, inputs)
    with sizes_of_one():
        program = torch.export.export(module, given, dynamic_shapes=shapes)
    torch.export.save(program, f"{folder}/model.pt2")
    return {
        "inputs": {name: f"tensors.{index}" for index, name in enumerate(inputs)},
        "outputs": {name: f"output_{index}" for index, name in enumerate(outputs)},
    }


def export(
    module: Any,
    inputs: Mapping[str, Any],
    outputs: Sequence[str],
    path: str,
    opset: int | None,
    exporter: str = "dynamo",
) -> None:
    """``inputs`` gives each one's dtype, its shape with None for open sizes, and an example."""
    given, shapes = tracing_inputs(module, inputs)
    options: dict[str, Any] = {"dynamic_shapes": shapes}
    if exporter != "dynamo":
        axes = {name: [*own] for name, own in zip(inputs, shapes[0], strict=True)} if shapes else {}
        options = {"dynamo": False, "dynamic_axes": axes}
    write(module, given, [*inputs], outputs, path, opset or EXPORTER_OPSETS[exporter], **options)


def write(
    model: Any,
    given: tuple[Any, ...],
    inputs: Sequence[str],
    outputs: Sequence[str],
    path: str,
    opset: int | None,
    **options: Any,
) -> None:
    """Call the exporter on a module, or on a program that has been exported already."""
    opset = opset or EXPORTER_OPSETS["dynamo"]
    names = {"input_names": [*inputs], "output_names": [*outputs]}
    if not options.get("dynamo", True):
        torch.onnx.export(model, given, path, opset_version=opset, **names, **options)
        return
    try:
        program = torch.onnx.export(
            model, given, opset_version=opset, verbose=False, **names, **options
        )
    except torch.onnx.OnnxExporterError as error:  # whose own text is advice on filing a report
        cause: BaseException = error
        while cause.__cause__:
            cause = cause.__cause__
        raise cause from None
    if (written := program.model.opset_imports[""]) != opset:
        raise UnsupportedError(f"PyTorch's exporter cannot convert opset {written} to {opset} here")
    program.save(path)


def require_exporter() -> None:
    """A user's own PyTorch may have come without it."""
    if importlib.util.find_spec("onnxscript") is None:
        raise RefusalError(
            f"PyTorch's exporter is missing: {sys.executable} -m pip install onnxscript"
        )
