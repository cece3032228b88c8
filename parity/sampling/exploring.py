"""Using Hypothesis as a source of examples, and not as a test."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from hypothesis.strategies import SearchStrategy

_T = TypeVar("_T")


class Enough(BaseException):
    """Ends an exploration. Hypothesis would take an ordinary exception for a failed test."""


class _Escaping(BaseException):
    """Carries an exception past Hypothesis, which would otherwise run the example again."""


def explore(
    strategy: SearchStrategy[_T], visit: Callable[[_T], float | None], *, examples: int, seed: int
) -> None:
    """Visit up to this many examples. Later ones are steered toward the largest score returned."""
    import hypothesis

    # An explicit seed overrides the derandomisation that Hypothesis turns on in CI.
    @hypothesis.seed(seed)
    @hypothesis.settings(
        max_examples=examples,
        phases=[hypothesis.Phase.generate, hypothesis.Phase.target],
        database=None,
        deadline=None,
        verbosity=hypothesis.Verbosity.quiet,
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    @hypothesis.given(strategy)
    def each(example: _T) -> None:
        try:
            score = visit(example)
        except Exception as error:
            raise _Escaping(error) from None
        if score is not None:
            hypothesis.target(score)

    try:
        with contextlib.suppress(Enough):
            each()
    except _Escaping as escaping:
        raise escaping.args[0] from None
