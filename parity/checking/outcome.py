"""What came of putting one draw down the chain."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from parity.arrays import Tensors
from parity.environments.worker import TimeLimitError, WorkerError
from parity.errors import EmulationError, ParityError
from parity.names import Precision, Stage, Verdict
from parity.numerics.compare import Comparison, Departure
from parity.numerics.metrics import Metrics
from parity.numerics.picture import Picture, picture


@dataclass(frozen=True)
class Outcome:
    """One draw's verdict."""

    verdict: Verdict
    stage: Stage | None = None
    message: str = ""
    metrics: Mapping[str, Metrics] = field(default_factory=dict)
    departure: Departure | None = None
    compared: bool = False
    """Whether the target ran and its result was compared."""
    noise_ratio: float | None = None
    """The target's error, over the error of the emulated precision."""
    resembles: Precision | None = None
    """A coarser precision that explains the error."""
    picture: Picture | None = None
    general: bool = False
    """Whether the general kernels failed, in an engine that also has specialised ones."""

    @property
    def failed(self) -> bool:
        """Whether something is wrong."""
        return self.verdict in ("mismatch", "error", "fallback")

    def noting(self, line: str, *, resembles: Precision | None = None) -> Outcome:
        """The same, with one more line in its message."""
        message = f"{self.message}\n{line}".strip()
        return replace(self, message=message, resembles=resembles or self.resembles)

    @property
    def used(self) -> float:
        """The largest share of its tolerance that any output used."""
        return max((entry.used for entry in self.metrics.values()), default=0.0)

    @property
    def max_abs(self) -> float:
        """The largest error in any output."""
        return max((entry.max_abs for entry in self.metrics.values()), default=0.0)


@dataclass(frozen=True)
class Compared(Comparison):
    """A comparison, with the tensors that were compared."""

    got: Tensors = field(default_factory=dict)
    want: Tensors = field(default_factory=dict)


def mismatch(stage: Stage, what: str, comparison: Comparison, *, compared: bool) -> Outcome:
    """The outcome for a comparison that has a departure."""
    found = comparison.departure
    assert found is not None
    message = f"{what}\noutput {found.output!r}: {found.message}"
    drawn = None
    if isinstance(comparison, Compared) and found.output in comparison.got:
        drawn = picture(comparison.got[found.output], comparison.want[found.output])
    return Outcome("mismatch", stage, message, comparison.metrics, found, compared, picture=drawn)


class StageError(ParityError):
    """A stage raised or crashed."""

    def __init__(self, stage: Stage | None, message: str) -> None:
        super().__init__(message)
        self.stage = stage


class HangError(TimeLimitError):
    """A stage timed out. Unlike a StageError, it is neither excused nor traced to earlier links."""

    def __init__(self, stage: Stage, message: str) -> None:
        super().__init__(message)
        self.stage = stage


@contextmanager
def stage(name: Stage) -> Iterator[None]:
    """Blame this stage for a worker's failure."""
    try:
        yield
    except (WorkerError, EmulationError) as error:
        raise StageError(name, str(error)) from None
    except TimeLimitError as error:
        if name == "export" or isinstance(error, HangError):  # exports wait on disks and imports
            raise
        raise HangError(name, str(error)) from None
