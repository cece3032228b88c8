"""``parity check`` on a first run: an answer without a GPU, and no failure for nothing."""

import numpy as np
import onnx
import pytest
from onnx_graphs import mlp, normal, parsed

from parity.case.known import listed_faults
from parity.checking.recognising import _fits
from parity.environments.machine import visible_gpus
from parity.results.cause import Cause
from parity.results.outcome import Outcome
from parity.targets.onnxruntime.target import Session
from parity.workflows import check as workflow

pytestmark = pytest.mark.skipif(bool(visible_gpus()), reason="there, engines run")

NORM = """({0}[2,64] x) => ({0}[2,64] y) {{
    b = Mul(x, gain) q = Mul(b, b) m = ReduceMean(q) r = Sqrt(m) y = Div(b, r) }}"""
TINY = "(float[4,16] x) => (float[4,16] y) { a = Mul(x, small) q = Mul(a, a) y = Mul(q, large) }"


@pytest.fixture
def checked(check_model, tmp_path):
    def run(proto, **options):
        onnx.save(proto, tmp_path / "m.onnx")
        found = check_model(tmp_path / "m.onnx", **{"target": None, **options})
        return found, {(r.target, r.precision): r for r in found.results}

    return run


def test_what_fp16_and_bf16_cost_is_predicted_and_is_no_pass(checked):
    found, results = checked(mlp())
    result = results["tensorrt", "fp16"]
    assert (found.status, result.verdict, result.examples) == (0, "built", 0)
    errors = {own.precision: own.metrics["y"].relative_l2 for own in result.predictions}
    assert 1e-4 < errors["fp16"] < 2e-3 < errors["bf16"] < 2e-2
    assert checked(mlp(), precision="fp16")[0].status == 2


@pytest.mark.parametrize(
    ("proto", "kind"),
    [
        (parsed(NORM.format("float"), gain=np.float32(400)), "overflow"),
        (parsed(NORM.format("float16"), gain=np.float16(400)), "overflow"),
        (parsed(TINY, small=np.float32(4e-5), large=np.float32(6e4)), "destroyed"),
    ],
    ids=["overflow", "typed", "underflow"],
)
def test_a_range_that_fp16_lacks_fails_at_convert(checked, proto, kind):
    found, results = checked(proto)
    result = results["tensorrt", "fp16"]
    assert (found.status, result.verdict, result.stage) == (1, "mismatch", "convert")
    assert result.cause.kind in (kind, "ceiling" if kind == "destroyed" else kind)
    assert "prediction" in result.message


def test_the_suggested_layers_mend_the_prediction(command, tmp_path):
    onnx.save(parsed(NORM.format("float"), gain=np.float32(400)), tmp_path / "m.onnx")
    done = command("check", "m.onnx", "--html=m.html")
    assert "Predicted by emulation on the CPU" in done.stdout
    assert "Predicted by emulation on the CPU" in (tmp_path / "m.html").read_text()
    assert "no engine confirmed it:\n    --keep-fp32 q,m,r" in done.stdout
    assert command("check", "m.onnx", "--keep-fp32=q,m,r").returncode == 0


def test_bfloat16_inputs_and_outputs_build(checked):
    found, results = checked(parsed("(bfloat16[2,8] x) => (bfloat16[2,8] y) { y = Add(x, x) }"))
    assert (found.status, results["tensorrt", "bf16"].verdict) == (0, "built")


@pytest.mark.parametrize(
    ("proto", "options", "precisions"),
    [
        (mlp(), {}, ["tf32", "fp16"]),
        (mlp(), {"precision": "fp32"}, ["fp32"]),
        (parsed("(float[2] x) => (float[2] y) { y = Exp(x) }"), {}, ["fp32", "fp16"]),
    ],
)
def test_tf32_takes_the_place_of_an_fp32_that_the_runtime_lacks(
    checked, shared_checker, monkeypatch, proto, options, precisions
):
    target, asked, decide = shared_checker.target("tensorrt"), [], workflow._fp32_is_tf32

    def as_on_a_gpu(*arguments):
        with monkeypatch.context() as patch:
            patch.setattr(target, "runtime", target.runtime.model_copy(update={"device": "GPU"}))
            patch.setattr(shared_checker, "target", lambda *_, **__: target)  # with no self-test
            return decide(*arguments)

    check = shared_checker.check
    monkeypatch.setattr(workflow, "_fp32_is_tf32", as_on_a_gpu)
    monkeypatch.setattr(shared_checker, "check", lambda i: asked.append(i.precision) or check(i))
    found, _ = checked(proto, target="tensorrt", **options)
    assert asked == precisions
    assert any("in the place of fp32" in note for note in found.notes) == ("tf32" in precisions)


def test_a_known_fault_is_named_above_the_log_and_its_way_round_works(checked):
    proto = parsed("(float[2,8] x) => (float[2,8] y) { a = Neg(x) y = HardSwish(a) }")
    found, results = checked(proto, precision="bf16")
    result = results["tensorrt", "bf16"]
    assert (found.status, result.suspected) == (1, ("rtx-bf16-hard-swish",))
    assert result.message.split("\n")[2].startswith("way round it: Keep the node in fp32")
    _, results = checked(proto, precision="bf16", builder={"keep_fp32": "y"})
    assert results["tensorrt", "bf16"].verdict == "built"


@pytest.mark.parametrize(("verdict", "suspected"), [("fallback", True), ("mismatch", False)])
def test_wrong_numbers_are_not_put_down_to_a_fault_that_only_falls_back(verdict, suspected):
    (fault,) = (own for own in listed_faults() if own.id == "rtx-bf16-average-pool-is-fp32")
    words = "the engine's layers ran in fp32" if suspected else "the result differs"
    outcome = Outcome(verdict, "engine", Cause(kind="other precision", detail=words))
    assert _fits(fault, outcome, [onnx.helper.make_node("AveragePool", "x", "y")]) == suspected


def test_wrong_numbers_are_put_down_to_a_fault_only_with_its_node(
    checked, shared_checker, monkeypatch
):
    conv = 'Conv<strides=[4,4], auto_pad="SAME_UPPER">(x, w)'
    text = f"(float[1,1,8,8] x) => (float[1,1,2,2] y) {{ y = {conv} }}"
    (result,) = checked(parsed(text, w=normal(1, 1, 1, 1)), target="onnxruntime")[0].results
    assert result.suspected == ("onnxruntime-same-convolution-negative-padding",)
    monkeypatch.setattr(Session, "run", lambda _, feeds: {"y": normal(len(feeds["x"]), 10)})
    (result,) = checked(mlp(), target="onnxruntime")[0].results
    assert (result.verdict, result.suspected) == ("mismatch", ())


def test_a_fault_of_another_release_is_named_and_still_fails(check, shared_checker, monkeypatch):
    target = shared_checker.target("tensorrt")
    monkeypatch.setattr(target, "versions", {"tensorrt": "11.4.0"})
    result = check("mxnet-tensorrt-int8")
    assert (result.verdict, result.suspected) == ("error", ("rtx-int8-convolution",))
    assert "(seen in tensorrt-rtx>=1.6,<1.7)" in result.message
