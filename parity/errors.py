"""The exceptions that every layer shares. Workers import this module too."""

from __future__ import annotations

import difflib
from collections.abc import Iterable

KeyPath = tuple[str | int, ...]


class ParityError(Exception):
    """The base of every error that parity raises on purpose."""


class InputError(ParityError, ValueError):
    """A case, setting or file is wrong. ``at`` is the path of keys to the wrong value."""

    def __init__(self, message: str, at: KeyPath = ()) -> None:
        super().__init__(message)
        self.at = at


class RefusalError(ParityError):
    """A worker refuses something, for a reason that is whole without the worker's log."""


class UnsupportedError(ParityError):
    """A framework or runtime is declared to lack what was asked of it."""


class UnavailableError(ParityError):
    """Something that is needed is not on this machine."""


class EmulationError(ParityError):
    """An ONNX graph cannot be run on the CPU."""


class MachineError(ParityError):
    """A process was killed or timed out, or memory or a disk ran out.

    It says nothing about a model, so it is never blamed on a stage, excused or remembered.
    """


class SetupError(ParityError):
    """An environment does not install, does not import or fails its self-test."""


class SelfTestError(SetupError):
    """A runtime imports, but cannot run an engine or gets a known answer wrong."""


def unknown(kind: str, name: object, valid: Iterable[str]) -> str:
    """Say that ``name`` is no valid ``kind``, and give the nearest one that is."""
    names = sorted(valid)
    folded = {option.lower(): option for option in names}
    near = difflib.get_close_matches(str(name).lower(), folded, n=1, cutoff=0.5)
    if near:
        return f"unknown {kind} {name!r}; did you mean {folded[near[0]]!r}?"
    if not names:
        return f"unknown {kind} {name!r}; there are none here"
    return f"unknown {kind} {name!r}; choose from {', '.join(names)}"
