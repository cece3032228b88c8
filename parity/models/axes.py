"""What a model says about its inputs' axes, and how those may be tied to each other.

A decoder's KV cache is recognised by its axis's name (past, cache), or because the graph appends to
it for an output. Ties between axes are tried until the model runs.
"""

from __future__ import annotations

import itertools
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from parity.graph.sizes import Size, terms

Ties = Mapping[str, Sequence[Size]]
"""For an axis, the other axes and the numbers whose sum it is."""

_MOST_AXES = 5  # among which sums are tried


@dataclass(frozen=True)
class Declared:
    """What a model says about one input. An open size is a name, or None if it has none."""

    shape: Sequence[Size | None] | None
    dtype: str
    appended: int | None = None
    """The axis along which the model appends to this input and gives it back, as to a KV cache."""
    ranges: Mapping[str, Sequence[int]] = field(default_factory=dict)
    """The least, usual and largest size of named axes, where the model states them."""

    @property
    def axes(self) -> dict[int, str]:
        """The name of each open axis. Axes of one name have one size."""
        sizes = enumerate(self.shape or ())
        return {axis: _name(size, axis) for axis, size in sizes if not isinstance(size, int)}

    @property
    def cache_axis(self) -> str | None:
        """The name of the axis along which it holds a decoder's earlier steps."""
        for axis, name in self.axes.items():
            named = re.search("past|cache", name, re.I) and "+" not in name and axis > 0
            if axis == self.appended or (named and "float" in self.dtype):
                return name
        return None


def opened(examples: Mapping[str, Declared], given: Collection[str]) -> dict[str, Declared]:
    """A module says nothing of its sizes. Those of the ``given`` inputs are taken to be open.

    So is another input's axis, if it has the same place and size in the example as one of those.
    """
    sizes = {pair for name in given for pair in enumerate(examples[name].shape or ())}
    return {
        name: replace(e, shape=[None if p in sizes else p[1] for p in enumerate(e.shape or ())])
        for name, e in examples.items()
    }


def _name(size: str | None, axis: int) -> str:
    """Exporters invent names such as unk__12 or ?, which say nothing about what is equal."""
    invented = not size or re.match(r"unk_|\?|None$|-1$|p2o\.|DynamicDimension", size)
    return f"axis {axis}" if invented else str(size)


def possible_ties(declared: Mapping[str, Declared]) -> Iterator[Ties]:
    """What to try in turn, until the model runs: what its names suggest, no tie, then any sum."""
    names = {name: axis for entry in declared.values() for axis, name in entry.axes.items()}
    inner = [name for name, axis in names.items() if axis]
    caches = {entry.cache_axis for entry in declared.values()}
    masks = {n for key, e in declared.items() if "mask" in key.lower() for n in e.axes.values()}
    masks -= {
        n for key, e in declared.items() if "mask" not in key.lower() for n in e.axes.values()
    }
    sums = [
        (total, pair)
        for total in inner
        if len(inner) <= _MOST_AXES and total not in caches
        for pair in itertools.combinations(sorted(inner, key=lambda n: n not in caches), 2)
        if total not in pair
    ]
    # An exporter may write "past + 1" where the model takes any number of new tokens.
    likely = [
        {total: pair}
        for total, pair in sums
        if pair[0] in caches and (total in masks or re.search(r"total|\+", total, re.I))
    ]
    written = {
        name: terms(name)
        for name in names
        if "+" in name and all(isinstance(t, int) or t in names for t in terms(name))
    }
    yield from likely
    yield from [written] if written else ()
    yield {}
    yield from ({total: pair} for total, pair in sums if {total: pair} not in likely)
