"""Running the suite on releases of a package: comparing two, and finding the one that changed."""

from __future__ import annotations

import argparse
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.utils import InvalidName, canonicalize_name
from packaging.version import InvalidVersion, Version

from parity.case.settings import Settings, load_config
from parity.checking.checker import Checker, print_progress
from parity.environments.machine import visible_gpus
from parity.environments.provision import Progress, releases
from parity.environments.specs import EnvironmentSpec, complete, project
from parity.errors import InputError, SelfTestError, SetupError, UnavailableError, unknown
from parity.names import choose
from parity.registry import FRAMEWORKS, ROLES
from parity.reports.diff import REGRESSIONS, Diff, Kind, diff
from parity.reports.matrix import tally
from parity.reports.record import Record
from parity.results.retry import Retry
from parity.workflows.launch import run_suite

_COMPANIONS = ("numpy", "onnx", "protobuf")
# What a bisection looks for: the first of these that sets its two ends apart.
_SOUGHT: tuple[tuple[Kind, ...], ...] = (REGRESSIONS, ("newly fixed",), ("drifted", "changed"))


def parse_version(text: str) -> Version:
    """Raises InputError for what is no version."""
    try:
        return Version(text)
    except InvalidVersion:
        raise InputError(f"{text!r} is not a version, such as 2.21.0") from None


class Package:
    """One package, and the pytest arguments with which each of its releases is tried."""

    def __init__(
        self,
        name: str,
        arguments: Sequence[str] = (),
        *,
        role: str | None = None,
        progress: Progress = print_progress,
    ) -> None:
        try:
            self.name = str(canonicalize_name(name, validate=True))
        except InvalidName:
            raise InputError(f"{name!r} is not the name of a package") from None
        if self.name in FRAMEWORKS:  # whose package may have another name, as Paddle's has
            self.name = (*FRAMEWORKS[self.name].packages, self.name)[0]
        roles = {package: own.name for own in ROLES.values() for package in own.packages}
        if role is None and project(self.name) not in roles:
            cause = unknown("package", name, roles)
            raise InputError(f"{cause} For any other, say with --role which environment holds it.")
        self.role: str = choose("role", role or roles[project(self.name)], ROLES)
        self._progress = progress
        own = _own_options(arguments)
        self._config = load_config(own.parity_config).with_environments(own.parity_env)
        given = self._config.environments.get(self.role)
        if given and given.interpreter:
            raise InputError(f"{self.role} is set to an interpreter, which parity does not change")
        self._base = complete(
            self.role, given or EnvironmentSpec(), next(iter(visible_gpus()), None)
        )
        self._distribution = self.name
        if self.name == "tensorflow" and any("tensorflow-cpu" in p for p in self._base.packages):
            self._distribution = "tensorflow-cpu"
        kind = "framework" if self.role in FRAMEWORKS else "target"
        chosen = own.parity_framework if kind == "framework" else own.parity_target
        self._arguments = [*arguments, *([] if chosen else [f"--parity-{kind}={self.role}"])]
        if own.parity_seed is None:  # the same inputs for every release, also in a nightly profile
            self._arguments.append("--parity-seed=0")
        self._arguments.append("--parity-no-steer")  # both releases get the same draws

    def between(self, one: str, other: str) -> list[str]:
        """The releases between two others, in the direction from ``one`` to ``other``."""
        low, high = sorted((one, other), key=parse_version)
        python, wheels = str(self._base.python), self._config.wheels
        found = releases(self._distribution, python, after=low, before=high, wheels=wheels)
        return found if low == one else found[::-1]

    def prepare(self, version: str) -> str:
        """Make the release's environment, and return the option that selects it.

        Raises SetupError if the release does not install or import. Since the preset's NumPy,
        ONNX and protobuf may be too new for it, it is also tried with those left free, and with
        NumPy 1.
        """
        pin = f"{self._distribution}=={parse_version(version)}"
        pinned = {project(text) for text in self._base.packages} - {project(pin)}
        free = [name for name in _COMPANIONS if name in pinned]
        older = [name.replace("numpy", "numpy<2") for name in free]
        errors = []
        for pins in dict.fromkeys(",".join([pin, *rest]) for rest in ([], free, older)):
            try:
                return self._started(f"{self.role}={pins}")
            except SetupError as error:
                errors.append(error)
        raise SetupError(f"{self.name} {version} cannot be tested: {errors[0]}")

    def _started(self, choice: str) -> str:
        settings = Settings(self._config.with_environments([choice]))
        with Checker(settings, progress=self._progress) as checker:
            try:
                if self.role in FRAMEWORKS:
                    checker.framework(self.role)
                else:
                    checker.target(self.role)
            except SelfTestError as error:
                # That it imports and then cannot run belongs in the report, unless our pin did it.
                if "numpy" in str(error).lower():
                    raise
            except UnavailableError as error:
                raise SetupError(str(error)) from None
        return f"--parity-env={choice}"

    def run(self, version: str, folder: Path, retry: Retry | None = None) -> Record:
        """Check the affected items on this release. The record and the log go into ``folder``."""
        option = self.prepare(version)
        stem = f"{self.name}-{parse_version(version)}"
        log = folder / f"{stem}.log"
        self._progress(f"checking {self.name} {version}; pytest's output is in {log}")
        record = run_suite(
            folder / f"{stem}.json", [*self._arguments, option], retry=retry, log=log
        )
        if record.partial:
            raise InputError(f"the run on {self.name} {version} was cut short; see {log}")
        self._progress(f"{self.name} {version}: {tally(record.results)}")
        return record


