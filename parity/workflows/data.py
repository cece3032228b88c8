"""Finding the values of a model's inputs in the files, folders and arrays that a user gives."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from parity.arrays import Tensors, widen
from parity.case.schema import Case
from parity.errors import InputError
from parity.graph.files import files_in, save_tensors, stored_shapes, tensor_files
from parity.graph.images import IMAGE_SUFFIXES, image_paths
from parity.graph.polygraphy import loaded_batches, read_inputs
from parity.graph.stored import Stored
from parity.reports.text import count

_NAMES_SHOWN = 5
_LISTS = ("", ".txt", ".lst", ".list")
_KINDS = {
    **dict.fromkeys((".pt", ".pth", ".pkl", ".pickle"), "a pickle, which can run any code"),
    **dict.fromkeys((".onnx", ".pt2", ".engine", ".plan"), "a model"),
    **dict.fromkeys((".bin", ".dat", ".raw"), "raw bytes, without a shape or a dtype"),
}
_TAKEN = (
    "Inputs are npy, npz or safetensors files, Polygraphy's JSON, a script with load_data(), "
    "images, or a list of images"
)


@dataclass
class Data:
    """The fields that say where each input's values come from."""

    inputs: dict[str, dict[str, Any]] = field(default_factory=dict)
    passed_over: list[str] = field(default_factory=list)
    """The files in the given folders that are not used."""

    def add_tensors(self, name: str, path: Path) -> None:
        """A file for the named input, or for every input that it holds."""
        stored = [name] if name else list(stored_shapes(path))
        if not stored:
            raise InputError(f"{path} holds no tensors")
        for key in stored if len(stored) > 1 else [name]:
            self._own(key, "file", []).append(str(path))

    def add_batches(self, name: str, batches: Iterable[Tensors], stem: Path) -> None:
        """Batches that no file of tensors holds. Each is written to one, whose name starts so."""
        stem.parent.mkdir(parents=True, exist_ok=True)
        number = 0
        for number, batch in enumerate(batches, 1):
            save_tensors(path := stem.with_name(f"{stem.name}-{number}.npz"), batch)
            self.add_tensors(name, path)
        if not number:
            raise InputError("the data loader gave no inputs")

    def add_images(self, name: str, paths: Sequence[Path], preprocess: Mapping[str, Any]) -> None:
        """Further images for one input."""
        self._own(name, "image", {**preprocess, "path": []})["path"] += map(str, paths)

    def _own(self, name: str, key: str, empty: Any) -> Any:
        entry = self.inputs.setdefault(name, {key: empty})
        if key not in entry:
            raise InputError(f"{name or 'the input'!r} is given both images and tensors")
        return entry[key]


def read_data(
    given: Sequence[tuple[str, Any]], preprocess: Mapping[str, Any], scratch: Path
) -> Data:
    """``given`` pairs an input's name, or none, with values. Arrays go to ``scratch``."""
    data = Data()
    sources = [(name, one) for name, values in given for one in _sources(values)]
    for index, (name, source) in enumerate(sources):
        if isinstance(source, str | os.PathLike):
            path = Path(source).expanduser()
        else:
            path = _saved(name, source, scratch / f"{index}.npy")
        script = re.fullmatch(r"(.+\.py)(?::(\w+))?", path.name, re.I)
        path = path.with_name(script[1]) if script else path
        if not path.exists():
            raise InputError(f"there is no file {path}")
        if path.is_file() and (script or path.suffix.lower() == ".json"):
            batches = (
                loaded_batches(path, script[2] or "load_data") if script else read_inputs(path)
            )
            data.add_batches(name, batches, scratch / f"{index}-{path.stem}")
            continue
        if used := tensor_files(path):
            for file in used:
                data.add_tensors(name, file)
        else:
            data.add_images(name, used := _images(path), preprocess)
        if path.is_dir():
            data.passed_over += map(str, sorted({*files_in(path)}.difference(used)))
    return data


def _images(path: Path) -> list[Path]:
    try:
        return image_paths(path)
    except InputError:
        if path.is_dir() or path.suffix.lower() in (*IMAGE_SUFFIXES, *_LISTS):
            raise
        kind = _KINDS.get(path.suffix.lower(), f"a {path.suffix} file")
        raise InputError(f"{path} is {kind}. {_TAKEN}") from None


def _saved(name: str, values: Any, path: Path) -> Path:
    try:
        array = np.asarray(values)
        np.save(path, array if array.dtype == np.float16 else widen(array), allow_pickle=False)
    except ValueError:
        raise InputError(f"{name or 'the input'!r} is not an array of numbers") from None
    return path


def _sources(given: Any) -> Sequence[Any]:
    """A list of paths is several sources, and any other list is an array."""
    listed = given if isinstance(given, list | tuple) else ()
    return listed if listed and all(isinstance(p, str | os.PathLike) for p in listed) else [given]


def data_notes(case: Case, spare: Sequence[str], passed_over: Sequence[str]) -> list[str]:
    """How much was read for a completed case, and what was not."""
    notes, stored = [], Stored(case)
    if stored.count:
        samples = 0
        for shapes in (stored.shapes(index).values() for index in range(stored.count)):
            samples += max(shapes, key=math.prod)[0]
        files = {path for entry in case.inputs.values() for path in entry.files}
        notes.append(f"Read {count(samples, 'sample')} from {count(len(files), 'file')}.")
    if images := sum(len(entry.image.path) for entry in case.inputs.values() if entry.image):
        notes.append(f"Read {count(images, 'image')}.")
    if spare:
        notes.append(f"Passed over {_some(spare)}, which the model does not take.")
    if passed_over:
        notes.append(f"Passed over {count(len(passed_over), 'other file')}: {_some(passed_over)}.")
    return notes


def _some(names: Sequence[str]) -> str:
    rest = len(names) - _NAMES_SHOWN
    return ", ".join(names[:_NAMES_SHOWN]) + f" and {rest:,} more" * (rest > 0)
