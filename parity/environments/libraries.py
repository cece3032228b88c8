"""Letting a worker find the NVIDIA libraries that were installed as wheels."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path

from parity.arrays import digest


def library_folders(prefix: Path, cache: Path) -> list[Path]:
    """The folders for an environment's library path.

    Paddle asks for ``libcudnn.so``, which the wheels lack, so the last folder holds such links.
    """
    packages = "lib/python*/site-packages"
    folders = [
        *sorted(prefix.glob(f"{packages}/nvidia/*/lib")),
        *prefix.glob(f"{packages}/tensorrt"),
    ]
    if not folders:
        return []
    links = cache / "links" / digest(str(prefix))
    links.mkdir(parents=True, exist_ok=True)
    for library in (path for folder in folders for path in folder.glob("lib*.so.*")):
        link = links / f"{library.name.partition('.so.')[0]}.so"
        if not link.exists():
            link.unlink(missing_ok=True)  # one whose library has been replaced
            with suppress(FileExistsError):
                link.symlink_to(library)
    return [*folders, links]
