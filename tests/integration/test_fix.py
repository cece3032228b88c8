"""Repairing models. Without a GPU, TensorRT builds what is written and the emulator runs it."""

import functools
import re

import numpy as np
import onnx
import planting
import pytest
from onnx_graphs import interpreter, normal, parsed

import parity
from parity.numerics.onnx.network import Network
from parity.numerics.onnx.noise import Emulation
from parity.numerics.onnx.typed import retype
from parity.targets.base import Engine
from parity.targets.latency import Latency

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


def test_nodes_that_the_user_keeps_are_listed(fix):
    fixed = fix(
        overflowing(), precision="fp16", builder={"keep_fp32": ["square", "mean", "length"]}
    )
    assert fixed.text.startswith("Kept in fp32: 'square' (Mul), 'mean' (ReduceMean), 'length'")
    assert "passes with the rest of it in fp16" in fixed.text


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


def test_the_most_harmful_product_is_left_unquantised(fix, tmp_path):
    body = "a = MatMul(x, u) b = Mul(a, spread) c = MatMul(b, v) y = MatMul(c, u)"
    spread = np.float32([300] + [1] * 15)
    weights = {"u": normal(16, 16, scale=0.25), "v": normal(16, 16, seed=1) / spread[:, None]}
    model = parsed(f"(float[8,16] x) => (float[8,16] y) {{ {body} }}", 19, spread=spread, **weights)
    x = normal(40, 16, seed=2)
    np.save(tmp_path / "wider.npy", x * 1.01)  # so that no other product does harm by clipping
    data = {"inputs": x, "calibration": {"data": str(tmp_path / "wider.npy")}}
    fixed = fix(model, precision="int8", metrics="l2:0.06", **data)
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
    planting.in_engine(monkeypatch, swapping(ReduceLogSumExp="ReduceMax"))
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


def swapping(**ops):
    def wrong(model):
        for node in model.graph.node:
            node.op_type = ops.get(node.op_type, node.op_type)
        return model

    return wrong


def test_two_faults_are_worked_round_at_once(fix, monkeypatch):
    planting.in_engine(monkeypatch, swapping(ReduceLogSumExp="ReduceMax", LogSoftmax="Softmax"))
    body = "s = Selu(x) t = LogSoftmax<axis=0>(s) y = ReduceLogSumExp<axes=[1]>(t)"
    model = parsed(f"(float[4,8] x) => (float[4,1] y) {{ {body} }}", 17)
    fixed = fix(model, precision="fp32", target="ort")
    assert (fixed.confirmed, changed(fixed)) == (True, {"t", "y"})


@pytest.mark.parametrize("barrier", ["Where", "further output"])
def test_a_wrong_fusion_gets_one_barrier(fix, monkeypatch, barrier):
    def fused(model):
        """The Abs is lost in the Sin before it, unless the barrier parts them."""
        (sin,) = (node.output[0] for node in model.graph.node if node.op_type == "Sin")
        readers = {node.op_type for node in model.graph.node if sin in node.input}
        parted = "Where" in readers if barrier == "Where" else "Cast" in readers
        return model if parted else swapping(Abs="Identity")(model)

    planting.in_engine(monkeypatch, fused)
    text = "(float[4,8] x) => (float[4,8] y) { a = Neg(x) b = Sin(a) c = Abs(b) y = Exp(c) }"
    fixed = fix(parsed(text, 17), precision="fp32", target="ort")
    assert (fixed.confirmed, changed(fixed)) == (True, {"b"})
    assert barrier in fixed.changes[0].action
    assert len(Network.load(fixed.path).outputs) == 1 + (barrier != "Where")


