"""A graph's inputs: their shapes, and the values that are put in."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Any, Literal, get_args

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from parity.arrays import Array, Shape
from parity.documents.model import Model, PathText, Real, Some, Text, located, one_of, under
from parity.errors import InputError, unknown
from parity.graph.files import read_tensors
from parity.graph.images import Preprocess
from parity.graph.values import strategies, stream
from parity.graph.vary import Binding
from parity.names import choose

DType = Literal["float32", "float16", "float64", "int8", "uint8", "int16", "int32", "int64", "bool"]
GRAPH_DTYPES = ("float32", "int8", "int32")
"""Those that a graph of ops may take. The others are for saved models."""

_LARGEST = 1e37


def _size(value: Any) -> Any:
    if isinstance(value, str):
        if not value.strip().isdecimal():
            return value
        value = int(value)
    if type(value) is not int or value < 1:
        raise InputError(f"a size should be a positive integer or a name from vary; got {value!r}")
    return value


def _batches(samples: int, shape: Shape) -> int:
    return -(-samples // (shape[0] if shape else 1))


def _picked(samples: int, shape: Shape, seed: int) -> Array:
    """The samples of the seed's batch. The last batch is filled up from the start."""
    rows = shape[0] if shape else 1
    return (np.arange(rows) + seed % _batches(samples, shape) * rows) % samples


class Picture(Preprocess):
    """Image files that fill the rows of an input."""

    path: Some[PathText]

    shorthand = "path", str | list


class Input(Model):
    """One input. Floats are standard normal and integers span -128 to 127, unless told."""

    shape: Annotated[
        tuple[Annotated[int | str, BeforeValidator(_size)], ...], Field(max_length=8)
    ] = ()
    """Each size is a positive integer or a variable."""
    dtype: Annotated[DType, one_of("dtype", get_args(DType))] = "float32"
    values: Text | None = None
    """A strategy from ``parity.graph.values``, or a variable that names one."""
    scale: Annotated[Real, Field(gt=0)] | None = None
    """A factor on the strategy's values."""
    uniform: tuple[Real, Real] | None = None
    """``[low, high]``: uniform values from low up to, but without, high."""
    whole: bool = False
    """Whether drawn floats are rounded down to whole numbers, as masks and positions are."""
    image: Picture | None = None
    file: PathText | None = None
    """An npy file, or an npz file that holds this input under its name, or nothing else."""

    @property
    def has_source(self) -> bool:
        """Whether the case says which values to put in."""
        return bool(self.values or self.scale or self.uniform or self.image or self.file)

    @property
    def origin(self) -> str:
        """Where the values come from, in words."""
        if self.file or self.image:
            return f"from {self.file or 'images'}"
        if self.uniform:
            return (
                "drawn from "
                + "the integers in " * self.whole
                + "[{:g}, {:g})".format(*self.uniform)
            )
        return "drawn at random" + f" ({self.values})" * bool(self.values)

    @model_validator(mode="after")
    def _check(self) -> Input:
        if sum(map(bool, (self.scale, self.uniform, self.image, self.file))) > 1:
            raise InputError("give only one of scale, uniform, image and file")
        if self.values and (self.uniform or self.image or self.file):
            raise InputError("does not go with uniform, image or file", ("values",))
        if self.whole and not self.uniform:
            raise InputError("needs uniform", ("whole",))
        if self.uniform and self.uniform[0] >= self.uniform[1]:
            raise InputError("the range is empty: it should be [low, high)", ("uniform",))
        if max(map(abs, self.uniform or (self.scale or 0,))) > _LARGEST:
            at = ("uniform" if self.uniform else "scale",)
            raise InputError(f"should be at most {_LARGEST:g}, so that float32 holds it", at)
        if "float" not in self.dtype:
            if self.scale or (self.image and self.dtype != "uint8"):
                raise InputError("scale and image need a float32 input")
            least, most = self._limits
            low, high = self.uniform or (0.0, 1.0)
            if low % 1 or high % 1 or low < least or high > most + 1:
                raise InputError(f"should be whole numbers that fit {self.dtype}", ("uniform",))
        return self

    @property
    def _limits(self) -> tuple[int, int]:
        if self.dtype == "bool":
            return 0, 1
        return int(np.iinfo(self.dtype).min), int(np.iinfo(self.dtype).max)

    def bound(self, binding: Binding) -> Input:
        """The input with the strategy that this binding gives it."""
        if self.values is None:
            return self
        with under("values"):
            named = binding.get(self.values, self.values)
            chosen = choose(f"strategy for {self.dtype}", named, list(strategies(self.dtype)))
        return self.model_copy(update={"values": chosen})

    def stored(self, name: str, folder: Path) -> Array:
        """All that ``file`` holds for this input."""
        path = located(folder, str(self.file))
        tensors = read_tensors(path)
        if name not in tensors and len(tensors) != 1:
            raise InputError(f"{path}: {unknown('tensor', name, tensors)}")
        return tensors[name] if name in tensors else next(iter(tensors.values()))

    def _samples(self, name: str, shape: Shape, folder: Path) -> Array:
        """The stored rows, checked. One row may be stored without its axis."""
        values = self.stored(name, folder)
        rows = values[None] if values.ndim < max(len(shape), 1) else values
        if rows.shape[1:] != shape[1:] or not len(rows):
            raise InputError(
                f"{self.file} holds {name!r} as {list(values.shape)}, which does not fill "
                f"{list(shape)}"
            )
        with np.errstate(all="ignore"):
            held = rows.astype(self.dtype)
        same = np.isfinite(held) == np.isfinite(rows) if "float" in self.dtype else held == rows
        if not same.all():
            raise InputError(f"{self.file} holds values of {name!r} that do not fit {self.dtype}")
        return held

    def batches(self, name: str, shape: Shape, folder: Path) -> int:
        """How many tensors of this shape it takes to use every stored row or image."""
        count = len(self.image.path) if self.image else 1
        if self.file:
            count = len(self._samples(name, shape, folder))
        return _batches(count, shape)

    def tensor(self, name: str, shape: Shape, *, seed: int, layout: str, folder: Path) -> Array:
        """The tensor that this seed gives. Of stored rows or images, it picks the batch."""
        random = stream(seed, name)
        if self.image:
            paths = [
                located(folder, self.image.path[row])
                for row in _picked(len(self.image.path), shape, seed)
            ]
            values = self.image.batch(paths, shape, layout)
        elif self.file:
            samples = self._samples(name, shape, folder)
            values = samples[_picked(len(samples), shape, seed)].reshape(shape)
        elif self.values:
            values = strategies(self.dtype)[self.values](random, shape) * (self.scale or 1)
        elif "float" not in self.dtype:
            least, most = self._limits
            low, high = self.uniform or ((-128, 128) if least else (0, most + 1))
            values = random.randint(int(low), int(high), shape, dtype=np.int64)
        elif self.uniform:
            low, high = self.uniform
            below_high = np.nextafter(np.float32(high), np.float32(low))
            values = np.minimum(random.uniform(low, high, shape), below_high)
            values = np.floor(values) if self.whole else values
        else:
            values = random.standard_normal(shape) * (self.scale or 1.0)
        with np.errstate(over="ignore"):
            return np.asarray(values, self.dtype, order="C")
