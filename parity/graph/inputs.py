"""A graph's inputs: their shapes, and the values that are put in."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Any, Literal, get_args

import numpy as np
from pydantic import BeforeValidator, Field, PlainValidator, TypeAdapter, model_validator

from parity.arrays import Array, Shape
from parity.documents.model import Model, PathText, Real, Some, Text, located, one_of, under
from parity.errors import InputError, unknown
from parity.graph.files import as_dtype, cached_tensors, decoded, stored_shapes
from parity.graph.images import Preprocess
from parity.graph.sizes import size_at
from parity.graph.values import indices, padding, strategies, stream
from parity.graph.vary import Binding
from parity.names import choose

DType = Literal[
    "float32",
    "float16",
    "float64",
    "int8",
    "uint8",
    "int16",
    "int32",
    "int64",
    "bool",
    "bfloat16",
    "float8_e4m3fn",
    "float8_e5m2",
]
GRAPH_DTYPES = ("float32", "int8", "int32")
"""Those that a graph of ops may take. The others are for saved models."""

PATTERNS = ("padding", "indices")
"""Values for masks and for positions in a table. Unlike the strategies, they suit any dtype."""

_LARGEST = 1e37


def _size(value: Any) -> Any:
    if isinstance(value, str):
        if not value.strip().isdecimal():
            return value
        value = int(value)
    if type(value) is not int or value < 0:
        raise InputError(f"a size should be a positive integer or a name from vary; got {value!r}")
    return value


def _paths(value: Any) -> Any:
    several = isinstance(value, list | tuple)
    paths = TypeAdapter(Some[PathText]).validate_python(value)
    return paths if several and len(paths) > 1 else paths[0]


_Size = Annotated[int | str, BeforeValidator(_size)]


def _batches(samples: int, shape: Shape) -> int:
    return max(-(-samples // max(shape[0] if shape else 1, 1)), 1)


def _picked(samples: int, shape: Shape, seed: int) -> Array:
    """The samples of the seed's batch. The last batch is filled up from the start."""
    rows = shape[0] if shape else 1
    return (np.arange(rows) + seed % _batches(samples, shape) * rows) % max(samples, 1)


class Picture(Preprocess):
    """Images that fill an input of four axes and 1 or 3 channels.

    Each value is ``(pixel * scale - mean) / std``, for pixels from 0 to 255. Photos are turned
    upright by their EXIF tag, and 16-bit images are reduced to 8 bits.
    """

    path: Some[PathText]
    """One file or several. They repeat to fill the batch."""

    shorthand = "path", str | list


