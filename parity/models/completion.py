"""The inputs of a saved model: reading ``--shape`` and ``--profile``, and filling in the rest."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, get_args

from pydantic import ValidationError

from parity.case.schema import Case
from parity.documents.model import first_error, located
from parity.errors import InputError, unknown
from parity.graph.files import read_tensors
from parity.graph.inputs import DType, Input
from parity.graph.vary import Vary

Size = int | str

ONLY_INPUT = ""
"""Stands for the name of a model's input, if it has just one."""

_SIZE = re.compile(r"(\d+)(?:(?:\.\.|[:-])(\d+)(?:(?:\.\.|[:-])(\d+))?(?:/(\d+))?)?")

_BATCH = Vary(min=1, max=4, example=2)
_SMALL_BATCH = Vary(min=1, max=2, example=2)
# Sizes to try for open axes: an input's first, and its later ones. Strides like multiples of 32.
_GUESSES = ((64, 96), (224, 224), (256, 256), (32, 32))


@dataclass(frozen=True)
class Declared:
    """What a model says about one input. An open size is a name, or None if it has none."""

    shape: Sequence[Size | None] | None
    dtype: str


def candidates(case: Case, declared: Mapping[str, Declared], *, large: bool) -> Iterator[Case]:
    """The case with every shape and dtype stated. If sizes had to be guessed, there are several.

    A ``large`` model gets smaller batches and fewer draws, since each takes many seconds.
    """
    given = _given(case, declared)
    if large and case.examples is None:
        case = case.changed(examples=1)
    seen = []
    for batch in (_SMALL_BATCH if large else _BATCH, Vary(choices=[1])):
        for guess in _GUESSES:
            filler = _Filler(case, batch, guess)
            inputs = filler.inputs(given, declared)
            if (inputs, filler.vary) not in seen:
                seen.append((inputs, filler.vary))
                yield _completed(case, inputs, filler.vary)


def with_profiles(case: Case, profiles: Mapping[str, Sequence[Sequence[int]]]) -> Case:
    """The case with these smallest, usual and largest shapes, and all else that it states."""
    shapes, inputs = Shapes(vary=dict(case.vary)), dict(case.inputs)
    for name, ends in profiles.items():
        shapes.add_profile(name, ":".join("x".join(map(str, shape)) for shape in ends))
        stated = inputs.get(name, Input()).model_dump(exclude_unset=True)
        inputs[name] = _input(name, stated | {"shape": shapes.inputs[name]})
    return case.changed(inputs=inputs, vary=shapes.vary)


def example_flags(declared: Mapping[str, Declared]) -> str:
    """The options that would state every open shape."""

    def sizes(entry: Declared) -> str:
        if entry.shape is None:
            return "1,3,224,224"
        return ",".join(str(size) if isinstance(size, int) else "SIZE" for size in entry.shape)

    open_inputs = (n for n, e in declared.items() if e.shape is None or "SIZE" in sizes(e))
    return " ".join(f"--shape {name}={sizes(declared[name])}" for name in open_inputs)


def _given(case: Case, declared: Mapping[str, Declared]) -> dict[str, Input]:
    given = dict(case.inputs)
    if len(declared) > 1 and (file := given.get(ONLY_INPUT, Input()).file):
        stored = [*read_tensors(located(case.folder, file))]
        if len(stored) == 1 and stored[0] in declared and stored[0] not in given:
            given[stored[0]] = given.pop(ONLY_INPUT)
    if ONLY_INPUT in given:
        if len(declared) != 1:
            raise InputError(f"the model has the inputs {', '.join(declared)}, so say NAME=...")
        (name,), unnamed = declared, given.pop(ONLY_INPUT)
        stated = given.get(name, unnamed).model_dump(exclude_unset=True)
        given[name] = _input(name, unnamed.model_dump(exclude_unset=True) | stated)
    for name in given:
        if name not in declared:
            raise InputError(unknown("input", name, declared))
    if not declared:
        raise InputError("the model has no inputs")
    return given


def _input(name: str, fields: Mapping[str, Any]) -> Input:
    try:
        return Input.model_validate(fields)
    except ValidationError as error:
        raise InputError(f"the input {name!r}: {first_error(error)}") from None


def _completed(case: Case, inputs: dict[str, Input], vary: dict[str, Vary]) -> Case:
    fields: dict[str, object] = {"inputs": inputs} | ({"vary": vary} if vary else {})
    pictured = next((entry.shape for entry in inputs.values() if len(entry.shape) == 4), None)
    channels_last = pictured and pictured[1] not in (1, 3) and pictured[3] in (1, 3)
    if channels_last and "layout" not in case.model_fields_set:
        fields["layout"] = "NHWC"
    return case.changed(**fields)


