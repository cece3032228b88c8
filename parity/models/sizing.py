"""Giving each open axis of a saved model a size, a variable or a sum of those."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from parity.case.schema import Case
from parity.errors import InputError, unknown
from parity.graph.inputs import Input
from parity.graph.sizes import Size, added, size_at, terms
from parity.graph.vary import Vary
from parity.models.axes import Declared, Ties

_NEW_TOKENS = Vary(min=1, max=16, example=5)
_CACHED, _MOST_CACHED = 7, 32


@dataclass(frozen=True)
class Guesses:
    """What to assume where neither the case nor its files tell."""

    batch: Vary
    sizes: tuple[int, int]
    """For an input's first open axis after the batch, and for its later ones."""
    ties: Ties
    least_cached: int
    """How short a decoder's cache may be."""


def example_flags(declared: Mapping[str, Declared]) -> str:
    """The options that would state every open shape. One does for inputs with the same axes."""
    flags, covered = [], set[str]()
    for name, entry in declared.items():
        if entry.shape is None:
            flags.append(f"--shape {name}=1,3,224,224")
        elif not covered.issuperset(entry.axes.values()):
            covered.update(axis for axis in entry.axes.values() if " " not in axis)
            sizes = (str(size) if isinstance(size, int) else "SIZE" for size in entry.shape)
            flags.append(f"--shape {name}={','.join(sizes)}")
    return " ".join(flags)


def spelled(size: Size, variables: Mapping[str, Vary]) -> str:
    """Such as ``3`` or ``1..8``."""
    ends = (size_at(size, {n: v.ends[end] for n, v in variables.items()}) for end in (0, 1))
    return "..".join(dict.fromkeys(map(str, ends)))


