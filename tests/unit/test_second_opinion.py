"""Neither ONNX Runtime nor ONNX's reference evaluator is believed where they differ."""

import numpy as np
import pytest
from onnx_graphs import normal, parsed, run

import parity
from benchmarks.node_tests import answer, spoiled
from parity.models.node_tests import node_tests


def judged(proto, x, y):
    return parity.judge(proto, {"x": x}, {"y": np.asarray(y, "f4")}, precision="fp32")


def test_an_average_that_counts_the_overhang_is_wrong():
    pool = (
        "AveragePool<kernel_shape=[7], strides=[3], pads=[3,3], ceil_mode=1, count_include_pad=1>"
    )
    proto, x = parsed(f"(float[1,2,9] x) => (float[1,2,?] y) {{ y = {pool}(x) }}"), normal(1, 2, 9)
    padded = np.pad(x, [(0, 0), (0, 0), (3, 4)])
    sums = np.stack([padded[..., at : at + 7].sum(-1) for at in (0, 3, 6, 9)], -1)
    assert judged(proto, x, sums / [7, 7, 7, 6]).verdict == "pass"
    assert judged(proto, x, sums / 7).verdict == "mismatch"


def test_the_formula_for_the_padding_overrules_onnx_runtime():
    conv = 'Conv<strides=[4,4], auto_pad="SAME_UPPER">(x, w)'
    text = f"(float[1,1,8,8] x) => (float[1,1,2,2] y) {{ y = {conv} }}"
    proto, x = parsed(text, w=np.ones((1, 1, 1, 1), "f4")), normal(1, 1, 8, 8)
    assert judged(proto, x, x[..., ::4, ::4]).verdict == "pass"
    shared = judged(proto, x, run(proto, {"x": x})["y"])
    assert shared.verdict == "mismatch"
    assert "ONNX Runtime is wrong at 'y' (Conv)" in shared.message


def test_where_nothing_decides_that_is_said():
    test = node_tests()["averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True"]
    with pytest.raises(parity.CannotJudgeError, match=r"differ at 'y' .* is the evaluator's"):
        judged(test.model, test.inputs["x"], test.outputs["y"])
    own = run(test.model, test.inputs)["y"]
    agreed = judged(test.model, test.inputs["x"], own)
    assert (agreed.verdict, "does not decide" in agreed.message) == ("pass", True)
    assert judged(test.model, test.inputs["x"], own + 1).verdict == "mismatch"


@pytest.mark.parametrize(
    "name",
    [
        "adam",
        "attention_4d_padded_kv_bf16",
        "convinteger_with_padding",
        "flexattention",
        "linear_attention_gated_expanded",
        "lstm_batchwise",
        "nllloss_NCd1d2d3d4d5_mean_weight",
        "roialign_aligned_true",
        "scan_sum",
        "sce_small_loss_float32_none",
    ],
)
def test_what_onnx_runtime_cannot_compute_well_is_judged_still(name):
    test = node_tests()[name]
    assert answer(test, test.outputs)[0] == "pass"
    assert answer(test, spoiled(test.outputs))[0] == "mismatch"


def test_the_evaluator_is_not_asked_for_what_it_ignores():
    cell = 'LSTM<hidden_size=2, layout=1>(x, w, r, "", n)'
    weights = {"w": normal(1, 8, 3), "r": normal(1, 8, 2), "n": np.int32([4, 1])}
    proto = parsed(f"(float[2,4,3] x) => (float[2,1,2] y) {{ all, y = {cell} }}", **weights)
    with pytest.raises(parity.CannotJudgeError, match="cannot run LSTM"):
        judged(proto, normal(2, 4, 3), np.zeros((2, 1, 2)))
