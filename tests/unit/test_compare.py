"""Comparing outputs: what passes, and above all what must not."""

import json

import numpy as np
import pytest
from onnx_graphs import interpreter, mlp, mlp_in, model, node, normal
from pydantic import ValidationError

from parity.errors import InputError
from parity.numerics.compare import Spread, compare
from parity.numerics.discrete import OutputRule
from parity.numerics.onnx.noise import Emulation
from parity.numerics.tolerances import Bounds, Override, Tolerance, tolerance
from parity.precisions import PRECISIONS

NAN, INF = np.nan, np.inf


def floats(*values):
    return np.array(values, np.float32)


def changed(precision="fp32", **fields):
    return tolerance(precision, {precision: Override(reason="a test", **fields)})


def check(got, want, row=None, noise=None, **rule):
    return compare(
        {"y": got}, {"y": want}, row or tolerance("fp32"), noise, {"y": OutputRule(**rule)}
    )


def kind(comparison):
    return comparison.mismatch and comparison.mismatch.kind


def emulate(proto, precision, **feeds):
    emulation = Emulation(interpreter(proto), feeds, precision)
    return emulation, emulation.outputs["y"]


class Offset:
    """Noise that moves every element by the same amount."""

    costly = False

    def __init__(self, plain, amount):
        self._spread = Spread(plain, [plain + amount])

    def spread(self, output, runs):
        return self._spread


@pytest.mark.parametrize(
    ("got", "want", "expected"),
    [
        (floats(1, 1)[None], floats(1, 1), "shape"),
        (floats(1), floats(1, 1), "shape"),
        (floats(), floats(1), "shape"),
        (np.ones(2), floats(1, 1), "dtype"),
        (np.ones(2, np.int64), np.ones(2, np.int32), "dtype"),
        (floats(NAN, 1), floats(1, 1), "nonfinite"),
        (floats(1, 1), floats(NAN, 1), "nonfinite"),
        (floats(INF, 1), floats(1, 1), "nonfinite"),
        (floats(INF, 1), floats(-INF, 1), "nonfinite"),
        (floats(INF, 1), floats(NAN, 1), "nonfinite"),
        (floats(NAN, 1), floats(1, NAN), "nonfinite"),
        (floats(NAN, -INF, 1), floats(NAN, -INF, 1), None),
    ],
)
@pytest.mark.parametrize("rule", [{"atol": 1e9}, {"peer": "torch-tensorrt-cosine"}])
def test_structure_counts_under_any_tolerance(got, want, expected, rule):
    assert kind(check(got, want, changed(**rule))) == expected


def test_every_output_is_compared():
    want = {"a": floats(1), "b": floats(2)}
    missing = compare({"a": floats(1)}, want, tolerance("fp32"), None).mismatch
    wrong = compare({"a": floats(1), "b": floats(3)}, want, tolerance("fp32"), None).mismatch
    assert (missing.output, missing.kind) == ("b", "missing")
    assert (wrong.output, wrong.kind) == ("b", "values")


def test_a_shared_infinity_does_not_widen_the_tolerance():
    assert kind(check(floats(INF, NAN, 1.1), floats(INF, NAN, 1))) == "values"


@pytest.mark.parametrize("precision", PRECISIONS)
@pytest.mark.parametrize(
    "want", [np.int8([-128, 100]), np.int64([2**60, 2**60 + 2]), np.bool_([1, 0])]
)
def test_integers_are_exact(precision, want):
    got = want.copy()
    got[1] += 1
    assert check(want, want, tolerance(precision)).agrees
    assert check(got, want, tolerance(precision)).mismatch.index == (1,)


def test_scalars_are_compared():
    assert check(np.array(1, np.float32), np.array(1, np.float32)).agrees
    assert not check(np.array(2, np.float32), np.array(1, np.float32)).agrees


def test_exact_refuses_one_step():
    want = floats(1, 0)
    assert check(want, want, changed(exact=True)).agrees
    assert not check(np.nextafter(want, 2), want, changed(exact=True), Offset(want, 1)).agrees


@pytest.mark.parametrize(
    ("rule", "want", "inside", "outside"),
    [
        ({"rtol": 0.1}, 100, 109, 111),
        ({"atol": 0.1}, 100, 100.09, 100.11),
        ({"rtol": 0.1, "atol": 1}, -10, -11.9, -12.1),
        ({"peer": "Polygraphy"}, 1, 1 + 0.9e-5, 1 + 1.5e-5),
        ({"peer": "tf-trt"}, 1, 1 + 1.5e-5, 1 + 2.5e-5),
    ],
)
def test_plain_and_peer_rules(rule, want, inside, outside):
    assert check(floats(inside), floats(want), changed(**rule)).agrees
    assert not check(floats(outside), floats(want), changed(**rule)).agrees


