"""Whole runs that are killed, interrupted or out of disk space, and the runs after them."""

import os
import signal
import subprocess
import sys

import onnx
import pytest
from onnx_graphs import model, node
from small_case import SMALL_CASE

import parity
from benchmarks.processes import Family, wait_until
from benchmarks.soak import Soak
from parity.environments.provision import cache_folder
from parity.environments.scratch import Scratch
from parity.reports.record import Journal, Machine, Record, journal_of

PYTEST = [sys.executable, "-m", "pytest", "--parity-target=onnxruntime", "--parity-json=run.json"]
CHECK = [sys.executable, "-m", "parity", "check", "model.onnx", "--target=onnxruntime"]

# It ends in a call that never returns, in a worker that has a child of its own.
STUCK = """
from parity.plugin.recorder import current_run

def test_first(parity_check):
    parity_check("model.onnx", target="onnxruntime", precision="fp32")

def test_stuck(request):
    worker = current_run(request.config).checker.target("onnxruntime").environment.worker
    worker.call("os:system", command="touch stuck; sleep 600")
"""


@pytest.fixture
def start(tmp_path):
    """Starts a command that has a temporary folder and a cache of its own."""
    for name in ("tmp", "cache"):
        (tmp_path / name).mkdir()
    (cache_folder() / "envs").mkdir(parents=True, exist_ok=True)
    (tmp_path / "cache/envs").symlink_to(cache_folder() / "envs")
    onnx.save(model([node("Relu", "x", "y")], {"x": [2, 3]}), tmp_path / "model.onnx")
    env = os.environ | {"TMPDIR": str(tmp_path / "tmp"), "PARITY_CACHE": str(tmp_path / "cache")}
    started = []

    def run(*command):
        started.append(Family(command, tmp_path, env))
        return started[-1]

    yield run
    for family in started:
        family.orphans(0)


def finish(family):
    assert wait_until(lambda: family.ended), family.output
    assert family.orphans() == []
    return family.head.returncode


def end(family, how):
    if how == signal.SIGINT:
        family.interrupt()
    else:
        family.send(family.head.pid, how)
    return finish(family)


def assert_swept(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "tmp"))
    Scratch("later").leave()
    assert [*(tmp_path / "tmp").glob("parity*")] == []


@pytest.mark.parametrize(
    ("how", "processes"),
    [(signal.SIGINT, 0), (signal.SIGTERM, 0), (signal.SIGINT, 2), (signal.SIGKILL, 2)],
)
def test_an_ended_pytest_leaves_its_results_and_no_process(
    start, tmp_path, monkeypatch, how, processes
):
    (tmp_path / "test_stuck.py").write_text(STUCK)
    family, path = start(*PYTEST, f"-n{processes}"), tmp_path / "run.json"
    assert wait_until(lambda: family.ended or (tmp_path / "stuck").exists())
    assert wait_until(lambda: family.ended or parity.load_record(path).results)
    assert end(family, how) != 0
    record = parity.load_record(path)
    assert (record.partial, [result.verdict for result in record.results]) == (True, ["pass"])
    assert_swept(tmp_path, monkeypatch)


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_an_ended_check_gives_no_verdict(start, tmp_path, monkeypatch, how):
    (tmp_path / "run.json").write_text("an older record")
    family = start(*CHECK, "--json=run.json")

    def freeze():
        workers = (pid for pid, line in family.members().items() if "serve.py" in line)
        return family.ended or any(family.send(pid, signal.SIGSTOP) for pid in workers)

    assert wait_until(freeze)
    assert end(family, how) in (-how, 128 + how), family.output
    assert not (tmp_path / "run.json").exists()
    assert_swept(tmp_path, monkeypatch)


def test_a_run_that_loses_its_xdist_workers_is_partial(start, tmp_path):
    (tmp_path / "test_dies.py").write_text(
        "import os\ndef test_dies(): os.kill(os.getpid(), 9)\ndef test_never_runs(): assert 0"
    )
    assert finish(start(*PYTEST, "-n1", "--max-worker-restart=0")) == 1
    record = parity.load_record(tmp_path / "run.json")
    assert record.partial
    assert record.problems == ("xdist lost its workers before every item had run",)


