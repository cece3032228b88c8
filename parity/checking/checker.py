"""The entry point of this layer: it owns the workers, and turns items into results."""

from __future__ import annotations

import logging
import re
import shutil
import sys
import tempfile
import time
import traceback
import uuid
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from parity.arrays import digest
from parity.case.item import Item
from parity.case.schema import Case
from parity.case.settings import Settings
from parity.checking.items import items_of
from parity.checking.prediction import can_predict, prediction, with_prediction
from parity.checking.runner import Runner
from parity.checking.targets import Targets
from parity.environments.machine import cores, visible_gpus
from parity.environments.pool import Environment, Pool
from parity.environments.provision import Progress, cache_folder
from parity.environments.scratch import Scratch
from parity.environments.store import Store
from parity.errors import (
    MachineError,
    ParityError,
    SetupError,
    UnavailableError,
    UnsupportedError,
)
from parity.models.base import Source
from parity.models.bundle import Bundle, write_bundle
from parity.models.sources import Sources, environment_of
from parity.models.user_model import UserSource
from parity.registry import TARGETS
from parity.results.cause import Cause
from parity.results.prediction import Prediction
from parity.results.result import Result
from parity.sampling.draws import Draw
from parity.sampling.planner import Planner
from parity.shortage import raise_if_short
from parity.targets.base import Target
from parity.targets.emulator import Emulator

_LOG = logging.getLogger(__name__)

_CORES_FOR_TWO = 4


def _folder_name(case_id: str) -> str:
    """Readable, and different for different cases."""
    words = re.sub(r"[^\w-]+", "_", re.sub(r"\.parity\.ya?ml$", "", case_id)).strip("_")
    return f"{words[-80:]}-{digest(case_id)[:6]}"


def _with_other_profiles(fields: dict[str, Any], item: Item, source: Source) -> dict[str, Any]:
    """Say so if a given engine has profiles for which there is no item."""
    engine = source.engine if isinstance(source, UserSource) else None
    if engine is None or engine.profiles <= (known := max(len(item.builder.profiles), 1)):
        return fields
    note = f"only {known} of the engine's {engine.profiles} profiles ran; see builder.profiles"
    return fields | {"message": f"{fields.get('message', '')}\n{note}".lstrip()}


def print_progress(line: str) -> None:
    """Write one line of progress to the terminal."""
    print(f"parity: {line}", file=sys.stderr, flush=True)


