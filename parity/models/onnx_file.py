"""An ONNX file in the place of a framework's model."""

from __future__ import annotations

import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import onnx
from onnx import ValueInfoProto

from parity.environments.store import has_external_data
from parity.errors import InputError
from parity.models.completion import Declared
from parity.numerics.onnx.network import Network


def declared(entry: ValueInfoProto) -> Declared:
    """What the graph says about one of its inputs."""
    tensor = entry.type.tensor_type
    if not tensor.elem_type:
        raise InputError(f"the input {entry.name!r} is not a tensor")
    sizes = [axis.dim_value if axis.dim_value > 0 else axis.dim_param for axis in tensor.shape.dim]
    dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type).name
    return Declared(sizes if tensor.HasField("shape") else None, dtype)


def links(message: Any) -> Iterator[str]:
    """Where the tensors of a model, or of any part of one, keep their external data."""
    if isinstance(message, onnx.TensorProto):
        yield from (entry.value for entry in message.external_data if entry.key == "location")
        return
    for field, value in message.ListFields():
        if field.message_type:
            for part in [value] if hasattr(value, "ListFields") else value:
                yield from links(part)


@dataclass(frozen=True)
class OnnxFile:
    """A user's ONNX model, with its weights."""

    network: Network
    path: Path
    """From where a runtime can load it."""
    external: list[Path]
    """The files that hold its external data."""


def external_files(path: Path, network: Network | None = None) -> list[Path]:
    """The files in which an ONNX model says that it keeps weights."""
    if network is None and not has_external_data(path):
        return []
    network = network or Network.load(path, weights=False)
    return [path.parent / place for place in dict.fromkeys(links(network.model))]


def read_onnx(path: Path, scratch: Callable[[], Path]) -> OnnxFile:
    """Raises InputError if the model is damaged, or its external data is missing."""
    network = Network.load(path, weights=False)
    external = external_files(path, network)
    for file in external:
        if not file.is_file():
            raise InputError(f"the weights of {path} are missing: there is no file {file}")
    if external:  # then the file itself is small
        path = _without_symlinks(path, external, scratch)
        network = Network.load(path)
    return OnnxFile(network, path, external)


def _without_symlinks(path: Path, files: list[Path], scratch: Callable[[], Path]) -> Path:
    """The model, or a copy if its data is linked, as in Hugging Face's cache. ONNX refuses links.

    A link that leaves the folder in which the model really lies stays refused.
    """
    home = path.resolve().parent
    linked = any(file.is_symlink() for file in files)
    beside = all(file.parent == path.parent and file.resolve().parent == home for file in files)
    if not (linked and beside):
        return path
    folder = scratch()
    for file in (path, *files):
        shutil.copyfile(file, folder / file.name)
    return folder / path.name
