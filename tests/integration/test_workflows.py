"""Upgrades, bisection and nightly runs, on published releases."""

import shutil

import planting
import pytest
from small_case import SMALL_CASE

import parity

CPU = "--parity-target=onnxruntime"


def test_bisect_finds_the_paddle_release_that_broke_leaky_relu(command, request, tmp_path):
    shutil.copy(request.config.rootpath / "docs/examples/leaky_relu.parity.yaml", tmp_path)
    done = command("bisect", "paddlepaddle", "3.2.2", "3.3.1", "leaky_relu.parity.yaml", CPU)
    assert done.returncode == 1, done.stderr
    assert "known at export: paddle2onnx-double-attributes" in done.stdout
    assert "The first bad release is paddlepaddle 3.3.0." in done.stdout


def test_releases_on_which_nothing_was_compared_are_not_called_alike(command, small_case):
    versions = ("onnxruntime", "1.32.0", "1.32.0")
    small_case.write_text(SMALL_CASE.replace("{op: relu}", "{op: adaptive_max_pool, size: 2}"))
    done = command("bisect", *versions, small_case)
    assert (done.returncode, "nothing was compared" in done.stderr) == (2, True), done.stderr


def test_upgrade_runs_only_the_affected_items_on_the_same_inputs(command, small_case, tmp_path):
    """The old release is built for NumPy 1, which the preset does not have."""
    done = command("upgrade", "onnxruntime", "1.17.3", "1.32.0", small_case, "--out", "out")
    assert done.returncode == 0, done.stderr
    assert "onnxruntime (onnxruntime) 1.17.3 -> 1.32.0" in " ".join(done.stdout.split())
    (old,), (new,) = (parity.load_record(p).results for p in sorted(tmp_path.glob("out/*.json")))
    assert (old.runtime.version, new.runtime.version) == ("1.17.3", "1.32.0")
    assert old.inputs_hash == new.inputs_hash
    page, comment = ((tmp_path / f"out/report.{end}").read_text("utf-8") for end in ("html", "md"))
    assert "✓ onnxruntime 1.17.3 → 1.32.0 · No regression" in page
    assert comment.startswith("## parity: ` onnxruntime 1.17.3 → 1.32.0 ` · No regression")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("onnxruntime", "1.32.0", "0.0.7"), "onnxruntime 0.0.7 cannot be tested"),
        (("numpy", "1.23.5", "1.24.4", "--role=mxnet"), "does not import"),
        (("onnxruntime", "latest", "1.32.0"), "'latest' is not a version"),
        (("tensorflwo", "1", "2"), "did you mean 'tensorflow'"),
    ],
)
def test_what_cannot_be_tested_is_no_regression(command, small_case, arguments, cause):
    done = command("upgrade", *arguments, small_case)
    assert (done.returncode, cause in done.stderr) == (2, True), done.stderr
    assert "Regression" not in done.stdout


def test_nights_follow_a_baseline_that_failures_do_not_replace(command, small_case, tmp_path):
    history = tmp_path / ".parity/nightly"
    small_case.write_text(SMALL_CASE + "targets: onnxruntime\n")
    (tmp_path / "other.parity.yaml").write_text(small_case.read_text())

    def night(*arguments):
        done = command("nightly", "--require=onnxruntime", "--parity-examples=2", ".", *arguments)
        return done, parity.load_record(max(history.glob("runs/*.json")))

    def baseline():
        return parity.load_record(history / "baseline.json")

    (first, one), (second, two) = night(), night()
    assert (first.returncode, second.returncode) == (0, 0)
    assert "No regression: 2 unchanged" in second.stdout
    assert one.seed != two.seed == baseline().seed
    assert one.results[0].draws != two.results[0].draws

    planted = planting.in_project(tmp_path)
    third, three = night()
    assert (third.returncode, baseline().seed) == (1, two.seed)
    assert "2 newly failing" in (history / "summary.md").read_text()
    assert "Regression" in (history / "report.html").read_text()

    planted.unlink()
    failures = history / "failures.json"
    assert three.results[0].failure.draw in failures.read_text()
    failures.write_text(failures.read_text().replace("N=1,H=3,seed=0", "N=2,H=7,seed=77"))
    fourth, four = night("-k", "other")
    assert "N=2,H=7,seed=77" in four.results[0].draws
    assert (fourth.returncode, "1 lost coverage" in fourth.stdout) == (1, True)
    assert command("accept").returncode == 0
    assert baseline().seed == four.seed


def test_a_night_without_the_required_target_fails(command, small_case, tmp_path):
    done = command("nightly", small_case, CPU, "--parity-examples=0", "--history", "my nights")
    assert done.returncode == 1
    assert "no baseline yet; `parity accept --history 'my nights'` makes" in done.stdout
    assert "tensorrt was required" in done.stdout
    assert not (tmp_path / "my nights/baseline.json").exists()
