"""A graph's inputs: their shapes, and the values that are put in."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Any, Literal, get_args

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from parity.arrays import Array, Shape
from parity.documents.model import Many, Model, Real, one_of
from parity.errors import InputError
from parity.graph.images import Preprocess
from parity.graph.seeded import stream

DType = Literal["float32", "int8", "int32"]

_LARGEST = 1e37


def _size(value: Any) -> Any:
    if isinstance(value, str):
        if not value.strip().isdigit():
            return value
        value = int(value)
    if type(value) is not int or value < 1:
        raise InputError(f"a size should be a positive integer or a name from vary; got {value!r}")
    return value


class Picture(Preprocess):
    """Image files that fill the rows of an input."""

    path: Annotated[Many[str], Field(min_length=1)]

    @classmethod
    def expand(cls, data: Any) -> Any:
        return {"path": data} if isinstance(data, str | list) else data


class Input(Model):
    """One input. Floats are standard normal and integers span -128 to 127, unless told."""

    shape: Annotated[
        tuple[Annotated[int | str, BeforeValidator(_size)], ...], Field(min_length=1, max_length=5)
    ]
    dtype: Annotated[DType, one_of("dtype", get_args(DType))] = "float32"
    scale: Annotated[Real, Field(gt=0)] | None = None
    uniform: tuple[Real, Real] | None = None
    image: Picture | None = None

    @model_validator(mode="after")
    def _check(self) -> Input:
        if sum(source is not None for source in (self.scale, self.uniform, self.image)) > 1:
            raise InputError("give only one of scale, uniform and image")
        if self.uniform and self.uniform[0] >= self.uniform[1]:
            raise InputError("the range is empty: it should be [low, high)", ("uniform",))
        if max(map(abs, self.uniform or (self.scale or 0,))) > _LARGEST:
            at = ("uniform" if self.uniform else "scale",)
            raise InputError(f"should be at most {_LARGEST:g}, so that float32 holds it", at)
        if self.dtype != "float32":
            if self.scale or self.image:
                raise InputError("scale and image need a float32 input")
            limits = np.iinfo(self.dtype)
            low, high = self.uniform or (0.0, 1.0)
            if low % 1 or high % 1 or low < limits.min or high > limits.max + 1:
                raise InputError(f"should be whole numbers that fit {self.dtype}", ("uniform",))
        return self

    def values(self, name: str, shape: Shape, *, seed: int, layout: str, folder: Path) -> Array:
        """The tensor that this seed gives."""
        random = stream(seed, name)
        if self.image:
            values = self.image.batch([folder / path for path in self.image.path], shape, layout)
        elif self.dtype != "float32":
            low, high = self.uniform or (-128, 128)
            values = random.randint(int(low), int(high), shape, dtype=np.int64)
        elif self.uniform:
            low, high = self.uniform
            below_high = np.nextafter(np.float32(high), np.float32(low))
            values = np.minimum(random.uniform(low, high, shape), below_high)
        else:
            values = random.standard_normal(shape) * (self.scale or 1.0)
        return np.ascontiguousarray(values, self.dtype)
