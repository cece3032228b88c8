"""What is recorded about a precision that was emulated on the CPU, since no engine could run."""

from __future__ import annotations

from collections.abc import Mapping

from parity.documents.model import Model
from parity.numerics.metrics import Metrics
from parity.numerics.tasks import Score
from parity.precisions import Precision


class Prediction(Model):
    """How far the converted graph is from the native model. It says nothing of TensorRT."""

    precision: Precision
    examples: int
    """How many inputs it was compared on."""
    metrics: Mapping[str, Metrics] = {}
    """For each output, the worst over those inputs."""
    problem: str = ""
    """Why it would fail, or could not be predicted."""
    scores: tuple[Score, ...] = ()
