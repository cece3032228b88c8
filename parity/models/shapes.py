"""Reading the shapes that ``--shape`` and ``--profile`` give."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from parity.errors import InputError
from parity.graph.vary import Vary

_SIZE = re.compile(r"(\d+)(?:(?:\.\.|[:-])(\d+)(?:(?:\.\.|[:-])(\d+))?(?:/(\d+))?)?")
_THEIRS = re.compile(r"([^\s,\[\]]+?):(\[[\d\s,]*\]|\d+(?:[xX]\d+)*)(?:[\s,]+|$)")
_SUM = re.compile(r"[\w.]+(\+[\w.]+)+")

_Range = tuple[list[int], int]
"""One size, or the ends with the usual one between them; and the step."""


def named(text: str) -> tuple[str, str]:
    """Split ``NAME=VALUE``, where the name may be left out."""
    name, _, value = text.rpartition("=")
    return name.strip(), value.strip()


def named_shapes(texts: Iterable[str]) -> list[tuple[str, str]]:
    """Split ``NAME=SIZES``, Polygraphy's ``NAME:[1,3]`` and trtexec's ``NAME:1x3,NAME:1x4``."""
    found = []
    for text in map(str.strip, texts):
        theirs = [*_THEIRS.finditer(text)]
        whole = theirs and "".join(match[0] for match in theirs) == text
        # Without brackets, 1:8x3 is a range of ours.
        if whole and "=" not in text and ("[" in text or not re.match(r"[\d(]", text)):
            found += [(match[1].strip("'\""), match[2]) for match in theirs]
        else:
            found.append(named(text))
    return found


def profiles_of(*ends: Mapping[str, str]) -> dict[str, str]:
    """Join the least, usual and largest shapes, by name. One that is missing is like the usual."""
    least, usual, most = ends
    found = {}
    for name in {**least, **usual, **most}:
        middle = usual.get(name) or most.get(name) or least[name]
        found[name] = ":".join((least.get(name, middle), middle, most.get(name, middle)))
    return found


def ends_of(text: str) -> list[list[int]]:
    """The three shapes of a profile such as ``1x16:4x16:8x64``."""
    shapes = [_words(part) for part in text.split(":")]
    whole = all(word.isdecimal() for shape in shapes for word in shape)
    if len(shapes) != 3 or len({*map(len, shapes)}) != 1 or not whole:
        raise InputError(f"the profile {text!r} should be MIN:OPT:MAX, as in 1x16:4x16:8x64")
    return [[*map(int, shape)] for shape in shapes]


def by_turns(pairs: Iterable[tuple[str, str]]) -> list[dict[str, str]]:
    """What is given first for each name, what is given second, and so on."""
    turns: list[dict[str, str]] = []
    for name, text in pairs:
        if all(name in turn for turn in turns):
            turns.append({})
        next(turn for turn in turns if name not in turn)[name] = text
    return turns


@dataclass
class Shapes:
    """Shapes by input. Inputs that have the same range on the same axis share a variable."""

    inputs: dict[str, list[int | str]] = field(default_factory=dict)
    vary: dict[str, Vary] = field(default_factory=dict)

    def add_shape(self, name: str, text: str) -> None:
        """Such as ``1..8,3,224,224``. A range may be ``MIN..USUAL..MAX``, and end in ``/STEP``.

        A sum such as ``past+seq`` ties an axis to others, by the names that the model gives them.
        """
        ranges: list[_Range | str] = []
        for word in _words(text):
            if _SUM.fullmatch(word):
                ranges.append(word)
                continue
            found = _SIZE.fullmatch(word)
            if found is None:
                raise InputError(
                    f"{word!r} in the shape {text!r} should be a size such as 224, a range such "
                    "as 1..8 or 32..512/32, or a sum of the model's axes such as past+seq"
                )
            *sizes, step = found.groups()
            ranges.append(([int(size) for size in sizes if size], int(step or 1)))
        self._add(name, text, ranges)

    def add_profile(self, name: str, text: str) -> None:
        """Such as ``1x3x224x224:4x3x224x224:8x3x224x224``."""
        self._add(name, text, [([*sizes], 1) for sizes in zip(*ends_of(text), strict=True)])

    def _add(self, name: str, text: str, ranges: Sequence[_Range | str]) -> None:
        if name in self.inputs:
            raise InputError(f"the shape of {name or 'the input'!r} is given twice")
        shape: list[int | str] = []
        for axis, written in enumerate(ranges):
            if isinstance(written, str):
                shape.append(written)
                continue
            sizes, step = written
            if step < 1 or sizes != sorted(sizes) or sizes[-1] >= 2**31:
                raise InputError(f"in {text!r}, steps should be positive and ranges should rise")
            if any((size - sizes[0]) % step for size in sizes):
                raise InputError(f"in {text!r}, steps of {step} from {sizes[0]} miss {sizes[-1]}")
            usual = {"example": sizes[1]} if len(sizes) == 3 else {}
            variable = Vary(min=sizes[0], max=sizes[-1], step=step, **usual)
            shape.append(sizes[0] if sizes[0] == sizes[-1] else self._variable(axis, variable))
        self.inputs[name] = shape

    def _variable(self, axis: int, variable: Vary) -> str:
        name = f"axis{axis}" if axis else "batch"
        while self.vary.setdefault(name, variable) != variable:
            name += "_"
        return name


def _words(text: str) -> list[str]:
    inner = re.sub(r"\s+", "", text).strip("[]()").rstrip(",")
    words = inner.split(",") if inner else []
    return [part for word in words for part in ([word] if "+" in word else re.split("[xX]", word))]
