"""The one procedure that turns a run into a verdict: compare its results, then blame a stage."""

from __future__ import annotations

from dataclasses import dataclass, replace

from parity.arrays import Tensors, digest
from parity.checking import blame, onnx_reference
from parity.checking.blocks import by_block, compare_outputs
from parity.checking.comparator import vacuous
from parity.checking.drift import baseline
from parity.checking.drowning import drowned
from parity.checking.execution import Run, run_engine
from parity.checking.invariants import Invariants
from parity.checking.precision import measured
from parity.errors import EmulationError, UnsupportedError
from parity.numerics.onnx.interpreter import Interpreter
from parity.precisions import Precision
from parity.results.blocks import worst_blocks
from parity.results.cause import Cause
from parity.results.outcome import Outcome, StageError


@dataclass(frozen=True)
class Allowance:
    """What to overlook, in order to see whether a known fault hides another."""

    precision: Precision | None = None
    """A coarser precision, whose tolerance applies."""
    wrong_export: bool = False
    """Whether to compare the engine with the exported graph, and not with the native model."""
    outputs_only: bool = False
    """Whether to leave the blocks of a deep model unjudged."""


NOTHING = Allowance()


def verdict(run: Run, allowance: Allowance = NOTHING) -> Outcome:
    """Judge a run that has been executed. Raises HangError if a stage timed out."""
    outcome = _judged(run, allowance)
    if run.model.is_onnx and run.got:
        return _by_onnx_itself(run, outcome, allowance)
    return outcome


def _judged(run: Run, allowance: Allowance) -> Outcome:
    outcome = _compared(run, allowance)
    if outcome.failed and outcome.stage != "native" and not allowance.wrong_export:
        return blame.earlier_stage(run, outcome) or outcome
    return outcome


def _compared(run: Run, allowance: Allowance) -> Outcome:
    """The first thing that is wrong, in the engine or else in one of its alternative forms."""
    try:
        outcome = _in_stage_order(run, allowance)
        if outcome.verdict == "pass":
            for other in run.alternatives():
                outcome = _with_alternative(run, outcome, other, allowance)
    except UnsupportedError as error:
        return Outcome("unsupported", notes=(str(error),))
    except StageError as error:
        outcome = error.outcome
    except EmulationError as error:
        outcome = _undecided(Cause(kind="no tolerance", detail=f"the emulator {error}"))
    if outcome.failed and run.alternative:
        return replace(outcome.noting(run.alternative.note), alternative=run.alternative.name)
    return outcome.noting(*run.build.caveats()) if run.got and not run.alternative else outcome


def _in_stage_order(run: Run, allowance: Allowance) -> Outcome:
    if not allowance.wrong_export and (fault := blame.native_fault(run)):
        return fault
    empty = run.native and vacuous(run.native)
    if run.error and not empty:
        raise run.error
    if run_engine not in run.pipeline.steps:
        return Outcome("built")
    outcome = None if run.error else _engine(run, allowance)
    if outcome is None or (empty and outcome.verdict != "mismatch"):
        return _undecided(Cause(kind="nothing to compare", detail=empty or ""))
    return outcome


def _engine(run: Run, allowance: Allowance) -> Outcome:
    """Compare the target's result with the native one."""
    comparator, build, graph = run.comparator, run.build, run.graph
    precision = allowance.precision or build.recipe.precision
    if graph is None:
        return _by_fixed_bounds(run, precision, allowance)
    want, exported = run.native, comparator.emulation(graph, "fp32").outputs
    if allowance.wrong_export:
        want = {name: exported[name] for name in want}
    if build.quantised and run.model.is_onnx:
        want = onnx_reference.unquantised(run)
    deep = run.inner or (build.target and build.target.predicts and build.cuts)
    if deep and not allowance.outputs_only:
        found = compare_outputs(build, comparator, run.got, want, precision)
    else:
        found = build.compare(comparator, run.got, want, precision)
    outcome = Outcome("pass", metrics=found.metrics, compared=True)
    if not found.agrees:
        outcome = blame.convert_or_engine(run, found, want)
    if outcome.stage in (None, "engine") and not allowance.outputs_only:
        outcome = by_block(run, outcome, precision)
    if outcome.failed:
        return outcome
    if build.quantised and not allowance.wrong_export:
        # That comparison was with a simulation of the export, so the export has to be right too.
        plain = comparator.exported(exported, run.native, graph)
        if not plain.agrees:
            return blame.mismatch("convert", Cause(kind="simulation differs"), plain)
    passed = replace(outcome, drowned=drowned(run, outcome, graph, precision))
    if build.target is None:
        return replace(passed, baseline=baseline(run, graph, precision, ()))
    return _examined(run, passed, want, graph, precision)


