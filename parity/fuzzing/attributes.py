"""Drawing an op's attributes: by their name where they depend on the shape, or else by type."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol, TypeVar, get_args, get_origin

from parity.arrays import Shape
from parity.graph.ops import Op

_T = TypeVar("_T")

_NEVER = frozenset({"gain"})  # it changes the seeded weights, and not the op
_WIDTHS = (1, 2, 3, 4, 6, 8, 8, 16, 32, 64)
_REALS = (0.5, 0.1, 2.0, -1.0, 0.0, 1.0, 1.5, 3.0, -0.25, 6.0)


class Pick(Protocol):
    """The generator's only source of chance. Earlier options are simpler."""

    def __call__(self, options: Sequence[_T], /) -> _T: ...


@dataclass
class _Site:
    """The node whose attributes are being drawn, and the ways to draw values that suit it."""

    pick: Pick
    shape: Shape
    """The first operand, as the op's definition sees it."""
    chosen: dict[str, Any] = field(default_factory=dict)

    def pair(self, options: Sequence[Any]) -> Any:
        return self.pick(options) if self.pick((1, 1, 0)) else self.some(options, 2)

    def some(self, options: Sequence[Any], count: int) -> list[Any]:
        return [self.pick(options) for _ in range(count)]

    def axis(self) -> int:
        axes: list[int] = [*range(len(self.shape)), *range(-len(self.shape), 0)]
        return self.pick(axes)

    def axes(self) -> list[int]:
        rank = len(self.shape)
        return [*{axis % rank: axis for axis in (self.axis() for _ in range(rank))}.values()][
            : self.pick((1, 1, 2, 3))
        ]

    @property
    def length(self) -> int:
        """The size of the axis that has been chosen."""
        return int(self.shape[self.chosen.get("axis", 0)])

    def divisor(self, number: int) -> int:
        return self.pick([d for d in range(2, number + 1) if number % d == 0] or [1])

    def padding(self) -> Any:
        count = self.pick((1, 1, 0, 0, 2, 4))
        amounts = self.some((1, 2) if count == 1 else (0, 1, 2), count)
        return "same" if not count else amounts[0] if count == 1 else amounts

    def reshaped(self) -> list[int]:
        kept = self.pick(range(len(self.shape)))
        lead = [self.pick((0, size)) for size in self.shape[:kept]]
        return [*lead, *self.pick(([-1], [-1, self.divisor(self.shape[-1])], [1, -1], [-1, 1]))]


_BY_NAME: Mapping[str, Callable[[_Site], Any]] = {
    "axes": _Site.axes,
    "axis": _Site.axis,
    "beta": lambda s: s.pick((0.5, 1.0, 0.75)),
    "block_size": lambda s: s.pick((2, 3, 4)),
    "dilation": lambda s: s.pair((2, 1, 3)),
    "epsilon": lambda s: s.pick((1e-3, 1e-6, 0.1, 1e-9)),
    "filters": lambda s: s.pick((*_WIDTHS, *s.shape[1:2] * 5)),
    "groups": lambda s: s.divisor(s.shape[min(1, len(s.shape) - 1)]),
    "index": lambda s: s.pick(range(s.chosen.get("parts", 2))),
    "indices": lambda s: s.some(range(-s.length, s.length), s.pick((1, 2, 3, 5))),
    "k": lambda s: s.pick(range(1, s.shape[-1] + 1)),
    "kernel": lambda s: s.pair((1, 2, 2, 3, 3, 4, 5)),
    "order": lambda s: [*s.pick([*itertools.permutations(range(len(s.shape)))])],
    "output_padding": lambda s: s.pair((1, 0, 2)),
    "output_size": lambda s: [n * s.pick((2, 1, 3)) + s.pick((0, 1, 2)) for n in s.shape[2:]],
    "padding": _Site.padding,
    "pads": lambda s: s.some((0, 1, 2, 3), 4),
    "parts": lambda s: s.divisor(s.length),
    "repeats": lambda s: s.some((1, 1, 2, 3), len(s.shape)),
    "scale": lambda s: s.pair((2, 0.5, 1.5, 3, 0.75, 1.3, 2.5)),
    "shape": _Site.reshaped,
    "size": lambda s: s.pair(range(1, 15)),
    "start": lambda s: s.pick(range(-s.length - 1, s.length + 1)),
    "step": lambda s: s.pick((2, -1, 3, -2)),
    "stop": lambda s: s.pick(range(-s.length - 1, s.length + 2)),
    "stride": lambda s: s.pair((1, 2, 2, 3, 4)),
    "units": lambda s: s.pick(_WIDTHS),
}


def _options(annotation: Any) -> Sequence[Any]:
    if get_origin(annotation) is Literal:
        return get_args(annotation)
    plain: Mapping[Any, Sequence[Any]] = {bool: (False, True), int: (1, 2, 3), float: _REALS}
    if annotation in plain:
        return plain[annotation]
    if annotation is type(None):
        return (None,)
    return [option for member in get_args(annotation) for option in _options(member)]


def drawn_fields(op: type[Op], framework: str) -> list[str]:
    """The attributes that mean something in this framework."""
    fields = (name for name in op.model_fields if name not in _NEVER)
    return [name for name in fields if op.own.get(name, framework) == framework]


def draw_attributes(pick: Pick, op: type[Op], shape: Shape, framework: str) -> dict[str, Any]:
    """Attributes that may or may not fit. Half of the optional ones are left unset."""
    site = _Site(pick, shape)
    for name in drawn_fields(op, framework):
        info = op.model_fields[name]
        if name not in _BY_NAME:
            others = [option for option in _options(info.annotation) if option != info.default]
            if info.is_required() or pick((0, 1, 1) if len(others) > 2 else (0, 1)):
                site.chosen[name] = pick(others)
        elif info.is_required() or pick((0, 1)):
            site.chosen[name] = _BY_NAME[name](site)
    return site.chosen
