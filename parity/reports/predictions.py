"""What emulation on the CPU predicts for each precision, as plain text."""

from __future__ import annotations

from collections.abc import Iterable
from functools import reduce

from parity.numerics.metrics import Metrics
from parity.reports.text import error_size, table
from parity.results.result import Result


def prediction_lines(results: Iterable[Result]) -> list[str]:
    """A table of the worst errors, under a line that says what it is. Empty if there are none."""
    rows = []
    for own in (own for result in results for own in result.predictions):
        errors = ["", ""]
        if own.metrics:
            worst = reduce(Metrics.worst, own.metrics.values())
            errors = [error_size(worst.max_abs), error_size(worst.loss or worst.relative_l2)]
            if worst.loss:  # the others are its distance from the simulation, which it is
                errors[0] = ""
        rows.append([own.precision, str(own.examples), *errors, own.problem or "within limits"])
    if not rows:
        return []
    head = ["precision", "inputs", "max abs", "relative L2", "outlook"]
    return ["Predicted by emulation on the CPU, not measured on an engine:", *table([head, *rows])]