def _by_fixed_bounds(run: Run, precision: Precision, allowance: Allowance) -> Outcome:
    """Without a graph to emulate, only a tolerance that needs no emulation will do."""
    derived = run.comparator.tolerance(precision).noise is not None
    if allowance.wrong_export or (derived and not run.build.ceiling_will_do(precision)):
        return _undecided(Cause(kind="no tolerance", detail=run.no_graph))
    found = run.comparator.within(run.got, run.native, None, precision)
    outcome = Outcome("pass", metrics=found.metrics, compared=True)
    if not found.agrees:
        outcome = blame.mismatch("engine", Cause(kind="engine differs"), found)
    return outcome.noting(f"held to fixed bounds, since {run.no_graph}")


def _examined(
    run: Run, passed: Outcome, want: Tensors, graph: Interpreter, precision: Precision
) -> Outcome:
    """Check a right engine against itself, and measure what the record keeps of it."""
    run.announce("checking the engine against itself")
    invariants = Invariants(run, graph, precision)
    outcome = invariants.check(passed)
    if outcome.failed:
        return outcome
    if run.first:
        outcome = replace(outcome, baseline=baseline(run, graph, precision, invariants.repeats))
    return measured(run, outcome, want, graph, precision)


def _with_alternative(run: Run, outcome: Outcome, other: Run, allowance: Allowance) -> Outcome:
    """An application may meet either form of the engine, so the worse one counts."""
    assert other.alternative is not None
    same = other.error is None and digest(other.got, other.inner) == digest(run.got, run.inner)
    second = outcome if same or outcome.failed else _compared(other, allowance)
    if second.failed:
        return replace(second, checks=outcome.checks)
    return replace(
        outcome,
        metrics={n: own.worst(second.metrics.get(n, own)) for n, own in outcome.metrics.items()},
        resembles=outcome.resembles or second.resembles,
        blocks=worst_blocks([outcome.blocks, second.blocks]),
        checks=(*outcome.checks, *other.alternative.checks),
    )


def _by_onnx_itself(run: Run, outcome: Outcome, allowance: Allowance) -> Outcome:
    """An ONNX file's native result is only ONNX Runtime's, so the specification overrules it."""
    passed = outcome.verdict == "pass"
    if outcome.verdict != "mismatch" and not (passed and run.first):
        return outcome
    shapes = onnx_reference.specified_shapes(run)
    if passed and (wrong := onnx_reference.shape_fault(shapes, run.got)):
        return blame.mismatch("engine", Cause(kind="engine shape"), wrong)
    opinion = onnx_reference.opinion(run, of_rounding=not passed)
    if opinion.corrected and not blame.against_native(run, opinion.outputs).agrees:
        run = replace(run, native=opinion.outputs)
        note = f"by ONNX's specification, ONNX Runtime is wrong at {opinion.corrected[0]}"
        outcome = _judged(run, allowance).noting(note)
    if wrong := onnx_reference.shape_fault(shapes, run.native):
        return blame.mismatch("native", Cause(kind="native shape"), wrong)
    if not opinion.otherwise:
        return outcome
    second = _judged(replace(run, native=opinion.otherwise), allowance)
    if not opinion.disputed or not (outcome.failed or second.failed):
        return second if outcome.failed and not second.failed else outcome
    dispute = (
        f"ONNX Runtime and ONNX's reference evaluator differ at {opinion.disputed[0]}, and the "
        "specification does not decide"
    )
    if outcome.failed and second.failed:
        return outcome.noting(f"{dispute}, but this result is like neither")
    told = f"{dispute}; this result is {'the evaluator' if outcome.failed else 'ONNX Runtime'}'s"
    # Only two independent results that agree are enough, and the evaluator is the more often wrong.
    itself = run.build.target and run.build.target.runtime.package == "onnxruntime"
    if outcome.failed or itself:
        return _undecided(Cause(kind="disputed", detail=told))
    return outcome.noting(told)


def _undecided(cause: Cause) -> Outcome:
    return Outcome("error", None, cause)
