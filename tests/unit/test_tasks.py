"""Task metrics, against values that were worked out by hand."""

from pathlib import Path

import numpy as np
import pytest
from onnx_graphs import parsed

import parity
from parity.case.samples import given_samples
from parity.numerics.tasks import Tally, TaskMetric
from parity.numerics.tasks.labels import read_labels
from parity.numerics.tasks.metric import Score
from parity.reproducing import case_text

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


def labelled(text, got, want, labels, folder):
    np.save(folder / "labels.npy", labels)
    x = np.arange(len(want))
    tally = Tally([TaskMetric.model_validate(text)], folder, lambda: [{"x": x}])
    for part in (slice(2, None), slice(0, 3)):  # out of order, and overlapping
        tally.add({"x": x[part]}, {"y": got[part]}, {"y": want[part]})
    return tally.scores[0]


def test_accuracy_is_given_for_both_and_its_limit_is_a_share(tmp_path):
    found = labelled("y=top1@labels.npy:0.7", GOT, WANT, [0, 1, 1, 2], tmp_path)
    assert (found.value, found.native, found.met, found.used) == (0.5, 0.5, True, 0)
    found = labelled("top1@labels.npy:0.7", GOT, WANT, [0, 2, 1, -1], tmp_path)
    assert (found.value, found.native, found.samples, found.met) == (1 / 3, 1, 3, False)
    assert "and natively 1 (95%: 0.438503 to 1); the limit is 0.7 of that" in str(found)
    assert not labelled("top1@labels.npy:0.7", WANT, WANT, [2, 0, 0, 2], tmp_path).met


@pytest.mark.parametrize(
    ("text", "labels", "words"),
    [
        ("top1@labels.npy", [0, 1], "labels for 2 samples, but the inputs that were given hold 4"),
        ("top1@labels.npy", [0, 1, 2, 3], "a label 3, but only 3 classes"),
        ("top1@labels.npy", [0.5, 1, 2, 1], "one whole number"),
        ("top1@none.txt", [], "there is no file"),
        ("map@labels.npy", [0, 1, 2, 1], "rows of x1, y1, x2, y2, score and class"),
    ],
)
def test_labels_that_do_not_fit_are_refused(tmp_path, text, labels, words):
    with pytest.raises(parity.InputError, match=words):
        labelled(text, GOT, WANT, labels, tmp_path)


def test_masks_against_labels(tmp_path):
    want = np.float32([[[[-2, -2], [2, 2]]]] * 3)
    found = labelled("iou@labels.npy", abs(want), want, [[[0, 0], [1, 1]]] * 3, tmp_path)
    assert (found.value, found.native) == (0.25, 1)


def test_a_users_file_is_run_once(tmp_path):
    log = tmp_path / "runs"
    text = f"open({str(log)!r}, 'a').write('.')\ndef zero(got, want): return got[:, 0] * 0"
    (tmp_path / "my.py").write_text(text)
    assert [score("my.py:zero", WANT, WANT, tmp_path).value for _ in range(3)] == [0] * 3
    assert log.read_text() == "."


BOX, OTHER, NONE = [0, 0, 10, 10], [20, 20, 30, 30], [0, 0, 0, 0, 0, -1]


def test_detections_are_matched_in_any_order_and_once_each():
    want = np.float32([[[*BOX, 0.9, 1], [*OTHER, 0.26, 2], NONE]] * 4)
    got = want.copy()
    got[0] = [NONE, [*OTHER, 0.24, 2], [0, 0, 10, 8, 0.8, 1]]  # both are found
    got[1, 2] = [*BOX, 0.7, 1]  # one too many
    got[2, 0, 5] = 3  # one lost, and one too many
    got[3, 0, 0] = np.nan  # one lost
    found = score("matched", got, want)
    assert (found.value, found.samples) == (6 / 10, 10)


def test_map_is_cocos(tmp_path):
    want = np.float32([[[*BOX, 0.9, 1], NONE]] * 4)
    got = want.copy()
    got[3, 0] = [0, 0, 10, 7.2, 0.5, 1]  # which overlaps enough for 5 of the 10 thresholds
    for found in (
        score("map", got, want),
        labelled("map@labels.npy", got, want, np.delete(want, 4, -1), tmp_path),
    ):
        assert found.value == pytest.approx((1 + 76 / 101) / 2)
        assert found.interval[0] < found.value < found.interval[1]
    assert found.native == 1