def _own_options(arguments: Sequence[str]) -> argparse.Namespace:
    """Those of the user's pytest arguments that bear on environments and selection."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--parity-config", type=Path)
    parser.add_argument("--parity-seed")
    for name in ("env", "framework", "target"):
        parser.add_argument(f"--parity-{name}", action="append", default=[])
    return parser.parse_known_args(arguments)[0]


def upgrade(package: Package, old: str, new: str, folder: Path) -> Diff:
    """Run the affected items on both releases. Raises SetupError if either cannot be tested."""
    package.prepare(new)  # before any time is spent on the old one
    before = package.run(old, folder)
    return diff(before, package.run(new, folder, Retry().with_failures(before.results)))


@dataclass(frozen=True)
class Bisection:
    """Where a change came in."""

    last_good: str
    first_bad: str
    untested: tuple[str, ...]
    """Releases between those two that do not install or import, and may be the first instead."""
    diff: Diff
    """From the good end to the first bad release, on the items that changed."""


def bisect(
    package: Package, good: str, bad: str, folder: Path, progress: Progress = print_progress
) -> Bisection | None:
    """The first release after ``good`` that behaves like ``bad``. None if the two are alike."""
    between = package.between(good, bad)
    ends = upgrade(package, good, bad, folder)
    kinds = next((kinds for kinds in _SOUGHT if any(map(ends.of_kind, kinds))), None)
    if kinds is None and ends.status == 2:
        raise InputError(f"nothing was compared between {good} and {bad}; see the logs in {folder}")
    if kinds is None:
        return None
    names = {change.name for change in ends.changes if change.kind in kinds}
    start, end = (
        run.model_copy(update={"results": tuple(r for r in run.results if r.name in names)})
        for run in (ends.old, ends.new)
    )
    retry = Retry(draws=dict.fromkeys(names, ()), only=True)
    retry = retry.with_failures((*start.results, *end.results))
    found, candidates = diff(start, end), list(between)
    while candidates:
        progress(f"{len(candidates)} release(s) left between {good} and {bad}")
        middle = len(candidates) // 2
        try:
            step = diff(start, package.run(candidates[middle], folder, retry))
        except SetupError as error:
            progress(str(error).partition("\n")[0])
            del candidates[middle]
            continue
        if any(change.kind in kinds for change in step.changes):
            bad, found, candidates = candidates[middle], step, candidates[:middle]
        else:
            good, candidates = candidates[middle], candidates[middle + 1 :]
    first = between.index(good) + 1 if good in between else 0
    untested = between[first : between.index(bad) if bad in between else None]
    return Bisection(good, bad, tuple(untested), found)
