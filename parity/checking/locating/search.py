"""Choosing how to look for the source of a mismatch."""

from __future__ import annotations

from collections.abc import Callable

from parity.arrays import Tensors
from parity.checking.build import Build
from parity.checking.gates import Gates
from parity.checking.locating.faults import find_fault
from parity.checking.locating.findings import Location
from parity.checking.locating.mending import Mender
from parity.checking.locating.probes import Prober, cause
from parity.checking.outcome import Outcome, stage
from parity.numerics.onnx.layerwise import REDUCED


def locate(
    build: Build, gates: Gates, want: Tensors, outcome: Outcome, progress: Callable[[str], None]
) -> Location:
    """Where the mismatch between ``build``'s engine and ``want`` comes from.

    The least that fails alone is left in the build's folder, under ``fault``.
    """
    try:
        prober = Prober(build.unspecialised() if outcome.general else build, gates, progress)
    except Exception as error:  # as in ``Prober.attempt``
        return Location(incomplete=(cause(error),))
    found = Location()
    with prober.attempt("locating the mismatch"):
        found = _search(prober, gates, want, outcome)
    incomplete = tuple(dict.fromkeys(prober.incomplete))
    return found.model_copy(
        update={"depth": prober.depth, "builds": prober.builds, "incomplete": incomplete}
    )


def _search(prober: Prober, gates: Gates, want: Tensors, outcome: Outcome) -> Location:
    build, precision = prober.build, prober.build.recipe.precision
    with stage("engine"):
        outputs = build.engine.run(gates.feeds)
    got = {ours: outputs[theirs] for ours, theirs in gates.names.items() if theirs in outputs}
    failure = gates.engine(got, want, build)
    if failure.departure is None:
        summary = "There is nothing to locate: run again, the engine agrees on these inputs."
        return Location(summary=summary)
    if not prober.depth:
        return Location(summary="There is nothing to locate: no layer reads the inputs' values.")

    rounding = failure.departure.kind in ("ceiling", "loss")
    if not build.quantised and gates.tolerance(precision).noise is None:
        shipped = Gates(gates.feeds, gates.names, rules=gates.rules)
        rounding |= shipped.engine(got, want, build).agrees
    if precision in REDUCED and not build.as_it_is and (rounding or outcome.stage == "convert"):
        mender = Mender(prober, gates, want)
        if rounding or mender.used() > 1:
            return mender.explain(failure)
    if rounding:
        summary = f"No layer is at fault: {precision} explains the error, but the limit is tighter."
        return Location(summary=summary)
    return find_fault(prober)