class Sizer:
    """What the case states comes first, then the files' sizes, then the guesses."""

    def __init__(
        self,
        case: Case,
        given: Mapping[str, Input],
        declared: Mapping[str, Declared],
        guesses: Guesses,
    ) -> None:
        self._folder, self._given, self._declared = case.folder, given, declared
        self._guesses, self._ties = guesses, guesses.ties
        self._caches = {entry.cache_axis for entry in declared.values()}
        self._axes: dict[str, Size] = {}
        self._like: dict[tuple[int, tuple[int, ...]], Size] = {}
        """By an axis and its sizes in the files, since those go together whatever their names."""
        self._guessed: set[str] = set()
        self.vary = dict(case.vary)
        self._shapes: dict[str, Sequence[Size]] = {
            name: self._stated(name, entry.shape)
            for name, entry in given.items()
            if "shape" in entry.model_fields_set
        }
        for name, entry in given.items():
            if entry.file and name not in self._shapes:
                self._shapes[name] = self._stated(name, self._stored(name))
        missing = {n: e for n, e in declared.items() if n not in self._shapes and e.shape is None}
        if missing:
            raise InputError(
                f"the model does not state the shape of {', '.join(map(repr, missing))}; give it "
                f"with the real sizes, as in: {example_flags(missing)}"
            )

    def shape(self, name: str) -> list[Size]:
        """The input's sizes, in terms of ``vary``."""
        entry = self._declared[name]
        if name in self._shapes:
            return [self._resolved(size) for size in self._shapes[name]]
        return [
            size if isinstance(size, int) else self._size(entry.axes[axis])
            for axis, size in enumerate(entry.shape or ())
        ]

    def _stated(self, name: str, shape: Sequence[Size]) -> Sequence[Size]:
        """Check a shape against the model's, and note what it says about the model's axes."""
        entry = self._declared[name]
        if entry.shape is None:
            return shape
        fits = len(shape) == len(entry.shape) and all(
            not isinstance(theirs, int) or theirs == ours
            for ours, theirs in zip(shape, entry.shape, strict=True)
        )
        if not fits:
            wanted = ", ".join(str(s) if isinstance(s, int) else "any" for s in entry.shape)
            sizes = ", ".join(spelled(size, self.vary) for size in shape)
            stacked = self._given[name].file and len(shape) == len(entry.shape) + 1
            advice = "; if the file stacks whole batches, join them with numpy.concatenate instead"
            cause = f"the model takes {name!r} as [{wanted}], not as [{sizes}]"
            raise InputError(cause + advice * bool(stacked))
        for axis, own in entry.axes.items():
            self._axes.setdefault(own, shape[axis])
        for axis, stored in enumerate(self._in_files(name) if self._given[name].file else ()):
            if axis < len(shape):
                self._like.setdefault((axis, stored), shape[axis])
        return shape

    def _in_files(self, name: str) -> list[tuple[int, ...]]:
        """For each axis of the input, its size in each file."""
        own, rank = self._given[name], len(self._declared[name].shape or ())
        files = map(own.of_file, range(len(own.files)))
        shapes = [file.stored_shape(name, self._folder, rank) for file in files]
        for path, shape in zip(own.files, shapes, strict=True):
            if len(shape) != len(shapes[0]):
                raise InputError(
                    f"{path} holds {name!r} as {list(shape)}, but {own.files[0]} as {[*shapes[0]]}"
                )
        return [*zip(*shapes, strict=True)]

    def _stored(self, name: str) -> list[Size]:
        entry, shape = self._declared[name], list[Size]()
        for axis, sizes in enumerate(self._in_files(name)):
            own = entry.axes.get(axis, "")
            if not axis and entry.shape and isinstance(entry.shape[0], int):
                shape.append(entry.shape[0])  # a file may hold several batches
            elif own in self._ties and own not in self._axes:
                shape.append("+".join(map(_quoted, self._ties[own])))
            elif (axis, sizes) in self._like:
                shape.append(self._like[axis, sizes])
            elif own in self._axes and not own.startswith("axis "):
                shape.append(self._axes[own])
            elif len(set(sizes)) == 1 or (entry.shape and not own):
                shape.append(sizes[0])
            else:
                found = Vary(min=min(sizes), max=max(sizes), example=sizes[0])
                shape.append(self._variable(own if axis else "batch", found))
        return shape

    def _resolved(self, size: Size) -> Size:
        """A sum's terms are variables of the case, or else axes of the model."""
        if "+" not in str(size):
            return size
        axes = {_quoted(n): n for entry in self._declared.values() for n in entry.axes.values()}
        found = []
        for term in terms(size):
            if isinstance(term, int) or (term in self.vary and term not in axes):
                found.append(term)
            elif term not in axes:
                raise InputError(f"in {size}: {unknown('axis', term, {*axes, *self.vary})}")
            elif "+" in str(self._axes.get(axes[term], "")):
                raise InputError(f"in {size}: {term} is a sum itself")
            else:
                found.append(self._size(axes[term], in_sum=True))
        return added(found)

    def _size(self, axis: str, *, in_sum: bool = False) -> Size:
        if axis not in self._axes:
            self._axes[axis] = self._guess(axis, in_sum)
        return self._resolved(self._axes[axis])

    def _guess(self, axis: str, in_sum: bool) -> Size:
        if axis in self._ties:
            return "+".join(map(_quoted, self._ties[axis]))
        for total, parts in self._ties.items():
            rest = [self._axes.get(p) if isinstance(p, str) else p for p in parts if p != axis]
            known = [size for size in (self._axes.get(total), *rest) if isinstance(size, int)]
            if axis in parts and len(known) == len(parts):
                return max(known[0] - sum(known[1:]), 0)
        for entry in self._declared.values():
            if axis in entry.ranges:
                least, usual, most = entry.ranges[axis]
                return self._variable(axis, Vary(min=least, max=most, example=usual))
        if axis in self._caches:
            cached = Vary(min=self._guesses.least_cached, max=_MOST_CACHED, example=_CACHED)
            return self._variable("past", cached)
        if in_sum or any(axis in parts for parts in self._ties.values()):
            return self._variable("seq", _NEW_TOKENS)
        own = next(e.axes for e in self._declared.values() if axis in e.axes.values())
        if own.get(0) != axis:
            guessed = [name for name in own.values() if name in self._guessed]
            self._guessed.add(axis)
            return self._guesses.sizes[bool(guessed)]
        if len(self._guesses.batch.values) == 1:
            return 1
        self.vary.setdefault("batch", self._guesses.batch)
        return "batch"

    def _variable(self, wanted: str, variable: Vary) -> str:
        name = wanted.replace(" ", "") if re.fullmatch(r"[A-Za-z][\w ]*", wanted, re.A) else "size"
        while name in self.vary:
            name += "_"
        self.vary[name] = variable
        return name


def _quoted(axis: Size) -> str:
    """An axis's name as it can stand in a sum."""
    return re.sub(r"\W", "", str(axis))
