"""A case's choices: the combinations that always run, and seeing that none goes untested."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator, Mapping
from typing import Literal

from parity.errors import InputError
from parity.graph import vary
from parity.graph.flatten import FlatGraph
from parity.graph.resolve import Graph, resolve
from parity.graph.vary import Binding, Vary

Sweep = Literal["each", "pairs", "all"]

MAX_COMBINATIONS = 4096
MAX_EFFORT = 30_000
"""Nodes and inputs, summed over the bindings. Ten values of attributes count as one node."""


def valid_graphs(flat: FlatGraph, *, sweeps: bool) -> list[Graph]:
    """The graphs of the corners, and one for each choice. A sweep may leave corners out.

    Impossible draws are passed over in a run, so a mistyped choice would silently never be tested.
    """
    variables = flat.spec.vary
    if not variables:
        return []
    search = _Search(flat, sweeps)
    found = [] if sweeps else [search.graph(corner) for corner in search.corners]
    for name, variable in variables.items():
        for index, choice in enumerate(variable.choices or ()):
            if (name, repr(choice)) not in search.seen:
                found.append(search.holding(name, index))
    return found


class _Search:
    def __init__(self, flat: FlatGraph, sweeps: bool) -> None:
        self._flat, self._variables = flat, flat.spec.vary
        self._example = vary.example(self._variables)
        self._listed = {name: v.choices for name, v in self._variables.items() if v.choices}
        self._size = len(flat.nodes) + len(flat.spec.inputs) + flat.values // 10
        self._tried = 0
        self.corners = vary.corners(self._variables)
        self.seen = {(name, repr(self._example[name])) for name in self._listed}
        counts = [len(choices) for choices in self._listed.values()]
        self._afford(len(self.corners) + (math.prod(counts) if sweeps else sum(counts)))

    def _afford(self, bindings: int) -> None:
        if bindings * self._size > MAX_EFFORT:
            cause = f"{bindings:,} corners and choices of a graph of size {self._size:,}"
            raise InputError(f"{cause} are above the limit of {MAX_EFFORT:,} in all", ("vary",))

    def graph(self, binding: Binding) -> Graph:
        """The binding's graph. Its choices then count as seen."""
        self._tried += 1
        graph = resolve(self._flat, binding)
        self.seen.update((name, repr(binding[name])) for name in self._listed)
        return graph

    def holding(self, name: str, index: int) -> Graph:
        """A graph with this choice."""
        choice = self._listed[name][index]
        first = None
        for others in self._settings(name):
            self._afford(self._tried)
            try:
                return self.graph({**others, name: choice})
            except InputError as error:
                first = first or error
        cause = f"the choice {choice!r:.80} gives no valid graph, so it would go untested: {first}"
        raise InputError(cause, ("vary", name, "choices", index))

    def _settings(self, varied: str) -> Iterator[Binding]:
        """The other variables at the example, at the corners, and in all their combinations."""
        yield self._example
        yield from self.corners
        others = {name: choices for name, choices in self._listed.items() if name != varied}
        for picks in itertools.product(*others.values()):
            yield {**self._example, **dict(zip(others, picks, strict=True))}


def check_size(variables: Mapping[str, Vary]) -> None:
    """Raise InputError unless there is something to sweep, and not too much."""
    counts = [len(variable.choices) for variable in variables.values() if variable.choices]
    if not counts:
        raise InputError("needs a variable with a list of choices", ("sweep",))
    if math.prod(counts) > MAX_COMBINATIONS:
        cause = f"the choices have {math.prod(counts):,} combinations; the limit is "
        raise InputError(f"{cause}{MAX_COMBINATIONS:,}", ("sweep",))


def swept(
    variables: Mapping[str, Vary], sweep: Sweep, possible: Callable[[Binding], bool]
) -> list[Binding]:
    """Few possible bindings that hold each choice, each pair of choices, or all combinations.

    Variables that are ranges keep their example.
    """
    listed = {name: variable.choices for name, variable in variables.items() if variable.choices}
    together = min({"each": 1, "pairs": 2, "all": len(listed)}[sweep], len(listed))
    example = vary.example(variables)

    def bound(picks: tuple[int, ...]) -> Binding:
        return {**example, **{n: listed[n][at] for n, at in zip(listed, picks, strict=True)}}

    uncovered = {
        picks: set(itertools.combinations(enumerate(picks), together))
        for picks in itertools.product(*(range(len(choices)) for choices in listed.values()))
    }
    if sweep == "all":
        return list(filter(possible, map(bound, uncovered)))
    found = []
    while uncovered:
        best = max(uncovered, key=lambda picks: len(uncovered[picks]))
        covered = uncovered.pop(best)
        if possible(bound(best)):
            found.append(bound(best))
            uncovered = {picks: rest for picks, own in uncovered.items() if (rest := own - covered)}
    return found
