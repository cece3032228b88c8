"""The targets of one process: each is started once, and tested before it is trusted."""

from __future__ import annotations

from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from parity.arrays import digest
from parity.checking.selftest import self_test_once
from parity.environments.pool import Pool
from parity.environments.provision import is_ready
from parity.environments.specs import EnvironmentSpec, complete
from parity.targets.base import Target, open_target


@dataclass(eq=False)
class Targets:
    """``notes`` is the folder in which the processes of a run share their self-tests."""

    pool: Pool
    notes: Path
    _open: dict[str, Target] = field(default_factory=dict)
    _starting: dict[str, tuple[Future[Target], Future[Target]]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._second = self.pool.another()
        self._threads = ThreadPoolExecutor()

    def start(self, name: str, spec: EnvironmentSpec | None) -> None:
        """Start a target in the background, with a sibling that takes the self-test."""
        key = _key(name, spec)
        ready = is_ready(complete(name, spec, self.pool.gpu))  # installing shows its progress
        if ready and key not in self._open and key not in self._starting:
            first = self._threads.submit(open_target, name, self.pool, spec)
            self._starting[key] = first, self._threads.submit(self._sibling, name, spec, first)

    def _sibling(self, name: str, spec: EnvironmentSpec | None, first: Future[Target]) -> Target:
        target = open_target(name, self._second, spec)
        if target.times_kernels:  # two builders would disturb each other's timings
            target.environment.worker.stop()
            target = first.result()
        self._test(target, _key(name, spec), wait=True)
        return target

    def get(self, name: str, spec: EnvironmentSpec | None) -> Target:
        """The target, which is not to be trusted before ``require_tested``."""
        key = _key(name, spec)
        if key not in self._open and key in self._starting:
            first, tested = self._starting[key]
            target = self._open[key] = first.result()
            target.sibling = None if target.times_kernels else tested
        elif key not in self._open:
            self._open[key] = open_target(name, self.pool, spec)
        return self._open[key]

    def require_tested(self, name: str, spec: EnvironmentSpec | None, *, wait: bool) -> None:
        """Raises SelfTestError. Without ``wait``, it returns while the test runs elsewhere."""
        key, target = _key(name, spec), self.get(name, spec)
        if key not in self._starting:
            self._test(target, key, wait=wait)
        elif wait or target.times_kernels:
            self._starting[key][1].result()

    def _test(self, target: Target, key: str, *, wait: bool) -> None:
        if not target.spec.framework:  # which takes no ONNX graph
            note = self.notes / f"self-test-{digest(key, target.runtime.device)}"
            self_test_once(target, note, wait=wait)

    def close(self) -> None:
        """Stop the workers, and those that were still starting."""
        self._second.close()
        self.pool.close()
        self._threads.shutdown()
        self._second.close()
        self.pool.close()
        self._threads = ThreadPoolExecutor()


def _key(name: str, spec: EnvironmentSpec | None) -> str:
    return digest(name, spec and spec.model_dump(mode="json"))