class Checker:
    """Checks items one after another. Use it as a context manager, or call ``close``.

    Processes that work on one run give the same ``run``, and their number as ``processes``.
    They share their exports, except for one that works ``apart``.
    ``progress`` is told when an environment is made, and ``step`` about every step.
    """

    def __init__(
        self,
        settings: Settings | None = None,
        *,
        run: str | None = None,
        processes: int = 1,
        apart: bool = False,
        progress: Progress = print_progress,
        step: Progress = lambda _: None,
    ) -> None:
        self.step = step
        self.settings = settings or Settings()
        self.versions: dict[str, Mapping[str, str]] = {}
        """The packages of each environment that was used, by role."""
        limit = self.settings.config.cache_limit
        anew = self.settings.profile.fresh or self.settings.keep or not self.settings.cache
        self._scratch = Scratch(run or uuid.uuid4().hex)
        gpus = visible_gpus()
        self._pool = Pool(
            gpu=gpus[self._scratch.seat % len(gpus)] if gpus else None,
            threads=max(cores() // processes, 1),
            timeout=self.settings.config.timeout,
            cache=self._scratch.path if self.settings.profile.fresh else cache_folder(),
            temporary=self._scratch.temporary,
            wheels=self.settings.config.wheels,
            progress=progress,
            store=Store(limit) if limit and not anew else None,
        )
        self.has_gpu = bool(gpus)
        self._targets = Targets(self._pool, self._scratch.path)
        self._own = self._scratch.path / f"own-{uuid.uuid4().hex}"
        exports = self._own if apart else self._scratch.path
        self._sources = Sources(
            self.settings, self._pool, exports, self.versions, step, self.target
        )

    def __enter__(self) -> Checker:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def pool(self) -> Pool:
        """The workers."""
        return self._pool

    @property
    def temporary(self) -> Path:
        """A folder that is removed after the run, however that ends."""
        return self._scratch.temporary

    def close(self) -> None:
        """Stop the workers."""
        self._targets.close()
        self._scratch.leave()
        if self._pool.store:
            self._pool.store.close()

    @contextmanager
    def using(self, **changes: Any) -> Iterator[None]:
        """Check with these settings changed, for a while."""
        settings, self.settings = self.settings, replace(self.settings, **changes)
        try:
            yield
        finally:
            self.settings = settings

    def forget(self) -> None:
        """Free the latest model, and remove the exports that were made ``apart``."""
        self._sources.close()
        shutil.rmtree(self._own, ignore_errors=True)

    def check_case(self, case: Case, name: str = "case") -> list[Result]:
        """Check every item of a case that the settings select."""
        case.verify()
        return [self.check(item) for item in items_of(case, name, self.settings)]

    def check(self, item: Item, bundle: Bundle | None = None) -> Result:
        """Check one item, live or from a bundle. What goes wrong is in the result, not raised."""
        started = time.monotonic()
        fields: dict[str, Any] = {}
        _LOG.info("checking %s", item.name)
        given = item
        with self._told_in(fields):
            target = self.target(item.target, item, wait=False)
            fields["runtime"] = target.runtime
            if not self._runs_as_it_is(item, bundle):
                target.check(item.precision, calibrator=item.options.calibrator)
            source = self.source(item, bundle)
            if item.case.model and not bundle:
                item = replace(item, case=source.case)
            with threadpool_limits(self._pool.threads), self._turn(item):
                found = self._try(item, source, target, self.settings)
            self.target(item.target, item)  # no verdict stands before the self-test has passed
            fields |= _with_other_profiles(found, given, source)
        if can_predict(item) and not self.has_gpu:
            fields = with_prediction(item, fields, self._emulated(given, bundle, self.settings))
        _LOG.info("%s: %s", item.name, fields["verdict"])
        return Result(
            case=item.case_id,
            framework=item.framework,
            target=item.target,
            precision=item.precision,
            variant=item.variant,
            case_hash=bundle.manifest.case_hash if bundle else item.case.content_hash,
            description=item.case.description,
            saved_model=item.case.model is not None,
            seconds=round(time.monotonic() - started, 3),
            **fields,
        )

    def predict(self, item: Item) -> Prediction:
        """What the item's precision costs on its first input, by emulation on the CPU."""
        first = Draw(self.source(item).case.example)
        settings = replace(self.settings, draw=str(first), locate=False, keep=None)
        return prediction(item, self._emulated(item, None, settings))

    def _emulated(self, item: Item, bundle: Bundle | None, settings: Settings) -> dict[str, Any]:
        fields: dict[str, Any] = {}
        with self._told_in(fields), threadpool_limits(self._pool.threads):
            source = self.source(item, bundle)
            item = replace(item, case=source.case.changed(checks=()))
            emulator = Emulator(self._pool.threads)
            fields |= self._try(item, source, emulator, replace(settings, keep=None))
        return fields

    @contextmanager
    def _told_in(self, fields: dict[str, Any]) -> Iterator[None]:
        """Turn what is raised inside into the fields of a result."""
        try:
            yield
        except UnsupportedError as error:
            fields |= {"verdict": "unsupported", "message": str(error)}
        except UnavailableError as error:
            fields |= {"verdict": "skipped", "message": str(error)}
        except (ParityError, OSError, MemoryError) as error:
            fields |= self._error(error)
        except Exception:
            cause = Cause(kind="bug", detail=traceback.format_exc())
            fields |= {"verdict": "error", "cause": cause, "message": str(cause)}

    def _error(self, error: Exception) -> dict[str, Any]:
        if not isinstance(error, ParityError):
            try:
                raise_if_short(f"{type(error).__name__}: {error}", self._scratch.path)
            except MachineError as shortage:
                error = shortage
        return {
            "verdict": "error",
            "cause": Cause.of(error),
            "message": str(error),
            "setup_failed": isinstance(error, SetupError),
            "machine_failed": isinstance(error, MachineError),
        }

    def _runs_as_it_is(self, item: Item, bundle: Bundle | None) -> bool:
        """ONNX Runtime checks an export that is typed or quantised already, at that precision."""
        possible = item.target == "onnxruntime" and item.case.model is not None and not bundle
        return possible and self.model_source(item).precision == item.precision

    def target(self, name: str, item: Item | None = None, *, wait: bool = True) -> Target:
        """The target in its environment, once it has passed its self-test in this run.

        Without ``wait``, it is also returned while another process is at the self-test.
        """
        spec, label = environment_of(self.settings, name, item)
        target = self._targets.get(name, spec)
        self.versions[label] = target.versions
        self._targets.require_tested(name, spec, wait=wait)
        return target

    def warm_up(self, name: str) -> None:
        """Start a target while a model loads, if there are cores to spare."""
        if self._pool.threads >= _CORES_FOR_TWO:
            self._targets.start(name, environment_of(self.settings, name, None)[0])

    def framework(self, name: str, item: Item | None = None) -> Environment:
        """The framework in its environment, which is the target's if that is inside it."""
        return self._sources.framework(name, item)

    def source(self, item: Item, bundle: Bundle | None = None) -> Source:
        """The framework's side of an item. It is kept for as long as adjacent items share it."""
        return self._sources.get(item, bundle)

    def model_source(self, item: Item) -> UserSource:
        """The source of an item whose case names a model."""
        source = self.source(item)
        assert isinstance(source, UserSource)
        return source

    def record(self, item: Item, folder: Path) -> Path:
        """Write the bundle for this item's case and framework under ``folder``."""
        place = folder / _folder_name(item.case_id) / item.export_name
        with threadpool_limits(self._pool.threads):
            source = self.source(item)
            case = source.case.changed(frameworks=item.framework) if item.case.model else item.case
            write_bundle(
                place,
                source,
                Planner(replace(item, case=case), replace(self.settings, steer=False)),
                case,
                case_id=item.case_id,
                framework=item.framework,
                variant=item.export_variant,
                seed=self.settings.seed,
            )
        return place

    def _turn(self, item: Item) -> AbstractContextManager[None]:
        gpu = self._pool.gpu
        if gpu is None or not TARGETS[item.target].tensorrt:
            return nullcontext()
        places = self.settings.config.per_gpu or max(gpu.memory_mib // 4096, 1)
        return self._scratch.turn(digest(gpu.uuid), places)

    def _try(
        self, item: Item, source: Source, target: Target, settings: Settings
    ) -> dict[str, Any]:
        with tempfile.TemporaryDirectory(dir=self._scratch.path) as folder:
            runner = Runner(item, settings, source, target, self._pool, Path(folder), self.step)
            with closing(runner):
                fields = runner.run()
            if settings.keep is not None:
                runner.keep(settings.keep / _folder_name(item.case_id) / item.route)
        return fields
