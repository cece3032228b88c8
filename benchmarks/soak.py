"""Kill random processes of many runs, and hold each run against an undisturbed one.

python -m benchmarks.soak --kills 200
"""

from __future__ import annotations

import argparse
import os
import random
import signal
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from benchmarks.processes import Family, wait_until
from parity.environments.provision import cache_folder
from parity.reports.record import Record, load_record
from parity.results.result import Result

_CASE = """\
vary:
  N: {min: 1, max: 4, example: 3}
  H: {min: 3, max: 12, example: 8}
inputs:
  x: {shape: [N, 2, H, 5]}
graph:
  - {op: conv2d, filters: FILTERS, kernel: 3, padding: 1, bias: true}
  - LAST
frameworks: mxnet
precisions: fp32
"""

# MXNet 1.9.1 exports this with the gamma that it should ignore, which is far off on any CPU.
_FAULTY = "{op: batch_norm, fix_gamma: true}"

# A witness to what had finished, which owes nothing to the record.
_CONFTEST = """\
import os, pytest

@pytest.hookimpl(trylast=True)
def pytest_runtest_logreport(report):
    if report.when == "call" and "PYTEST_XDIST_WORKER" not in os.environ:
        with open("finished", "a") as file:
            print(report.nodeid, file=file)
"""

_SHARES = {"worker": 20, "guard": 1, "xdist worker": 5, "pytest": 1, "Ctrl-C": 1}

BREACHES = ("orphans", "wrong verdicts", "lost results", "files left", "hung runs")


