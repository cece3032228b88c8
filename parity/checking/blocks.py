"""Judging a deep model block by block.

Rounding piles up through a network until it hides a fault in one layer. So each block is judged on
the input that the engine itself gave it, which makes it a small graph with little noise.
"""

from __future__ import annotations

import copy
import math
from dataclasses import replace

from parity.arrays import Tensors, digest
from parity.checking import blame
from parity.checking.block_judge import UNBOUNDED, BlockJudge
from parity.checking.build import Build
from parity.checking.comparator import Comparator
from parity.checking.execution import Run
from parity.numerics.compare import Comparison, Mismatch
from parity.numerics.metrics import Metrics, ratio
from parity.numerics.tolerances import Bounds, Override, tolerance
from parity.precisions import Precision
from parity.results.blocks import Block, Blocks
from parity.results.cause import Cause
from parity.results.outcome import Outcome

_TWO_ENGINES = math.sqrt(2)
"""The noise between two engines that round independently, in units of one's."""


def compare_outputs(
    build: Build, comparator: Comparator, got: Tensors, want: Tensors, precision: Precision
) -> Comparison:
    """Compare the outputs of a model whose blocks are judged too.

    A deep network may amplify rounding in a few places, such as one token, by any amount. With each
    block judged, that hides no fault. So the shipped ceiling bounds the relative L2 error of an
    output here, and not each of its elements.
    """
    if (ceiling := overall_ceiling(comparator, precision)) is None:
        return build.compare(comparator, got, want, precision)
    found = build.compare(by_noise(comparator, precision), got, want, precision)
    for name, metrics in found.metrics.items() if found.agrees else ():
        if metrics.allowed and ceiling_used(metrics, ceiling) > 1:
            message = f"is off by {metrics.relative_l2:.2g} (relative L2), above {ceiling.rtol:g}"
            return replace(found, mismatch=Mismatch(output=name, kind="ceiling", message=message))
    return found


def overall_ceiling(comparator: Comparator, precision: Precision) -> Bounds | None:
    """The shipped ceiling, or None if the user has set another, which holds for each element."""
    ceiling = comparator.tolerance(precision).ceiling
    return ceiling if ceiling == tolerance(precision).ceiling else None


def ceiling_used(metrics: Metrics, ceiling: Bounds) -> float:
    """The share of that ceiling which an output uses."""
    return min(ratio(metrics.max_abs, ceiling.atol), ratio(metrics.relative_l2, ceiling.rtol))


def by_noise(comparator: Comparator, precision: Precision, times: float = 1.0) -> Comparator:
    """The same without a ceiling, and with so many times the noise. It shares the emulations."""
    row, other = comparator.tolerance(precision), copy.copy(comparator)
    noise, noise_rms = (value and value * times for value in (row.noise, row.noise_rms))
    override = Override(ceiling=UNBOUNDED, noise=noise, noise_rms=noise_rms, reason="Blocks tell.")
    other.overrides += ({precision: override},)
    return other


def by_block(run: Run, outcome: Outcome, precision: Precision) -> Outcome:
    """What the engine's inner tensors add to the ``outcome`` of comparing its outputs."""
    if not run.inner:
        return replace(outcome, blocks=Blocks(unseen=run.no_inner)) if run.no_inner else outcome
    comparator, build = run.comparator, run.build
    exposed = comparator.renamed(run.inner)
    identical = digest(exposed) == digest({name: run.got.get(name) for name in exposed})
    judge = BlockJudge(build.expected, precision, comparator.tolerance(precision))
    judged, found = judge.until_wrong({**comparator.feeds, **run.inner}, _outputs_apart(run))
    wrong = blame.mismatch("engine", _cause(judged[-1], identical), found) if found else None
    blocks = Blocks(judged=(*judged,), identical=identical if build.target else None)
    if wrong and outcome.failed:
        outcome = outcome.noting(f"the first block that is wrong {_described(judged[-1])}")
    elif wrong:
        outcome = replace(wrong, metrics={**outcome.metrics, **wrong.metrics})
    elif not identical and not outcome.failed:
        held = by_noise(comparator, precision, _TWO_ENGINES).within(
            run.got, exposed, build.expected, precision
        )
        if not held.agrees:
            outcome = blame.mismatch("engine", Cause(kind="exposing hides"), held)
    return replace(outcome, blocks=blocks)


def _outputs_apart(run: Run) -> set[str]:
    """The outputs that have rules of their own, which hold for the whole model only."""
    return {run.comparator.names[name] for name in run.comparator.rules}


def _described(block: Block) -> str:
    nodes = ", ".join(block.nodes) + ", ..." * (block.size > len(block.nodes))
    where = block.origin and f"is in {block.origin}, "
    return f"{where}ends in {block.tensor!r}, and has the nodes {nodes}"


def _cause(block: Block, identical: bool) -> Cause:
    other = "" if identical else "; this is in the engine with its blocks exposed"
    return Cause(kind="block differs", detail=_described(block) + other)
