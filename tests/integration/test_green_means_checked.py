"""Nothing that weakens a check or is left from an earlier run goes unmentioned."""

import numpy as np
import onnx
import planting
import pytest
from onnx_graphs import model, node, normal

import parity
from parity.reports.record import Machine, Record
from parity.reports.terminal import metrics_lines

RELU = model([node("Relu", "x", "y")], {"x": [8, 32]})
X = normal(8, 32)


def judged(y, **options):
    return parity.judge(RELU, {"x": X}, {"y": y}, precision="fp16", **options)


def changes(old, new):
    return parity.diff(*(Record.of([one], Machine.here({})) for one in (old, new))).changes


def test_two_judge_records_show_drift():
    exact = np.maximum(X, 0)
    assert changes(judged(exact), judged(exact)) == ()
    (change,) = changes(judged(exact), judged(exact.astype("f2")))
    assert change.kind == "drifted"


def test_a_diff_says_that_the_tolerance_changed():
    loose = parity.Override(atol=100, reason="It was red.")
    (change,) = changes(judged(-X), judged(-X, tolerance=loose))
    assert change.kind == "newly fixed"
    assert change.detail.endswith("to atol 100.0")


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_wrong_nan_is_not_shown_as_no_error(value):
    y = np.maximum(X, 0)
    y[0, 0] = value
    assert metrics_lines(judged(y))[1].split()[:4] == ["y", "inf", "inf", "inf"]


def test_an_override_in_a_parent_folder_is_named(command, tmp_path):
    (tmp_path / "parity.yaml").write_text("tolerances: {fp32: {atol: 100, reason: It was red.}}")
    onnx.save(RELU, tmp_path / "model.onnx")
    done = command("check", "model.onnx", "--target=onnxruntime", "--html=page.html")
    said = f"The fp32 tolerance is overridden in {tmp_path / 'parity.yaml'}: It was red."
    assert said in done.stdout
    assert "The fp32 tolerance is overridden" in (tmp_path / "page.html").read_text()


def test_a_known_faults_message_does_not_excuse_nan(check, monkeypatch):
    planting.in_engine(monkeypatch, planting.scale(np.nan))
    fault = {"id": "any", "reason": "It was planted.", "versions": "mxnet<2", "stage": "engine"}
    result = check(known_faults=[fault | {"bound": {"message": "differs"}}], examples=0)
    assert (result.verdict, result.failure.departure.kind) == ("mismatch", "nonfinite")


@pytest.mark.parametrize("wrong", ["--parity-precision=fp17", "--no-such-option"])
def test_a_usage_error_leaves_no_older_report(pytester, monkeypatch, wrong):
    monkeypatch.delenv("PYTEST_XDIST_WORKER", raising=False)
    reports = [pytester.path / name for name in ("run.json", "run.html")]
    for path in reports:
        path.write_text("an older pass")
    done = pytester.runpytest_subprocess("--parity-json=run.json", "--parity-html=run.html", wrong)
    assert (done.ret, [path.exists() for path in reports]) == (4, [False, False])
