import json
from itertools import combinations

import numpy as np
import planting
import pytest
from onnx_graphs import normal, parsed, run

import parity
from parity.numerics.sketch import decode, sketch
from parity.reports import terminal
from parity.reports.diff import drift
from parity.reports.html import page
from parity.reports.markdown import diff_markdown
from parity.reports.record import Machine, Record, record_schema
from parity.results.evidence import Evidence
from parity.results.result import Failure
from parity.targets.base import Runtime
from parity.targets.tensorrt.inspection import read_inspection

GPU = Runtime(package="tensorrt", version="10.1", device="a GPU", validated=False)
NO_GPU = GPU.model_copy(update={"device": None})
FAILURE = Failure(draw="seed=0", first_draw="seed=0", shapes={})
RARE = Failure(draw="seed=5", first_draw="seed=5", shapes={})

STATES = {
    "pass": {"verdict": "pass", "evidence": Evidence(kind="observed", ran="fp16"), "engines": 1},
    "mismatch": {"verdict": "mismatch", "stage": "engine", "failure": FAILURE},
    "rare": {"verdict": "mismatch", "failure": RARE},
    "known": {"verdict": "known", "known": ["fault"]},
    "alike": {"verdict": "mismatch", "suspected": ["fault"]},
    "unlike": {"verdict": "mismatch", "suspected": ["another"]},
    "spared": {"verdict": "pass", "possible": ["fault"]},
    "spared, unedited": {"verdict": "pass", "possible": ["fault"], "case_hash": "other"},
    "known again": {"verdict": "known", "known": ["fault"], "failure": FAILURE},
    "known, rare": {"verdict": "known", "known": ["fault"], "failure": RARE},
    "known, unrun": {"verdict": "known", "known": ["fault"], "failure": RARE, "examples": 0},
    "stray, unrun": {"verdict": "known", "known": ["fault"], "unsteady": ["fault"], "examples": 0},
    "fallback": {"verdict": "fallback"},
    "allowed": {
        "verdict": "fallback",
        "allowed": True,
        "evidence": Evidence(kind="observed", ran="fp32"),
    },
    "split": {"verdict": "pass", "engines": 3},
    "edited": {"verdict": "mismatch", "anchor_hash": "other"},
    "replaced": {"verdict": "pass", "anchor_hash": "other"},
    "replaced badly": {"verdict": "error", "stage": "build", "examples": 0, "anchor_hash": "other"},
    "built": {"verdict": "built", "examples": 0, "runtime": NO_GPU},
    "refused": {"verdict": "error", "stage": "build", "examples": 0, "runtime": NO_GPU},
    "skipped": {"verdict": "skipped", "examples": 0},
    "unsupported": {"verdict": "unsupported", "examples": 0},
    "unusable": {"verdict": "error", "setup_failed": True, "examples": 0, "message": "no Hopper"},
}


def result(state, case="c"):
    usual = {"framework": "mxnet", "target": "tensorrt", "precision": "fp16", "examples": 1}
    usual |= {"case_hash": "h", "anchor_hash": "a", "draws": ["seed=0"], "runtime": GPU}
    return parity.Result(case=case, **usual | STATES[state])


def record(*results, packages=None, **fields):
    return Record.of(results, Machine.here(packages or {}), **fields)


