"""Why an item failed, as data. Other modules decide by its fields, never by its words."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Literal

from parity.documents.model import Model
from parity.environments.worker import WorkerError, with_log
from parity.names import Check
from parity.precisions import Precision

Kind = Literal[
    "error",
    "timeout",
    "bug",
    "invalid export",
    "unrunnable export",
    "forbidden export",
    "forbidden export shape",
    "no tolerance",
    "nothing to compare",
    "native differs",
    "native shape",
    "export differs",
    "export shape",
    "conversion differs",
    "simulation differs",
    "overflow",
    "ceiling",
    "loss",
    "engine differs",
    "engine shape",
    "unexplained",
    "beyond quantisation",
    "differs from simulation",
    "weights not quantised",
    "block differs",
    "exposing hides",
    "destroyed",
    "count changes",
    "disputed",
    "self-check",
    "metric",
    "other precision",
    "coverage",
]

_FORBIDDEN = "the export breaks its opset: {rule}\nONNX Runtime "
_EXPORT = "the exported graph differs from the native model"
_ENGINE = "the target's result differs from the native one"
_SIMULATED = "the engine differs from the simulated {precision} graph"

WORDS: Mapping[Kind, str] = {
    # A stage gave no result.
    "error": "{detail}",
    "timeout": "{detail}",
    "bug": "a bug in parity:\n{detail}",
    "invalid export": "the exporter wrote invalid ONNX: {detail}",
    "unrunnable export": "neither ONNX Runtime nor ONNX's reference evaluator runs it: {detail}",
    "forbidden export": _FORBIDDEN + "refuses it: {detail}",
    "forbidden export shape": _FORBIDDEN + "gives it another shape",
    # The results cannot be judged.
    "no tolerance": "no tolerance can be derived, since {detail}\ngive a plain rtol and atol",
    "nothing to compare": "nothing can be checked: {detail}",
    "disputed": "{detail}",
    # A stage gave a wrong result. Fuzzing's stored findings are told apart by these words.
    "native differs": "the native result differs from the float64 reference",
    "native shape": "ONNX Runtime, which gives an ONNX file's native result, breaks the opset",
    "export differs": _EXPORT,
    "export shape": _EXPORT,
    "conversion differs": "the graph converted to {precision} differs from the native model",
    "simulation differs": "the simulation cannot be trusted: in float32 it differs from native",
    "overflow": "{precision} overflows, which is no fault of a kernel: {detail}",
    "ceiling": "the error is what {precision} explains, but more than its ceiling allows",
    "loss": "{precision} loses too much, also when simulated; check the calibration",
    "engine differs": _ENGINE,
    "engine shape": "the result agrees with ONNX Runtime's, but both break the opset",
    "unexplained": "{precision} does not explain the difference",
    "beyond quantisation": _ENGINE + " by more than {precision} explains",
    "differs from simulation": _SIMULATED,
    "weights not quantised": (
        _SIMULATED + ": it left the weights in float32, so it did not run in {precision}"
    ),
    "block differs": "a block is wrong on the inputs that the engine gave it: it {detail}",
    "exposing hides": "the engine differs from one with its blocks exposed, whose blocks are right",
    "destroyed": "{precision} destroys the result, which is no fault of a kernel: {detail}",
    "count changes": "the shape depends on the data, and rounding to {precision} changes it",
    "self-check": "{detail}",
    "metric": "{detail}",
    # The numbers are right, but did not come from what was asked for.
    "other precision": "{detail}",
    "coverage": "{detail}",
}

SELF_CHECKS: Mapping[Check, str] = {
    "repeat": "the same input gives another result the second time",
    "rows": "identical rows of a batch give different results",
    "alone": "a row gives another result alone than in a batch",
    "reload": "the engine gives another result after it is saved and loaded",
    "rebuild": "an engine built again from scratch gives another result",
    "static": "an engine built for this shape alone gives another result",
}
"""The ``detail`` of each check's failure."""


class Cause(Model):
    """What went wrong."""

    kind: Kind
    detail: str = ""
    """The particulars. For an error, these are the framework's or the runtime's own words."""
    precision: Precision | None = None
    rule: str = ""
    """The rule of the opset that an export breaks."""
    log: str = ""
    """What the worker printed last."""
    exit_status: int | None = None
    """How the worker ended, if it crashed. A signal's number is negative."""

    @classmethod
    def of(cls, error: Exception, kind: Kind = "error", *, rule: str = "") -> Cause:
        """The cause that an exception tells of."""
        if not isinstance(error, WorkerError):
            return cls(kind=kind, detail=str(error), rule=rule)
        return cls(
            kind=kind, detail=error.reason, rule=rule, log=error.log, exit_status=error.exit_status
        )

    @property
    def words(self) -> str:
        """The cause for people, without the log."""
        return WORDS[self.kind].format_map(dict(self))

    def __str__(self) -> str:
        return with_log(self.words, self.log)
