"""A script's comparison: calls to ``numerics.limits``, with the limits that parity derived.

A script compares the output that departed, or all of them if the fault is an error. Its limits are
one for each element, one for the root-mean-square error, and any least cosine. For the loss
ceiling, an output of fewer than 64 elements takes its typical size from this input, as when the
draw is replayed alone. The rule ``score`` needs the emulator, so such an output is left out.
"""

from __future__ import annotations

from contextlib import suppress

import numpy as np

from parity.arrays import Array, Tensors
from parity.errors import EmulationError, ParityError, UnsupportedError
from parity.numerics.compare import derive_limits
from parity.numerics.discrete import OutputRule
from parity.numerics.metrics import rms
from parity.numerics.tolerances import tolerance
from parity.reproducing.scene import Scene
from parity.reproducing.scripts.literals import arrays, literal, wrapped
from parity.results.outcome import StageError


def check_text(scene: Scene, want: Tensors) -> str:
    """``check(results, expected)``, which exits with 1 where parity finds a mismatch.

    Raises ParityError if no script can judge the output that differs.
    """
    stored: Tensors = {}
    lines = []
    for name, value in scene.judged(want).items():
        rule = scene.run.comparator.rules.get(name, OutputRule())
        if rule.score is None or scene.fault.loss:
            lines.append(f"name = {literal(scene.labels[name])}")
            lines.append("got, want = paired(name, results, expected)")
            lines += _judging(scene, name, value, rule, stored)
        elif scene.fault.mismatch:
            raise ParityError(
                f"{scene.item.name} has no reproducer: the rows of {name!r} are cut off by a "
                "score, and a script has no emulator to tell which other rows may take their place"
            )
    body = "\n".join(wrapped(line, 4) for line in lines or ["pass"])
    check = f"def check(results, expected):\n{body}"
    return f"{arrays('STORED', stored)}\n\n\n{check}" if stored else check


def _judging(scene: Scene, name: str, want: Array, rule: OutputRule, stored: Tensors) -> list[str]:
    """The statements for one output. The arrays that they need are added to ``stored``."""
    run, precision = scene.run, "fp32" if scene.upstream else scene.item.precision
    row = tolerance(precision, *run.comparator.overrides)
    row = tolerance("fp32") if scene.upstream and row.exact else row
    if scene.fault.loss:
        bounds = f"typical={rms(want[np.isfinite(want)])}, ceiling={row.loss or 0.0}"
        return [f"_, finding = judge_loss(got, want, {bounds})", "report(name, finding, got, want)"]

    def spelled(value: Array | float, what: str) -> str:
        if what in ("scores", "slices") or len(distinct := np.unique(value)) > 1:
            stored[key := f"{what} {len(stored)}"] = np.asarray(value)
            return f'STORED["{key}"]'
        return str(float(distinct.max(initial=0))).replace("inf", "np.inf")

    lines = []
    limits, ties = derive_limits(name, want, row, None, rule)  # for a graph with no emulation
    with suppress(EmulationError, StageError, UnsupportedError):
        graph = run.model.interpreter if scene.upstream else run.build.expected
        noise = run.comparator.for_export(run.model.export).emulation(graph, precision)
        limits, ties = derive_limits(name, want, row, noise, rule)
        if precision == "fp16" and want.dtype.kind == "f" and graph.network.has_empty_windows:
            lines.append("got = unsaturated(got, want)")
    if ties:
        scores, axis, slack, free = ties
        lines.append(f"scores = {spelled(scores, 'scores')}")
        lines.append(f"got = untie(got, want, scores, {axis=}, {slack=}, {free=})")
    if rule.top_1:
        lines.append(f"report(name, class_fault(got, {list(rule.top_1)}), got, want)")
    if rule.order == "any":
        lines.append("got = reorder(got, want)")
    if want.dtype.kind != "f":
        return [*lines, "report(name, integer_fault(got, want), got, want)"]
    fields = [f"each={spelled(limits.each, 'limits')}", f"rms={spelled(limits.rms, 'rms')}"]
    fields.append(f"cosine={limits.cosine}")
    if np.any(limits.rounding != limits.each):
        fields.append(f"rounding={spelled(limits.rounding, 'rounding')}")
    if limits.slices:
        fields.append(f"slices=[{', '.join(spelled(own, 'slices') for own in limits.slices)}]")
    if limits.gains:
        fields.append(f"gains={limits.gains}")
    return [
        *lines,
        f"limits = Limits({', '.join(fields)})",
        "_, finding = Difference(got, want).judge(limits)",
        "report(name, finding, got, want)",
    ]
