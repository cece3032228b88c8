"""Establishing which precision an engine really ran in."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace

from parity.arrays import Tensors
from parity.checking.build import Build, OnnxBuild
from parity.checking.execution import Run
from parity.numerics.onnx.interpreter import Interpreter
from parity.numerics.onnx.kinds import MULTIPLYING, PRODUCTS
from parity.numerics.tolerances import tolerance
from parity.precisions import QUANTISED, Precision
from parity.results.evidence import Evidence
from parity.results.outcome import Outcome
from parity.targets.base import Layer

# Float32's error is some 4,000 times smaller than that of fp16 or tf32.
_AS_GOOD_AS_FP32 = 0.02
# Tf32 and fp16 have an eighth of the error of bf16.
_COARSER_THAN_FP16 = 0.3


def measured(
    run: Run, passed: Outcome, want: Tensors, graph: Interpreter, precision: Precision
) -> Outcome:
    """Add to a pass what the size of its error tells about the precision that ran."""
    comparator, got = run.comparator, run.got
    if precision in QUANTISED:
        return replace(passed, resembles=_apparent(run, graph) if run.build.hidden_scales else None)
    coarser, shipped = None, tolerance(precision)
    if precision == "fp32" and comparator.tolerance(precision) != shipped:
        # Only the shipped row is tight enough for passing it to show that fp32 ran.
        noise = comparator.emulation(graph, precision)
        if not comparator.compare(got, want, shipped, noise).agrees:
            coarser = comparator.resembles(got, want, graph, precision)
    size = comparator.noise_ratio(got, want, graph, precision)
    return replace(passed, noise_ratio=size, resembles=coarser)


def _apparent(run: Run, graph: Interpreter) -> Precision | None:
    """The finer precision that explains an int8 engine's error. A large one may be any fault."""
    for precision in ("fp32", "fp16"):
        own = run.comparator.emulation(graph, precision)
        if run.comparator.compare(run.got, run.native, tolerance(precision), own).agrees:
            return precision
    return None


def weigh(
    asked: Precision,
    layers: Sequence[Layer],
    arithmetic: Collection[str],
    *,
    noise_ratio: float | None,
    may_use_tf32: bool,
) -> Evidence:
    """Combine the inspector's word with the size of the error, for results that agreed.

    ``arithmetic`` are the kinds of op in the graph that compute, and ``noise_ratio`` is the largest
    error seen, over the emulated error of the precision that was asked for.
    """
    if not arithmetic or (asked == "tf32" and PRODUCTS.isdisjoint(arithmetic)):
        return Evidence(kind="not applicable")
    if asked != "fp32" and any(layer.product for layer in layers):
        # A copy or an activation in fp16 does not make an fp16 engine of fp32 convolutions.
        deciding = [layer for layer in layers if layer.product is not False]
    else:
        deciding = list(layers)
    counts = dict(Counter("/".join(sorted(e.precisions)) or "unknown" for e in layers))
    certain = [next(iter(e.precisions)) for e in deciding if len(e.precisions) == 1]

    if asked == "fp32":
        coarser = [precision for precision in certain if precision != "fp32"]
        if coarser or (certain and len(certain) == len(deciding)):
            return Evidence(kind="observed", ran=[*coarser, asked][0], layers=counts)
        return Evidence(kind="inferred", ran=asked, layers=counts)  # it passed the fp32 row
    if asked in certain:
        return Evidence(kind="observed", ran=asked, layers=counts)
    if deciding and all(e.precisions and asked not in e.precisions for e in deciding):
        others = Counter(min(layer.precisions) for layer in deciding)
        return Evidence(kind="observed", ran=others.most_common(1)[0][0], layers=counts)

    # Q/DQ nodes give the same numbers whether or not the kernels between them are quantised.
    if noise_ratio is not None and asked not in QUANTISED:
        if noise_ratio < _AS_GOOD_AS_FP32 and not layers and MULTIPLYING.isdisjoint(arithmetic):
            return Evidence(kind="not applicable")  # the builder has dropped it, as it does x * 1
        if noise_ratio < _AS_GOOD_AS_FP32:
            return Evidence(kind="inferred", ran="fp32", layers=counts)
        confusable = may_use_tf32 and not PRODUCTS.isdisjoint(arithmetic)
        if (
            asked == "tf32"
            or not confusable
            or (asked == "bf16" and noise_ratio > _COARSER_THAN_FP16)
        ):
            return Evidence(kind="inferred", ran=asked, layers=counts)
    return Evidence(kind="unknown", layers=counts)


def evidence_of(build: Build, passes: Sequence[Outcome]) -> Evidence:
    """Which precision a build ran in, given its outcomes. Raises StageError."""
    assert build.target is not None
    asked = build.recipe.precision
    # A graph that is typed already runs on ONNX Runtime only to check the export.
    as_it_is = isinstance(build, OnnxBuild) and build.as_it_is
    evidence = weigh(
        asked,
        build.inspection.layers,
        () if as_it_is and build.target.spec.name == "onnxruntime" else build.arithmetic,
        noise_ratio=max((o.noise_ratio for o in passes if o.noise_ratio is not None), default=None),
        may_use_tf32=build.target.ignores_tf32_flag,
    )
    other = next(filter(None, (outcome.resembles for outcome in passes)), None)
    if other and evidence.ran in (asked, None) and other != evidence.ran:
        return evidence.model_copy(update={"kind": "inferred", "ran": other})
    return evidence
