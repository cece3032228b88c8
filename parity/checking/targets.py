"""The targets of one process: each is started once, and tested before it is trusted."""

from __future__ import annotations

from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from parity.arrays import digest
from parity.checking.selftest import self_test_once
from parity.environments.pool import Pool
from parity.environments.provision import is_ready
from parity.environments.specs import EnvironmentSpec, complete
from parity.targets.base import Target, open_target


class _Started(NamedTuple):
    """One target in three workers."""

    main: Future[Target]
    sibling: Future[Target]
    tested: Future[None]


@dataclass(eq=False)
class Targets:
    """``notes`` is the folder in which the processes of a run share their self-tests."""

    pool: Pool
    notes: Path
    _open: dict[str, Target] = field(default_factory=dict)
    _starting: dict[str, _Started] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._pools = (self.pool, self.pool.another(), self.pool.another())
        self._threads = ThreadPoolExecutor()

    def start(self, name: str, spec: EnvironmentSpec | None) -> None:
        """Start a target in the background, with a sibling, and a worker for its self-test."""
        key = _key(name, spec)
        ready = is_ready(complete(name, spec, self.pool.gpu))  # installing shows its progress
        if not ready or key in self._open or key in self._starting:
            return
        main = self._threads.submit(open_target, name, self.pool, spec)

        def beside(pool: Pool) -> Target:
            target = open_target(name, pool, spec)
            if not target.times_kernels:
                return target
            target.environment.worker.stop()  # two builders would disturb each other's timings
            return main.result()

        def test() -> None:
            self._test(target := beside(self._pools[2]), key, wait=True)
            if target is not main.result():
                target.environment.worker.stop()

        sibling = self._threads.submit(beside, self._pools[1])
        self._starting[key] = _Started(main, sibling, self._threads.submit(test))

    def get(self, name: str, spec: EnvironmentSpec | None) -> Target:
        """The target, which is not to be trusted before ``require_tested``."""
        key = _key(name, spec)
        if key not in self._open and (started := self._starting.get(key)):
            target = self._open[key] = started.main.result()
            target.sibling = None if target.times_kernels else started.sibling
        elif key not in self._open:
            self._open[key] = open_target(name, self.pool, spec)
        return self._open[key]

    def require_tested(self, name: str, spec: EnvironmentSpec | None, *, wait: bool) -> None:
        """Raises SelfTestError. Without ``wait``, it returns while the test runs elsewhere."""
        key, target = _key(name, spec), self.get(name, spec)
        if key not in self._starting:
            self._test(target, key, wait=wait)
        elif wait or target.times_kernels:
            self._starting[key].tested.result()

    def _test(self, target: Target, key: str, *, wait: bool) -> None:
        if not target.spec.framework:  # which takes no ONNX graph
            note = self.notes / f"self-test-{digest(key, target.runtime.device)}"
            self_test_once(target, note, wait=wait)

    def close(self) -> None:
        """Stop the workers, and those that were still starting."""
        closing = [self._threads.submit(pool.close) for pool in self._pools]  # each takes a while
        self._threads.shutdown()
        for pool, closed in zip(self._pools, closing, strict=True):
            closed.result()
            pool.close()
        self._threads = ThreadPoolExecutor()


def _key(name: str, spec: EnvironmentSpec | None) -> str:
    return digest(name, spec and spec.model_dump(mode="json"))
