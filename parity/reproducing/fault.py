"""The failure that a script is to show, and the results for which there can be no script."""

from __future__ import annotations

import re
from dataclasses import dataclass

from parity.case.item import Item
from parity.errors import ParityError
from parity.names import UPSTREAM, Stage
from parity.numerics.compare import Mismatch
from parity.registry import ORIGINS
from parity.results.cause import Cause
from parity.results.result import Result

_TARGETS = ("onnxruntime", "tensorrt")
_LOADING = re.compile(r"Load model from \S+ failed:")  # a script may load it from memory


class NoReproducerError(ParityError):
    """No script can show this result."""

    def __init__(self, item: Item, reason: str) -> None:
        super().__init__(f"{item.name} has no reproducer: {reason}")
        self.reason = reason


@dataclass(frozen=True)
class Fault:
    """A wrong result, which has a ``mismatch``, or else an error."""

    stage: Stage
    draw: str
    cause: Cause
    mismatch: Mismatch | None = None

    @property
    def complaint(self) -> str:
        """What the framework or the runtime raised."""
        return _LOADING.sub("", self.cause.detail).strip() or self.cause.words

    @property
    def logged(self) -> str:
        """The errors in the log, which are all that Paddle2ONNX tells before it exits."""
        return "\n".join(re.findall(r"\[ERROR\]\s*(.*)", self.cause.log))

    @property
    def invalid(self) -> bool:
        """Whether ONNX's checker refuses the export."""
        return self.cause.kind == "invalid export"

    @property
    def unrunnable(self) -> bool:
        """Whether the export passes that checker, but ONNX Runtime refuses it."""
        return self.cause.kind in ("unrunnable export", "forbidden export")

    @property
    def by_formulas(self) -> bool:
        """Whether it is shape inference that shows the export to be wrong."""
        return self.cause.kind == "export shape"

    @property
    def loss(self) -> bool:
        """Whether a quantised result is too far from the native one."""
        return self.mismatch is not None and self.mismatch.kind == "loss"

    @property
    def fatal(self) -> bool:
        """Whether the process crashed or hung, and did not merely raise."""
        return self.cause.kind == "timeout" or self.cause.exit_status is not None


def fault_of(item: Item, result: Result) -> Fault:
    """Raises NoReproducerError if no script can show this result."""
    if reason := _refusal(item, result):
        raise NoReproducerError(item, reason)
    assert result.failure is not None
    assert result.stage is not None
    assert result.cause is not None
    return Fault(result.stage, result.failure.draw, result.cause, result.failure.departure)


def _refusal(item: Item, result: Result) -> str | None:
    failure, cause = result.failure, result.cause
    if item.target not in _TARGETS:
        return f"there are scripts for {' and '.join(_TARGETS)} only"
    if cause is None:
        return f"its verdict is {result.verdict}, so there is no fault to show"
    if failure is None or result.stage is None:
        return f"no stage is to blame: {cause}"
    if cause.kind in ("other precision", "coverage"):
        return "a fallback has the right numbers, so a script would show nothing"
    if item.case.model and result.stage == "convert":
        return "the precision explains it, so there is no fault to report; try parity fix"
    if item.case.model and result.stage in UPSTREAM:
        return "of a saved model, only a fault of the target can be cut out"
    alone = item.case.model and cause.kind == "block differs"  # which is then cut out
    if cause.kind in ("block differs", "exposing hides", "destroyed") and not alone:
        return f"a script compares the outputs alone, and here {cause.words}"
    if cause.kind == "self-check":
        return f"a script runs its engine once, and here {cause.words}"
    if result.stage == "convert" and failure.departure is None:
        return f"the conversion that failed is parity's own: {cause}"
    if result.stage == "native" and result.native_device == "gpu":
        return "the framework ran on the GPU, and scripts run it on the CPU"
    if result.stage in UPSTREAM:
        return None if ORIGINS[item.framework].script else f"{item.framework} writes no scripts"
    if item.options.calibrator or item.builder.plugins:
        return "scripts build without a calibrator and without plugins"
    return None