@pytest.mark.parametrize(
    ("old", "new", "kind", "status"),
    [
        ("pass", "pass", None, 0),
        ("pass", "mismatch", "newly failing", 1),
        ("pass", "rare", "newly failing", 1),
        ("pass", "known", "newly failing", 1),
        ("spared", "known, rare", None, 0),
        ("known, rare", "spared", None, 0),
        ("pass", "known, rare", "newly failing", 1),
        ("spared, unedited", "known, rare", "newly failing", 1),
        ("spared", "known again", "newly failing", 1),
        ("spared", "known, unrun", "newly failing", 1),
        ("spared", "rare", "newly failing", 1),
        ("known", "known, unrun", "lost coverage", 1),
        ("known", "stray, unrun", None, 0),
        ("known", "mismatch", "newly failing", 1),
        ("built", "refused", "newly failing", 1),
        ("known", "known", None, 0),
        ("mismatch", "mismatch", "still failing", 0),
        ("mismatch", "known", "still failing", 0),
        ("mismatch", "pass", "newly fixed", 0),
        ("known", "pass", "newly fixed", 0),
        ("refused", "built", "newly fixed", 0),
        ("rare", "pass", "not comparable", 0),
        ("pass", "replaced", "not comparable", 0),
        ("mismatch", "edited", "not comparable", 0),
        ("pass", "edited", "newly failing", 1),
        ("known", "edited", "newly failing", 1),
        ("pass", "replaced badly", "newly failing", 1),
        (None, "mismatch", "newly failing", 1),
        ("unsupported", "mismatch", "newly failing", 1),
        ("pass", None, "lost coverage", 1),
        ("mismatch", "skipped", "lost coverage", 1),
        ("pass", "built", "lost coverage", 1),
        ("pass", "unsupported", "lost coverage", 1),
        ("pass", "fallback", "lost coverage", 1),
        ("pass", "unusable", "lost coverage", 1),
        ("built", "skipped", "lost coverage", 1),
        ("pass", "allowed", "changed", 0),
        ("pass", "split", "changed", 0),
        (None, "pass", "added", 0),
        ("built", "pass", "added", 0),
        ("unsupported", "unsupported", None, 0),
        ("skipped", None, None, 0),
    ],
)
def test_each_transition(old, new, kind, status):
    runs = [record(result("pass", "other"), *([result(s)] if s else [])) for s in (old, new)]
    found = parity.diff(*runs)
    assert [change.kind for change in found.changes] == ([kind] if kind else [])
    assert found.status == status


@pytest.mark.parametrize(("new", "told"), [("alike", True), ("unlike", False)])
def test_a_fault_that_outlives_its_declaration_fails_and_is_called_old(new, told):
    found = parity.diff(record(result("known")), record(result(new)))
    assert found.status == 1
    assert ("looks like fault, which the old run had too" in terminal.diff_text(found)) == told


def test_runs_with_nothing_in_common_are_not_called_equal():
    found = parity.diff(record(result("pass")), record(result("replaced")))
    assert (found.status, found.verdict.partition(":")[0]) == (2, "Nothing to compare")


@pytest.mark.parametrize("broken", [{"problems": ["no engine ran"]}, {"partial": True}])
def test_a_broken_new_run_is_red_in_every_view(broken):
    found = parity.diff(record(result("pass")), record(result("pass"), **broken))
    assert found.status == 1
    for text in (terminal.diff_text(found), diff_markdown(found), page(found.new, diff=found)):
        assert "The new run failed" in text
        assert "No regression" not in text


def test_a_runtime_that_cannot_run_is_told_once_after_the_environment():
    old, new = (
        record(
            *(result(state, f"c{n}") for n in range(300)), packages={"tensorrt": {"rtx": version}}
        )
        for state, version in (("pass", "1.6"), ("unusable", "1.7"))
    )
    text = terminal.diff_text(parity.diff(old, new))
    assert text.splitlines()[1].split() == ["rtx", "(tensorrt)", "1.6", "->", "1.7"]
    assert text.count("no Hopper") == 1
    assert text.endswith("Regression: 300 lost coverage, 0 unchanged")
    assert len(text.splitlines()) < 20


def test_an_upgrade_leads_with_its_own_package():
    names = ("coloredlogs", "numpy", "onnxruntime")
    old, new = (
        record(result("pass"), packages={"onnxruntime": dict.fromkeys(names, version)})
        for version in ("1", "2")
    )
    found = parity.diff(old, new).about("numpy", "1", "2")
    assert [row[0].split()[0] for row in found.environment] == [*names[1:], names[0]]
    assert "✓ numpy 1 → 2 · No regression" in page(new, diff=found)


@pytest.mark.parametrize("target", ["onnxruntime", pytest.param("tensorrt", marks=pytest.mark.gpu)])
def test_drift_inside_the_tolerance_is_reported_and_a_rerun_is_not(check, monkeypatch, target):
    planting.allow_every_precision(monkeypatch)
    options = {"seed": 0, "checks": ["repeat", "reload", "rebuild"]}
    first, second = (check(f"mxnet-{target}-fp16", **options) for _ in range(2))
    assert parity.diff(record(first), record(second)).changes == ()
    planting.in_engine(monkeypatch, planting.scale(1.0004))
    third = check(f"mxnet-{target}-fp16", **options)
    assert third.verdict == "pass"
    found = parity.diff(record(first), record(third))
    assert [change.kind for change in found.changes] == ["drifted"]
    assert "the target's result for 'relu_1' moved by 0.000" in found.changes[0].detail
    assert found.status == 0

    # A builder that has picked other kernels may round anew, which explains that much.
    def picked(item, kernels):
        return item.anchor.model_copy(update={"kernels": kernels})

    assert drift(picked(first, "a"), picked(third, "a")) is not None
    assert drift(picked(first, "a"), picked(third, "b")) is None


