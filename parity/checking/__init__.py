"""Checking items: running their stages, comparing the results, and blaming a stage.

Modules that release 0.1.0 had here, and that hold public names, still import under their old names.
"""

from __future__ import annotations

import importlib
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType

_MOVED = {
    "bundle": "parity.models.bundle",
    "calibration": "parity.case.calibration",
    "case": "parity.case.schema",
    "known": "parity.case.known",
    "models": "parity.case",
    "models.spec": "parity.case.model_spec",
    "result": "parity.results.result",
    "settings": "parity.case.settings",
}


class _OldNames:
    """Makes the module for an old name, with the contents of the one that it moved to."""

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        package, _dot, rest = name.partition(f"{__name__}.")
        if package or rest not in _MOVED:
            return None
        return ModuleSpec(name, self, origin=_MOVED[rest], is_package=True)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        assert module.__spec__ is not None
        moved = vars(importlib.import_module(str(module.__spec__.origin)))
        vars(module).update({key: v for key, v in moved.items() if not key.startswith("__")})


sys.meta_path.append(_OldNames())
