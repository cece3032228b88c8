"""A fault at each stage fails the item, and is blamed on that stage."""

import tempfile
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import planting
import pytest
from filelock import FileLock
from onnx import helper

import parity
from parity.checking.items import items_of
from parity.checking.selftest import self_test
from parity.environments.machine import visible_gpus
from parity.errors import SelfTestError
from parity.frameworks.native import Native

TARGETS = ["onnxruntime", pytest.param("tensorrt", marks=pytest.mark.gpu)]


@pytest.fixture(params=TARGETS)
def route(request, monkeypatch):
    planting.allow_every_precision(monkeypatch)
    return f"mxnet-{request.param}-fp16"


def test_a_sound_chain_passes_and_says_what_ran(check, route):
    result = check(route)
    assert (result.verdict, result.stage) == ("pass", None)
    assert result.examples == len(result.draws) == 9
    assert result.builds == 1
    assert result.runtime.device
    assert result.evidence.ran == "fp16"
    assert {"repeat", "rows", "alone"} <= set(result.checks)
    assert 0.05 < result.metrics["relu_1"].used < 1


@pytest.mark.parametrize("stage", ["native", "export", "engine"])
def test_planted_fault_is_blamed_on_its_stage(check, route, monkeypatch, stage):
    getattr(planting, f"in_{stage}")(monkeypatch)
    result = check(route)
    assert (result.verdict, result.stage) == ("mismatch", stage)
    assert result.failed
    assert result.failure.draw == "N=1,H=3,seed=0"
    assert result.failure.shapes == {"x": (1, 16, 3, 5)}
    found = result.failure.departure
    assert abs(found.got - found.want) > found.allowed > 0
    assert 0 < found.bad_share <= 1


@pytest.mark.parametrize("target", TARGETS)
def test_planted_fault_in_conversion_is_blamed_on_convert(check, monkeypatch, target):
    planting.allow_every_precision(monkeypatch)
    planting.in_convert(monkeypatch)
    rtx = target == "tensorrt" and check("mxnet-tensorrt-fp16").runtime.package == "tensorrt-rtx"
    precisions = ["fp16", "int8"] if target == "onnxruntime" else ["fp16" if rtx else "int8"]
    for precision in precisions:
        result = check(f"mxnet-{target}-{precision}")
        assert (result.verdict, result.stage) == ("mismatch", "convert"), result.message


def test_what_the_real_parser_refuses_is_blamed_on_build(check):
    result = check(
        "mxnet-tensorrt-fp32",
        vary={"N": {"min": 2, "max": 4}},
        inputs={"x": {"shape": ["N", 1, 3]}},
        graph=[{"op": "squeeze"}],
    )
    assert (result.stage, result.known) == ("build", ("tensorrt-squeeze-needs-static-shape",))
    assert "parser refuses" in result.message
    assert "squeeze" in result.message.lower()


@pytest.mark.skipif(bool(visible_gpus()), reason="describes a machine without a GPU")
def test_without_a_gpu_tensorrt_is_built_and_never_passes(check):
    result = check("mxnet-tensorrt-fp16")
    assert (result.verdict, result.examples, result.runtime.device) == ("built", 0, None)


def test_an_invalid_export_is_an_error_of_the_exporter(check, monkeypatch):
    unknown = helper.make_node("Erfc", ["before"], ["after"])
    planting.in_export(monkeypatch, lambda model: planting.append(model, unknown))
    result = check("mxnet-tensorrt-fp32")
    assert (result.verdict, result.stage) == ("error", "export")
    assert "Erfc" in result.message


