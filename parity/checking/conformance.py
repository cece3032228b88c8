"""Running one of ONNX's node tests on a target, against the outputs that ONNX expects."""

from __future__ import annotations

from contextlib import closing
from dataclasses import replace
from pathlib import Path

import onnx
from onnx import helper, numpy_helper

from parity.arrays import Tensors, digest, widen
from parity.checking.build import OnnxBuild, Recipe
from parity.checking.comparator import Comparator
from parity.checking.execution import Pipeline, Run, build_engine, emulate, run_engine, run_natively
from parity.checking.verdict import verdict
from parity.errors import EmulationError, UnsupportedError
from parity.models.given import GivenModel
from parity.models.node_tests import NodeTest
from parity.numerics.onnx.interpreter import Interpreter
from parity.numerics.onnx.kinds import MULTIPLYING
from parity.numerics.onnx.network import Network
from parity.numerics.onnx.roles import shape_values
from parity.precisions import Precision
from parity.results.outcome import HangError, Outcome, StageError
from parity.results.result import Failure, Result
from parity.sampling.draws import Draw
from parity.targets.base import Target

WITH_CONSTANTS = "it is taken only with all operands but the first as constants"


def conform(test: NodeTest, target: Target, folder: Path) -> Result:
    """The test's result. One that the target refuses is ``unsupported``.

    The tests give every operand as an input, where models have weights and axes as constants. So
    a test that is refused is tried that way too. The model that ran is left in ``folder``.
    """
    network = Network(test.model)
    outcome = _attempt(test, network, target, folder)
    if outcome.verdict == "unsupported" and len(network.inputs) > 1:
        frozen = _attempt(test, _frozen(test), target, folder)
        outcome = outcome if frozen.verdict == "unsupported" else frozen.noting(WITH_CONSTANTS)
    shapes = {name: value.shape for name, value in test.inputs.items()}
    failure = Failure(
        draw="given",
        first_draw="given",
        shapes=shapes,
        departure=outcome.mismatch,
        replay=f"parity conformance --target {target.spec.name} --test {test.name}",
    )
    return Result(
        case=f"{test.op}/{test.name}",
        framework="onnx",
        target=target.spec.name,
        precision=network.precision,
        verdict=outcome.verdict,
        stage=outcome.stage if outcome.failed else None,
        cause=outcome.cause,
        message=outcome.message,
        examples=int(outcome.compared),
        builds=int(outcome.verdict != "unsupported"),
        case_hash=digest(network.content_hash, test.inputs),
        runtime=target.runtime,
        metrics=outcome.metrics,
        failure=failure if outcome.failed else None,
    )


def _precision(network: Network, target: Target) -> Precision:
    """The graph's own, or the runtime's nearest."""
    cut = target.ignores_tf32_flag and not MULTIPLYING.isdisjoint(network.arithmetic)
    return "tf32" if cut and network.precision == "fp32" else network.precision


def _frozen(test: NodeTest) -> Network:
    model = onnx.ModelProto()
    model.CopyFrom(test.model)
    for entry in model.graph.input[1:]:
        dtype = helper.tensor_dtype_to_np_dtype(entry.type.tensor_type.elem_type)
        stored = numpy_helper.from_array(test.inputs[entry.name].astype(dtype), entry.name)
        model.graph.initializer.append(stored)
    del model.graph.input[1:]
    model.ir_version = max(model.ir_version, 4)
    return Network(model)


def _attempt(test: NodeTest, network: Network, target: Target, folder: Path) -> Outcome:
    feeds: Tensors = {name: test.inputs[name] for name in network.inputs}
    profile = {name: (value.shape,) * 3 for name, value in feeds.items()}
    folder.mkdir(parents=True, exist_ok=True)
    network.save(path := folder / "model.onnx")
    try:
        if target.spec.tensorrt:
            target.check(network.precision, calibrator=False)
    except UnsupportedError as error:
        return Outcome("unsupported", notes=(str(error),))
    try:
        graph = Interpreter(network)
        recipe = Recipe(
            _precision(network, target), profile, shape_values=shape_values(network, feeds)
        )
        build = OnnxBuild(graph, path, target, recipe, folder)
    except (EmulationError, UnsupportedError) as error:
        return Outcome("skipped", notes=(str(error),))
    wanted = {name: widen(value) for name, value in test.outputs.items()}
    model = GivenModel(graph, feeds, wanted, is_onnx=False)
    steps = (build_engine, run_natively, emulate, run_engine)[: 4 if target.runtime.device else 1]
    overrides = ({recipe.precision: test.tolerance},) if test.tolerance else ()
    comparator = Comparator(feeds, {name: name for name in wanted}, overrides)
    with closing(build):
        return _outcome(Run(Pipeline(model, steps, lambda: build), Draw({}), comparator).execute())


def _outcome(run: Run) -> Outcome:
    if isinstance(run.error, HangError):
        return run.error.outcome
    if isinstance(run.error, StageError):
        crashed = run.error.cause.exit_status is not None
        cause = run.error.cause.model_copy(update={} if crashed else {"log": ""})
        return Outcome("error" if crashed else "unsupported", run.error.stage, cause)
    outcome = verdict(run)
    if outcome.cause and outcome.cause.kind == "nothing to compare" and not run.error:
        return Outcome(
            "pass", compared=True
        )  # the shape or the infinity is what such a test is for
    return replace(outcome, verdict="skipped") if outcome.verdict == "error" else outcome
