"""Completing the inputs of a case from what its saved model and its files say."""

from __future__ import annotations

import difflib
import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, get_args

from pydantic import ValidationError

from parity.arrays import Tensors
from parity.case.schema import Case
from parity.documents.model import first_error, located
from parity.errors import InputError, unknown
from parity.graph.files import save_tensors, stored_shapes
from parity.graph.inputs import DType, Input
from parity.graph.vary import Vary
from parity.models.axes import Declared, possible_ties
from parity.models.shapes import Shapes
from parity.models.sizing import Guesses, Sizer
from parity.targets.builder import Builder

ONLY_INPUT = ""
"""Stands for the name of a model's input, if it has just one."""

_BATCH = Vary(min=1, max=4, example=2)
_SMALL_BATCH = Vary(min=1, max=2, example=2)
# Sizes to try for open axes: an input's first, and its later ones. Strides like multiples of 32.
_SIZES = ((64, 96), (224, 224), (256, 256), (32, 32))
_DRAWABLE = "mask|position|type|segment|past|cache"


def candidates(case: Case, declared: Mapping[str, Declared], *, large: bool) -> Iterator[Case]:
    """The case with every shape and dtype stated. If sizes had to be guessed, there are several.

    A ``large`` model gets smaller batches and fewer draws, since each takes many seconds.
    """
    given = _given(case, declared)
    if large and case.examples is None:
        case = case.changed(examples=1)
    seen, batches = [], (_SMALL_BATCH if large else _BATCH, Vary(choices=[1]))
    for batch, sizes, ties, least in itertools.product(
        batches, _SIZES, possible_ties(declared), (0, 1)
    ):
        sizer = Sizer(case, given, declared, Guesses(batch, sizes, ties, least))
        inputs = {
            name: _completed_input(name, given.get(name), declared[name], sizer)
            for name in declared
        }
        if (inputs, sizer.vary) not in seen:
            seen.append((inputs, sizer.vary))
            yield _completed(case, inputs, sizer.vary)


def with_profiles(case: Case, profiles: Mapping[str, Sequence[Sequence[int]]]) -> Case:
    """The case with these smallest, usual and largest shapes, and all else that it states."""
    shapes, inputs = Shapes(vary=dict(case.vary)), dict(case.inputs)
    for name, ends in profiles.items():
        shapes.add_profile(name, ":".join("x".join(map(str, shape)) for shape in ends))
        stated = inputs.get(name, Input()).model_dump(exclude_unset=True)
        inputs[name] = _input(name, stated | {"shape": shapes.inputs[name]})
    return case.changed(inputs=inputs, vary=shapes.vary)


def in_profile(case: Case, builder: Builder) -> Case:
    """The case with the shapes of the builder's profile. Stored batches are for the first."""
    index = builder.profile or 0
    if index >= max(len(builder.profiles), 1):
        raise InputError(f"there is no profile {index}: they count from 0")
    if not builder.profiles:
        return case
    ends, inputs = builder.profiles[index], {}
    for name, entry in case.inputs.items():
        dropped = {"file"} if index else set()
        dropped |= {"shape"} if name in ends else set()
        inputs[name] = _input(name, entry.model_dump(exclude_unset=True, exclude=dropped))
    shared = {size for entry in inputs.values() for size in entry.shape}
    kept = {name: variable for name, variable in case.vary.items() if name in shared}
    fields: dict[str, Any] = {"inputs": inputs, "vary": kept}
    if index and case.metrics and any(entry.file for entry in case.inputs.values()):
        fields["metrics"] = ()  # they are about the stored samples
    return with_profiles(case.model_copy(update=fields), ends)


def with_examples(case: Case, examples: Sequence[Tensors], folder: Path) -> Case:
    """The case with these batches as its inputs, which are written into the folder."""
    files = [str(folder / f"example{index}.npz") for index in range(len(examples))]
    for file, batch in zip(files, examples, strict=True):
        save_tensors(Path(file), batch)
    return case.changed(inputs={name: {"file": files} for name in examples[0]})


def spare_inputs(case: Case, declared: Mapping[str, Declared]) -> list[str]:
    """The stored tensors that the model lacks, such as a tokeniser's ``token_type_ids``.

    There are none if any could be a slip for an input that would then be drawn at random.
    """
    spare = [
        name
        for name, entry in case.inputs.items()
        if name not in (ONLY_INPUT, *declared) and entry.model_fields_set == {"file"}
    ]
    lacking = [name for name in declared if not case.inputs.get(name, Input()).has_source]
    needed = [n for n in lacking if not (re.search(_DRAWABLE, n, re.I) or declared[n].cache_axis)]
    slips = any(difflib.get_close_matches(name, lacking, cutoff=0.8) for name in spare)
    return [] if needed or slips or len(lacking) == len(declared) else spare


def _given(case: Case, declared: Mapping[str, Declared]) -> dict[str, Input]:
    spare = spare_inputs(case, declared)
    given = {name: entry for name, entry in case.inputs.items() if name not in spare}
    if len(declared) > 1 and (files := given.get(ONLY_INPUT, Input()).files):
        stored = [*stored_shapes(located(case.folder, files[0]))]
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


def _completed_input(name: str, given: Input | None, entry: Declared, sizer: Sizer) -> Input:
    if entry.dtype not in get_args(DType):
        raise InputError(f"the input {name!r} is {entry.dtype}, which cannot be drawn")
    own = given.model_dump(exclude_unset=True) if given else {}
    dtype = own.get("dtype", entry.dtype)
    if dtype != entry.dtype and entry.shape is not None:
        raise InputError(f"the model takes {name!r} as {entry.dtype}, not as {dtype}")
    if own.get("image") and dtype == "uint8":
        own["image"].setdefault("scale", 1)
    return _input(name, own | {"shape": sizer.shape(name), "dtype": dtype})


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
