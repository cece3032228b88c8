"""What every op defines: attributes, a shape rule, weights and a float64 reference."""

from __future__ import annotations

import re
from abc import ABC
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any, ClassVar, Literal, cast

import numpy as np

from parity.arrays import Array, Shape, Tensors
from parity.documents.model import Int, Model
from parity.errors import InputError

OPS: dict[str, type[Op]] = {}

NUMBERS = ("float32", "int32")
ANY_DTYPE = (*NUMBERS, "int8", "bool")

Domain = Literal["any", "positive", "nonzero"]
_ANYWHERE: tuple[Domain, ...] = ("any",)


@dataclass(frozen=True)
class Spec:
    """The shape and dtype of a tensor."""

    shape: Shape
    dtype: str = "float32"


@dataclass(frozen=True)
class WeightSpec:
    """A weight's shape, and one letter for each of its axes."""

    shape: Shape
    axes: str = "C"
    never_negative: bool = False


class Op(Model):
    """One operation. A subclass's fields are its attributes in a case file.

    In this package every subclass is an op, unless it is private or lists ``ABC`` as a base. A
    subclass elsewhere is one if it states ``op``.
    """

    op: ClassVar[str]
    """Its name in a case file. In this package the default is the class's name in snake case."""
    arity: ClassVar[int | None] = 1
    """The number of inputs; None stands for two or more."""
    dtypes: ClassVar[tuple[str, ...]] = ("float32",)
    """The dtypes that its inputs may have. Integers are computed exactly, and wrap around."""
    max_rank: ClassVar[int] = 5
    """The most axes that an input may have. Few of the frameworks' kernels take more."""
    ranks: ClassVar[tuple[int, ...]] = ()
    """The numbers of axes that the default ``infer`` accepts. Left empty, it accepts any."""
    domain: ClassVar[tuple[Domain, ...]] = ()
    """For each input, the values on which the op is defined. Left empty, it is ``any`` for all."""
    jumps: ClassVar[bool] = False
    """Whether the least change in a float input can change the result by a whole step."""
    own: ClassVar[Mapping[str, str]] = {}
    """The attributes that only one framework has, each with that framework."""
    layout: ClassVar[Literal["channels", "pointwise", "axes"]] = "axes"
    """How the op treats 4-D tensors.

    ``channels``: it is defined here for NCHW, and callers transpose as needed. ``pointwise``: any
    layout will do. ``axes``: its attributes count axes as the case lays them out.
    """

    @classmethod
    def __pydantic_init_subclass__(cls, **kwargs: Any) -> None:
        shared = cls.__name__.startswith("_") or ABC in cls.__bases__
        if "op" not in vars(cls) and cls.__module__.startswith(f"{__package__}.") and not shared:
            cls.op = re.sub(r"\B(?=[A-Z])", "_", cls.__name__).lower()
        if "op" in vars(cls):
            OPS[cls.op] = cls
            cls.domain = cls.domain or _ANYWHERE * (cls.arity or 2)

    def within(self, framework: str) -> Op:
        """The op as this framework defines it. Attributes that are another's own are dropped."""
        fields = type(self).model_fields
        foreign = {key: fields[key].default for key, of in self.own.items() if of != framework}
        return self.model_copy(update=foreign) if foreign else self

    def redefined(self, **private: Any) -> Op:
        """A copy with other private attributes, which hold what no case can choose."""
        copy = self.model_copy()
        for name, value in private.items():
            setattr(copy, name, value)
        return copy

    def infer(self, inputs: Sequence[Spec]) -> Spec:
        """The output's shape and dtype. Raises InputError for inputs that the op cannot take."""
        return Spec(need_rank(inputs[0], *self.ranks)) if self.ranks else inputs[0]

    def work(self, inputs: Sequence[Spec], result: Spec) -> int:
        """How many values the reference works on, where that can exceed inputs and result."""
        return 0

    def weights(self, inputs: Sequence[Spec]) -> dict[str, WeightSpec]:
        """The weights that the op needs."""
        return {}

    def seed(self, specs: dict[str, WeightSpec], random: np.random.RandomState) -> Tensors:
        """Weights that keep activations near unit size and differ from every default."""
        values = {}
        for name, spec in specs.items():
            fan_in = np.prod(
                [n for n, axis in zip(spec.shape, spec.axes, strict=True) if axis != "O"]
            )
            spread = 0.5 if name == "bias" else 1 / np.sqrt(fan_in)
            values[name] = random.standard_normal(spec.shape) * spread
        return values

    def compute(self, inputs: Sequence[Array], weights: Tensors) -> Array:
        """The reference result. Floating-point arguments arrive as float64."""
        raise NotImplementedError


class Dialectal(Op, ABC):
    """An op that keeps its attributes in every framework, and reads them as that one does."""

    _dialect: str | None = None

    def within(self, framework: str) -> Op:
        return super().within(framework).redefined(_dialect=framework)


class Along(Op, ABC):
    """An op that works along one axis, and keeps the shape."""

    axis: Int = -1

    def infer(self, inputs: Sequence[Spec]) -> Spec:
        need_axis(inputs[0], self.axis)
        return inputs[0]


class Ufunc(Op, ABC):
    """An op that NumPy has under the same name."""

    layout: ClassVar = "pointwise"

    @property
    def function(self) -> np.ufunc:
        """NumPy's function."""
        return cast(np.ufunc, getattr(np, self.op))


def need_rank(spec: Spec, *ranks: int) -> Shape:
    """Return the shape, after checking that it has one of the given ranks."""
    if len(spec.shape) not in ranks:
        wanted = " or ".join(map(str, ranks))
        raise InputError(f"needs an input with {wanted} axes, but it has {len(spec.shape)}")
    return spec.shape


def need_axis(spec: Spec, axis: int) -> int:
    """Return the axis counted from zero, after checking that the tensor has it."""
    rank = len(spec.shape)
    if not -rank <= axis < rank:
        raise InputError(f"axis {axis} is out of range for shape {list(spec.shape)}")
    return axis % rank


def need_axes(spec: Spec, axes: Iterable[int]) -> set[int]:
    """Return the axes counted from zero, after checking that each is there and named once."""
    found = [need_axis(spec, axis) for axis in axes]
    if len(set(found)) < len(found):
        raise InputError(f"axis {max(found, key=found.count)} is named twice")
    return set(found)


def need_broadcast(*shapes: Shape) -> Shape:
    """Return the shape to which these broadcast, after checking that there is one."""
    columns = [set(sizes) - {1} for sizes in zip_longest(*map(reversed, shapes), fillvalue=1)]
    if any(len(sizes) > 1 for sizes in columns):
        listed = " and ".join(str(list(shape)) for shape in shapes)
        raise InputError(f"shapes {listed} do not broadcast")
    return tuple(max(sizes, default=1) for sizes in reversed(columns))


def reduced(spec: Spec, axes: Iterable[int], *, keep: bool) -> Shape:
    """The shape without these axes, or if ``keep`` with a size of 1 on them."""
    gone = need_axes(spec, axes)
    if keep:
        return tuple(1 if axis in gone else size for axis, size in enumerate(spec.shape))
    if len(gone) == len(spec.shape):
        raise InputError(f"would leave no axis of shape {list(spec.shape)}")
    return tuple(size for axis, size in enumerate(spec.shape) if axis not in gone)


def per_channel(values: Array, like: Array) -> Array:
    """Shape a vector so that it broadcasts along axis 1 of ``like``."""
    return values.reshape(-1, *[1] * (like.ndim - 2))
