"""Without a GPU: adding what the emulator found in an engine's place to an item's result."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from parity.case.item import Item
from parity.precisions import PRECISIONS
from parity.results.cause import Cause
from parity.results.prediction import Prediction
from parity.results.result import Failure

Fields = Mapping[str, Any]

_MARK = "this is a prediction from the CPU; no engine ran"


def can_predict(item: Item) -> bool:
    """Whether the item converts a saved model for TensorRT, to a type that the graph holds."""
    model = item.case.model
    built = model is not None and item.target == "tensorrt" and not model.engine
    return built and bool(PRECISIONS[item.precision].onnx_type) and not item.options.calibrator


def prediction(item: Item, emulated: Fields) -> Prediction:
    """``emulated`` are the fields of the result that the emulator got."""
    problem = "" if emulated["verdict"] == "pass" else _own_words(item, emulated)
    return Prediction(
        precision=item.precision,
        examples=emulated.get("examples", 0),
        metrics=emulated.get("metrics", {}),
        scores=emulated.get("scores", ()),
        problem=problem.partition("\n")[0],
    )


def with_prediction(item: Item, fields: Fields, emulated: Fields) -> dict[str, Any]:
    """A conversion that changes the result fails the item, whatever TensorRT would make of it."""
    found = {**fields, "predictions": (prediction(item, emulated),)}
    if emulated["verdict"] != "mismatch" or emulated["stage"] not in ("convert", "engine"):
        return found
    if fields["verdict"] == "error":
        return found
    return found | {
        "verdict": "mismatch",
        "stage": "convert",
        "cause": _cause(item, emulated),
        "message": f"{_own_words(item, emulated)}\n{_MARK}",
        "failure": _unconfirmed(emulated["failure"]),
    }


def _cause(item: Item, emulated: Fields) -> Cause | None:
    if emulated["verdict"] == "mismatch" and emulated["stage"] == "engine":  # there is none
        return Cause(kind="conversion differs", precision=item.precision)
    cause: Cause | None = emulated.get("cause")
    return cause


def _own_words(item: Item, emulated: Fields) -> str:
    message = str(emulated["message"])
    return message.replace(str(emulated.get("cause")), str(_cause(item, emulated)), 1)


def _unconfirmed(failure: Failure) -> Failure:
    """Only an engine can confirm the layers to keep in float32."""
    location = failure.location
    if location is None:
        return failure
    mend = location.mend and location.mend.model_copy(update={"confirmed": False})
    location = location.model_copy(update={"mend": mend, "builds": 0})
    return failure.model_copy(update={"location": location})
