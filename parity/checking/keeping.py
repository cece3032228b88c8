"""Keeping the files that an item made."""

from __future__ import annotations

import re
import shutil
from contextlib import suppress
from pathlib import Path

from parity.arrays import digest
from parity.checking.outcome import StageError
from parity.checking.subject import LiveSubject
from parity.checking.trial import Trial
from parity.environments.worker import WorkerError
from parity.errors import UnsupportedError


def folder_name(case_id: str) -> str:
    """Readable, and different for different cases."""
    words = re.sub(r"[^\w-]+", "_", re.sub(r"\.parity\.ya?ml$", "", case_id)).strip("_")
    return f"{words[-80:]}-{digest(case_id)[:6]}"


def keep(trial: Trial, folder: Path) -> None:
    """Copy each saved model and ONNX file, with the engine that was built from it."""
    for index, (key, subject) in enumerate(trial.subjects.items()):
        build = trial.builds.get(key)
        for source in (subject.folder, build and build.folder):
            if source and source.exists():
                shutil.copytree(source, folder / str(index), dirs_exist_ok=True)
        if isinstance(subject, LiveSubject) and (folder / str(index)).exists():
            with suppress(StageError, WorkerError, UnsupportedError):  # the result tells why
                subject.model.save(folder / str(index))
