"""One pytest process's settings and checker."""

from __future__ import annotations

import contextlib
import os
import shlex
from collections.abc import Collection
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import pytest

from parity.case.schema import Routes
from parity.case.settings import PROFILES, Settings, load_config
from parity.documents.model import located
from parity.environments.process import die_with_parent
from parity.errors import InputError
from parity.names import choose
from parity.plugin.options import suite_folder
from parity.precisions import PRECISIONS
from parity.registry import ORIGINS, TARGETS
from parity.reports.logs import LOGGER, level_of
from parity.reports.text import inert
from parity.results.retry import Retry

if TYPE_CHECKING:
    from parity.case.item import Item
    from parity.checking.checker import Checker

_Name = TypeVar("_Name", bound=str)


class Run:
    """Reads the options. Raises pytest.UsageError if they or the settings file are wrong.

    ``identity`` is a random hex string that all processes of a run share.
    """

    def __init__(self, config: pytest.Config, identity: str) -> None:
        self._config = config
        self._identity = identity
        option = config.option
        if getattr(config, "workerinput", {}).get("parity_controller") == os.getppid():
            die_with_parent()  # xdist would let this worker go on without its controller
        if option.verbose > 0:  # pytest shows the log beside a failure
            LOGGER.setLevel(level_of(option.verbose))
        try:
            self.profile = choose("profile", option.parity_profile, [*PROFILES])
            self.required = self._names("target", option.parity_require, TARGETS) or ()
            profile = PROFILES[self.profile]
            stated = load_config(
                self.path(option.parity_config), start=config.invocation_params.dir
            )
            if option.parity_native:
                stated = stated.model_copy(update={"native": option.parity_native})
            self.retry = self._retry()
            seed = int(identity[:7], 16) if profile.fresh else 0
            self.settings = Settings(
                config=stated.with_environments(option.parity_env or ()),
                selection=Routes(
                    frameworks=self._names("framework", option.parity_framework, ORIGINS),
                    targets=self._names("target", option.parity_target, TARGETS),
                    precisions=self._names("precision", option.parity_precision, PRECISIONS),
                ),
                profile=profile,
                seed=seed if option.parity_seed is None else option.parity_seed,
                examples=option.parity_examples,
                draw=option.parity_draw,
                steer=not option.parity_no_steer,
                cache=not option.parity_no_cache,
                known_faults=not option.parity_no_known_faults,
                locate=option.parity_locate,
                keep=self.path(option.parity_keep),
                retry=self.retry.draws,
                only_retry=self.retry.only,
                shard=option.parity_shard and tuple(option.parity_shard),
            )
        except InputError as error:
            raise pytest.UsageError(inert(f"parity: {error}")) from None

    def _retry(self) -> Retry:
        """The controller reads the file, since a worker on another host does not have it."""
        if sent := getattr(self._config, "workerinput", {}).get("parity_retry"):
            return Retry.model_validate_json(sent)
        path = self.path(self._config.option.parity_retry)
        return Retry.load(path) if path else Retry()

    @staticmethod
    def _names(
        kind: str, given: list[str] | None, valid: Collection[_Name]
    ) -> tuple[_Name, ...] | None:
        words = [word for text in given or () for word in text.split(",")]
        return tuple(choose(kind, word, valid) for word in words) or None

    def path(self, text: str | None) -> Path | None:
        """An option's path, from where pytest was started."""
        return None if text is None else located(self._config.invocation_params.dir, text)

    def case_id(self, path: Path) -> str:
        """A case file's name in records. That of a shipped case is the same wherever it lies."""
        for folder, root in ((suite_folder(), suite_folder().parent), (self._config.rootpath,) * 2):
            if path.is_relative_to(folder):
                return path.relative_to(root).as_posix()
        return path.as_posix()

    @cached_property
    def checker(self) -> Checker:
        """The checker, whose workers live until the session ends."""
        from parity.checking.checker import Checker

        worker: dict[str, Any] = getattr(self._config, "workerinput", {})
        checker = Checker(
            self.settings,
            run=self._identity,
            processes=worker.get("workercount", 1),
            progress=self._progress,
        )
        self._config.add_cleanup(checker.close)
        return checker

    def _progress(self, line: str) -> None:
        capture = self._config.pluginmanager.get_plugin("capturemanager")
        with capture.global_and_fixture_disabled() if capture else contextlib.nullcontext():
            os.write(2, f"parity: {inert(line)}\n".encode())

    def replay(self, node: pytest.Item, item: Item, draw: str) -> str:
        """The shell command that checks this draw of this item again."""
        option, here = self._config.option, self._config.invocation_params.dir
        path = node.path.relative_to(here) if node.path.is_relative_to(here) else node.path
        names = node.nodeid.partition("::")[2]
        prefix = "./" if str(path).startswith(("-", "@")) else ""  # else pytest sees an option
        words = ["pytest", f"{prefix}{path}::{names}", f"--parity-draw={draw}"]
        if self.profile != "quick":
            words.append(f"--parity-profile={self.profile}")
        if option.parity_precision:
            words.append(f"--parity-precision={item.precision}")
        if option.parity_framework and self.settings.config.frameworks:
            words.append(f"--parity-framework={item.framework}")
        if option.parity_native:
            words.append(f"--parity-native={option.parity_native}")
        if option.parity_target and (
            self.settings.config.targets or not TARGETS[item.target].default
        ):
            words.append(f"--parity-target={item.target}")
        if option.parity_config:
            words.append(f"--parity-config={option.parity_config}")
        words += [f"--parity-env={choice}" for choice in option.parity_env or ()]
        words += ["--parity-no-known-faults"] * option.parity_no_known_faults
        return shlex.join(words)
