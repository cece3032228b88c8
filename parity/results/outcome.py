"""The verdict on one set of inputs, and the errors by which a stage tells that it has failed."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from parity.environments.worker import TimeLimitError, WorkerError
from parity.errors import EmulationError, ParityError
from parity.names import FAILURES, Check, Stage, Verdict
from parity.numerics.compare import Mismatch
from parity.numerics.metrics import Metrics
from parity.numerics.picture import Picture
from parity.precisions import Precision
from parity.results.baseline import Baseline
from parity.results.blocks import Blocks
from parity.results.cause import Cause


@dataclass(frozen=True)
class Outcome:
    """The verdict on one set of inputs. An item's result sums up several."""

    verdict: Verdict
    stage: Stage | None = None
    """The stage to blame."""
    cause: Cause | None = None
    mismatch: Mismatch | None = None
    metrics: Mapping[str, Metrics] = field(default_factory=dict)
    picture: Picture | None = None
    notes: tuple[str, ...] = ()
    compared: bool = False
    """Whether the target ran and its result was compared."""
    checks: tuple[Check, ...] = ()
    """The checks of the engine against itself that applied and passed."""
    baseline: Baseline | None = None
    blocks: Blocks | None = None
    drowned: Mapping[str, tuple[Cause, float]] = field(default_factory=dict)
    """The outputs that passed only since their noise is about as large as their values."""
    noise_ratio: float | None = None
    """The target's error, over the error of the emulated precision."""
    resembles: Precision | None = None
    """Another precision than the one asked for, which explains the error."""
    alternative: str | None = None
    """The name of the engine's alternative form, if it is that one which failed."""

    @property
    def failed(self) -> bool:
        """Whether something is wrong."""
        return self.verdict in FAILURES

    @property
    def message(self) -> str:
        """The cause, the output that is wrong and the notes, for people."""
        wrong = self.mismatch and f"output {self.mismatch.output!r}: {self.mismatch.message}"
        return "\n".join(str(line) for line in (self.cause, wrong, *self.notes) if line)

    def noting(self, *lines: str) -> Outcome:
        """The same, with more lines in its message."""
        return replace(self, notes=(*self.notes, *lines))

    @property
    def used(self) -> float:
        """The largest share of its tolerance that any output used."""
        return max((entry.used for entry in self.metrics.values()), default=0.0)


class StageError(ParityError):
    """A stage raised or crashed."""

    def __init__(self, stage: Stage, cause: Cause | str) -> None:
        self.stage = stage
        self.cause = cause if isinstance(cause, Cause) else Cause(kind="error", detail=cause)
        super().__init__(str(self.cause))

    @property
    def outcome(self) -> Outcome:
        """The verdict that it amounts to."""
        return Outcome("error", self.stage, self.cause)


class HangError(TimeLimitError):
    """A stage timed out. Unlike a StageError, no known fault or earlier stage accounts for it."""

    def __init__(self, stage: Stage, error: TimeLimitError) -> None:
        super().__init__(error.reason, error.log)
        cause = Cause(kind="timeout", detail=error.reason, log=error.log)
        self.outcome = Outcome("error", stage, cause)


@contextmanager
def stage(name: Stage) -> Iterator[None]:
    """Blame this stage for a worker's failure."""
    try:
        yield
    except (WorkerError, EmulationError) as error:
        raise StageError(name, Cause.of(error)) from None
    except TimeLimitError as error:
        if name == "export" or isinstance(error, HangError):  # exports wait on disks and imports
            raise
        raise HangError(name, error) from None
