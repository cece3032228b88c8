"""Judging outputs that were produced elsewhere, against the ONNX model that they came from."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from pathlib import Path

import numpy as np
import onnx
from numpy.typing import ArrayLike

from parity.arrays import Array, Tensors, digest, widen
from parity.checking.build import Recipe
from parity.checking.comparator import Comparator
from parity.checking.drowning import never_clear
from parity.checking.execution import GIVEN_OUTPUTS, Pipeline, Run
from parity.checking.external import ExternalBuild
from parity.checking.verdict import verdict
from parity.documents.model import under
from parity.environments.machine import cores
from parity.errors import EmulationError, InputError, ParityError, unknown
from parity.graph.files import decoded
from parity.models.given import GivenModel
from parity.names import choose
from parity.numerics.discrete import OutputRule
from parity.numerics.onnx.interpreter import Interpreter, is_float
from parity.numerics.onnx.kinds import DEQUANTISING
from parity.numerics.onnx.network import Network, element_types
from parity.numerics.tasks import Tally, TaskMetric, missed
from parity.numerics.tolerances import Override
from parity.precisions import PRECISIONS, QUANTISED, Precision
from parity.results.cause import Cause
from parity.results.result import Failure, Result
from parity.sampling.draws import Draw
from parity.targets.base import Engine


class CannotJudgeError(ParityError):
    """It cannot be told whether the precision explains the difference."""


class _GivenOutputs(Engine):
    """Stands for the engine that ran elsewhere."""

    def __init__(self, outputs: Tensors) -> None:
        self._outputs = outputs

    def run(self, feeds: Tensors) -> Tensors:
        return self._outputs


def judge(
    model: onnx.ModelProto | Path | str,
    inputs: Mapping[str, ArrayLike],
    outputs: Mapping[str, ArrayLike],
    *,
    precision: str,
    tolerance: Override | None = None,
    compare: Mapping[str, OutputRule] | None = None,
    metrics: Sequence[TaskMetric | str] = (),
) -> Result:
    """Say whether ``precision`` explains how ``outputs`` differ from what the model computes.

    ``outputs`` may also hold any tensors from inside the model. It is then judged in blocks that
    end at those, and a failure names the first block that is wrong.

    Raises InputError if the tensors do not belong to the model, and CannotJudgeError if the model
    cannot be run here, or is said to be quantised but holds no scales.
    """
    return judge_runs(model, [(inputs, outputs)], precision, tolerance, compare or {}, metrics)


def judge_runs(
    model: onnx.ModelProto | Path | str,
    runs: Sequence[tuple[Mapping[str, ArrayLike], Mapping[str, ArrayLike]]],
    precision: str,
    tolerance: Override | None,
    compare: Mapping[str, OutputRule],
    metrics: Sequence[TaskMetric | str],
) -> Result:
    """The same for the inputs and outputs of several runs, up to the first that fails."""
    asked = choose("precision", precision, PRECISIONS)
    network = Network(model) if isinstance(model, onnx.ModelProto) else Network.load(Path(model))
    _check_quantisers(network, asked)
    with under():
        stated = [*map(TaskMetric.model_validate, metrics)]
    tally = Tally(stated, Path(), lambda: (_feeds(network, inputs) for inputs, _ in runs))
    name = network.model.graph.name if isinstance(model, onnx.ModelProto) else str(model)
    graph = cache(partial(Interpreter, network, threads=cores()))
    results: list[Result] = []
    for inputs, outputs in runs:
        results.append(
            _judged(name, network, graph, inputs, outputs, asked, tolerance, compare, tally)
        )
        if results[-1].failed:
            break
    worst = results[-1] if results[-1].failed else max(results, key=_used)
    fields: dict[str, object] = {"examples": len(results), "scores": tally.scores}
    if worst.failed and runs[1:]:
        fields["message"] = f"{worst.message}\nthat is in iteration {len(results)} of {len(runs)}"
    if not worst.failed and (words := missed(tally.scores)):
        cause = Cause(kind="metric", detail=words)
        fields |= {"verdict": "mismatch", "stage": "convert", "cause": cause, "message": words}
    return worst.model_copy(update=fields)


def _used(result: Result) -> float:
    return max((metrics.used for metrics in result.metrics.values()), default=0.0)


def _judged(
    case: str,
    network: Network,
    graph: Callable[[], Interpreter],
    inputs: Mapping[str, ArrayLike],
    outputs: Mapping[str, ArrayLike],
    asked: Precision,
    tolerance: Override | None,
    compare: Mapping[str, OutputRule],
    tally: Tally,
) -> Result:
    feeds = _feeds(network, inputs)
    inner = [name for name in outputs if name in network.producers or name in network.inputs]
    _same_names("output", outputs, [*dict.fromkeys([*network.outputs, *inner])])
    for name in compare:
        if name not in network.outputs:
            raise InputError(unknown("output", name, network.outputs))
    overrides = ({asked: tolerance},) if tolerance else ()
    comparator = Comparator(feeds, {name: name for name in network.outputs}, overrides, compare)
    run = _run(graph, comparator, outputs, asked).execute()
    outcome = verdict(run)
    tally.add(feeds, run.got, run.native)
    outcome = (not outcome.failed and never_clear([outcome])) or outcome
    if outcome.verdict == "error":
        raise CannotJudgeError(f"cannot tell: {outcome.cause and outcome.cause.detail}")
    explained = [] if outcome.failed else [f"the difference is what {asked} explains"]
    shapes = {name: value.shape for name, value in feeds.items()}
    model_hash = network.content_hash
    return Result.model_validate(
        {
            "case": case,
            "framework": "onnx",
            "target": "external",
            "precision": asked,
            "verdict": outcome.verdict,
            "stage": outcome.stage,
            "cause": outcome.cause,
            "examples": 1,
            "case_hash": model_hash,
            "anchor_hash": digest(model_hash, feeds),
            "anchor": outcome.baseline,
            "draws": ["given"],
            "inputs_hash": digest(feeds),
            "message": "\n".join([*explained, outcome.message]).strip(),
            "tolerance": comparator.tolerance(asked),
            "metrics": outcome.metrics,
            "blocks": outcome.blocks,
            "failure": outcome.mismatch
            and Failure(
                draw="given", first_draw="given", shapes=shapes, departure=outcome.mismatch
            ),
        }
    )


def _run(
    interpreter: Callable[[], Interpreter],
    comparator: Comparator,
    outputs: Mapping[str, ArrayLike],
    precision: Precision,
) -> Run:
    try:
        graph = interpreter()
        want = comparator.emulation(graph, "fp32").outputs
    except EmulationError as error:
        raise CannotJudgeError(f"cannot tell: the emulator {error}") from None
    if not all(isinstance(v, np.ndarray) and v.dtype.kind in "biuf" for v in want.values()):
        raise CannotJudgeError("the model has an output that is not a tensor of numbers")
    for name, rule in comparator.rules.items():
        rule.check_fits(floats=want[name].dtype.kind == "f")
    outputs = {name: _decoded(graph.network, name, value) for name, value in outputs.items()}
    got = {name: _like(np.asarray(outputs[name]), want[name]) for name in want}
    engine = _GivenOutputs(_inner(graph, comparator.feeds, outputs) | got)
    model = GivenModel(graph, comparator.inputs, want, is_onnx=True)
    build = ExternalBuild(model, None, Recipe(precision, {}), Path(), "engine", lambda: engine)
    return Run(Pipeline(model, GIVEN_OUTPUTS, lambda: build), Draw({}), comparator, first=True)


def _inner(graph: Interpreter, feeds: Tensors, outputs: Mapping[str, ArrayLike]) -> Tensors:
    """The given tensors from inside the graph that hold floats and depend on the inputs."""
    computed = {name for node in graph.network.nodes for name in node.output} & graph.network.live
    names = [name for name in outputs if name in computed and name not in graph.network.outputs]
    wanted = graph.run(feeds, watch=names) if names else {}
    return {n: _like(np.asarray(outputs[n]), wanted[n]) for n in names if is_float(wanted[n])}


def assert_explained(
    model: onnx.ModelProto | Path | str,
    inputs: Mapping[str, ArrayLike],
    outputs: Mapping[str, ArrayLike],
    *,
    precision: str,
    tolerance: Override | None = None,
    compare: Mapping[str, OutputRule] | None = None,
) -> None:
    """Like :func:`judge`, but raise AssertionError if the precision does not explain it."""
    __tracebackhide__ = True
    result = judge(
        model, inputs, outputs, precision=precision, tolerance=tolerance, compare=compare
    )
    if result.failed:
        raise AssertionError(result.message)


def _same_names(kind: str, given: Mapping[str, object], wanted: list[str]) -> None:
    for name in given:
        if name not in wanted:
            raise InputError(unknown(kind, name, wanted))
    for name in wanted:
        if name not in given:
            raise InputError(f"the model's {kind} {name!r} is not among the given {kind}s")


def _feeds(network: Network, inputs: Mapping[str, ArrayLike]) -> Tensors:
    _same_names("input", inputs, list(network.inputs))
    feeds = {}
    for name, entry in network.inputs.items():
        value, declared = _decoded(network, name, inputs[name]), entry.type.tensor_type
        if not declared.elem_type:
            raise CannotJudgeError(f"the model's input {name!r} is not a tensor")
        sizes = [axis.dim_value if axis.dim_value > 0 else None for axis in declared.shape.dim]
        fits = len(sizes) == value.ndim and all(
            size in (None, actual) for size, actual in zip(sizes, value.shape, strict=True)
        )
        if declared.HasField("shape") and not fits:
            shape = ", ".join(str(size or "any") for size in sizes)
            raise InputError(
                f"{name!r} has shape {list(value.shape)}, but the model takes [{shape}]"
            )
        dtype = onnx.helper.tensor_dtype_to_np_dtype(declared.elem_type)
        feeds[name] = _like(value, widen(np.zeros(0, dtype)))
        if feeds[name].dtype != widen(np.zeros(0, dtype)).dtype:
            raise InputError(f"{name!r} is {value.dtype}, but the model takes {dtype}")
    return feeds


def _decoded(network: Network, name: str, value: ArrayLike) -> Array:
    kind = network.types.get(name) or onnx.TensorProto.FLOAT
    return decoded(np.asarray(value), onnx.helper.tensor_dtype_to_np_dtype(kind).name)


def _like(value: Array, model: Array) -> Array:
    """Undo a change of width, which saving or a runtime's bindings may have made."""
    value = widen(value)
    if value.dtype.kind == model.dtype.kind == "f":
        return value.astype(model.dtype)
    if value.dtype.kind in "iu" and model.dtype.kind in "iu":
        changed = value.astype(model.dtype)
        return changed if np.array_equal(changed, value) else value
    return value


def _check_quantisers(network: Network, precision: Precision) -> None:
    if precision not in QUANTISED or not network.arithmetic:
        return
    kinds = {
        network.types.get(name)
        for node in network.nodes
        if node.op_type in DEQUANTISING
        for name in node.input[::2]  # the codes, and their zero point
    }
    if kinds.isdisjoint(element_types(precision)):
        raise CannotJudgeError(
            f"cannot tell: the model has no {precision} QuantizeLinear and DequantizeLinear nodes, "
            "so the scales that the engine used are not known"
        )
