"""Finding the stage at which a wrong result first went wrong."""

from __future__ import annotations

from dataclasses import replace

from parity.arrays import Tensors
from parity.checking import onnx_reference
from parity.checking.comparator import Compared
from parity.checking.execution import Run, run_natively
from parity.checking.export_locating import first_departure
from parity.environments.worker import WorkerError
from parity.errors import EmulationError, UnsupportedError
from parity.names import Stage
from parity.numerics.compare import ALL_RUNS, Comparison, Mismatch
from parity.numerics.onnx.quantise import with_exact_weights
from parity.numerics.picture import picture
from parity.results.cause import Cause, Kind
from parity.results.outcome import Outcome, StageError


def mismatch(stage: Stage, cause: Cause, comparison: Comparison) -> Outcome:
    """The outcome for a comparison that does not agree."""
    found, drawn = comparison.mismatch, None
    assert found is not None
    if isinstance(comparison, Compared) and found.output in comparison.got:
        drawn = picture(comparison.got[found.output], comparison.want[found.output])
    return Outcome("mismatch", stage, cause, found, comparison.metrics, drawn, compared=True)


def native_fault(run: Run) -> Outcome | None:
    """The mismatch between the native result and the float64 one, if there is any."""
    if run.reference is None:
        return None
    found = run.comparator.on_cpu(run.native, run.reference, run.graph)
    if found.mismatch is None:
        return None
    cause = Cause(kind="native differs")
    if found.mismatch.kind == "ceiling":  # no fault of the framework
        cause = Cause(kind="ceiling", precision="fp32")
    return replace(mismatch("native", cause, found), compared=False)


def convert_or_engine(run: Run, found: Comparison, want: Tensors) -> Outcome:
    """Say whether the precision, its conversion or the engine explains the target's mismatch."""
    comparator, build, wrong = run.comparator, run.build, found.mismatch
    precision = build.recipe.precision
    assert wrong is not None

    def blamed(stage: Stage, kind: Kind, comparison: Comparison = found) -> Outcome:
        return mismatch(stage, Cause(kind=kind, precision=precision), comparison)

    if build.hidden_scales:
        lost = wrong.kind == "loss"
        return blamed("convert", "loss") if lost else blamed("engine", "beyond quantisation")
    if cause := _precision_itself(run, wrong):
        return mismatch("convert", cause, found)
    if build.quantised:
        simulated = comparator.emulation(build.expected, precision).outputs
        if (
            wrong.kind in ("loss", "class")
            and not comparator.loss(simulated, want, precision).agrees
        ):
            return blamed("convert", "loss")
        exact = comparator.renamed(with_exact_weights(build.expected, comparator.feeds))
        if comparator.within(run.got, exact, build.expected, precision).agrees:
            return blamed("engine", "weights not quantised")
        return blamed("engine", "differs from simulation")
    if converted := _conversion_fault(run, want):
        return blamed("convert", "conversion differs", converted)
    outcome = blamed("engine", "engine differs" if build.target else "unexplained")
    coarser = wrong.kind == "values" and comparator.resembles(
        run.got, want, build.source, precision
    )
    if coarser:
        outcome = replace(outcome, resembles=coarser)
        return outcome.noting(f"asked {precision}, error matches {coarser}")
    return outcome


def _precision_itself(run: Run, wrong: Mismatch) -> Cause | None:
    """Why no kernel could have done better at this precision, if so."""
    comparator, graph, precision = run.comparator, run.build.source, run.build.recipe.precision
    emulation = comparator.emulation(graph, precision)
    if wrong.kind == "shape" and precision != "fp32":
        steady = len(emulation.spread(wrong.output, ALL_RUNS).runs) == ALL_RUNS
        return None if steady else Cause(kind="count changes", precision=precision)
    if wrong.kind not in ("values", "nonfinite", "ceiling", "class"):
        return None
    overflow = emulation.overflow()
    plain = emulation.outputs  # an overflow may change nothing, as that of a mask does not
    if overflow and not comparator.within(emulation.overflowed(), plain, graph, precision).agrees:
        return Cause(kind="overflow", precision=precision, detail=str(overflow))
    return Cause(kind="ceiling", precision=precision) if wrong.kind == "ceiling" else None


def _conversion_fault(run: Run, want: Tensors) -> Comparison | None:
    """The mismatch that the converted graph already shows on the CPU, if any."""
    comparator, build, precision = run.comparator, run.build, run.build.recipe.precision
    if build.converted is None or comparator.tolerance(precision).exact:
        return None
    converted = comparator.emulation(build.converted, "fp32").outputs
    found = comparator.within(converted, want, build.source, precision)
    plain = comparator.emulation(build.source, "fp32").outputs  # the emulator has faults too
    return found if not found.agrees and against_native(run, plain).agrees else None


def earlier_stage(run: Run, later: Outcome) -> Outcome | None:
    """A fault of the framework or of its exporter, which would explain a later failure."""
    try:
        if not run.native:  # without a device, it was not needed until now
            run_natively(run)
            if fault := native_fault(run):
                return fault
        if not run.pipeline.exported or (later.verdict, later.stage) == ("error", "export"):
            return None
        fault = _export_fault(run)
    except StageError as error:
        return error.outcome
    except UnsupportedError:  # the model refuses these inputs, so there is nothing to compare with
        return None
    wrong = fault and fault.mismatch
    if (
        fault
        and wrong
        and wrong.kind != "missing"
        and (where := first_departure(run, wrong.output))
    ):
        fault = fault.noting(where)
    return fault and replace(fault, compared=later.compared)


def against_native(run: Run, got: Tensors) -> Comparison:
    """Compare a result of the ONNX graph on the CPU with the native one."""
    try:
        return run.comparator.exported(got, run.native, run.model.interpreter)
    except EmulationError:
        return run.comparator.on_cpu(got, run.native, None)


def _export_fault(run: Run) -> Outcome | None:
    """What is wrong with the export, or None if it computes the native result.

    ONNX Runtime is asked first since it is fast. It has faults of its own, so the exporter is
    blamed only if ONNX's reference evaluator differs too. On shapes, the opset overrules both.
    """
    run.comparator = run.comparator.for_export(run.model.export)
    shapes = onnx_reference.specified_shapes(run)
    if wrong := onnx_reference.shape_fault(shapes, run.native, export=True):
        return mismatch("export", Cause(kind="export shape"), wrong)

    try:
        first: Comparison | WorkerError = against_native(run, onnx_reference.on_onnxruntime(run))
    except WorkerError as error:
        first = error
    if isinstance(first, WorkerError):
        if rule := onnx_reference.broken_rule(run):
            return Outcome("error", "export", Cause.of(first, "forbidden export", rule=rule))
    elif first.mismatch is None:
        return None
    elif first.mismatch.kind == "shape" and (rule := onnx_reference.broken_rule(run)):
        return Outcome("error", "export", Cause(kind="forbidden export shape", rule=rule))

    try:
        second = against_native(run, onnx_reference.on_evaluator(run))
    except WorkerError:
        if isinstance(first, WorkerError):
            return Outcome("error", "export", Cause.of(first, "unrunnable export"))
        note = "that is on ONNX Runtime; ONNX's reference evaluator cannot run it"
        return mismatch("export", Cause(kind="export differs"), first).noting(note)
    found = second.mismatch
    if found is None or (found.kind == "shape" and found.output in shapes):
        return None
    return mismatch("export", Cause(kind="export differs"), second)
