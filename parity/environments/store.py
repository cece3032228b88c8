"""Exports and engines that earlier runs made, under a hash of all that went into them."""

from __future__ import annotations

import contextlib
import hashlib
import mmap
import os
import shutil
import time
import uuid
import zipfile
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from parity.environments.provision import cache_folder
from parity.errors import ParityError

GIB = 1 << 30

_ABANDONED_SECONDS = 3600


def file_hash(path: Path | str) -> str:
    """A hash of a file's bytes."""
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def has_external_data(path: Path) -> bool:
    """Whether an ONNX file may depend on others, whose tensors have the key ``location``."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as data:
        return data.find(b"\n\x08location") >= 0


@cache
def code_hash(package: str) -> str:
    """A hash of one of parity's own packages, so that changed code makes things anew."""
    files = sorted(Path(__file__).parents[1].joinpath(package).rglob("*.py"))
    if not files:  # its hash would never change
        raise ParityError(f"parity has no package {package}")
    return hashlib.sha256("".join(map(file_hash, files)).encode()).hexdigest()


class Store:
    """Any number of processes may share it. What goes wrong in it only ever costs time.

    An entry is one zip file, which is put in place whole, and whose checksums are tested on use.
    """

    def __init__(self, limit_gib: float) -> None:
        self.folder = cache_folder() / "store"
        self.limit = int(limit_gib * GIB)
        self._added = 0

    def get(self, key: str, folder: Path) -> bool:
        """Write the entry's files into ``folder``. False if there is no sound entry."""
        path = self.folder / f"{key}.zip"
        written: list[Path] = []
        try:
            with zipfile.ZipFile(path) as entry:
                names = entry.namelist()
                if entry.comment.decode() != _label(key, names):
                    raise zipfile.BadZipFile("it is not the entry that its name says")
                for name in names:
                    written.append(folder / f"{Path(name).name}.draft")
                    with entry.open(name) as source, written[-1].open("wb") as copy:
                        shutil.copyfileobj(source, copy, 1 << 20)
            for draft in written:
                draft.replace(draft.with_suffix(""))
        except Exception:  # damage shows as any of a dozen errors
            for file in (*written, path):
                with contextlib.suppress(OSError):
                    file.unlink()
            return False
        with contextlib.suppress(OSError):
            os.utime(path)
        return True

    def put(self, key: str, files: Sequence[Path]) -> None:
        """Keep copies of these files, unless they would take much of the limit."""
        draft = self.folder / f"{uuid.uuid4().hex}.draft"
        with contextlib.suppress(OSError):
            if (size := sum(file.stat().st_size for file in files)) > self.limit // 4:
                return
            self.folder.mkdir(parents=True, exist_ok=True)
            try:
                with zipfile.ZipFile(draft, "w", strict_timestamps=False) as entry:
                    entry.comment = _label(key, [file.name for file in files]).encode()
                    for file in files:
                        entry.write(file, file.name)
                draft.replace(self.folder / f"{key}.zip")
            finally:
                draft.unlink(missing_ok=True)
            self._added += size
        if self._added > self.limit // 32:
            self.prune()

    def close(self) -> None:
        """Come back under the limit, if this process has added anything."""
        if self._added:
            self.prune()

    def entries(self) -> list[tuple[Path, os.stat_result]]:
        """The entry that was used last comes first."""
        found = []
        for path in self.folder.glob("*.zip"):
            with contextlib.suppress(OSError):
                found.append((path, path.stat()))
        return sorted(found, key=lambda entry: -entry[1].st_mtime_ns)

    def prune(self) -> int:
        """Remove the entries beyond the limit that were used longest ago. Returns their bytes."""
        self._added = total = freed = 0
        for path, stat in self.entries():
            total += stat.st_size
            if total > self.limit:
                with contextlib.suppress(OSError):
                    path.unlink()
                    freed += stat.st_size
        for path in self.folder.glob("*.draft"):
            with contextlib.suppress(OSError):
                if time.time() - path.stat().st_mtime > _ABANDONED_SECONDS:
                    path.unlink()
        return freed


def _label(key: str, names: Sequence[str]) -> str:
    return " ".join([key, *names])
