"""A cause survives as words in an old record, and the code reads its fields."""

from typing import get_args

import pytest

from parity.numerics.compare import Mismatch
from parity.results.cause import WORDS, Cause, Kind
from parity.results.migration import cause_from

SHAPE = Mismatch(output="y", kind="shape", message="has shape [3] by the opset's formulas")
VALUES = Mismatch(output="y", kind="values", message="3 of 4 elements are out of tolerance")


def test_every_kind_has_words():
    assert set(WORDS) == set(get_args(Kind))


def test_braces_in_a_frameworks_words_stay_text():
    assert str(Cause(kind="error", detail="bad {shape}", log="{0}")) == (
        "bad {shape}\nlast output:\n{0}"
    )


@pytest.mark.parametrize(
    ("message", "mismatch", "fields"),
    [
        ("ValueError: a\nb", None, {"kind": "error", "detail": "ValueError: a\nb"}),
        (
            "old: It is old.\nthe paddle worker was killed by SIGABRT\nlast output:\n[ERROR] No",
            None,
            {"kind": "error", "exit_status": -6, "log": "[ERROR] No"},
        ),
        ("the mxnet worker gave no answer in 3 s", None, {"kind": "timeout"}),
        (
            "the exporter wrote invalid ONNX: Erfc",
            None,
            {"kind": "invalid export", "detail": "Erfc"},
        ),
        (
            "the export breaks its opset: a slope\nONNX Runtime refuses it: Fail: no\n"
            "this is beyond the known fault old",
            None,
            {"kind": "forbidden export", "rule": "a slope", "detail": "Fail: no"},
        ),
        ("the exported graph differs from the native model\n", SHAPE, {"kind": "export shape"}),
        ("the exported graph differs from the native model\n", VALUES, {"kind": "export differs"}),
        (
            "the engine differs from the simulated int8 graph: it left the weights in float32, "
            "so it did not run in int8\noutput 'y': ...",
            VALUES,
            {"kind": "weights not quantised", "precision": "int8"},
        ),
        ("a row gives another result alone than in a batch", VALUES, {"kind": "self-check"}),
        ("asked fp32, error matches tf32", None, {"kind": "other precision"}),
    ],
)
def test_the_cause_is_read_from_an_old_message(message, mismatch, fields):
    cause = cause_from(message, ["old"], mismatch)
    assert {key: getattr(cause, key) for key in fields} == fields
