"""Choosing how to look for the source of a mismatch."""

from __future__ import annotations

from collections.abc import Callable

from parity.arrays import Tensors
from parity.checking.build import OnnxBuild
from parity.checking.comparator import Comparator
from parity.checking.locating.faults import find_fault
from parity.checking.locating.keep_fp32 import Mender
from parity.checking.locating.probes import Prober, cause
from parity.numerics.onnx.layerwise import REDUCED
from parity.results.location import Location
from parity.results.outcome import Outcome, stage


def locate(
    build: OnnxBuild,
    comparator: Comparator,
    want: Tensors,
    outcome: Outcome,
    progress: Callable[[str], None],
) -> Location:
    """Where the mismatch between ``build``'s engine and ``want`` comes from.

    The least that fails alone is left in the build's folder, under ``fault``.
    """
    try:
        prober = Prober(
            build.unspecialised() if outcome.alternative else build, comparator, progress
        )
    except Exception as error:  # as in ``Prober.attempt``
        return Location(incomplete=(cause(error),))
    found = Location()
    with prober.attempt("locating the mismatch"):
        found = _search(prober, comparator, want, outcome)
    incomplete = tuple(dict.fromkeys(prober.incomplete))
    return found.model_copy(
        update={"depth": prober.depth, "builds": prober.builds, "incomplete": incomplete}
    )


def _search(prober: Prober, comparator: Comparator, want: Tensors, outcome: Outcome) -> Location:
    build, precision = prober.build, prober.build.recipe.precision
    with stage("engine"):
        got = build.run(build.engine, comparator)
    failure = build.compare(comparator, got, want)
    if failure.mismatch is None:
        summary = "There is nothing to locate: run again, the engine agrees on these inputs."
        return Location(summary=summary)
    if not prober.depth:
        return Location(summary="There is nothing to locate: no layer reads the inputs' values.")

    rounding = failure.mismatch.kind in ("ceiling", "loss")
    if not build.quantised and comparator.tolerance(precision).noise is None:
        shipped = Comparator(comparator.feeds, comparator.names, rules=comparator.rules)
        rounding |= build.compare(shipped, got, want).agrees
    if precision in REDUCED and not build.as_it_is and (rounding or outcome.stage == "convert"):
        mender = Mender(prober, comparator, want)
        if rounding or mender.search.used() > 1:
            return mender.explain(failure)
    if rounding:
        summary = f"No layer is at fault: {precision} explains the error, but the limit is tighter."
        return Location(summary=summary)
    return find_fault(prober)