@pytest.mark.parametrize(("got", "agrees"), [((6, 8), True), ((4, 3), False), ((0, 0), False)])
def test_the_cosine_rule_looks_at_direction_alone(got, agrees):
    assert check(floats(*got), floats(3, 4), changed(peer="torch-tensorrt-cosine")).agrees == agrees


@pytest.mark.parametrize(
    ("noise", "one", "rest", "expected"),
    [
        (0.01, 0.039, 0, None),
        (0.01, 0.041, 0, "values"),
        (0.01, 0.019, 0.019, None),
        (0.01, 0.021, 0.021, "values"),
        (0, 0.0009, 0, None),
        (0, 0.0011, 0, "values"),
        (1, 0.6, 0, "ceiling"),
        (1, 5, 0, "values"),
    ],
)
def test_the_derived_rule(noise, one, rest, expected):
    row = Tolerance(noise=4, noise_rms=2, floor=1e-3, ceiling=Bounds(atol=0.5))
    want = np.ones(100, np.float32)
    got = want + floats(one, *[rest] * 99)
    assert kind(check(got, want, row, Offset(want, noise))) == expected


@pytest.mark.parametrize("scale", [1e-2, 1, 1e2])
def test_the_derived_rule_follows_the_size_of_the_inputs(scale):
    x = normal(16, 32, scale=scale)
    noise, want = emulate(mlp(), "fp16", x=x)
    assert check(mlp_in(np.float16, x), want, tolerance("fp16"), noise).agrees
    assert not check(want * np.float32(1.01), want, tolerance("fp16"), noise).agrees


@pytest.mark.parametrize(
    ("precision", "large", "fault"), [("fp16", 640, 0.15), ("fp32", -1e9, 0.01)]
)
def test_small_values_do_not_hide_behind_large_ones(precision, large, fault):
    gains = floats(large, large, large, large, 1)
    proto = model([node("Mul", "x gains", "y")], {"x": None}, "y", {"gains": gains})
    x = np.random.RandomState(0).uniform(0.1, 0.8, (50, 5)).astype(np.float32)
    noise, want = emulate(proto, precision, x=x)
    held = np.float16 if precision == "fp16" else np.float32
    got = (x.astype(held) * gains.astype(held)).astype(np.float32)
    assert check(got, want, tolerance(precision), noise).agrees
    got[7, 4] += fault
    found = check(got, want, tolerance(precision), noise).mismatch
    assert (found.kind, found.index) == ("values", (7, 4))


@pytest.mark.parametrize(("at", "agrees"), [((0, 0), True), ((0, 2), False)])
def test_a_quantised_step_may_land_anywhere_but_in_a_column_of_small_values(at, agrees):
    want = floats([0.1, 300, 0.2], [200, 100, 0.9])
    got = want.copy()
    got[at] += 0.7
    noise = Offset(want, floats([0, 0, 0], [1, 0, 0]))
    assert check(got, want, tolerance("int8"), noise).agrees == agrees


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"rtol": 1}, "needs a reason"),
        ({"peer": "paddle"}, "needs a reason"),
        ({"noise": 9}, "needs a reason"),
        ({"exact": True, "loss": 1}, "needs a reason"),
        ({"rtol": 1, "reason": " "}, "should not be empty"),
        ({"rtol": 1, "noise": 2, "reason": "why"}, "give one of"),
        ({"reason": "why"}, "give one of"),
        ({"atol": INF, "reason": "why"}, "finite"),
        ({"atol": -1, "reason": "why"}, "greater than or equal to 0"),
        ({"peer": "poligraphy", "reason": "why"}, "did you mean 'polygraphy'"),
    ],
)
def test_a_wrong_override_is_refused(fields, cause):
    with pytest.raises(ValidationError, match=cause):
        Override(**fields)


def test_overrides_apply_in_turn_and_to_their_own_precision():
    project = {"int8": Override(noise=9, loss=0.3, reason="project")}
    row = tolerance("int8", project, {"int8": Override(floor=0.5, reason="case")})
    assert (row.noise, row.loss, row.floor, row.reason) == (9, 0.3, 0.5, "case")
    assert row.ceiling == tolerance("int8").ceiling
    assert tolerance("fp16", project) == tolerance("fp16")
    with pytest.raises(InputError, match="mxnet has no rule for int8"):
        changed("int8", peer="mxnet")


