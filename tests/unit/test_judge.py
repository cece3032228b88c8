"""Judging outputs that were computed elsewhere, from Python and from the command line."""

import json
import sys

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx_graphs import MLP_WEIGHTS, interpreter, mlp, mlp_in, model, node, normal, parsed, run

import parity
from parity.checking.comparator import Comparator
from parity.cli import main
from parity.numerics.onnx.quantise import quantise
from parity.numerics.onnx.typed import retype

X = normal(16, 32)
HALF = mlp_in(np.float16, X)


def judged(y, precision, proto=None, x=X):
    return parity.judge(proto or mlp(), {"x": x}, {"y": y}, precision=precision)


@pytest.mark.parametrize(
    ("dtype", "precision"),
    [(np.float32, "fp32"), (np.float16, "FP16"), (ml_dtypes.bfloat16, "bf16")],
)
def test_numpy_passes_at_its_own_precision(dtype, precision):
    result = judged(mlp_in(dtype, X), precision)
    assert (result.verdict, result.stage, result.examples) == ("pass", None, 1)
    assert 0 < result.metrics["y"].used < 1


def test_onnx_runtime_passes_on_an_fp16_graph_and_is_not_taken_for_fp32():
    got = run(retype(interpreter(mlp()), "fp16").model, {"x": X})
    parity.assert_explained(mlp(), {"x": X}, got, precision="fp16")
    with pytest.raises(AssertionError, match=r"asked fp32, error matches (tf32|fp16)"):
        parity.assert_explained(mlp(), {"x": X}, got, precision="fp32")


@pytest.mark.parametrize("asked", ["fp32", "fp16"])
def test_a_coarser_precision_is_named(asked):
    result = judged(mlp_in(ml_dtypes.bfloat16, X), asked)
    assert result.verdict == "mismatch"
    assert f"asked {asked}, error matches bf16" in result.message


def without(name, index):
    weight = MLP_WEIGHTS[name].copy()
    weight[index] = 0
    return mlp_in(np.float16, X, **{name: weight})


FAULTS = {
    "a dropped bias": without("b1", 0),
    "a dropped weight": without("w1", (0, 0)),
    "one percent too large": HALF * 1.01,
    "swapped rows": HALF[[1, 0, *range(2, 16)]],
    "a stale output": mlp_in(np.float16, normal(16, 32, seed=9)),
    "zeros": np.zeros_like(HALF),
    "one NaN": np.where(HALF.max() == HALF, np.nan, HALF),
    "transposed": HALF.T,
    "integers": HALF.astype(np.int32),
}


@pytest.mark.parametrize("got", FAULTS.values(), ids=FAULTS)
def test_a_planted_fault_fails(got):
    result = judged(got, "fp16")
    assert (result.verdict, result.stage) == ("mismatch", "engine")


@pytest.mark.parametrize("dtype", [np.float16, np.float64])
def test_outputs_may_be_saved_in_another_width(dtype):
    assert judged(HALF.astype(dtype), "fp16").verdict == "pass"


def test_overflow_is_told_apart_from_a_fault():
    proto = model([node("Mul", "x x", "square"), node("Sqrt", "square", "y")], {"x": None})
    x = X * 200
    with np.errstate(over="ignore"):
        got = np.sqrt(np.square(x.astype(np.float16)))
    result = judged(got, "fp16", proto, x)
    assert (result.verdict, result.stage) == ("mismatch", "convert")
    assert "fp16 overflows" in result.message
    assert "'square'" in result.message


def test_a_mask_that_overflows_on_purpose_excuses_no_fault():
    mask = np.float32([0] * 30 + [-1e9] * 2)
    nodes = [node("Add", "x mask", "masked"), node("Softmax", "masked", "y")]
    proto = model(nodes, {"x": None}, "y", {"mask": mask})
    right = run(proto, {"x": X})["y"]
    assert judged(right.astype(np.float16), "fp16", proto).verdict == "pass"
    assert judged(right[::-1], "fp16", proto).stage == "engine"


def test_int8_is_judged_by_the_scales_in_the_model():
    proto = quantise(interpreter(mlp()), "int8", {"x": 3.0, "hidden": 4.0}).model
    other = quantise(interpreter(mlp()), "int8", {"x": 3.0, "hidden": 2.0}).model
    assert judged(run(proto, {"x": X})["y"], "int8", proto).verdict == "pass"
    assert judged(run(other, {"x": X})["y"], "int8", proto).verdict == "mismatch"
    with pytest.raises(parity.CannotJudgeError, match="no fp8"):
        judged(HALF, "fp8", proto)


