"""Repairing models. Without a GPU, TensorRT builds what is written and the emulator runs it."""

import functools

import numpy as np
import onnx
import planting
import pytest
from onnx_graphs import interpreter, normal, parsed

import parity
from parity.numerics.onnx.network import Network
from parity.numerics.onnx.noise import Emulation
from parity.numerics.onnx.typed import retype

NORM = """h = MatMul(x, u) square = Mul(h, h) mean = ReduceMean<axes=[1]>(square)
    length = Sqrt(mean) unit = Div(h, length) y = MatMul(unit, v)"""


def overflowing():
    text = f"(float[N,16] x) => (float[N,16] y) {{ {NORM} }}"
    return parsed(text, 17, u=normal(16, 16, scale=200), v=normal(16, 16, seed=1, scale=0.2))


@pytest.fixture
def fix(shared_checker, tmp_path):
    def run(model, **options):
        onnx.save(model, tmp_path / "m.onnx")
        written = tmp_path / "fixed.onnx"
        return parity.fix(tmp_path / "m.onnx", write=written, checker=shared_checker, **options)

    return run


def changed(fixed):
    return {name for change in fixed.changes for name in change.nodes}


@pytest.mark.parametrize("typed", [False, True])
def test_an_overflow_is_kept_in_fp32_and_nothing_else(fix, check_model, tmp_path, typed):
    model = retype(interpreter(overflowing()), "fp16").model if typed else overflowing()
    fixed = fix(model, precision="fp16")
    assert {name.partition("/")[0] for name in changed(fixed)} == {"square", "mean", "length"}
    assert "overflows fp16" in fixed.text
    assert "new to the search" in fixed.text
    assert ("No engine confirmed" in fixed.text) != fixed.confirmed
    onnx.checker.check_model(fixed.path, full_check=True)
    assert Network.load(fixed.path).precision == "fp16"
    x = {"x": normal(2, 16)}
    assert Emulation(interpreter(onnx.load(fixed.path)), x, "fp16", {"y": "y"}).overflow() is None
    again = functools.partial(check_model, target="tensorrt", precision="fp16")
    assert not again(fixed.path).results[0].failed
    assert again(tmp_path / "m.onnx").results[0].failed


def test_the_command_writes_no_file_twice(command, tmp_path):
    onnx.save(overflowing(), tmp_path / "m.onnx")
    options = ["m.onnx", "--precision", "bf16", "--write"]
    assert "Nothing has to change" in command("fix", *options, "new.onnx").stdout
    for taken in ("new.onnx", "m.onnx"):
        before = (tmp_path / taken).read_bytes()
        assert command("fix", *options, taken).returncode == 2
        assert (tmp_path / taken).read_bytes() == before


def test_nothing_is_written_if_all_would_stay_in_fp32(fix, tmp_path):
    model = parsed(
        "(float[4,8] x) => (float[4,8] y) { y = MatMul(x, u) }", u=normal(8, 8, scale=1e5)
    )
    assert fix(model, precision="fp16").status == 1
    assert not (tmp_path / "fixed.onnx").exists()


def test_the_most_harmful_product_is_left_unquantised(fix):
    body = "a = MatMul(x, u) b = Mul(a, spread) c = MatMul(b, v) y = MatMul(c, u)"
    spread = np.float32([300] + [1] * 15)
    weights = {"u": normal(16, 16, scale=0.25), "v": normal(16, 16, seed=1) / spread[:, None]}
    model = parsed(f"(float[8,16] x) => (float[8,16] y) {{ {body} }}", 19, spread=spread, **weights)
    fixed = fix(model, precision="int8", metrics="l2:0.06")
    assert changed(fixed) == {"c"}
    assert Network.load(fixed.path).precision == "int8"
    assert "l2 of 'y' is 0.0" in fixed.text


def test_a_refusal_of_the_real_builder_is_worked_round(fix, check_model, tmp_path):
    text = "(float[9] x) => (float[9] y) { t = Exp(x) y = Softmax(t) }"
    fixed = fix(parsed(text, 17), precision="fp16")
    assert (fixed.status, changed(fixed)) == (0, {"y"})
    (refused,) = check_model(tmp_path / "m.onnx", target="tensorrt", precision="fp16").results
    assert (refused.verdict, refused.stage) == ("error", "build")


def test_a_miscompiled_op_is_written_another_way(fix, monkeypatch):
    def wrong(model):
        for node in model.graph.node:
            node.op_type = node.op_type.replace("ReduceLogSumExp", "ReduceMax")
        return model

    planting.in_engine(monkeypatch, wrong)
    body = "s = Selu(x) y = ReduceLogSumExp<axes=[1]>(s)"
    fixed = fix(
        parsed(f"(float[4,8] x) => (float[4,1] y) {{ {body} }}", 17), precision="fp32", target="ort"
    )
    assert (fixed.confirmed, changed(fixed)) == (True, {"y"})


def test_a_fault_that_no_edit_avoids_writes_nothing(fix, monkeypatch, tmp_path):
    planting.in_engine(monkeypatch, planting.scale(1.1))
    text = "(float[1,2,5,5] x) => (float[1,2,3,3] y) { y = Conv(x, w) }"
    fixed = fix(parsed(text, w=normal(2, 2, 3, 3)), precision="fp32", target="ort")
    assert (fixed.status, fixed.result.stage) == (1, "engine")
    assert not (tmp_path / "fixed.onnx").exists()


@pytest.mark.parametrize(("limit", "failed"), [(1e-2, False), (1e-6, True)])
def test_a_metric_can_fail_a_check(check_model, tmp_path, limit, failed):
    onnx.save(overflowing(), tmp_path / "m.onnx")
    options = {"target": "tensorrt", "precision": "bf16", "metrics": ["top1", f"l2:{limit}"]}
    (result,) = check_model(tmp_path / "m.onnx", **options).results
    assert result.failed == failed
    assert ("l2 of 'y'" in result.message) == failed
    assert [score.metric for score in (*result.predictions, result)[0].scores] == ["top1", "l2"]
