"""Turning the options of ``parity check`` into a case."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ValidationError

from parity.case.schema import Case
from parity.documents.model import first_error
from parity.errors import InputError
from parity.graph.files import read_tensors
from parity.graph.images import IMAGE_SUFFIXES, image_paths
from parity.models.shapes import ONLY_INPUT, Shapes

PathLike = str | os.PathLike[str]
ShapeLike = str | Sequence[int | str]


def shape_fields(shapes: Mapping[str, ShapeLike], profiles: Mapping[str, str]) -> Shapes:
    """Each shape is text such as ``1..8,3,224,224``, or a list of sizes and ranges."""
    found = Shapes()
    for name, shape in shapes.items():
        found.add_shape(name, shape if isinstance(shape, str) else ",".join(map(str, shape)))
    for name, text in profiles.items():
        found.add_profile(name, text)
    return found


def data_fields(
    data: Sequence[tuple[str, Any]], preprocess: Mapping[str, Any], scratch: Path
) -> dict[str, dict[str, Any]]:
    """Where each input's values come from. Arrays are written to ``scratch``."""
    inputs: dict[str, dict[str, Any]] = {}
    for name, source in ((name, one) for name, given in data for one in _sources(given)):
        if not isinstance(source, str | os.PathLike):
            path = scratch / f"{len(inputs)}.npy"
            try:
                np.save(path, np.asarray(source), allow_pickle=False)
            except ValueError:
                raise InputError(f"{name or 'the input'!r} is not an array of numbers") from None
        else:
            path = Path(source).expanduser()
        if not path.exists():
            raise InputError(f"there is no file {path}")
        if path.suffix.lower() in (".npy", ".npz"):
            stored = [name] if name else list(read_tensors(path))
            for key in stored if len(stored) > 1 else [name]:
                if key in inputs:
                    raise InputError(f"the values of {key or 'the input'!r} are given twice")
                inputs[key] = {"file": str(path)}
            continue
        images = [path] if path.suffix.lower() in IMAGE_SUFFIXES else image_paths(path)
        picture = inputs.setdefault(name, {"image": {**preprocess, "path": []}})
        if "image" not in picture:
            raise InputError(f"the values of {name or 'the input'!r} are given twice")
        picture["image"]["path"] += map(str, images)
    return inputs


def _sources(given: Any) -> Sequence[Any]:
    """A list of paths is several sources, and any other list is an array."""
    listed = given if isinstance(given, list | tuple) else ()
    return listed if listed and all(isinstance(p, str | os.PathLike) for p in listed) else [given]


def model_case(shapes: Shapes, data: Mapping[str, dict[str, Any]], **fields: Any) -> Case:
    """The case. Fields that are None or empty are left unstated."""
    inputs = {name: dict(entry) for name, entry in data.items()}
    for name, shape in shapes.inputs.items():
        inputs.setdefault(name, {})["shape"] = shape
    if ONLY_INPUT in inputs and len(inputs) > 2:
        raise InputError("with several inputs, write NAME= before each shape and file")
    stated = {"inputs": inputs, "vary": shapes.vary, **fields}
    try:
        return Case.model_validate({k: v for k, v in stated.items() if v or v == 0})
    except ValidationError as error:
        cause = first_error(error)
        raise InputError(f"{'.'.join(map(str, cause.at))}: {cause}".removeprefix(": ")) from None
