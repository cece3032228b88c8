"""Task metrics: how good an engine's answers are beside the native model's, over a data set."""

from parity.numerics.tasks.metric import Score, TaskMetric, missed
from parity.numerics.tasks.tally import Tally

__all__ = ["Score", "Tally", "TaskMetric", "missed"]