@pytest.mark.parametrize(("x", "cause"), [(X * np.nan, "all NaN"), (X[:0], "empty")])
def test_nothing_to_compare_is_no_pass(x, cause):
    with pytest.raises(parity.CannotJudgeError, match=cause):
        judged(x, "fp16", model([node("Neg", "x", "y")], {"x": None}), x)


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Runs ``parity judge`` on the files of a correct fp16 run, which a test may replace."""
    monkeypatch.chdir(tmp_path)
    onnx.save(mlp(), "model.onnx")
    np.savez("in.npz", x=X)
    np.savez("out.npz", y=HALF)

    def call(precision, *options):
        files = ["model.onnx", "--inputs", "in.npz", "--outputs", "out.npz"]
        monkeypatch.setattr(
            sys, "argv", ["parity", "judge", *files, "--precision", precision, *options]
        )
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, "".join(capsys.readouterr())

    return call


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        ("fp16", 0, "pass: the difference is what fp16 explains"),
        ("fp32", 1, "asked fp32, error matches"),
        ("fp32 --atol 0.01", 0, "pass"),
        ("fp16 --rtol 0", 1, "mismatch"),
        ("fp16 --peer polygraphy", 1, "mismatch"),
        ("int8", 2, "scales"),
        ("fp61", 2, "unknown precision 'fp61'"),
        ("fp16 --atol nan", 2, "finite"),
        ("fp16 --atol 1 --peer paddle", 2, "give one of"),
        ("bf16 --peer paddle", 2, "paddle has no rule for bf16"),
        ("fp16 --ties z", 2, "unknown output 'z'"),
        ("fp16 --ties y", 2, "ties needs an output of positions"),
        ("fp16 --any-order y:10", 2, "column 10"),
        ("fp16 --any-order y:last", 2, "integer"),
    ],
)
def test_exit_status(command, arguments, status, words):
    code, text = command(*arguments.split())
    assert code == status
    assert words in text


def test_the_record(command, tmp_path):
    assert command("fp32", "--json", "run.json")[0] == 1
    (result,) = json.loads((tmp_path / "run.json").read_text())["results"]
    assert (result["verdict"], result["precision"], result["examples"]) == ("mismatch", "fp32", 1)


def test_no_earlier_record_outlives_a_run_that_stops(command, tmp_path):
    assert command("fp16", "--json", "run.json")[0] == 0
    assert command("int8", "--json", "run.json")[0] == 2
    assert not (tmp_path / "run.json").exists()
    assert command("fp16", "--json", "out.npz")[0] == 2
    assert command("fp16")[0] == 0


def test_ties_and_any_order(command):
    nodes = [node("TopK", "x k", "best y:0")]
    onnx.save(model(nodes, {"x": None}, "y:0", {"k": [2]}, integers="y:0"), "model.onnx")
    np.savez("in.npz", x=np.float32([[9, 5, 5.001, 1]]))
    np.savez("out.npz", **{"y:0": np.int32([[1, 0]])})
    ties, any_order = ["--ties", "y:0"], ["--any-order", "y:0"]
    statuses = [command("fp16", *options)[0] for options in ([], ties, any_order, ties + any_order)]
    assert statuses == [1, 1, 1, 0]


@pytest.mark.parametrize(
    ("file", "tensors", "cause"),
    [
        ("in.npz", {"X": X}, "unknown input 'X'; did you mean 'x'?"),
        ("in.npz", {}, "input 'x' is not among"),
        ("in.npz", {"x": X.T}, "has shape [32, 16], but the model takes [any, 32]"),
        ("in.npz", {"x": X.astype(np.int32)}, "is int32, but the model takes float32"),
        ("out.npz", {"arr_0": HALF}, "unknown output 'arr_0'; choose from y"),
        ("out.npz", {}, "output 'y' is not among"),
        ("out.npz", {"y": np.array([{}])}, "cannot read tensors from out.npz"),
        ("out.npz", {"y": np.array(["1.5"])}, "not an array of numbers"),
    ],
)
def test_tensors_that_do_not_belong_to_the_model(command, file, tensors, cause):
    np.savez(file, **tensors)
    code, text = command("fp16")
    assert code == 2
    assert cause in text


@pytest.mark.parametrize("file", ["model.onnx", "in.npz", "out.npz"])
@pytest.mark.parametrize("kept", [None, 0, 0.5, 0.999])
def test_a_missing_or_truncated_file_is_named(command, tmp_path, file, kept):
    data = (tmp_path / file).read_bytes()
    (tmp_path / file).unlink()
    if kept is not None:
        (tmp_path / file).write_bytes(data[: int(len(data) * kept)])
    code, text = command("fp16")
    assert code == 2
    assert file in text
    assert text.count("\n") == 1


def test_external_weights_are_read_and_may_be_missing(command, tmp_path):
    onnx.save(mlp(), "model.onnx", save_as_external_data=True, location="weights.bin")
    assert command("fp16")[0] == 0
    (tmp_path / "weights.bin").write_bytes(b"short")
    assert command("fp16")[0] == 2
    (tmp_path / "weights.bin").unlink()
    code, text = command("fp16")
    assert code == 2
    assert "weights.bin" in text


def test_a_damaged_weight_is_named(command):
    proto = mlp()
    proto.graph.initializer[0].raw_data = b"1234"
    onnx.save(proto, "model.onnx")
    code, text = command("fp16")
    assert code == 2
    assert "'w1'" in text


@pytest.mark.parametrize("precision", ["fp16", "int8"])
@pytest.mark.parametrize(
    "last",
    [
        node("EfficientNMS_TRT", "d", "y"),
        node("Plugin", "d", "y", domain="com.example"),
        node("DequantizeLinear", "q", "y"),
    ],
    ids=lambda entry: entry.op_type,
)
def test_an_op_that_cannot_run_is_named(command, last, precision):
    nodes = [node("QuantizeLinear", "x s z", "q"), node("DequantizeLinear", "q s z", "d"), last]
    weights = {"s": np.float32(0.1), "z": np.int8(0)}
    onnx.save(model(nodes, {"x": None}, "y", weights), "model.onnx")
    code, text = command(precision)
    assert code == 2
    assert f"cannot run {last.op_type}" in text


@pytest.mark.parametrize(
    ("precision", "lowest", "agrees"),
    [
        ("fp16", -65504, True),
        ("fp16", -6e4, False),
        ("fp16", 65504, False),
        ("fp32", -65504, False),
    ],
)
def test_an_empty_window_may_hold_the_lowest_value_of_fp16(precision, lowest, agrees):
    x = np.array([[np.finfo("f4").min, 0.5, -2]], "f4")
    body = "y = MaxPool<kernel_shape=[1], ceil_mode=1>(x)"
    pool = interpreter(parsed(f"(float[1,1,3] x) => (float[1,1,3] y) {{ {body} }}"))
    x, comparator = x[None], Comparator({"x": x[None]}, {"y": "y"})
    got = np.array([[[lowest, 0.5, -2]]], "f4")
    assert comparator.within({"y": got}, {"y": x}, pool, precision).agrees == agrees
    off = got * np.float32([1, 1.1, 1])
    assert not comparator.within({"y": off}, {"y": x}, pool, precision).agrees


def test_a_saturated_mask_is_no_empty_window():
    x = np.array([[np.finfo("f4").min, 0.5, -2]], "f4")
    copy = interpreter(parsed("(float[1,3] x) => (float[1,3] y) { y = Identity(x) }"))
    got = np.array([[-65504, 0.5, -2]], "f4")
    assert not Comparator({"x": x}, {"y": "y"}).within({"y": got}, {"y": x}, copy, "fp16").agrees


def test_a_layer_norm_over_one_element_may_keep_its_input_unrounded():
    body = """m = ReduceMean<axes=[1]>(t) d = Sub(t, m) s = Mul(d, d) v = ReduceMean<axes=[1]>(s)
        w = Add(v, e) r = Sqrt(w) y = Div(d, r)"""
    text = f"(float[64,1] x) => (float[64,1] y) {{ t = Mul(x, g) {body} }}"
    graph = interpreter(parsed(text, 17, e=np.float32(1e-3), g=np.float32(1.25)))
    x = normal(64, 1).astype("f2").astype("f4")
    left = x * 1.25 - (x * 1.25).astype("f2")
    got, want = left / np.sqrt(left**2 + np.float32(1e-3)), np.zeros_like(x)
    comparator = Comparator({"x": x}, {"y": "y"})
    assert np.abs(got).max() > 0.02
    assert comparator.within({"y": got}, {"y": want}, graph, "fp16").agrees
    assert not comparator.within({"y": want + 0.1}, {"y": want}, graph, "fp16").agrees
