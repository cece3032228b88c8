"""What users stored with a release still does its job. These tests start frameworks."""

import pytest
from released_files import dumped, fuzz_until, read, unpack
from released_surface import lost

import parity
from parity.checking.items import items_of
from parity.reproducing import write_reproducer

STRICT = "--parity-no-known-faults"


@pytest.fixture(autouse=True)
def _no_gpu(monkeypatch):
    """The files were written without one."""
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")


def assert_alike(old, new):
    """Numbers may drift, since CPUs round differently. Nothing else may change."""
    fields = ("verdict", "stage", "known", "case_hash", "anchor_hash")
    before, after = (
        {r.name: {field: getattr(r, field) for field in fields} for r in record.results}
        for record in (old, new)
    )
    for entry in before.values():
        if entry["anchor_hash"] is None:  # the release gave none to the results of judge
            del entry["anchor_hash"]
    assert lost(before, after) == []
    found = parity.diff(old, new)
    changes = [c for c in found.changes if c.kind not in ("drifted", "still failing")]
    assert [(c.name, c.kind, c.detail) for c in changes] == []
    assert found.status == 0


def test_a_record_diffs_clean_against_a_fresh_run(command, tmp_path):
    unpack("records", tmp_path)
    assert command("run", "excused", "--json=excused.json").returncode == 0
    assert command("run", "strict", STRICT, "--json=strict.json").returncode == 1
    assert command("merge", "excused.json", "strict.json", "--json=new.json").returncode == 1
    assert_alike(*(parity.load_record(tmp_path / name) for name in ("run.json", "new.json")))
    assert command("diff", "run.json", "new.json").returncode == 0


def test_the_same_outputs_are_judged_the_same(command, tmp_path):
    unpack("judged", tmp_path)
    files = ("dense.onnx", "--inputs=inputs.npz", "--outputs=outputs.npz")
    assert command("judge", *files, "--precision=fp16", "--json=new.json").returncode == 1
    assert_alike(*(parity.load_record(tmp_path / name) for name in ("run.json", "new.json")))


def test_bundles_replay_with_the_same_verdicts(command, tmp_path):
    unpack("bundles", tmp_path)
    (tmp_path / "parity.yaml").write_text("environments: {mxnet: /no/such/python}\n")
    done = command("run", "recorded", "--json=new.json")
    assert done.returncode == 0, done.stdout
    old, new = (parity.load_record(tmp_path / name) for name in ("run.json", "new.json"))
    assert_alike(old, new)
    before, after = ([(r.draws, r.inputs_hash) for r in run.results] for run in (old, new))
    assert after == before


def test_a_night_follows_the_baseline_and_retries_the_failures(command, tmp_path):
    history = unpack("nights", tmp_path) / "history"
    baseline = parity.load_record(history / "baseline.json")
    failures, earlier = read(history / "failures.json"), set(history.glob("runs/*.json"))

    def night(*arguments):
        options = ("--history=history", "--require=onnxruntime", "--parity-examples=0")
        return command("nightly", ".", *options, *arguments)

    part = night("-k", "small")
    assert (part.returncode, "1 lost coverage" in part.stdout) == (1, True), part.stdout
    earlier |= set(history.glob("runs/*.json"))
    whole = night()
    assert (whole.returncode, "No regression" in whole.stdout) == (0, True), whole.stdout
    (path,) = set(history.glob("runs/*.json")) - earlier
    record = parity.load_record(path)
    assert_alike(baseline, record)
    assert lost(failures, read(history / "failures.json")) == []
    ((name, draws),) = failures["draws"].items()
    assert set(draws) <= {
        d for result in record.results if result.name == name for d in result.draws
    }


def test_a_retry_list_chooses_the_items_and_adds_its_draws(command, tmp_path):
    ((name, draws),) = read(unpack("nights", tmp_path) / "retry.json")["draws"].items()
    done = command("run", ".", "--parity-retry=retry.json", "--json=new.json")
    assert done.returncode == 0, done.stdout
    (result,) = parity.load_record(tmp_path / "new.json").results
    assert result.name == name
    assert set(draws) <= set(result.draws)


def test_stored_findings_are_replayed_and_stand_under_their_causes(tmp_path):
    corpus = unpack("corpus", tmp_path / "corpus")
    findings = {path: read(path) for path in corpus.glob("*/finding.json")}
    seeds = read(corpus / "seeds.json")["graphs"]
    assert (len(findings), bool(seeds)) == (2, True)

    def searching():  # the stored findings come first, and a new seed has the old ones rewritten
        return read(corpus / "seeds.json")["graphs"] != seeds

    assert (
        fuzz_until(searching, tmp_path, "--op=softmax", "--corpus=corpus", "--json=new.json") == 1
    )
    shown = {r.case: r for r in parity.load_record(tmp_path / "new.json").results}
    for path, old in findings.items():
        new, was = read(path), old.pop("result")
        assert new["result"] != was  # it was checked again, if only in another time
        assert all(pattern in new["patterns"] for pattern in old.pop("patterns"))
        assert (old["stands"], lost(old, new)) == (True, [])
        same = {key: was[key] for key in ("verdict", "stage", "case_hash")}
        assert lost(same, dumped(shown[f"fuzz/{old['name']}"])) == []

    kept = [graph for _, graph in read(corpus / "seeds.json")["graphs"]]
    assert [graph for _, graph in seeds if all(lost(graph, other) for other in kept)] == []


@pytest.fixture(scope="module")
def checker():
    with parity.Checker(parity.Settings(known_faults=False)) as opened:
        yield opened


@pytest.mark.parametrize(
    ("name", "verdict", "project"),
    [
        ("gamma", "mismatch", "MXNet"),
        ("strided", "mismatch", "ONNX Runtime"),
        ("invalid", "error", "MXNet"),
        ("crash", "error", "Paddle2ONNX"),
    ],
)
def test_a_stored_result_gives_a_reproducer(checker, tmp_path, name, verdict, project):
    case_id = f"strict/{name}.parity.yaml"
    record = parity.load_record(unpack("records", tmp_path) / "run.json")
    (result,) = (result for result in record.results if result.case == case_id)
    (item,) = items_of(parity.load_case(tmp_path / case_id), case_id, checker.settings)
    written = write_reproducer(checker, item, result, tmp_path / "found")
    assert (result.verdict, written.project) == (verdict, project)
    assert written.confirmed, written.output


def test_the_fixture_checks_a_model(pytester):
    unpack("judged", pytester.path)
    pytester.makepyfile(
        test_model="""
        def test_dense(parity_check):
            checked = parity_check("dense.onnx", target="onnxruntime")
            assert [result.verdict for result in checked.results] == ["pass"]
        """
    )
    pytester.runpytest_subprocess("--parity-json=new.json").assert_outcomes(passed=1)
    (result,) = parity.load_record(pytester.path / "new.json").results
    assert result.name == "test_model.py::test_dense::onnx-onnxruntime-fp32"