def test_a_living_runs_folder_is_not_swept(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    living, other = Scratch("living"), Scratch("other")
    other.leave()
    assert [*tmp_path.iterdir()] == [living.path]
    living.leave()


def test_two_runs_share_a_cache_at_once(start, small_case, tmp_path):
    families = [start(*PYTEST, f"--parity-json={name}.json") for name in "ab"]
    assert [finish(family) for family in families] == [0, 0], families[0].output
    one, other = (parity.load_record(tmp_path / f"{name}.json").results[0] for name in "ab")
    assert (one.verdict, one.metrics) == ("pass", other.metrics)


@pytest.fixture
def on_small_disk(start):
    """Runs a shell script for which a folder is a file system of 2 MiB, that nobody else sees."""
    unshare = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
    if subprocess.run(f"{' '.join(unshare)} 'mount -t tmpfs none /mnt'", shell=True).returncode:
        pytest.skip("cannot mount a tmpfs")

    def run(folder, script, *arguments):
        mount = f"mkdir -p {folder} && mount -t tmpfs -o size=2m none {folder} && "
        return start(*unshare, mount + script, "sh", *arguments)

    return run


def test_a_full_scratch_disk_fails_the_item_that_fills_it(on_small_disk, small_case, tmp_path):
    (tmp_path / "large.parity.yaml").write_text(
        "inputs: {x: {shape: [2, 1000]}}\ngraph: [{op: dense, units: 1000}]\nframeworks: mxnet"
    )
    family = on_small_disk("tmp", '"$@"', *PYTEST)
    assert finish(family) == 1
    large, small = parity.load_record(tmp_path / "run.json").results
    assert (large.verdict, large.stage, large.machine_failed) == ("error", None, True), large
    assert "out of disk space" in large.message
    assert small.verdict == "pass", small.message


def test_a_full_cache_costs_nothing_and_a_full_record_fails_the_run(on_small_disk, tmp_path):
    (tmp_path / "small.parity.yaml").write_text(SMALL_CASE)
    script = """
        ln -s "$PARITY_CACHE/envs" full/envs; echo older > full/run.json; ln full/run.json full/held
        cat /dev/zero > full/filler
        PARITY_CACHE=full "$@"; status=$?; echo left: $(ls -A full); exit $status
    """
    family = on_small_disk("full", script.strip(), *PYTEST, "--parity-json=full/run.json")
    assert finish(family) == 1
    assert "1 passed" in family.output
    assert "cannot write full/run.json: No space left on device" in family.output
    assert "run.json" not in family.output.rpartition("left:")[2]


def test_thousands_of_results_are_all_kept_and_seldom_rewritten(tmp_path):
    path, machine, results, rewritten = tmp_path / "run.json", Machine.here({}), [], []

    def whole():
        rewritten.append(len(results))
        return Record.of(results, machine, partial=True)

    journal = Journal(path)
    route = {"framework": "mxnet", "target": "onnxruntime", "precision": "fp32"}
    for index in range(3000):
        results.append(parity.Result(case=f"{index:04}", verdict="pass", case_hash="", **route))
        journal.add(lambda: Record.of(results[-1:], machine, partial=True), whole)
    assert sum(rewritten) < 30 * len(results)  # and not 1500 times
    with journal_of(path).open("a") as file:
        file.write('\n{"format": 1, "envir')  # as a kill may leave it
    assert parity.load_record(path).results == tuple(results)

    stale = journal_of(path).read_bytes()
    journal.save(Record.of(results, machine, partial=True))
    assert [*tmp_path.iterdir()] == [path]
    journal_of(path).write_bytes(stale)
    assert len(parity.load_record(path).results) == len(results)


def test_a_short_soak(tmp_path):
    soak = Soak(tmp_path, seed=10, cases=4, targets=["onnxruntime"])
    soak.run(kills=2)
    assert (soak.breaches, soak.counts["kills"]) == ([], 2)