def test_metrics_and_the_worst_element():
    found = check(floats([3, 0], [0, 5]), floats([3, 0], [0, 4]), changed(atol=0.5))
    metrics, departure = found.metrics["y"], found.mismatch
    assert (metrics.max_abs, metrics.max_rel, metrics.used) == (1, 0.25, 2)
    assert metrics.relative_l2 == pytest.approx(0.2)
    assert metrics.cosine == pytest.approx(29 / 5 / 34**0.5)
    assert departure.message == (
        "1 of 4 elements (25.0%) are out of tolerance; worst at [1, 1]: got 5.0, wanted 4.0, "
        "allowed ±0.5"
    )


@pytest.mark.parametrize("got", [floats(1, 0), floats(NAN, INF), floats(3e38, -3e38)])
def test_what_is_recorded_is_strict_json(got):
    found = check(got, floats(0, 0), changed(exact=True))
    assert json.dumps(
        [found.metrics["y"].model_dump(), found.mismatch.model_dump()], allow_nan=False
    )


def test_top_k_agreement_is_recorded():
    got, want = floats([4, 3, 2, 1], [1, 2, 3, 4]), floats([4, 2, 3, 1], [1, 2, 4, 3])
    assert check(got, want, changed(atol=9), top_k=2).metrics["y"].top_k == 0.75


def test_top_1_holds_every_row_and_replaces_no_tolerance():
    scores = floats([0, 1, 0], [0, 0, 1])
    assert check(scores, scores, top_1=[1, 2]).agrees
    assert kind(check(scores, scores, top_1=[1])) == "class"
    assert kind(check(scores * 2, scores, top_1=[1, 2])) == "values"


def top(k):
    nodes = [node("TopK", "x k", "best y")]
    return model(nodes, {"x": None}, "y", {"k": [k]}, integers="y")


SCORES = floats([1, 5, 5.001, 3, 3.001, -2])


@pytest.mark.parametrize(
    ("got", "rule", "agrees"),
    [
        ([2, 1, 4], {}, True),
        ([1, 2, 4], {}, False),
        ([1, 2, 3], {"ties": True}, True),
        ([2, 1, 0], {"ties": True}, False),
        ([4, 1, 2], {"ties": True}, False),
        ([2, 2, 4], {"ties": True}, False),
        ([2, 1, 6], {"ties": True}, False),
        ([2, 1, -2], {"ties": True}, False),
        ([4, 1, 2], {"order": "any"}, True),
        ([3, 1, 2], {"order": "any"}, False),
        ([3, 1, 2], {"order": "any", "ties": True}, True),
        ([3, 4, 2], {"order": "any", "ties": True}, False),
        ([4, 1, 1], {"order": "any", "ties": True}, False),
    ],
)
def test_top_k_positions(got, rule, agrees):
    noise, want = emulate(top(3), "fp16", x=SCORES)
    assert check(np.int64([got]), want, tolerance("fp16"), noise, **rule).agrees == agrees


@pytest.mark.parametrize(
    ("precision", "got", "agrees"), [("fp16", 1, True), ("fp32", 1, False), ("fp16", 3, False)]
)
@pytest.mark.parametrize("keepdims", [0, 1])
@pytest.mark.parametrize("lowest", [-2, -6e4, -INF])
def test_an_argmax_ties_within_the_noise_of_its_rivals(precision, got, agrees, keepdims, lowest):
    nodes = [node("ArgMax", "x", "y", axis=0, keepdims=keepdims)]
    scores = floats(*SCORES[0], lowest)[:, None]
    noise, want = emulate(model(nodes, {"x": None}, integers="y"), precision, x=scores)
    found = check(np.full_like(want, got), want, tolerance(precision), noise, ties=True)
    assert found.agrees == agrees


BOXES = floats(
    [10, 20, 0.9], [200, 40, 0.7], [90, 300, 0.5001], [400, 150, 0.5], [50, 50, 0.2], [7, 9, 0.1]
)


def detect(k):
    """The k rows with the best score, which is in their last column."""
    nodes = [
        node("Mul", "x gains", "scaled"),  # so that each row is rounded in its own way
        node("Div", "scaled gains", "rows"),
        node("Gather", "rows column", "scores", axis=1),
        node("TopK", "scores k", "best kept"),
        node("Gather", "rows kept", "y"),
    ]
    weights = {"column": 2, "k": [k], "gains": floats(1.1, 1.2, 1.3, 1.7, 1.5, 1.6)[:, None]}
    return emulate(model(nodes, {"x": None}, "y", weights), "fp16", x=BOXES[::-1].copy())


