"""Reading the inputs and outputs of runs that were made elsewhere."""

from __future__ import annotations

from pathlib import Path

from parity.arrays import Tensors
from parity.errors import InputError
from parity.graph.files import read_tensors
from parity.graph.polygraphy import read_inputs, read_outputs
from parity.numerics.onnx.network import Network
from parity.reports.text import count


def given_runs(
    model: Path, inputs: Path, outputs: Path
) -> tuple[list[tuple[Tensors, Tensors]], list[str]]:
    """The inputs and the outputs of each run, and notes on what was read."""
    feeds = read_inputs(inputs) if inputs.suffix.lower() == ".json" else [read_tensors(inputs)]
    notes = []
    if outputs.suffix.lower() == ".json":
        runner, results = read_outputs(outputs)
        notes.append(f"Read {count(len(results), 'iteration')} of {runner}.")
        # With "mark all", TensorRT also gives the tensors that its parser has added.
        network = Network.load(model, weights=False)
        if added := [name for name in results[0] if name not in {*network.live, *network.outputs}]:
            notes.append(
                f"Passed over {count(len(added), 'tensor')} that no node computes from the inputs."
            )
        results = [{n: y for n, y in own.items() if n not in added} for own in results]
    else:
        results = [read_tensors(outputs)]
    if len(feeds) != len(results):
        raise InputError(
            f"{inputs} holds {count(len(feeds), 'iteration')}, but {outputs} {len(results)}"
        )
    return [*zip(feeds, results, strict=True)], notes