class Soak:
    """Runs that share a project, a cache and a temporary folder. The second case mismatches."""

    def __init__(self, folder: Path, seed: int, cases: int, targets: Sequence[str]) -> None:
        self.counts: Counter[str] = Counter()
        self.breaches: list[tuple[str, str]] = []
        self._folder, self._random, self._targets = folder, random.Random(seed), targets
        for name in ("tmp", "cache"):
            (folder / name).mkdir()
        (cache_folder() / "envs").mkdir(parents=True, exist_ok=True)
        (folder / "cache/envs").symlink_to(cache_folder() / "envs")
        (folder / "pytest.ini").touch()
        (folder / "conftest.py").write_text(_CONFTEST)
        for index in range(cases):
            last = _FAULTY if index == 1 else "{op: relu}"
            text = _CASE.replace("FILTERS", str(index + 2)).replace("LAST", last)
            (folder / f"case{index}.parity.yaml").write_text(text)
        self._truth: dict[str, Result] = {}

    def run(self, kills: int) -> None:
        """An undisturbed run, as many others as these kills take, and an undisturbed one."""
        first = self._once(0, ["--parity-no-cache"])
        self._truth = {result.name: result for result in first.results} if first else {}
        verdicts = {result.verdict for result in self._truth.values()}
        if "error" in verdicts or not verdicts >= {"pass", "mismatch"}:
            raise SystemExit(f"the undisturbed run should pass and mismatch, but gave {verdicts}")
        while (left := kills - self.counts["kills"]) > 0:
            options = ["-n2", "--parity-no-cache"]
            self._once(left, [option for option in options if self._random.random() < 0.5])
            self.counts["disturbed runs"] += 1
        self._once(0, [])

    def _once(self, kills: int, options: list[str]) -> Record | None:
        folder, path = self._folder, self._folder / "run.json"
        path.unlink(missing_ok=True)
        (folder / "finished").write_text("")
        earlier = self._litter()
        command = [sys.executable, "-m", "pytest", "--parity-json=run.json", *options]
        command += ["--parity-no-known-faults", f"--parity-target={','.join(self._targets)}"]
        places = {"TMPDIR": str(folder / "tmp"), "PARITY_CACHE": str(folder / "cache")}
        env = {k: v for k, v in os.environ.items() if not k.startswith("PYTEST_")} | places
        family = Family(command, folder, env)
        try:
            self._disturb(family, kills)
            if not wait_until(lambda: family.ended):
                self.breaches.append(("hung runs", family.output[-2000:]))
        finally:
            self.breaches += [("orphans", line) for line in family.orphans()]
        record = load_record(path) if path.exists() else None
        if self._truth:
            self.breaches += self._judge(record, family.head.returncode, disturbed=kills > 0)
        left = self._litter()
        if not kills or self._finished():
            self.breaches += [("files left", p.name) for p in (left & earlier if kills else left)]
        return record

    def _litter(self) -> set[Path]:
        """Apart from what pytest, and ONNX Runtime on import, keep under one fixed name."""
        found = (self._folder / "tmp").iterdir()
        return {path for path in found if not path.name.startswith(("pytest-of-", ".ses"))}

    def _finished(self) -> list[str]:
        return (self._folder / "finished").read_text().splitlines()

    def _disturb(self, family: Family, kills: int) -> None:
        while kills and not family.ended:
            # By time alone nearly every kill would hit an import, so most wait for a result first.
            if self._random.random() < 0.6:
                self._await_result(family)
            time.sleep(self._random.uniform(0, self._random.choice([0.05, 0.3, 1.0])))
            victims = [(_kind(line), pid) for pid, line in family.members().items()]
            victims = [victim for victim in victims if victim[1] != family.head.pid]
            if family.ended or not victims:
                continue
            victims += [("pytest", family.head.pid), ("Ctrl-C", family.head.pid)]
            kind, pid = self._random.choices(victims, [_SHARES[k] for k, _ in victims])[0]
            if kind == "Ctrl-C":
                family.interrupt()
            elif not family.send(pid, signal.SIGKILL):
                continue
            kills -= 1
            self.counts.update(["kills", f"kills: {kind}"])
            if pid == family.head.pid:
                return

    def _await_result(self, family: Family) -> None:
        before = len(self._finished())
        wait_until(lambda: family.ended or len(self._finished()) > before)

    def _judge(
        self, record: Record | None, status: int, *, disturbed: bool
    ) -> Iterator[tuple[str, str]]:
        results = {result.name: result for result in record.results} if record else {}
        for name, result in results.items():
            if _essence(result) == _essence(self._truth[name]):
                self.counts[f"results: {result.verdict}, as undisturbed"] += 1
            elif disturbed and result.machine_failed and _essence(result)[:2] == ("error", None):
                self.counts["results: error, laid to the machine"] += 1
            else:
                yield "wrong verdicts", f"{name}: {_essence(result)} {result.message}"
        if status == 0 or (record and not record.failed):
            yield "wrong verdicts", "a run with a mismatch passed"
        owed = {*self._finished()}
        if not disturbed:
            owed |= {*self._truth}
        elif record and not record.partial:
            owed |= {n for n in self._truth if not any(n in line for line in record.problems)}
        yield from (("lost results", name) for name in owed.difference(results))
        self.counts["partial records"] += bool(record and record.partial)


def _kind(command: str) -> str:
    if command.startswith("/bin/sh"):
        return "guard"
    return "xdist worker" if "exec(eval(" in command or "pytest-xdist" in command else "worker"


def _essence(result: Result) -> tuple[object, ...]:
    return result.verdict, result.stage, result.examples, result.inputs_hash, result.checks


def main() -> None:
    """Print the counts, and exit with 1 after any breach."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--cases", type=int, default=10)
    options, started = parser.parse_args(), time.monotonic()
    with tempfile.TemporaryDirectory() as folder:
        soak = Soak(Path(folder), options.seed, options.cases, ["onnxruntime", "tensorrt"])
        soak.run(options.kills)
    for kind, detail in soak.breaches:
        print(f"{kind}: {detail}")
    found = Counter(kind for kind, _ in soak.breaches)
    for name, count in (*sorted(soak.counts.items()), *((k, found[k]) for k in BREACHES)):
        print(f"{count:6} {name}")
    print(f"{time.monotonic() - started:6.0f} seconds")
    sys.exit(bool(soak.breaches))


if __name__ == "__main__":
    main()