def padded(*stored):
    """The record of an fp16 engine whose two pads hold their values in these types."""
    text = "(float[1,3,9,9] x) => (float[1,3,?,?] y, float[1,3,?,?] z) {"
    text += 'y = Pad(x, pads) z = Pad<mode="reflect">(x, pads) }'
    proto, feeds = parsed(text, pads=np.array([0, 0, 1, 2] * 2)), {"x": normal(1, 3, 9, 9)}
    types, got, layers = {"FP32": "f4", "FP16": "f2"}, run(proto, feeds), []
    for name, kind in zip(got, stored, strict=True):
        got[name] = got[name].astype(types[kind]).astype("f4")
        for layer, held in (("Slice", kind), ("Reformat", "FP32")):
            tensor = {"Name": name, "Format/Datatype": f"Row major linear {held}"}
            layers.append({"Name": name, "LayerType": layer, "Outputs": [tensor]})
    found = parity.judge(proto, feeds, got, precision="fp16")
    kernels = read_inspection(json.dumps({"Layers": layers}), "").kernels
    anchor = found.anchor.model_copy(update={"kernels": kernels})
    return record(result("pass").model_copy(update={"anchor": anchor}))


@pytest.mark.parametrize("builds", [*combinations(["FP32 FP32", "FP16 FP32", "FP16 FP16"], 2)])
def test_a_builder_may_hold_moved_values_in_either_type(builds):
    old, new = (padded(*stored.split()) for stored in builds)
    before, after = (own.results[0].anchor for own in (old, new))
    assert parity.diff(old, new).changes == ()
    assert "moved by" in drift(before, after.model_copy(update={"kernels": before.kernels}))


def test_drift_in_one_element_of_a_large_output_is_seen():
    tensor = np.random.default_rng(0).standard_normal(200_000)
    moved = tensor.copy()
    moved[123_457] += 0.5
    assert np.linalg.norm(decode(sketch(moved)) - decode(sketch(tensor))) == pytest.approx(
        0.5, 1e-3
    )


def test_the_diff_command(command, tmp_path):
    record(result("pass")).save(tmp_path / "old.json")
    record(result("mismatch")).save(tmp_path / "new.json")
    assert command("diff", "old.json", "old.json").returncode == 0
    done = command("diff", "old.json", "new.json", "--html", "d.html", "--markdown", "d.md")
    assert done.returncode == 1
    for text in (done.stdout, (tmp_path / "d.html").read_text(), (tmp_path / "d.md").read_text()):
        assert "Regression: 1 newly failing" in text


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda text: text[: len(text) // 2], "not a whole run record"),
        (lambda text: "", "not a whole run record"),
        (lambda text: "[1]", "is not a run record"),
        (lambda text: text.replace('"format": 1', '"format": 2'), "has format 2"),
        (lambda text: text.replace('"pass"', '"passed"'), "results.0.verdict"),
    ],
)
def test_a_damaged_or_newer_record_exits_2(command, tmp_path, damage, cause):
    path = tmp_path / "run.json"
    record(result("pass")).save(path)
    path.write_text(damage(path.read_text()))
    done = command("report", "run.json")
    assert (done.returncode, cause in done.stderr) == (2, True), done.stderr


def test_merge_joins_shards_and_tells_of_a_missing_one(command, tmp_path):
    for number in (1, 2, 3):
        record(result("pass", f"c{number}"), shard=(number, 3)).save(tmp_path / f"{number}.json")
    assert command("merge", "1.json", "2.json", "3.json", "--json", "all.json").returncode == 0
    merged = parity.load_record(tmp_path / "all.json")
    assert ([r.case for r in merged.results], merged.partial) == (["c1", "c2", "c3"], False)
    short = command("merge", "1.json", "3.json", "--json", "all.json")
    assert (short.returncode, "shard 2/3 is missing" in short.stdout) == (1, True)
    twice = command("merge", "1.json", "1.json", "--json", "all.json")
    assert (twice.returncode, "more than one record" in twice.stderr) == (2, True)


def test_the_published_schema_is_current(request):
    published = (request.config.rootpath / "docs/record.schema.json").read_text()
    assert json.loads(published) == json.loads(record_schema()), "run `parity schema`"
