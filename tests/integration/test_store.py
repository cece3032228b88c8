"""The cache of exports and engines, with a real exporter and the real builder."""

import os
import random
import subprocess
import sys

import pytest

import parity
from parity.environments.provision import cache_folder
from parity.environments.store import Store
from parity.environments.worker import Remote, Worker


@pytest.fixture(autouse=True)
def own_store(_shared_environments, monkeypatch, tmp_path):
    (tmp_path / "cache").mkdir()
    (cache_folder() / "envs").mkdir(parents=True, exist_ok=True)
    (tmp_path / "cache/envs").symlink_to(cache_folder() / "envs")
    monkeypatch.setenv("PARITY_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("PARITY_CACHE_GIB", "1")


@pytest.fixture
def run(monkeypatch, small_case):
    """Checks the small case, and gives its results and the exports and builds that were made."""
    made = []
    for owner in (Worker, Remote):

        def counted(self, name, /, call=owner.call, **arguments):
            if name.endswith(("export", ":build")) and "self-test" not in str(arguments):
                made.append(name.rpartition(":")[2])
            return call(self, name, **arguments)

        monkeypatch.setattr(owner, "call", counted)

    def check(settings=None, **changes):
        made.clear()
        case = parity.load_case(small_case).changed(precisions="fp32", examples=0, **changes)
        with parity.Checker(settings) as checker:
            results = checker.check_case(case)
        assert not any(result.failed for result in results)
        assert all(result.examples for result in results if result.target == "onnxruntime")
        return [(r.verdict, r.examples, r.inputs_hash, r.metrics) for r in results], sorted(made)

    return check


def test_a_second_run_makes_nothing_and_gives_the_same_results(run):
    cold, made = run()
    assert made == ["build", "export"]
    assert run() == (cold, [])
    assert run(parity.Settings(cache=False))[1] == made


def test_whatever_goes_into_an_export_or_engine_is_in_its_key(run, monkeypatch):
    run()
    assert run(seed=1)[1] == ["build", "export"]
    assert run(builder={"workspace": 64})[1] == ["build"]
    assert run(vary={"N": {"min": 1, "max": 9, "example": 3}, "H": [8, 3, 12]})[1] == ["build"]
    monkeypatch.setenv("MXNET_SUBGRAPH_BACKEND", "NONE")
    assert "export" in run()[1]


def test_a_users_own_interpreter_is_never_trusted_to_be_unchanged(run):
    with parity.Checker() as checker:
        python = str(checker.framework("mxnet").worker.python)
    settings = parity.Settings(parity.Config(environments={"mxnet": python}))
    run(settings, targets="onnxruntime")
    assert run(settings, targets="onnxruntime")[1] == ["export"]


def test_damaged_entries_are_made_again(run):
    cold, made = run()
    for path, _ in Store(1).entries():
        data = bytearray(path.read_bytes())
        data[200] ^= 1
        path.write_bytes(data)
    assert run() == (cold, made)
    assert run() == (cold, [])


def filled(store, tmp_path, key, size):
    path = tmp_path / "file.bin"
    path.write_bytes(content := random.Random(key).randbytes(size))
    store.put(key, [path])
    return content


def test_no_damage_to_an_entry_gives_other_bytes(tmp_path):
    store, dice, out = Store(1), random.Random(0), tmp_path / "out"
    content = filled(store, tmp_path, "key", 300)
    entry = store.folder / "key.zip"
    whole, misses = entry.read_bytes(), 0
    out.mkdir()
    for at in range(len(whole)):
        flipped = bytearray(whole)
        flipped[at] ^= 1 << dice.randrange(8)
        for damaged in (flipped, whole[:at]):
            entry.write_bytes(damaged)
            found = store.get("key", out)
            misses += not found
            assert {p.name: p.read_bytes() for p in out.iterdir()} == {"file.bin": content} or (
                not found and not any(out.iterdir())
            )
            (out / "file.bin").unlink(missing_ok=True)
    assert misses > len(whole)
    (store.folder / "other.zip").write_bytes(whole)
    assert not store.get("other", out)


def test_the_entries_used_longest_ago_go_first(tmp_path):
    roomy = Store(1)
    for age, key in enumerate("abcd"):
        filled(roomy, tmp_path, key, 10_000)
        os.utime(roomy.folder / f"{key}.zip", (age, age))
    assert roomy.get("a", tmp_path)
    filled(Store(45_000 / 2**30), tmp_path, "e", 10_000)
    assert {path.stem for path, _ in roomy.entries()} == {"a", "c", "d", "e"}


def test_a_store_that_cannot_be_written_costs_only_time(run):
    Store(1).folder.write_text("in the way")
    assert run()[1] == run()[1] == ["build", "export"]


def test_two_runs_at_once_share_it(small_case):
    words = [sys.executable, "-m", "parity", "run", small_case, "--parity-precision=fp32"]
    runs = [subprocess.Popen(words, stdout=subprocess.DEVNULL) for _ in range(2)]
    assert [process.wait() for process in runs] == [0, 0]
    assert {path.name.partition("-")[0] for path in Store(1).folder.iterdir()} >= {"export"}
    assert not any(Store(1).folder.glob("*.draft"))


def test_the_command_shows_and_prunes(command, tmp_path, monkeypatch):
    filled(Store(1), tmp_path, "engine-1", 3 << 20)
    assert command("cache").stdout.splitlines()[1].split() == ["engine", "1", "3.0"]
    assert command("cache", "--prune", "0").stdout.startswith("Freed 3.0 MiB\nNothing is stored.")
    monkeypatch.setenv("PARITY_CACHE_GIB", "lots")
    assert "PARITY_CACHE_GIB should be a number" in command("cache").stderr
