"""The entry point of this layer: it owns the workers, and turns items into results."""

from __future__ import annotations

import os
import re
import shutil
import sys
import tempfile
import time
import traceback
import uuid
from collections.abc import Callable, Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

from filelock import FileLock
from threadpoolctl import threadpool_limits

from parity.arrays import digest
from parity.checking.case import Case
from parity.checking.items import Item, items_of
from parity.checking.result import Result
from parity.checking.selftest import self_test
from parity.checking.settings import Settings
from parity.checking.subject import Subject
from parity.checking.trial import Trial
from parity.documents.text import write_text
from parity.environments.gpu import visible_gpus
from parity.environments.pool import Environment, Pool
from parity.environments.provision import Progress, cache_folder, scratch_folder
from parity.environments.specs import EnvironmentSpec
from parity.errors import ParityError, SetupError, UnavailableError, UnsupportedError
from parity.frameworks.lowering import Plan
from parity.frameworks.native import open_framework
from parity.graph.resolve import Graph
from parity.names import FrameworkName, TargetName
from parity.targets.base import Target
from parity.targets.onnxruntime.target import OnnxRuntime
from parity.targets.tensorrt.target import TensorRT

_TARGETS: Mapping[TargetName, Callable[[Pool, EnvironmentSpec | None], Target]] = {
    "onnxruntime": OnnxRuntime,
    "tensorrt": TensorRT,
}


def print_progress(line: str) -> None:
    """Write one line of progress to the terminal."""
    print(f"parity: {line}", file=sys.stderr, flush=True)


class Checker:
    """Checks items one after another. Use it as a context manager, or call ``close``.

    Processes that work on one run give the same ``run``, and their number as ``processes``.
    """

    def __init__(
        self,
        settings: Settings | None = None,
        *,
        run: str | None = None,
        processes: int = 1,
        progress: Progress = print_progress,
    ) -> None:
        self.settings = settings or Settings()
        self.versions: dict[str, Mapping[str, str]] = {}
        """The packages of each environment that was used, by role."""
        self._owns_scratch = run is None
        self._scratch = scratch_folder(run or uuid.uuid4().hex)
        self._pool = Pool(
            gpu=next(iter(visible_gpus()), None),
            threads=max(len(os.sched_getaffinity(0)) // processes, 1),
            timeout=self.settings.config.timeout,
            cache=self._scratch if self.settings.profile.fresh else cache_folder(),
            progress=progress,
        )
        self._targets: dict[str, Target] = {}
        self._subjects: dict[str, Subject] = {}
        self._current: tuple[Case, str] | None = None

    def __enter__(self) -> Checker:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Stop the workers."""
        self._pool.close()
        if self._owns_scratch:
            shutil.rmtree(self._scratch, ignore_errors=True)

    def check_case(self, case: Case, name: str = "case") -> list[Result]:
        """Check every item of a case that the settings select."""
        case.verify()
        return [self.check(item) for item in items_of(case, name, self.settings)]

    def check(self, item: Item) -> Result:
        """Check one item. Whatever goes wrong with it is in the result, and is not raised."""
        started = time.monotonic()
        fields: dict[str, Any] = {}
        try:
            target = self.target(item.target, item)
            fields["runtime"] = target.runtime
            target.check(item.precision, calibrator=item.options.calibrator)
            with threadpool_limits(self._pool.threads):
                fields |= self._try(item, target)
        except UnsupportedError as error:
            fields |= {"verdict": "unsupported", "message": str(error)}
        except UnavailableError as error:
            fields |= {"verdict": "skipped", "message": str(error)}
        except (ParityError, OSError) as error:
            setup = isinstance(error, SetupError)
            fields |= {"verdict": "error", "message": str(error), "setup_failed": setup}
        except Exception:
            fields |= {"verdict": "error", "message": f"a bug in parity:\n{traceback.format_exc()}"}
        return Result(
            case=item.case_id,
            framework=item.framework,
            target=item.target,
            precision=item.precision,
            variant=item.variant,
            case_hash=item.case.content_hash,
            description=item.case.description,
            seconds=round(time.monotonic() - started, 3),
            **fields,
        )

    def target(self, name: TargetName, item: Item | None = None) -> Target:
        """The target in its environment, once it has passed its self-test in this run."""
        spec, label = self._spec(name, item)
        key = digest(name, spec and spec.model_dump(mode="json"))
        if key not in self._targets:
            self._targets[key] = _TARGETS[name](self._pool, spec)
        target = self._targets[key]
        self.versions[label] = target.versions
        self._scratch.mkdir(mode=0o700, exist_ok=True)
        note = self._scratch / f"self-test-{digest(key, target.runtime.device)}"
        with FileLock(f"{note}.lock"):
            if not note.exists():
                try:
                    self_test(target, note.with_suffix(".files"))
                    write_text(note, "")
                except SetupError as error:
                    write_text(note, str(error))
        if failure := note.read_text(encoding="utf-8"):
            raise SetupError(failure)
        return target

    def framework(self, name: FrameworkName, item: Item | None = None) -> Environment:
        """The framework in its environment."""
        spec, label = self._spec(name, item)
        environment = open_framework(self._pool, name, spec)
        self.versions[label] = environment.versions
        return environment

    def _spec(self, role: str, item: Item | None) -> tuple[EnvironmentSpec | None, str]:
        """The role's environment, which an item's variant may replace, and its name in records."""
        if item is not None and role in item.options.environments:
            return item.options.environments[role], f"{role}-{item.variant}"
        return self.settings.config.environments.get(role), role

    def _try(self, item: Item, target: Target) -> dict[str, Any]:
        environment = self.framework(item.framework, item)
        if self._current != (item.case, item.framework):
            self._current = item.case, item.framework
            while self._subjects:
                self._subjects.popitem()[1].close()

        def subject_for(graph: Graph, plan: Plan) -> Subject:
            opset = item.options.opset
            key = digest(plan, opset, id(environment))
            if key not in self._subjects:
                self._subjects[key] = Subject(
                    graph,
                    plan,
                    environment,
                    opset=opset,
                    scratch=self._scratch,
                    threads=self._pool.threads,
                )
            return self._subjects[key]

        with tempfile.TemporaryDirectory(dir=self._scratch) as folder:
            trial = Trial(
                item,
                self.settings,
                pool=self._pool,
                target=target,
                versions={**environment.versions, **target.versions},
                subject_for=subject_for,
                folder=Path(folder),
            )
            with closing(trial):
                fields = trial.run()
            if self.settings.keep is not None:
                _keep(
                    trial, self.settings.keep / re.sub(r"[^\w-]+", "_", item.case_id) / item.route
                )
        return fields


def _keep(trial: Trial, folder: Path) -> None:
    """Copy each saved model and ONNX file, with the engine that was built from it."""
    for index, (key, subject) in enumerate(trial.subjects.items()):
        build = trial.builds.get(key)
        for source in (subject.folder, build and build.folder):
            if source and source.exists():
                shutil.copytree(source, folder / str(index), dirs_exist_ok=True)
