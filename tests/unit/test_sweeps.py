"""Value strategies, varied opsets, sweeps and steering."""

import itertools

import numpy as np
import pytest

from parity import Case, InputError, Vary
from parity.case.choices import swept
from parity.sampling.draws import steer

RELU = [{"op": "relu"}]
CHOICES = {name: Vary(choices=[1, 2, 3]) for name in "ABCD"}


def drawn(values, dtype="float32"):
    entry = {"shape": [4, 5, 20], "values": values, "dtype": dtype}
    return Case(inputs={"x": entry}, graph=[{"op": "identity"}]).resolve().feeds(3)["x"]


def test_each_strategy_has_what_it_promises():
    assert drawn("signed").min() < -1 < 1 < drawn("signed").max()
    assert (np.diff(drawn("RAMP").ravel()) > 0).all()
    assert len(np.unique(drawn("ties"))) == 11
    assert (np.square(drawn("large")) > 65504).mean() > 0.3
    assert 32768 <= np.abs(drawn("fp16_limit")).min() < np.abs(drawn("fp16_limit")).max() <= 65504
    tiny = np.abs(drawn("subnormal"))
    assert 0 < tiny.min() < np.finfo("float32").tiny < tiny.max() < np.finfo("float16").tiny
    wide = drawn("wide_integers", "int32")
    assert (wide.astype("float32").astype("int32") != wide).all()
    strange = drawn("nonfinite")
    assert {str(value) for value in strange[~np.isfinite(strange)]} == {"nan", "inf", "-inf"}
    assert np.isfinite(strange).mean() > 0.9


@pytest.mark.parametrize(
    ("fields", "entry", "cause"),
    [
        ({}, {"values": "rmap"}, "did you mean 'ramp'"),
        ({}, {"values": "wide_integers", "dtype": "int8"}, "strategy for int8"),
        ({}, {"values": "ramp", "uniform": [0, 1]}, "does not go with"),
        ({"vary": {"V": ["ramp", "tise", "ties"]}}, {"values": "V"}, "did you mean 'ties'"),
        ({"opset": "OP"}, {}, "unknown variable 'OP'"),
        ({"opset": 0}, {}, "positive integer"),
        ({"opset": "OP", "vary": {"OP": [13, "new", 17]}}, {}, "positive integer"),
        ({"sweep": "all"}, {}, "list of choices"),
    ],
)
def test_mistakes_are_named(fields, entry, cause):
    data = {"inputs": {"x": {"shape": [2], **entry}}, "graph": [{"op": "identity"}], **fields}
    with pytest.raises((InputError, ValueError), match=cause):
        Case(**data).verify()


def test_a_sweep_of_pairs_holds_every_possible_pair_in_few_draws():
    found = swept(CHOICES, "pairs", lambda binding: (binding["A"], binding["B"]) != (3, 3))
    assert len(found) <= 14
    for first, second in itertools.combinations("ABCD", 2):
        pairs = {(binding[first], binding[second]) for binding in found}
        assert len(pairs) == (8 if first + second == "AB" else 9)
    assert [len(swept(CHOICES, sweep, bool)) for sweep in ("each", "all")] == [3, 81]


def test_steering_climbs_toward_the_largest_share():
    early, late = [], []
    for seed in range(12):
        scores = []

        def used(draw, scores=scores):
            scores.append(-abs(draw.binding["H"] - 700))
            return scores[-1]

        steer({"H": Vary(min=1, max=1000)}, 40, seed=seed, used=used)
        assert len(scores) == 40
        early, late = early + scores[:20], late + scores[20:]
    assert np.median(late) > np.median(early) / 2
