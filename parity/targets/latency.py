"""How long an engine takes."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from parity.documents.model import Model


class Latency(Model):
    """The GPU's milliseconds for one run after warm-up, without copies or time to launch."""

    median: float
    low: float
    """The 10th percentile."""
    high: float
    """The 90th."""
    runs: int
    shared: bool = False
    """Whether other work was seen on the GPU."""

    @classmethod
    def of(cls, times: Sequence[float], *, shared: bool) -> Latency:
        """From the time of each run."""
        low, median, high = (float(f"{ms:.4g}") for ms in np.percentile(times, (10, 50, 90)))
        return cls(median=median, low=low, high=high, runs=len(times), shared=shared)

    def __str__(self) -> str:
        spread = f"80% of {self.runs:,} runs took {self.low:.3g} to {self.high:.3g}"
        return f"{self.median:.3g} ms ({spread}{'; the GPU was shared' * self.shared})"

    def slower_than(self, other: Latency, by: float) -> bool:
        """Whether its median is longer by that share, and the two spreads do not overlap.

        A shared GPU only ever adds time, so a latency from one is never the slower.
        """
        return not self.shared and self.low > other.high and self._exceeds(other, by)

    def may_be_slower_than(self, other: Latency, by: float) -> bool:
        """Whether a shared GPU leaves open that its median is longer by that share."""
        return other.shared or (self.shared and self._exceeds(other, by))

    def _exceeds(self, other: Latency, by: float) -> bool:
        return self.median > (1 + by) * other.median
