"""Matching a model's inputs or outputs with those of a file that was made from it elsewhere."""

from __future__ import annotations

import re
import shlex
from collections.abc import Callable, Mapping, Sequence

from parity.errors import InputError, unknown


def _bare(name: str) -> str:
    """Without what converters add."""
    return re.sub(r"^serving_default_|:0$", "", name)


def pair(
    kind: str, ours: Sequence[str], theirs: Sequence[str], stated: Mapping[str, str], file: str
) -> dict[str, str]:
    """Their name for each of ours: as stated, else by name, else the only one that is left."""
    found = {name: stated[name] for name in ours if name in stated}
    for name in found.values():
        if name not in theirs:
            raise InputError(f"{file}: {unknown(kind, name, theirs)}")
    spellings: tuple[Callable[[str], str], ...] = (str, _bare)
    for spelled in spellings:
        free = {spelled(name): name for name in theirs if name not in found.values()}
        for name in ours:
            if name not in found and spelled(name) in free:
                found[name] = free.pop(spelled(name))
    left = [name for name in ours if name not in found]
    spare = [name for name in theirs if name not in found.values()]
    if len(left) != len(spare) and (left or kind == "input"):
        raise InputError(
            f"the model's {kind}s are {', '.join(ours)}, but those of {file} are "
            f"{', '.join(theirs)}; pair them with --rename OURS=THEIRS"
            + (", or choose some with --output" if kind == "output" else "")
        )
    if len(left) > 1:  # converters reorder them, and a wrong guess would look like a mismatch
        guess = " ".join(
            shlex.join(["--rename", f"{a}={b}"]) for a, b in zip(left, spare, strict=True)
        )
        raise InputError(
            f"{file} has other names for the {kind}s {', '.join(left)}; say which is which. "
            f"If they are in the same order: {guess}"
        )
    found |= dict(zip(left, spare, strict=False))
    return {name: found[name] for name in ours}
