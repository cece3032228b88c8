"""What is kept of an item's result on its first input, which is the same in every run.

Records call that input the ``anchor``. Two runs' baselines show whether the result has drifted.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Annotated

from pydantic import AfterValidator

from parity.documents.model import Model
from parity.numerics.sketch import decode


def _is_sketch(text: str) -> str:
    decode(text)
    return text


Sketch = Annotated[str, AfterValidator(_is_sketch)]


class BaselineOutput(Model):
    """One output on the first input. The distances are L2 norms."""

    shape: tuple[int, ...]
    got: Sketch
    native: Sketch
    fp32_noise: float
    """How far float32 rounding can move it, as another order of summing does."""
    rebuild_noise: float
    """How far it was seen to move between runs, reloads and uncached rebuilds of this engine."""
    kernel_noise: float | None
    """How far other kernels of this precision can move it. None for integers."""


class Baseline(Model):
    """An item's result on its first input."""

    outputs: Mapping[str, BaselineOutput]
    kernels: str | None = None
    """A hash of the kernels, for a builder that picks them by timing and so may pick others."""
