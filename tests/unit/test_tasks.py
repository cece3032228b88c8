"""Task metrics, against values that were worked out by hand."""

from pathlib import Path

import numpy as np
import pytest
from onnx_graphs import parsed

import parity
from parity.numerics.tasks import Tally, TaskMetric

WANT = np.float32([[3, 2, 1], [1, 2, 3], [0, 4, 0], [1, 1, 0]])
GOT = np.float32([[3, 2, 1], [1, 3, 2], [np.nan, np.nan, np.nan], [1, 1, 0]])


def score(text, got, want, folder=Path()):
    tally = Tally([TaskMetric.model_validate(text)], folder)
    for part in (slice(0, 2), slice(1, None), slice(0, 1)):  # which overlap
        tally.add({"x": np.arange(len(want))[part]}, {"y": got[part]}, {"y": want[part]})
    return tally.scores[0]


@pytest.mark.parametrize(("name", "value"), [("top1", 0.5), ("Top-2", 0.75), ("cosine", 41 / 56)])
def test_agreement(name, value):
    assert score(name, GOT, WANT).value == pytest.approx(value)


def test_the_interval_of_a_share_is_wilsons():
    want = np.tile(np.float32([1, 0]), (10, 10, 1))
    got = want.copy()
    got[:2] = [0, 1]
    found = score("y=top1:0.9", got, want)
    assert (found.value, found.samples, found.met) == (0.8, 100, False)
    assert found.interval == pytest.approx((0.7112, 0.8666), abs=1e-4)


def test_masks():
    want = np.float32([[[[-2, -2], [2, 2]]]] * 2)
    got = np.float32([[[[-2, 2], [2, 2]]], want[0]])
    assert score("iou", got, want).value == pytest.approx(((1 / 2 + 2 / 3) / 2 + 1) / 2)


def test_a_function_of_the_users(tmp_path):
    (tmp_path / "my.py").write_text("def first(got, want): return got[:, 0] == want[:, 0]")
    found = score("my.py:first:0.7", GOT, WANT, tmp_path)
    assert (found.value, found.met) == (0.75, True)


def test_a_metric_can_fail_outputs_that_their_precision_explains():
    model = parsed("(float[1,2] x) => (float[1,2] y) { y = Exp(x) }")
    x = np.float32([[1, 1.0001]])
    given = (model, {"x": x}, {"y": np.exp(x).astype("f2")})
    assert not parity.judge(*given, precision="fp16", metrics=["top1"]).failed
    assert parity.judge(*given, precision="fp16", metrics=["top1:0.5"]).cause.kind == "metric"
    with pytest.raises(parity.InputError, match="did you mean 'cosine'"):
        parity.judge(*given, precision="fp16", metrics=["cosin"])