@pytest.mark.parametrize(("large", "words"), [(1, "3 of them new"), (4, "all used by the search")])
def test_inputs_that_an_earlier_attempt_saw_are_not_new(fix, monkeypatch, large, words):
    def saturating(model):
        found = any(node.op_type == "ReduceLogSumExp" for node in model.graph.node)
        least = onnx.helper.make_node("Min", ["before", "most"], ["after"])
        return planting.append(model, least, most=np.float32(88)) if found else model

    planting.in_engine(monkeypatch, saturating)
    x = normal(5, 8)
    x[large] += 100
    text = "(float[1,8] x) => (float[1,1] y) { y = ReduceLogSumExp<axes=[1]>(x) }"
    fixed = fix(parsed(text, 17), precision="fp32", target="ort", inputs=x)
    assert f"It passes on 5 inputs, {words}" in fixed.text


def test_the_written_model_and_the_given_one_are_timed(fix, monkeypatch):
    def timed(engine, feeds):
        return Latency.of([next(times)] * 3, shared=False)

    times = iter([1.5, 4.0])
    monkeypatch.setattr(Engine, "latency", timed)  # ONNX Runtime has no CUDA events
    fixed = fix(overflowing(), precision="fp32", target="ort")
    assert (fixed.result.latency.median, fixed.given_latency.median) == (1.5, 4)
    assert re.search(
        r"written model takes 1.5 ms.*\n.*given model takes 4 ms.* at fp32", fixed.text
    )


def test_a_repair_keeps_the_accuracy_against_labels(fix, check_model, tmp_path):
    """The two classes differ only by a part of the input that int8 rounds away."""
    body = "a = MatMul(x, same) b = MatMul(x, u) y = Add(a, b)"
    weights = {"same": np.float32([[1, 1], [0, 0]]), "u": np.float32([[0, 0], [1, -1]])}
    model = parsed(f"(float[4,2] x) => (float[4,2] y) {{ {body} }}", 19, **weights)
    x = normal(32, 2, scale=0.001) + np.float32([2, 0])
    labels = (x[:, 1] < 0).astype(int)
    labels[:8] ^= 1
    np.save(tmp_path / "labels.npy", labels)
    options = {"inputs": x, "precision": "int8", "metrics": f"top1@{tmp_path}/labels.npy:0.99"}
    np.savez(tmp_path / "other.npz", x=x[::-1] * 1.01)
    options["calibration"] = {"data": str(tmp_path / "other.npz")}
    fixed = fix(model, **options)
    (score,) = (*fixed.result.predictions, fixed.result)[0].scores
    assert (changed(fixed), score.value, score.native, score.samples) == ({"b"}, 0.75, 0.75, 32)
    (given,) = check_model(tmp_path / "m.onnx", target="tensorrt", **options).results
    assert given.failed
    assert "and natively 0.75" in given.message


def test_a_refusal_is_located_in_a_large_graph(fix):
    chain = " ".join(f"t{n + 1} = {('Sin', 'Neg')[n % 2]}(t{n})" for n in range(26))
    body = f"t0 = Conv(x, w) {chain} up = ConvTranspose(t26, w) y = ConvTranspose(up, w)"
    model = parsed(
        f"(float[1,2,4,4] x) => (float[1,2,4,4] y) {{ {body} }}", 17, w=normal(2, 2, 1, 1)
    )
    fixed = fix(model, precision="bf16", examples=0)
    assert (fixed.status, changed(fixed)) == (0, {"up", "y"})
    assert "the builder refuses it" in fixed.text


@pytest.mark.parametrize(("factor", "stage"), [(1, "engine"), (2, "export")])
def test_only_a_wrong_export_is_blamed(fix, monkeypatch, tmp_path, factor, stage):
    def model(factor):
        text = "(float[1,2,5,5] x) => (float[1,2,3,3] y) { y = Conv(x, w) }"
        return parsed(text, w=normal(2, 2, 3, 3) * factor)

    planting.in_engine(monkeypatch, planting.scale(1.1))
    onnx.save(model(factor), tmp_path / "export.onnx")
    fixed = fix(model(1), onnx=tmp_path / "export.onnx", precision="fp32", target="ort")
    assert (fixed.status, fixed.result.stage) == (1, stage)
