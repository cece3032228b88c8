"""Refusing a pass that rests on noise as large as the result, which zeros would get too."""

from __future__ import annotations

import math
from collections.abc import Sequence

from parity.checking.execution import Run
from parity.numerics.compare import FIRST_RUNS, Mismatch
from parity.numerics.limits import signed_error
from parity.numerics.metrics import rms
from parity.numerics.onnx.interpreter import Interpreter
from parity.precisions import Precision
from parity.results.cause import Cause
from parity.results.outcome import Outcome

_DROWNED = 1 / 3
"""From this relative L2 error on, an output has lost its meaning."""
_FEWEST = 8
"""Fewer values than this, such as one score, may all be near zero by chance."""


def drowned(
    run: Run, passed: Outcome, graph: Interpreter, precision: Precision
) -> dict[str, tuple[Cause, float]]:
    """The outputs of a pass that are that far off, each with the reason why they passed.

    The number says how many values show it. An output of zeros needs no others.
    """
    found = {}
    for name, metrics in passed.metrics.items():
        if metrics.allowed is None or metrics.relative_l2 < _DROWNED:
            continue
        spread = run.comparator.emulation(graph, "fp32").spread(name, FIRST_RUNS)
        noise = max((rms(signed_error(own, spread.plain)) for own in spread.runs), default=0.0)
        detail = f"the rounding error of {name!r} is as large as its values"
        cause = Cause(kind="nothing to compare", detail=f"even in float32, {detail}")
        if precision != "fp32" and 10 * noise < rms(signed_error(spread.plain, 0 * spread.plain)):
            cause = Cause(kind="destroyed", precision=precision, detail=detail)
        found[name] = cause, run.got[name].size if run.got[name].any() else math.inf
    return found


def never_clear(passes: Sequence[Outcome]) -> Outcome | None:
    """The failure of an output that drowned on every input. On one, it may be small by chance."""
    for name, (cause, _) in passes[0].drowned.items() if passes else ():
        if not all(name in outcome.drowned for outcome in passes):
            continue
        if cause.kind != "destroyed":
            return Outcome("error", None, cause)
        if sum(outcome.drowned[name][1] for outcome in passes) < _FEWEST:
            detail = f"{cause.detail}, which may be small by chance; try other inputs"
            return Outcome("error", None, Cause(kind="nothing to compare", detail=detail))
        metrics = passes[0].metrics
        message = f"is {metrics[name].relative_l2:.0%} (relative L2) from what the graph computes"
        found = Mismatch(output=name, kind="ceiling", message=message)
        return Outcome("mismatch", "convert", cause, found, metrics)
    return None