class Input(Model):
    """One input. Drawn values depend only on the draw's seed and the input's name.

    Give at most one of ``scale``, ``uniform``, ``image`` and ``file``. If images or samples fill
    several batches, each is checked. ``values`` is one of these:

    - ``signed``, the default: standard normal, or integers from -128 to 127.
    - ``ramp``: rising evenly through the tensor from about -2 to 2. Integers count up, and wrap at
      127.
    - ``ties``: multiples of 0.5 within ±2.5, or integers from -2 to 2.
    - ``large``: normal, with a deviation of 300.
    - ``fp16_limit``: 32,768 to 65,504 in magnitude.
    - ``subnormal``: subnormal in fp16. A quarter are subnormal in float32 too.
    - ``wide_integers``: odd numbers from 2²⁴ to 2²⁶ in magnitude, which float32 has to round.
    - ``nonfinite``: normal, with one in 32 being NaN or infinite.
    - ``padding``: ones and then zeros along the last axis.
    - ``indices``: whole numbers spread evenly over ``uniform``, with both of its ends.
    """

    shape: Annotated[tuple[_Size, ...], Field(max_length=8)] = ()
    """One to five sizes, each a positive integer or a variable. A saved model may have eight, and
    sizes such as ``0`` and ``past+seq``."""
    dtype: Annotated[DType, one_of("dtype", get_args(DType))] = "float32"
    """A graph of ops takes float32, int8 and int32. The others are for saved models."""
    values: Text | None = None
    """A kind of values, or a variable that names one."""
    scale: Annotated[Real, Field(gt=0)] | None = None
    """A factor on those values."""
    uniform: tuple[Real, Real] | None = None
    """``[low, high]``: uniform values from low up to, but without, high."""
    whole: bool = False
    """Whether drawn floats are rounded down to whole numbers, as masks and positions are."""
    image: Picture | None = None
    """Images to use as the values."""
    file: Annotated[PathText | tuple[PathText, ...], PlainValidator(_paths)] | None = None
    """An npy file, or an npz file that holds this input under its name or alone, with samples along
    the first axis. With a list of files, variables take each file's sizes."""
    counts_from: Annotated[_Size | None, Field(exclude_if=lambda start: start is None)] = None
    """Fills it with positions that count up along the last axis, from this number or variable."""

    @property
    def files(self) -> tuple[str, ...]:
        """``file``, as a list."""
        return (self.file,) if isinstance(self.file, str) else self.file or ()

    @property
    def has_source(self) -> bool:
        """Whether the case says which values to put in."""
        sources = (self.values, self.scale, self.uniform, self.image, self.file)
        return any(sources) or self.counts_from is not None

    @property
    def origin(self) -> str:
        """Where the values come from, in words."""
        if self.file or self.image:
            several = f"{len(self.files):,} files" if self.file else "images"
            return f"from {self.file if isinstance(self.file, str) else several}"
        if self.counts_from is not None:
            return f"counting up from {self.counts_from}"
        if self.values == "padding":
            return "drawn like padding"
        if self.uniform:
            return (
                "drawn from "
                + "the integers in " * (self.whole or self.values == "indices")
                + "[{:g}, {:g})".format(*self.uniform)
            )
        return "drawn at random" + f" ({self.values})" * bool(self.values)

    @model_validator(mode="after")
    def _check(self) -> Input:
        if sum(map(bool, (self.scale, self.uniform, self.image, self.file))) > 1:
            raise InputError("give only one of scale, uniform, image and file")
        others = (self.values, self.scale, self.uniform, self.image, self.file)
        if self.counts_from is not None and any(others):
            raise InputError("does not go with any other source of values", ("counts_from",))
        if self.values == "indices":
            if not self.uniform:
                raise InputError("needs uniform, for the range of the table", ("values",))
        elif self.values and (self.uniform or self.image or self.file):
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
        if self.counts_from is not None:
            return self.model_copy(update={"counts_from": size_at(self.counts_from, binding)})
        if self.values is None or self.values in PATTERNS:
            return self
        with under("values"):
            named = binding.get(self.values, self.values)
            chosen = choose(f"strategy for {self.dtype}", named, list(strategies(self.dtype)))
        return self.model_copy(update={"values": chosen})

    def of_file(self, index: int) -> Input:
        """The input with just this one of its files. A lone file goes with any."""
        return self.model_copy(update={"file": self.files[index]}) if self.files[1:] else self

    def _place(self, name: str, folder: Path) -> tuple[Path, str]:
        path = located(folder, self.files[0])
        held = stored_shapes(path)
        if name not in held and len(held) != 1:
            raise InputError(f"{path}: {unknown('tensor', name, held)}")
        return path, name if name in held else next(iter(held))

    def stored(self, name: str, folder: Path) -> Array:
        """All that the first file holds for this input."""
        path, key = self._place(name, folder)
        return decoded(cached_tensors(path)[key], self.dtype)

    def stored_shape(self, name: str, folder: Path, rank: int) -> Shape:
        """Its shape there, for an input of this rank. One row may be stored without its axis."""
        path, key = self._place(name, folder)
        shape = stored_shapes(path)[key]
        return (1, *shape) if len(shape) < rank else shape

    def _samples(self, name: str, shape: Shape, folder: Path) -> Array:
        """The stored rows, checked."""
        values = self.stored(name, folder)
        rows = values[None] if values.ndim < max(len(shape), 1) else values
        if rows.shape[1:] != shape[1:] or (not len(rows) and shape[:1] != (0,)):
            raise InputError(
                f"{self.file} holds {name!r} as {list(values.shape)}, which does not fill "
                f"{list(shape)}"
            )
        held = as_dtype(rows, self.dtype)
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
        elif self.counts_from is not None:
            counted = int(self.counts_from) + np.arange(shape[-1] if shape else 1)
            values = np.broadcast_to(counted, shape or (1,)).reshape(shape).copy()
        elif self.values == "padding":
            values = padding(random, shape)
        elif self.values == "indices" and self.uniform:
            values = indices(random, shape, *map(int, self.uniform))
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
        return as_dtype(values, self.dtype)
