"""An ONNX file in the place of a framework's model."""

from __future__ import annotations

import shutil
from collections.abc import Callable
from pathlib import Path

import onnx
from onnx import ValueInfoProto

from parity.checking.models.completion import Declared
from parity.errors import InputError
from parity.numerics.onnx.network import Network


def declared(entry: ValueInfoProto) -> Declared:
    """What the graph says about one of its inputs."""
    tensor = entry.type.tensor_type
    if not tensor.elem_type:
        raise InputError(f"the input {entry.name!r} is not a tensor")
    sizes = [axis.dim_value if axis.dim_value > 0 else axis.dim_param for axis in tensor.shape.dim]
    dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type).name
    return Declared(sizes if tensor.HasField("shape") else None, dtype)


def external_files(path: Path) -> list[Path]:
    """The files that hold the model's external data. Raises InputError if one is missing."""
    graph = Network.load(path, weights=False).model.graph
    places = (e.value for t in graph.initializer for e in t.external_data if e.key == "location")
    files = [path.parent / place for place in dict.fromkeys(places)]
    for file in files:
        if not file.is_file():
            raise InputError(f"the weights of {path} are missing: there is no file {file}")
    return files


def without_links(path: Path, scratch: Callable[[], Path]) -> Path:
    """The model, or a copy if its data is linked, as in Hugging Face's cache. ONNX refuses links.

    A link that leaves the folder in which the model really lies stays refused.
    """
    files, home = external_files(path), path.resolve().parent
    linked = any(file.is_symlink() for file in files)
    beside = all(file.parent == path.parent and file.resolve().parent == home for file in files)
    if not (linked and beside):
        return path
    folder = scratch()
    for file in (path, *files):
        shutil.copyfile(file, folder / file.name)
    return folder / path.name