class _Filler:
    """Gives each open size a value or a variable. Sizes of one name get the same."""

    def __init__(self, case: Case, batch: Vary, guess: tuple[int, int]) -> None:
        self._folder = case.folder
        self._batch, self._guess = batch, guess
        self._bound: dict[str, Size] = {}
        self.vary = dict(case.vary)

    def inputs(
        self, given: Mapping[str, Input], declared: Mapping[str, Declared]
    ) -> dict[str, Input]:
        stated = {name: self._stated(name, given.get(name), declared[name]) for name in declared}
        missing = {n: e for n, e in declared.items() if stated[n] is None and e.shape is None}
        if missing:
            raise InputError(
                f"the model does not state the shape of {', '.join(map(repr, missing))}; give it "
                f"with the real sizes, as in: {example_flags(missing)}"
            )
        inputs = {}
        for name, entry in declared.items():
            if entry.dtype not in get_args(DType):
                raise InputError(f"the input {name!r} is {entry.dtype}, which cannot be drawn")
            own = given[name].model_dump(exclude_unset=True) if name in given else {}
            dtype = own.get("dtype", entry.dtype)
            if dtype != entry.dtype and entry.shape is not None:
                raise InputError(f"the model takes {name!r} as {entry.dtype}, not as {dtype}")
            if own.get("image") and dtype == "uint8":
                own["image"].setdefault("scale", 1)
            shape = stated[name] if stated[name] is not None else self._guessed(entry)
            inputs[name] = _input(name, own | {"shape": shape, "dtype": dtype})
        return inputs

    def _stated(self, name: str, own: Input | None, entry: Declared) -> Sequence[Size] | None:
        """The shape that the case or its data gives, checked against the model's."""
        shape: Sequence[Size]
        if own is not None and "shape" in own.model_fields_set:
            shape = own.shape
        elif own is not None and own.file:
            shape = [*own.stored(name, self._folder).shape]
            if entry.shape and len(shape) == len(entry.shape) - 1:
                shape = [1, *shape]
            if entry.shape and shape and isinstance(entry.shape[0], int):
                shape = [entry.shape[0], *shape[1:]]  # the file holds several batches
        else:
            return None
        if entry.shape is None:
            return shape
        fits = len(shape) == len(entry.shape) and all(
            not isinstance(theirs, int) or theirs == ours
            for ours, theirs in zip(shape, entry.shape, strict=True)
        )
        if not fits:
            wanted = ", ".join(str(s) if isinstance(s, int) else "any" for s in entry.shape)
            sizes = ", ".join(map(self._spelled, shape))
            raise InputError(f"the model takes {name!r} as [{wanted}], not as [{sizes}]")
        for axis, (ours, theirs) in enumerate(zip(shape, entry.shape, strict=True)):
            if not isinstance(theirs, int):
                self._bound.setdefault(_symbol(theirs, axis), ours)
        return shape

    def _spelled(self, size: Size) -> str:
        return str(size) if isinstance(size, int) else "{}..{}".format(*self.vary[size].ends)

    def _guessed(self, entry: Declared) -> list[Size]:
        shape: list[Size] = []
        guesses = iter((self._guess[0], *[self._guess[1]] * len(entry.shape or ())))
        for axis, size in enumerate(entry.shape or ()):
            if not isinstance(size, int):
                symbol = _symbol(size, axis)
                if symbol not in self._bound:
                    self._bound[symbol] = next(guesses) if axis else self._batch_size()
                size = self._bound[symbol]
            shape.append(size)
        return shape

    def _batch_size(self) -> Size:
        if len(self._batch.values) == 1:
            return 1
        self.vary.setdefault("batch", self._batch)
        return "batch"


def _symbol(size: str | None, axis: int) -> str:
    """Exporters invent names such as unk__12 or ?, which say nothing about what is equal."""
    invented = not size or re.match(r"unk_|\?|None$|-1$|p2o\.|DynamicDimension", size)
    return f"axis {axis}" if invented else str(size)


def named(text: str) -> tuple[str, str]:
    """Split ``NAME=VALUE``, where the name may be left out."""
    name, _, value = text.rpartition("=")
    return name.strip(), value.strip()


@dataclass
class Shapes:
    """Shapes by input. Inputs that have the same range on the same axis share a variable."""

    inputs: dict[str, list[int | str]] = field(default_factory=dict)
    vary: dict[str, Vary] = field(default_factory=dict)

    def add_shape(self, name: str, text: str) -> None:
        """Such as ``1..8,3,224,224``. A range may be ``MIN..USUAL..MAX``, and end in ``/STEP``."""
        ranges = []
        for word in _words(text):
            found = _SIZE.fullmatch(word)
            if found is None:
                raise InputError(
                    f"{word!r} in the shape {text!r} should be a size such as 224, or a range such "
                    "as 1..8 or 32..512/32"
                )
            *sizes, step = found.groups()
            ranges.append(([int(size) for size in sizes if size], int(step or 1)))
        self._add(name, text, ranges)

    def add_profile(self, name: str, text: str) -> None:
        """Such as ``1x3x224x224:4x3x224x224:8x3x224x224``."""
        shapes = [_words(part) for part in text.split(":")]
        whole = all(word.isdecimal() for shape in shapes for word in shape)
        if len(shapes) != 3 or len({*map(len, shapes)}) != 1 or not whole:
            raise InputError(f"the profile {text!r} should be MIN:OPT:MAX, as in 1x16:4x16:8x64")
        self._add(name, text, [([*map(int, sizes)], 1) for sizes in zip(*shapes, strict=True)])

    def _add(self, name: str, text: str, ranges: Sequence[tuple[list[int], int]]) -> None:
        if name in self.inputs:
            raise InputError(f"the shape of {name or 'the input'!r} is given twice")
        shape: list[int | str] = []
        for axis, (sizes, step) in enumerate(ranges):
            if min(*sizes, step) < 1 or sizes != sorted(sizes) or sizes[-1] >= 2**31:
                raise InputError(f"in {text!r}, sizes should be positive and ranges should rise")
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
    return re.split("[,xX]", inner) if inner else []
