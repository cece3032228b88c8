"""Reading the results of release 0.1.0, which stored a failure's cause only as a message."""

from __future__ import annotations

import re
import signal
from collections.abc import Sequence

from parity.numerics.compare import Mismatch
from parity.results.cause import SELF_CHECKS, WORDS, Cause

_NOTES = re.compile(r"\nthis is (beyond the known fault|from the general kernels).*")
_ENDING = re.compile(r"the \S+ worker (?:was killed by (SIG\w+)|exited with status (\d+))")
_TIMEOUT = re.compile(r"the \S+ worker gave no answer")
_FALLBACK = re.compile(r"asked \w+, (but|error matches)")


def cause_from(message: str, known: Sequence[str], mismatch: Mismatch | None) -> Cause:
    """``known`` names the known faults, whose reasons may lead the message."""
    lines = _NOTES.sub("", message).split("\n")
    while lines[1:] and lines[0].startswith(tuple(f"{name}: " for name in known)):
        del lines[0]
    words, _, log = "\n".join(lines[:1] if mismatch else lines).partition("\nlast output:\n")
    if words in SELF_CHECKS.values():
        return Cause(kind="self-check", detail=words)
    if _FALLBACK.match(words):
        return Cause(kind="other precision", detail=words)
    if mismatch and "opset's formulas" in mismatch.message and words == WORDS["export shape"]:
        return Cause(kind="export shape")
    fields = _template_fields(words.partition(" (on ONNX Runtime;")[0])
    if _TIMEOUT.match(words):
        fields["kind"] = "timeout"
    status = None
    if ending := _ENDING.match(fields.get("detail", "")):
        status = -signal.Signals[ending[1]] if ending[1] else int(ending[2])
    return Cause.model_validate({**fields, "log": log, "exit_status": status})


def _template_fields(words: str) -> dict[str, str]:
    """The kind of cause whose template gives these words, and what was filled into it."""
    for kind, template in WORDS.items():
        pattern = re.escape(template).replace(r"\{precision\}", r"(?P<precision>\w+\d)", 1)
        pattern = pattern.replace(r"\{precision\}", r"\w+")
        pattern = re.sub(r"\\\{(\w+)\\\}", r"(?P<\1>.*?)", pattern)
        if template != "{detail}" and (found := re.fullmatch(pattern, words, re.DOTALL)):
            return {"kind": kind, **found.groupdict()}
    return {"kind": "error", "detail": words}
