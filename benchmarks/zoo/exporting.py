"""Exporting a PyTorch function to ONNX."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor, nn

from benchmarks.zoo.models import OPSET
from parity.arrays import Tensors


@dataclass(frozen=True)
class Traceable:
    """A model that is ready to be exported."""

    layers: nn.Module
    """Holds every weight, so that the exporter writes them as initializers."""
    forward: Callable[..., Sequence[Tensor]]
    """Takes the inputs in the order of ``samples``."""
    samples: Tensors
    """Each input, with the samples stacked on a new first axis."""
    outputs: Sequence[str]


class _Module(nn.Module):  # type: ignore[misc]
    def __init__(self, model: Traceable) -> None:
        super().__init__()
        self.layers, self._forward = model.layers, model.forward

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        return tuple(self._forward(*inputs))


def export(model: Traceable, path: Path, *, open_batch: bool = False) -> Tensors:
    """Write the file, traced on the first sample. Returns PyTorch's outputs for the last one."""
    module = _Module(model).eval()
    first, last = (
        tuple(torch.from_numpy(stack[index]) for stack in model.samples.values())
        for index in (0, -1)
    )
    with torch.no_grad():
        torch.onnx.export(
            module,
            first,
            str(path),
            input_names=list(model.samples),
            output_names=list(model.outputs),
            opset_version=OPSET,
            dynamo=False,
            dynamic_axes={
                name: {0: "N"} for name in (*model.samples, *model.outputs) if open_batch
            },
        )
        outputs = module(*last)
    return {name: output.numpy() for name, output in zip(model.outputs, outputs, strict=True)}
