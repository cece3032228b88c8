"""Choosing the inputs that an item is checked on, and making a failing one smaller.

Hypothesis draws the shapes, but a failure is shrunk here. Hypothesis shrinks only what it
generated, while most failures show first at the example or a corner, and it knows no cap on builds.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from parity.arrays import digest
from parity.errors import InputError, unknown
from parity.graph import vary
from parity.graph.vary import Binding, Vary
from parity.sampling.exploring import Enough, explore

if TYPE_CHECKING:
    from hypothesis.strategies import SearchStrategy

_SHRINK_STEPS = 60


@dataclass(frozen=True)
class Draw:
    """A value for each variable, and the seed of the inputs' values."""

    binding: Binding
    seed: int = 0

    def __str__(self) -> str:
        pairs = {**self.binding, "seed": self.seed}
        return ",".join(f"{name}={_spelled(value)}" for name, value in pairs.items())

    @classmethod
    def parse(cls, text: str, variables: Mapping[str, Vary]) -> Draw:
        """Read what ``str`` writes. A variable that is left out takes its example."""
        binding, seed = dict(vary.example(variables)), 0
        for part in text.split(","):
            name, _, word = map(str.strip, part.partition("="))
            if name == "seed":
                if not word.isdecimal():
                    raise InputError(f"the draw's seed should be a whole number; got {word!r}")
                seed = int(word)
            elif name not in variables:
                raise InputError(unknown("variable", name, [*variables, "seed"]))
            else:
                binding[name] = _value(name, word, variables[name])
        return cls(binding, seed)


def _spelled(value: Any) -> str:
    return "x".join(map(_spelled, value)) if isinstance(value, list | tuple) else str(value)


def _value(name: str, word: str, variable: Vary) -> Any:
    if word.removeprefix("-").isdecimal() and int(word) in variable.values:
        return int(word)
    for choice in variable.choices or ():
        if _spelled(choice) == word:
            return choice
    raise InputError(f"{word!r} is not a possible value of {name}")


def fixed_draws(variables: Mapping[str, Vary]) -> list[Draw]:
    """The example, then the corners."""
    example = vary.example(variables)
    return [Draw(example), *(Draw(c) for c in vary.corners(variables) if c != example)]


def _bindings(variables: Mapping[str, Vary]) -> SearchStrategy[Binding]:
    from hypothesis import strategies

    positions = {name: strategies.integers(0, len(v.values) - 1) for name, v in variables.items()}
    return strategies.fixed_dictionaries(positions).map(
        lambda drawn: {name: variables[name].values[drawn[name]] for name in variables}
    )


def steer(
    variables: Mapping[str, Vary], count: int, *, seed: int, used: Callable[[Draw], float]
) -> None:
    """Call ``used`` on ``count`` draws, which Hypothesis moves toward its largest result."""
    scores: dict[str, tuple[float, Binding]] = {}

    def score(binding: Binding) -> float:
        if (key := vary.describe(binding)) not in scores:
            if len(scores) == count:
                raise Enough
            scores[key] = used(Draw(binding, _value_seed(seed, key))), binding
        return scores[key][0]

    explore(_bindings(variables), score, examples=count, seed=seed)
    # With fewer shapes than draws, the worst is used again with other values.
    _, worst = max(scores.values(), key=lambda entry: entry[0])
    for index in range(len(scores), count):
        used(Draw(worst, _value_seed(seed, -index)))


def _value_seed(*key: object) -> int:
    return int(digest(*key), 16) % 10**9 + 1


def random_draws(
    variables: Mapping[str, Vary], count: int, *, seed: int, possible: Callable[[Binding], bool]
) -> list[Draw]:
    """Up to ``count`` new draws from Hypothesis, for which the graph's shapes work out."""
    found: list[Draw] = []
    taken = fixed_draws(variables)
    met = {repr(draw.binding) for draw in taken}

    def collect(binding: Binding) -> None:
        if (text := repr(binding)) not in met and possible(binding):
            met.add(text)
            found.append(Draw(binding))

    if variables and count:
        key = int(digest(seed, list(variables)), 16)
        explore(_bindings(variables), collect, examples=count + min(3 * count, 30) + 8, seed=key)
    # Hypothesis starts with its simplest values, which the corners cover. With fewer shapes than
    # draws, the shapes are used again with other values.
    shapes = found[-count:] if len(found) >= count else [*found, *taken]
    return [
        Draw(shapes[index % len(shapes)].binding, _value_seed(seed, index))
        for index in range(count)
    ]


def shrink(draw: Draw, variables: Mapping[str, Vary], fails: Callable[[Draw], bool]) -> Draw:
    """A simpler draw that still fails.

    Hypothesis shrinks only what it generated itself, and knows no cap on builds, whereas most
    failures show first at the example or at a corner. So each variable is lowered here in turn.
    """
    tried = {str(draw)}

    def attempt(changes: Binding, seed: int | None = None) -> bool:
        nonlocal draw
        candidate = Draw({**draw.binding, **changes}, draw.seed if seed is None else seed)
        if str(candidate) in tried or len(tried) > _SHRINK_STEPS:
            return False
        tried.add(str(candidate))
        if not fails(candidate):
            return False
        draw = candidate
        return True

    attempt({name: variable.values[0] for name, variable in variables.items()})
    attempt({}, seed=0)
    before = None
    while before != draw:
        before = draw
        for name, variable in variables.items():
            values = variable.values
            low, high = 0, values.index(draw.binding[name])
            while low < high:  # the simplest few first, since faults often go by parity
                middle = low if low < 3 else (low + high) // 2
                low, high = (low, middle) if attempt({name: values[middle]}) else (middle + 1, high)
    return draw
