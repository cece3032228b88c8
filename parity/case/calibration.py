"""The data on which quantisation is calibrated. It is never the data that is judged."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated, get_args

import numpy as np
from pydantic import Field

from parity.arrays import Array, Tensors
from parity.documents.model import PathText, Positive, Real, located, one_of
from parity.environments.store import file_hash
from parity.errors import InputError, UnsupportedError, unknown
from parity.graph.files import as_dtype, decoded, read_tensors, tensor_files
from parity.graph.images import Preprocess, image_paths
from parity.graph.resolve import Graph
from parity.names import Method

SEEDED_BATCHES = 8
_MAX_BATCHES = 10_000


class Calibration(Preprocess):
    """The samples from which int8 and fp8 take their ranges. They are never the judged inputs.

    A file of tensors holds each input under its name, or the only input alone, with samples along
    the first axis. A folder is read with its subfolders, in order of name, without hidden files. A
    list has one path on each line, from the list's own folder; blank and ``#`` lines are skipped.
    Images are prepared like the input's own, apart from what is set here.
    """

    data: PathText | None = None
    """An npy, npz or safetensors file, an image, a folder of either, or a text file that lists
    images. Without it the samples are seeded; but if the inputs come from images or files,
    quantised tests are then ``unsupported``."""
    batches: Annotated[Positive, Field(le=_MAX_BATCHES)] | None = None
    """The most batches to use. The default is 8 if they are seeded, and otherwise all. The last one
    is filled up from the start."""
    method: Annotated[Method, one_of("method", get_args(Method))] = "max"
    """How a range is picked. ``entropy`` takes the one with the least Kullback-Leibler divergence,
    and clips at most 1% of the non-zero values."""
    percentile: Annotated[Real, Field(gt=0, le=100)] = 99.99
    """For ``percentile``: the share of the non-zero magnitudes that is not clipped."""

    shorthand = "data", str

    def check_source(self, graph: Graph) -> None:
        """Refuse data that is missing or does not fit, without decoding any image."""
        if self.data is not None and (files := tensor_files(self._path(graph))):
            self._from_tensors(graph, files)
        elif self.data is not None:
            self._images(graph)

    def samples(self, graph: Graph, seeded: int = SEEDED_BATCHES) -> list[Tensors]:
        """Batches that have the shapes of the graph's inputs; without data, ``seeded`` of them."""
        if self.data is None:
            if any(entry.file for entry in graph.spec.inputs.values()):
                raise UnsupportedError("inputs from a file need other data under calibration")
            if any(entry.image for entry in graph.spec.inputs.values()):
                raise UnsupportedError("an image input needs other images under calibration")
            # Judged inputs have seeds from 0 up.
            return [graph.feeds(-1 - index) for index in range(self.batches or seeded)]
        if files := tensor_files(self._path(graph)):
            return self._from_tensors(graph, files)
        name, paths = self._images(graph)
        own = graph.spec.inputs[name].image
        options = {key: getattr(own or self, key) for key in Preprocess.model_fields}
        options |= {key: getattr(self, key) for key in self.model_fields_set & set(options)}
        shape, preprocess = graph.tensors[name].shape, Preprocess(**options)
        return [
            {
                name: _contiguous(
                    preprocess.batch([paths[i] for i in rows], shape, graph.spec.layout)
                )
            }
            for rows in self._groups(len(paths), shape[0])
        ]

    def _path(self, graph: Graph) -> Path:
        return located(graph.spec.folder, str(self.data))

    def _groups(self, samples: int, rows: int) -> list[Array]:
        """The samples of each batch. The last batch is filled up from the start."""
        starts = range(0, samples, rows)[: self.batches]
        return [np.arange(start, start + rows) % samples for start in starts]

    def _from_tensors(self, graph: Graph, files: list[Path]) -> list[Tensors]:
        judged = {file for entry in graph.spec.inputs.values() for file in entry.files}
        _refuse_judged(files, judged, graph.spec.folder, "data")
        parts, columns = [_stored(graph, path) for path in files], {}
        for name in graph.spec.inputs:
            held = np.concatenate([part[name] for part in parts])
            groups = self._groups(len(held), graph.tensors[name].shape[0])
            columns[name] = [held[rows] for rows in groups]
        if len({len(batches) for batches in columns.values()}) > 1:
            raise InputError(f"{self._path(graph)}: the inputs have different numbers of samples")
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]

    def _images(self, graph: Graph) -> tuple[str, list[Path]]:
        paths = image_paths(self._path(graph))
        if len(graph.spec.inputs) != 1:
            raise InputError("images can calibrate only a graph with one input; use an npz file")
        ((name, entry),) = graph.spec.inputs.items()
        if entry.dtype != "float32":
            raise InputError(f"images need a float32 input, but {name!r} is {entry.dtype}")
        self.check(graph.tensors[name].shape, graph.spec.layout)
        _refuse_judged(paths, entry.image.path if entry.image else (), graph.spec.folder, "image")
        return name, paths


def _refuse_judged(paths: Sequence[Path], judged: Iterable[str], folder: Path, what: str) -> None:
    """Refuse a file with the same bytes as a judged one."""
    others = [located(folder, file) for file in judged]
    sizes = {other.stat().st_size for other in others}
    alike = [path for path in paths if path.is_file() and path.stat().st_size in sizes]
    hashes = {*map(file_hash, others)} if alike else set()
    for path in alike:
        if file_hash(path) in hashes:
            raise InputError(f"{path} is the {what} being judged, so it cannot calibrate")


def _stored(graph: Graph, path: Path) -> Tensors:
    """The samples that one file holds of each input."""
    stored, inputs, found = read_tensors(path), graph.spec.inputs, {}
    if len(stored) == len(inputs) == 1:
        stored = dict(zip(inputs, stored.values(), strict=True))
    for name in inputs:
        if name not in stored:
            raise InputError(f"{path}: {unknown('tensor', name, stored)}")
        spec = graph.tensors[name]
        values = decoded(stored[name], spec.dtype)
        rows = values[None] if values.ndim < max(len(spec.shape), 1) else values
        if rows.shape[1:] != spec.shape[1:] or not len(rows):
            raise InputError(
                f"{path}: {name!r} has shape {list(values.shape)}, but samples of "
                f"{list(spec.shape[1:])} along its first axis are needed"
            )
        if not np.isfinite(rows).all():
            raise InputError(f"{path}: {name!r} holds NaN or infinity")
        found[name] = held = as_dtype(rows, spec.dtype)
        if not (np.isfinite(held) if "float" in spec.dtype else held == rows).all():
            raise InputError(f"{path}: {name!r} holds values that do not fit {spec.dtype}")
    return found


def _contiguous(values: Array) -> Array:
    return np.ascontiguousarray(values, np.float32)
