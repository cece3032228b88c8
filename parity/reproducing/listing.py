"""The harness's side of recording: a graph as code of its framework."""

from __future__ import annotations

from dataclasses import dataclass

from parity.arrays import Tensors
from parity.environments.pool import Environment
from parity.environments.worker import WorkerError
from parity.errors import ParityError
from parity.frameworks.lowering import Plan
from parity.graph.weights import Weights


@dataclass(frozen=True)
class Listing:
    """Statements that compute ``outputs``, which are expressions, from the variables ``inputs``."""

    inputs: list[str]
    lines: list[str]
    outputs: list[str]
    arrays: Tensors
    """The content of ``WEIGHTS``."""
    parameters: list[str]
    """Those arrays that the framework holds as the model's parameters."""


def listing_of(
    environment: Environment, plan: Plan, weights: Weights, feeds: Tensors | None = None
) -> Listing:
    """Run the real lowerings, and note their calls. With ``feeds`` Paddle runs them eagerly."""
    function = "parity.reproducing.recording.record:record"
    try:
        return Listing(**environment.worker.call(function, plan=plan, weights=weights, feeds=feeds))
    except WorkerError as error:
        raise ParityError(f"the graph cannot be written as framework code: {error}") from None