def test_detections_in_three_outputs_and_of_any_number():
    tally = Tally([TaskMetric.model_validate("b,s,c=matched:0.9")], Path())
    want = {"b": np.float32([BOX, OTHER]), "s": np.float32([0.9, 0.8]), "c": np.int64([1, 1])}
    tally.add({"x": np.zeros(1)}, {name: value[:0] for name, value in want.items()}, want)
    tally.add({"x": np.ones(1)}, {name: value[1:] for name, value in want.items()}, want)
    assert (tally.scores[0].value, tally.scores[0].met) == (1 / 4, False)


def on_a_circle(degrees):
    return np.stack([np.cos(np.radians(degrees)), np.sin(np.radians(degrees))], 1)


@pytest.mark.parametrize(("gallery", "value"), [(1024, 3 / 5), (4, 4 / 5)])
def test_neighbour_recall(monkeypatch, gallery, value):
    monkeypatch.setattr("parity.numerics.tasks.neighbours.GALLERY", gallery)
    want, got = on_a_circle([0, 10, 50, 60, 100]), 3 * on_a_circle([0, 10, 50, 60, 17])
    assert score("recall1", got, want).value == pytest.approx(value)


@pytest.mark.parametrize("name", ["recall10", "matched", "map"])
def test_a_limit_is_not_met_by_having_nothing_to_judge(name):
    nothing = np.float32([[NONE]] * 4)
    found = score(f"{name}:0.5", nothing, nothing)
    assert (found.met, "too few samples" in str(found)) == (False, True)


def test_labels_follow_their_samples_through_any_batching(tmp_path):
    x = np.eye(7, dtype="f4")
    np.save(tmp_path / "a.npy", x[:3])
    np.save(tmp_path / "b.npy", x[3:])
    inputs = {"x": {"shape": ["N", 7], "file": ["a.npy", "b.npy"]}}
    stated = {"inputs": inputs, "vary": {"N": {"min": 1, "max": 4}}, "graph": [{"op": "relu"}]}
    case = parity.Case.model_validate({**stated, "folder": tmp_path})
    (tmp_path / "labels.txt").write_text("".join(f"file{n} {n}\n" for n in [0, 1, 2, 3, 4, 5, 0]))
    metrics = [TaskMetric.model_validate("top1@labels.txt")]
    tally = Tally(metrics, tmp_path, lambda: given_samples(case))
    for size, seed in np.ndindex(4, 7):
        feeds = case.resolve({"N": 4 - size}).feeds(seed)
        tally.add(feeds, feeds, feeds)
    assert (tally.scores[0].value, tally.scores[0].samples) == (6 / 7, 7)


def test_judge_takes_labels(tmp_path):
    model = parsed("(float[2,2] x) => (float[2,2] y) { y = Exp(x) }")
    x = np.float32([[1, 1.0001], [2, 1]])
    (tmp_path / "labels.txt").write_text("1\n0\n")
    metrics = [f"top1@{tmp_path}/labels.txt:0.9"]
    found = parity.judge(
        model, {"x": x}, {"y": np.exp(x).astype("f2")}, precision="fp16", metrics=metrics
    )
    assert (found.failed, found.scores[0].value, found.scores[0].native) == (True, 0.5, 1)


def test_a_case_that_is_written_elsewhere_finds_its_files(tmp_path):
    stated = {"model": "m.onnx", "metrics": ["my.py:first@labels.txt:0.5"], "folder": tmp_path}
    text = case_text(parity.Case.model_validate(stated), tmp_path / "cases")
    assert "../my.py:first" in text
    assert "../labels.txt" in text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_labels_are_read_as_windows_saves_them(tmp_path, encoding):
    (tmp_path / "labels.txt").write_bytes("3\r\n1\r\n".encode(encoding))
    assert read_labels(tmp_path / "labels.txt").tolist() == [3, 1]


@pytest.mark.parametrize(
    ("value", "interval", "used"),
    [(1.0, (0.89, 1.0), 0.0), (0.9, (0.6, 1.0), 0.75), (0.9, (0.88, 0.92), 0.55), (0.9, None, 0.5)],
)
def test_a_repair_leaves_a_margin_that_shrinks_with_more_samples(value, interval, used):
    score = Score(metric="top1", output="y", value=value, interval=interval, samples=32, limit=0.8)
    assert score.used_with_margin == pytest.approx(used)
