"""Runs in a worker: which packages its environment holds."""

from __future__ import annotations

import importlib
import os
import platform
import re
from importlib import metadata


def inventory(module: str) -> dict[str, str]:
    """Import ``module``, and return the version of Python and of every installed package."""
    loaded = importlib.import_module(module)
    versions = {"python": platform.python_version()}
    for package in metadata.distributions():
        name = re.sub(r"[-_.]+", "-", str(package.metadata["Name"])).lower()
        versions.setdefault(name, package.version)
    # What was imported counts for more than metadata, which a build from source may lack.
    return dict(sorted((versions | loaded.versions()).items()))


def folder(package: str) -> str:
    """Where an imported package lies."""
    return os.path.dirname(
        str(importlib.import_module(package).__file__)
    )  # __path__ may be altered
