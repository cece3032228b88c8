"""What a result says has gone wrong, apart from the harness's own words."""

from __future__ import annotations

import re
from dataclasses import dataclass

from parity.checking.invariants import CLAIMS
from parity.checking.items import Item
from parity.checking.links import GENERAL
from parity.checking.result import Result
from parity.errors import ParityError
from parity.names import ONNX_TARGETS, Stage
from parity.numerics.compare import Departure

_INVALID = "the exporter wrote invalid ONNX: "
_UNRUNNABLE = re.compile(
    r"^(neither ONNX Runtime nor ONNX's reference evaluator runs it"
    r"|the export breaks its opset: .*\nONNX Runtime refuses it): "
)
_LOADING = re.compile(r"Load model from \S+ failed:")  # a script may load it from memory
_FATE = re.compile(r"the \S+ worker (was killed by \w+|exited with status \d+|gave no answer)")


@dataclass(frozen=True)
class Fault:
    """A mismatch, which has a ``departure``, or an error, which has a ``cause``."""

    stage: Stage
    draw: str
    departure: Departure | None
    cause: str
    logged: str
    """The errors in the log, which are all that Paddle2ONNX tells before it ends the process."""
    invalid: bool
    """Whether ONNX's checker refuses the export."""
    unrunnable: bool
    """Whether the export passes that checker, but is unfit to run."""

    @property
    def mismatch(self) -> bool:
        """Whether there was a result, and it was wrong."""
        return self.departure is not None

    @property
    def by_formulas(self) -> bool:
        """Whether shape inference convicted the export."""
        return self.departure is not None and "opset's formulas" in self.departure.message

    @property
    def loss(self) -> bool:
        """Whether a quantised result is too far from the native one."""
        return self.departure is not None and self.departure.kind == "loss"

    @property
    def fate(self) -> str | None:
        """How the process ended, if it did not merely raise."""
        found = _FATE.match(self.cause)
        return found[1] if found else None


def fault_of(item: Item, result: Result) -> Fault:
    """Raises ParityError if no script can show this result."""
    if refusal := _refusal(item, result):
        raise ParityError(f"{item.name} has no reproducer: {refusal}")
    assert result.failure is not None
    assert result.stage is not None
    cause, _, log = _message(result).partition("\nlast output:\n")
    logged = re.findall(r"\[ERROR\]\s*(.*)", log)
    cause = _LOADING.sub("", cause.partition("\nthis is beyond the known fault")[0])
    return Fault(
        result.stage,
        result.failure.draw,
        result.failure.departure,
        _UNRUNNABLE.sub("", cause.removeprefix(_INVALID)).strip(),
        "\n".join(logged),
        invalid=cause.startswith(_INVALID),
        unrunnable=bool(_UNRUNNABLE.match(cause)),
    )


def _message(result: Result) -> str:
    """Without the known faults' reasons, which come first, and the note on the kernels."""
    lines, ids = result.message.split("\n"), tuple(f"{name}: " for name in result.known)
    while result.verdict == "known" and lines[1:] and lines[0].startswith(ids):
        del lines[0]
    return "\n".join(line for line in lines if line != GENERAL)


def _refusal(item: Item, result: Result) -> str | None:
    failure, message = result.failure, _message(result)
    if item.case.model is not None:
        return "it checks a saved model, and only a graph of ops can be written as a script"
    if item.target not in ONNX_TARGETS:
        return f"there are scripts for {' and '.join(ONNX_TARGETS)} only"
    if not result.failed and result.verdict not in ("known", "fallback"):
        return f"its verdict is {result.verdict}, so there is no fault to show"
    if failure is None or result.stage is None:
        return f"no stage is to blame: {message}"
    fallback = result.evidence.fallback(item.precision) if result.evidence else None
    if result.verdict == "fallback" or message == fallback:
        return "a fallback has the right numbers, so a script would show nothing"
    if message.startswith(tuple(CLAIMS.values())):
        return f"a script runs its engine once, and here {message.splitlines()[0]}"
    if result.stage == "convert" and failure.departure is None:
        return f"the conversion that failed is parity's own: {message}"
    if result.stage == "native" and result.native_device == "gpu":
        return "the framework ran on the GPU, and scripts run it on the CPU"
    if result.stage not in ("native", "export") and (
        item.options.calibrator or item.builder.plugins
    ):
        return "scripts build without a calibrator and without plugins"
    return None
