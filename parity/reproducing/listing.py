"""The harness's side of recording: a graph as code of its framework."""

from __future__ import annotations

from dataclasses import dataclass

from parity.arrays import Tensors
from parity.environments.pool import Environment
from parity.environments.worker import WorkerError
from parity.errors import ParityError
from parity.frameworks.lowering import Plan
from parity.graph.weights import Weights
from parity.reproducing.scripts.literals import quoted, wrapped


@dataclass(frozen=True)
class Listing:
    """Statements that compute ``outputs``, which are expressions, from the variables ``inputs``."""

    inputs: list[str]
    lines: list[str]
    outputs: list[str]
    arrays: Tensors
    """The content of ``WEIGHTS``."""

    def function(self, name: str, *, method: bool = False, keyed: bool = False) -> str:
        """A definition that returns the outputs as a list, or ``keyed`` by their labels."""
        indent, head = 4 * method, f"def {name}({', '.join(['self'] * method + self.inputs)}):"
        labelled = ", ".join(f'"output_{index}": {y}' for index, y in enumerate(self.outputs))
        results = f"{{{labelled}}}" if keyed else f"[{', '.join(self.outputs)}]"
        lines = [*self.lines, f"return {results}"]
        return "\n".join([wrapped(head, indent), *(wrapped(quoted(n), indent + 4) for n in lines)])


@dataclass(frozen=True)
class Code:
    """A framework's part of a script. It may read ``SIGNATURE``, ``INPUTS`` and ``WEIGHTS``."""

    imports: str
    model: str
    run: str
    """Statements that set ``native`` to the results: ``output_0``, ``output_1`` and so on."""
    export: str
    """Statements that write ``model.onnx`` in ``folder``, and map each result to its ``names``."""
    exporter: tuple[str, ...] = ()
    """The packages that ``export`` needs."""
    omit: tuple[str, ...] = ()
    """The starts of statements that need not be pasted."""


def listing_of(
    environment: Environment, plan: Plan, weights: Weights, feeds: Tensors | None = None
) -> Listing:
    """Run the real lowerings, and note their calls. With ``feeds`` Paddle runs them eagerly."""
    function = "parity.frameworks.recording.record:record"
    try:
        worker = environment.worker
        return Listing(
            **worker.call(function, worker=worker.module, plan=plan, weights=weights, feeds=feeds)
        )
    except WorkerError as error:
        raise ParityError(f"the graph cannot be written as framework code: {error}") from None
