"""Combinations of a case's choices that always run."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Mapping
from typing import Literal

from parity.errors import InputError
from parity.graph import vary
from parity.graph.vary import Binding, Vary

Sweep = Literal["each", "pairs", "all"]

MAX_COMBINATIONS = 4096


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