def test_a_worker_that_aborts_fails_one_item(check, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(Native, "export", lambda self, *_: self._remote.worker.call("os:abort"))
        result = check()
    assert (result.verdict, result.stage) == ("error", "export")
    assert "the mxnet worker was killed by SIGABRT" in result.message
    assert check().verdict == "pass"


def test_agreeing_on_nothing_but_nan_is_no_pass(check):
    graph = [{"op": "multiply", "inputs": ["x", "x"], "name": "square"}]
    result = check(inputs={"x": {"shape": [2, 3], "uniform": [1e30, 2e30]}}, graph=graph)
    assert result.verdict == "error"
    assert "all NaN or infinite" in result.message


def test_a_real_fault_of_onnxruntime_is_not_blamed_on_the_exporter(check):
    result = check(
        "tensorflow-onnxruntime-fp32",
        layout="NHWC",
        vary={"H": {"min": 7, "max": 9, "example": 8}, "W": {"min": 7, "max": 9, "example": 8}},
        inputs={"x": {"shape": [1, "H", "W", 2]}},
        graph=[{"op": "conv2d", "filters": 2, "kernel": 1, "stride": 4, "padding": "same"}],
    )
    if not result.runtime.version.startswith("1.32."):
        pytest.skip("the fault is known in ONNX Runtime 1.32")
    assert (result.verdict, result.stage) == ("known", "engine")


@pytest.mark.parametrize(("opset", "stage"), [(17, "engine"), (22, "export")])
def test_the_exported_opset_decides_about_a_last_window(check, monkeypatch, opset, stage):
    """In ceil mode, opsets before 22 keep a window that starts in the padding."""

    def as_ceil_mode(model):
        pool = helper.make_node(
            "MaxPool",
            [model.graph.input[0].name],
            [model.graph.output[0].name],
            kernel_shape=[2, 2],
            strides=[2, 2],
            pads=[1] * 4,
            ceil_mode=1,
        )
        del model.graph.node[:]
        model.graph.node.append(pool)
        model.opset_import[0].version, model.ir_version = opset, 10
        return model

    planting.in_export(monkeypatch, as_ceil_mode)
    graph = [{"op": "pad", "pads": [1, 2, 1, 2], "value": -9}, {"op": "max_pool", "kernel": 2}]
    result = check(inputs={f"x{opset}": {"shape": [1, 1, 5, 5]}}, graph=graph)
    assert result.failed
    assert result.stage in (("build", "engine") if stage == "engine" else ("export",))


def test_a_fault_at_some_shapes_shrinks_to_the_smallest(check, monkeypatch):
    def wrong_from_six_rows(model):
        return planting.append(
            model,
            helper.make_node("Shape", ["before"], ["rows"], start=2, end=3),
            helper.make_node("Greater", ["rows", "five"], ["many"]),
            helper.make_node("Cast", ["many"], ["offset"], to=onnx.TensorProto.FLOAT),
            helper.make_node("Add", ["before", "offset"], ["after"]),
            five=np.int64(5),
        )

    planting.in_engine(monkeypatch, wrong_from_six_rows)
    failure = check().failure
    assert (failure.first_draw, failure.draw) == ("N=3,H=8,seed=0", "N=1,H=6,seed=0")


def test_overflow_is_told_from_a_fault(check, route):
    weights = {"bias": [1e5, 1]}
    conv = {"op": "conv2d", "filters": 2, "kernel": 1, "bias": True, "weights": weights}
    result = check(route, graph=[conv, {"op": "relu"}])
    assert (result.verdict, result.stage) == ("mismatch", "convert")
    assert "fp16 overflows" in result.message


def test_a_coarser_precision_is_named(check, monkeypatch):
    planting.in_engine(monkeypatch, lambda m: planting.change_kernels(m, lambda w: w.astype("f2")))
    result = check()
    assert (result.verdict, result.stage) == ("mismatch", "engine")
    assert "asked fp32, error matches tf32" in result.message


def test_fp32_under_another_name_is_a_fallback(check, monkeypatch):
    planting.allow_every_precision(monkeypatch)
    result = check("mxnet-onnxruntime-tf32")
    assert (result.verdict, result.failed) == ("fallback", True)
    assert result.message == "asked tf32, error matches fp32"
    allowed = check("mxnet-onnxruntime-tf32", allow_fallback={"TF32": "it is a CPU"})
    assert (allowed.verdict, allowed.failed) == ("fallback", False)


def test_int8_that_cannot_be_shown_to_have_run_is_no_pass(check, monkeypatch):
    planting.allow_every_precision(monkeypatch)
    result = check("mxnet-onnxruntime-int8")
    assert (result.verdict, result.evidence.kind) == ("fallback", "unknown")
    assert 0.001 < result.metrics["relu_1"].loss < 0.1


def test_an_engine_that_ignores_the_quantisers_of_its_weights_is_named(check, monkeypatch):
    def ignore(model):
        for node in model.graph.node:
            if node.op_type == "Conv":
                node.input[1] = node.input[1].removesuffix("/QuantizeLinear/DequantizeLinear")
        return model

    planting.allow_every_precision(monkeypatch)
    planting.in_engine(monkeypatch, ignore)
    result = check("mxnet-onnxruntime-int8")
    assert (result.verdict, result.stage) == ("mismatch", "engine")
    assert "it left the weights in float32" in result.message


@pytest.mark.parametrize("factor", [0.1, 30])
def test_bad_calibration_fails(check, monkeypatch, tmp_path, factor):
    planting.allow_every_precision(monkeypatch)
    samples = np.random.default_rng(0).standard_normal((6, 16, 4, 5)) * factor
    np.savez(tmp_path / "samples.npz", x=samples)
    result = check(
        "mxnet-onnxruntime-int8",
        inputs={"x": {"shape": [2, 16, 4, 5]}},
        calibration=str(tmp_path / "samples.npz"),
    )
    assert (result.verdict, result.stage) == ("mismatch", "convert")
    assert result.failure.departure.kind == "loss"


@pytest.mark.parametrize(("spread", "kind"), [(1.5, "ceiling"), (0.1, "loss")])
def test_the_ceiling_does_not_hide_bad_calibration(check, monkeypatch, tmp_path, spread, kind):
    planting.allow_every_precision(monkeypatch)
    planting.in_engine(monkeypatch, planting.scale(1 + 2e-6))
    samples = np.random.default_rng(0).normal(0, spread, (2, 16, 4, 5))
    np.savez(tmp_path / "samples", x=samples.astype("f4"))
    result = check(
        "mxnet-onnxruntime-int8",
        inputs={"x": {"shape": [2, 16, 4, 5]}},
        calibration=str(tmp_path / "samples.npz"),
        tolerances={"int8": {"ceiling": {"rtol": 1e-8, "atol": 1e-8}, "reason": "Tight."}},
    )
    assert (result.stage, result.failure.departure.kind) == ("convert", kind)
    assert (result.metrics["relu_1"].loss > 0.1) == (kind == "loss")


def test_a_small_export_fault_does_not_hide_under_the_loss_ceiling(check, monkeypatch):
    planting.allow_every_precision(monkeypatch)
    planting.in_export(monkeypatch, planting.scale(1.01))
    result = check("mxnet-onnxruntime-int8")
    assert (result.verdict, result.stage) == ("mismatch", "export")


@pytest.mark.parametrize(("name", "folder"), [("static", "static"), ("rebuild", "again")])
def test_a_second_engine_has_to_agree(check, monkeypatch, name, folder):
    planting.in_engine(monkeypatch, only_in=folder)
    assert check().verdict == "pass"
    result = check(checks=[name])
    assert (result.verdict, result.stage) == ("mismatch", "engine")
    assert "gives another result" in result.message


@pytest.mark.parametrize(("name", "words"), [("rows", "identical rows"), ("alone", "alone")])
def test_rows_are_checked_without_a_reference(check, monkeypatch, name, words):
    def second_row_or_lone_row_spoiled(model):
        """Right on the first input, whose three rows differ; wrong on equal rows and on one row."""
        return planting.append(
            model,
            helper.make_node("ReduceMax", ["before"], ["high"], axes=[0]),
            helper.make_node("ReduceMin", ["before"], ["low"], axes=[0]),
            helper.make_node("Sub", ["high", "low"], ["gaps"]),
            helper.make_node("ReduceMax", ["gaps"], ["gap"]),
            helper.make_node("Less", ["gap", "tiny"], ["same"]),
            helper.make_node("CumSum", ["before", "axis"], ["summed"]),
            helper.make_node("Add", ["summed", "before"], ["spoiled"]),
            helper.make_node("Where", ["same", "spoiled", "before"], ["after"]),
            tiny=np.float32(1e-3),
            axis=np.int64(0),
        )

    planting.in_engine(monkeypatch, second_row_or_lone_row_spoiled)
    result = check(checks=[name], vary={"N": [3, 1], "H": [4]})
    assert (result.verdict, result.stage, result.examples) == ("mismatch", "engine", 1)
    assert words in result.message


def test_rows_that_depend_on_each_other_are_not_checked_apart(check):
    result = check(graph=[{"op": "softmax", "axis": 0}])
    assert (result.verdict, result.checks) == ("pass", ("repeat",))


def test_mxnet_gets_a_build_for_each_padding_under_a_cap(check):
    fields = {
        "graph": [{"op": "conv2d", "filters": 2, "kernel": 3, "stride": 2, "padding": "same"}]
    }
    assert 3 <= check(**fields).builds <= 5
    assert check("paddle-onnxruntime-fp32", **fields).builds == 1


@pytest.mark.parametrize("fault", ["wrong", "blind"])
def test_a_runtime_that_cannot_tell_right_from_wrong_fails_its_self_test(
    shared_checker, monkeypatch, tmp_path, fault
):
    target = shared_checker.target("onnxruntime")
    if fault == "wrong":
        planting.in_engine(monkeypatch)
    else:  # it keeps answering with the first engine that it built
        first, build = tmp_path / "right/model.onnx", target.build
        monkeypatch.setattr(target, "build", lambda request: build(replace(request, model=first)))
    with pytest.raises(SelfTestError, match="known answer" if fault == "wrong" else "unseen"):
        self_test(target, tmp_path)


def test_a_whole_case_is_checked_from_python(shared_checker, small_case):
    results = shared_checker.check_case(parity.load_case(small_case), "small")
    assert results[0].name == "small::mxnet-onnxruntime-fp32"
    assert (len(results), results[0].verdict) == (3, "pass")


def test_a_loosened_fp32_row_does_not_make_tf32_an_fp32_pass(check, monkeypatch):
    loose = {"fp32": {"rtol": 0.01, "atol": 0.01, "reason": "It is good enough."}}
    assert check(tolerances=loose).verdict == "pass"
    planting.in_engine(monkeypatch, lambda m: planting.change_kernels(m, lambda w: w.astype("f2")))
    result = check(tolerances=loose)
    assert (result.verdict, result.message) == ("fallback", "asked fp32, error matches tf32")


def test_a_native_error_under_the_ceiling_is_not_blamed_on_the_export(check, monkeypatch):
    run = Native.run

    def slightly_off(self, feeds):
        return {name: value * np.float32(1.00005) for name, value in run(self, feeds).items()}

    monkeypatch.setattr(Native, "run", slightly_off)
    result = check()
    assert (result.verdict, result.stage) == ("mismatch", "native")


@pytest.mark.parametrize(
    ("framework", "node"),
    [
        ("mxnet", {"op": "prelu"}),
        (
            "tensorflow",
            {"op": "conv2d_transpose", "filters": 1, "kernel": 3, "stride": 2, "output_padding": 1},
        ),
    ],
)
def test_an_invalid_export_that_only_the_evaluator_runs_is_blamed_on_export(check, framework, node):
    inputs = {"x": {"shape": [1, 3, 4, 5]}}
    result = check(f"{framework}-onnxruntime-fp32", inputs=inputs, graph=[node])
    assert result.stage == "export"
    assert "breaks its opset" in result.message


def test_a_loosened_fp32_row_does_not_mistake_fp32_for_tf32(check):
    loose = {"fp32": {"rtol": 0.01, "atol": 0.01, "reason": "It is good enough."}}
    assert check(graph=[{"op": "softmax"}], tolerances=loose).verdict == "pass"


def test_an_item_goes_on_beside_the_self_test_but_its_verdict_waits(small_case):
    item = next(items_of(parity.load_case(small_case), "small", parity.Settings()))
    checked, run = threading.Event(), uuid.uuid4().hex
    with parity.Checker(run=run, step=lambda _: checked.set()) as checker:
        checker.target(item.target)
        folder = Path(tempfile.gettempdir(), f"parity-run-{run}")
        note = next(folder.glob("self-test-*.files")).with_suffix("")
        with ThreadPoolExecutor() as pool, FileLock(f"{note}.lock"):  # as another process would
            result = pool.submit(checker.check, item)
            assert checked.wait(120)
            note.write_text("a planted fault went unseen")
    assert (result.result().verdict, result.result().setup_failed) == ("error", True)
    assert result.result().examples == 0


@pytest.mark.parametrize(
    ("framework", "scale", "cause"), [("mxnet", 0.2, None), ("tensorflow", 100, "ceiling")]
)
def test_a_norm_over_one_pixel_blames_no_framework_or_runtime(check, framework, scale, cause):
    fields = {"inputs": {"x": {"shape": [4, 16, 1, 1], "scale": scale}}, "examples": 0}
    result = check(f"{framework}-onnxruntime-fp32", graph=[{"op": "instance_norm"}], **fields)
    assert (result.failed, result.cause and result.cause.kind) == (bool(cause), cause)
