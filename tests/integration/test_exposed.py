"""A deep model is judged block by block on a second engine, and both engines count."""

import threading

import onnx
import planting
import pytest
from deep_graphs import residual_stream
from locating_bench import spoil

import parity
from parity.environments.worker import WorkerError
from parity.reports.html import page
from parity.reports.terminal import check_text
from parity.targets.onnxruntime.target import OnnxRuntime

TARGETS = ["onnxruntime", pytest.param("tensorrt", marks=pytest.mark.gpu)]
CONV = {"op": "conv2d", "filters": 16, "kernel": 3, "padding": 1}
DEEP = [CONV, {"op": "relu"}] * 4


@pytest.fixture
def checked(check_model, monkeypatch, tmp_path):
    planting.allow_every_precision(monkeypatch)
    proto, feeds = residual_stream()
    onnx.save(proto, tmp_path / "model.onnx")

    def run(target="onnxruntime", **fields):
        lenient = {"fp16": "The CPU computes in float32."}
        options = {"precision": "fp16", "target": target, "allow_fallback": lenient, "examples": 0}
        return check_model(tmp_path / "model.onnx", inputs=feeds["x"], **options, **fields)

    return run


@pytest.mark.parametrize("target", TARGETS)
def test_a_pass_says_what_it_is_worth(checked, target):
    found = checked(target)
    assert (found.status, len(found.results[0].blocks.judged)) == (0, 37)
    text = check_text(found.record, found.status)
    assert "each of 37 blocks is right; a fault fails if it moves a typical block's" in text
    assert ("bit for bit" in text) == found.results[0].blocks.identical
    assert "each of 37 blocks" in page(found.record)


@pytest.mark.parametrize("target", TARGETS)
def test_a_fault_that_the_outputs_hide_fails(checked, monkeypatch, target):
    planting.in_engine(monkeypatch, spoil("wide6", 1.002))
    (result,) = checked(target).results
    assert (result.verdict, result.stage) == ("mismatch", "engine")
    assert (result.cause.kind, result.blocks.judged[-1].tensor) == ("block differs", "relu6")
    assert result.metrics["y"].used < 1


def test_a_fault_that_exposing_hides_fails_still(checked, monkeypatch):
    planting.in_engine(monkeypatch, spoil("wide6", 1.5), only_in="build0")
    (result,) = checked().results
    assert (result.verdict, result.stage, result.blocks.identical) == ("mismatch", "engine", False)
    assert result.blocks.used < 1


def test_a_pass_says_so_if_the_blocks_could_not_be_seen(checked, monkeypatch):
    build = OnnxRuntime.build

    def refusing(self, request):
        if request.folder.name == "exposed":
            raise WorkerError("too many outputs")
        return build(self, request)

    monkeypatch.setattr(OnnxRuntime, "build", refusing)
    found = checked()
    assert found.status == 0
    said = "only the outputs could be judged, since the engine that exposes them fails: too many"
    assert said in check_text(found.record, found.status)


def test_fewer_tensors_are_exposed_if_the_builder_fails_on_one(checked, monkeypatch):
    build, asked = OnnxRuntime.build, []

    def refusing(self, request):
        if request.folder.name == "exposed":
            asked.append(len(onnx.load(request.onnx).graph.output))
            if len(asked) == 1:
                raise WorkerError("no kernel writes this tensor")
        return build(self, request)

    monkeypatch.setattr(OnnxRuntime, "build", refusing)
    (result,) = checked().results
    assert (result.failed, result.blocks.unseen, len(result.blocks.judged)) == (False, "", asked[1])


def test_a_fixed_tolerance_is_for_the_outputs_alone(checked, monkeypatch):
    planting.in_engine(monkeypatch, spoil("wide6", 1.002))
    (result,) = checked(tolerances={"fp16": {"atol": 0.1, "reason": "It will do."}}).results
    assert not result.failed
    assert "the tolerance is a fixed one" in result.blocks.unseen


@pytest.mark.parametrize("target", TARGETS)
def test_a_case_is_judged_by_block_at_every_shape(check, monkeypatch, target):
    planting.allow_every_precision(monkeypatch)
    result = check(f"mxnet-{target}-fp16", graph=DEEP)
    assert (result.verdict, result.examples, len(result.blocks.judged)) == ("pass", 9, 4)


@pytest.mark.parametrize(("bound", "verdict"), [(1.0, "known"), (1e-9, "mismatch")])
def test_a_known_fault_covers_a_block_within_its_bound(check, monkeypatch, bound, verdict):
    planting.in_engine(monkeypatch, planting.scale(1.0001), only_in="exposed")
    slight = {"id": "slight", "reason": "It was planted.", "versions": "mxnet<2", "stage": "engine"}
    fault = slight | {"when": {"node": "conv2d"}, "bound": {"max_abs": bound}}
    result = check(graph=DEEP, known_faults=[fault], examples=0)
    assert (result.verdict, result.cause.kind) == (verdict, "block differs")


@pytest.fixture
def warmed(monkeypatch):
    """A checker whose ONNX Runtime has a second worker, as TensorRT-RTX has on a GPU."""
    monkeypatch.setattr("parity.checking.checker._CORES_FOR_TWO", 1)
    monkeypatch.setattr("parity.numerics.onnx.interpreter._COSTLY", 0)
    with parity.Checker() as checker:
        yield checker


def test_a_second_worker_builds_the_exposed_engine_meanwhile(checked, warmed, monkeypatch):
    workers, both = {}, threading.Barrier(2, timeout=60)

    def meeting(self, request):
        if "self-test" not in str(request.folder):
            workers[request.folder.name] = self.environment.worker
            both.wait()
        return build(self, request)

    planting.in_engine(monkeypatch, spoil("wide6", 1.002))
    build = OnnxRuntime.build
    monkeypatch.setattr(OnnxRuntime, "build", meeting)
    warmed.warm_up("onnxruntime")
    (result,) = checked(checker=warmed).results
    assert (result.cause.kind, result.blocks.judged[-1].tensor) == ("block differs", "relu6")
    assert workers["build0"] is not workers["exposed"]
    warmed.close()
    assert not any(worker.running for worker in workers.values())


def test_no_pass_stands_if_the_second_workers_self_test_fails(checked, warmed, monkeypatch):
    monkeypatch.setattr("parity.checking.selftest._answer", lambda x: x[:, [0, 0], :2, :3])
    warmed.warm_up("onnxruntime")
    (result,) = checked(checker=warmed).results
    assert (result.verdict, result.setup_failed) == ("error", True)
    assert "fails its self-test" in result.message