def moved(rows, row, column, by):
    got = BOXES[rows]
    got[row, column] += by
    return got


@pytest.mark.parametrize(
    ("got", "with_score", "without"),
    [
        pytest.param(BOXES[[2, 0, 1]], True, True, id="shuffled"),
        pytest.param(BOXES[[3, 0, 1]], True, False, id="a rival at the cut-off"),
        pytest.param(BOXES[[3, 0, 2]], False, False, id="a rival for a safe row"),
        pytest.param(BOXES[[0, 1, 4]], False, False, id="a row far below the cut-off"),
        pytest.param(BOXES[[0, 1, 1]], False, False, id="a row twice"),
        pytest.param(moved([0, 1, 2], 0, 0, 5), False, False, id="the best box moved"),
        pytest.param(moved([0, 1, 2], 2, 0, 5), False, False, id="the last box moved"),
        pytest.param(moved([0, 1, 3], 2, 0, 5), False, False, id="the rival's box moved"),
        pytest.param(moved([0, 1, 2], 2, 0, NAN), False, False, id="the last box is NaN"),
        pytest.param(moved([0, 1, 2], 1, 2, 0.2), False, False, id="a wrong score"),
        pytest.param(moved([0], 0, 1, 100), False, False, id="the only box moved"),
        pytest.param(BOXES[[1, 0]], True, True, id="no contest"),
    ],
)
def test_detections_in_any_order(got, with_score, without):
    noise, want = detect(len(got))
    for row in (tolerance("fp16"), changed("fp16", rtol=0.002)):
        assert check(got, want, row, noise, order="any", score=-1).agrees == with_score
        assert check(got, want, row, noise, order="any").agrees == without


def test_rows_do_not_move_between_the_images_of_a_batch():
    want = BOXES.reshape(2, 3, 3)
    assert check(want[:, ::-1], want, order="any").agrees
    assert not check(want[::-1], want, order="any").agrees


def test_no_detections_agree_with_none():
    assert check(BOXES[:0], BOXES[:0], noise=Offset(BOXES[:0], 0), order="any", score=2).agrees


@pytest.mark.parametrize("want", [BOXES, BOXES.ravel()])
def test_a_score_column_must_exist(want):
    with pytest.raises(InputError, match="column 3"):
        check(want, want, order="any", score=3)


def test_the_lowest_float_does_not_hide_the_other_values():
    want = np.array([np.finfo("float32").min, 1.5, 0.0, -2.0], "float32")
    wrong = want * np.array([1, 1, 1, 0], "float32")
    assert compare({"y": want.copy()}, {"y": want}, tolerance("fp32"), None).agrees
    assert compare({"y": wrong}, {"y": want}, tolerance("fp32"), None).mismatch.index == (3,)
    below = np.where(want < -1e38, -np.inf, want).astype("float32")
    assert compare({"y": below}, {"y": want}, tolerance("fp32"), None).agrees
    assert not compare({"y": np.abs(below)}, {"y": want}, tolerance("fp32"), None).agrees


class Rounded:
    """Noise of a thousandth on every element."""

    costly = False

    def __init__(self, want):
        self.want = want

    def run(self, seed):
        return self.want + np.random.default_rng(seed).normal(0, 1e-3, self.want.shape)

    def spread(self, output, runs):
        return Spread(self.want, [self.run(seed) for seed in range(runs)])


@pytest.mark.parametrize("shape", [(600, 700), (1, 64, 768), (300, 290, 2), (1, 6, 310, 320)])
def test_one_slice_that_is_off_is_found_along_any_axis(shape):
    noise = Rounded(want := normal(*shape).astype(float))
    assert check(noise.run(99), want, tolerance("fp16"), noise).agrees
    for axis in (axis for axis, size in enumerate(shape) if size > 100):
        got = want.copy()
        np.moveaxis(got, axis, 0)[17] += 0.0115  # within the limits on each element and on all
        found = check(got, want, tolerance("fp16"), noise).mismatch
        assert f"is off at index 17 of axis {axis}" in found.message


def test_a_channel_of_a_short_decoder_step_is_checked_on_its_own():
    noise = Rounded(want := normal(1, 4, 3072).astype(float))
    quiet = np.arange(3072) < 8
    noise.run = lambda seed, run=noise.run: np.where(quiet, want, run(seed))
    for error, agrees in ((0.004, True), (0.01, False)):
        got = want + error * (np.arange(3072) == 5)
        assert check(got, want, tolerance("fp16"), noise).agrees == agrees
