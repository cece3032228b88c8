"""Keeping one run of a check, to write it as Polygraphy does. NVIDIA asks for that in reports."""

from __future__ import annotations

from pathlib import Path

from parity.arrays import Tensors
from parity.checking.execution import Run
from parity.errors import InputError
from parity.graph.files import as_dtype
from parity.graph.polygraphy import write_inputs, write_outputs
from parity.models.loaded import declared


class Witness:
    """Holds the first run that fails, or else the first, of TensorRT if that ran."""

    def __init__(self) -> None:
        self._rank = (False, False, False)
        self._inputs: Tensors = {}
        self._outputs: dict[str, Tensors] = {}

    def watch(self, route: str, run: Run, failed: bool) -> None:
        """Tensors are kept under their names in the ONNX graph."""
        rank = (failed, bool(run.got), "tensorrt" in route)
        if self._inputs and rank <= self._rank:
            return
        self._rank, names, feeds = rank, run.comparator.names, run.comparator.feeds
        described = run.graph.network.inputs if run.graph else {}
        dtypes = {name: declared(entry).dtype for name, entry in described.items()}
        self._inputs = {n: as_dtype(x, dtypes.get(n, x.dtype.name)) for n, x in feeds.items()}
        runner = f"trt-{route}" if "tensorrt" in route else route
        sides = {runner: run.got, "native": run.native}
        self._outputs = {
            side: {names.get(name, name): value for name, value in outputs.items()}
            for side, outputs in sides.items()
            if outputs
        }

    def save(self, inputs: Path | None, outputs: Path | None) -> None:
        """Raises InputError if there is nothing to write."""
        for path, held in ((inputs, self._inputs), (outputs, self._outputs)):
            if path and not held:
                raise InputError(f"nothing ran that could be written to {path}")
        if inputs:
            write_inputs(inputs, self._inputs)
        if outputs:
            write_outputs(outputs, self._outputs)
