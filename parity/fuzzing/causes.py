"""Telling findings from noise, and one cause from another.

A failure is counted, but is no finding, if it says nothing about anyone's code:

- The numbers agree, at another precision.
- It is an overflow, or a loss that the emulation has too.
- Rounding between the nodes alone moves the exact result by more than fp32 ever allows.
- It is below 3 times the tolerance, or in float32 its absolute or relative error is below 1e-5.
- A process was killed or lacked memory, or the graph cannot be emulated or shows nothing.

Failures have one cause if an error's wording is specific and equal, or else if their smallest
graphs have the same ops, switches, dtypes and precision.
"""

from __future__ import annotations

import re
from collections import Counter

import numpy as np

from parity.arrays import Array, digest
from parity.documents.model import Model
from parity.fuzzing.random_graph import RandomGraph
from parity.graph.ops import OPS
from parity.graph.reference import reference
from parity.graph.values import stream
from parity.graph.weights import load_weights
from parity.names import UPSTREAM
from parity.numerics.compare import Mismatch, compare
from parity.numerics.limits import FLOAT_END
from parity.numerics.metrics import peak
from parity.numerics.tolerances import tolerance
from parity.results.cause import Cause
from parity.results.result import Result
from parity.sampling.draws import Draw

_TELLING_WORDS = 6
_MOST_WORDS = 40
_CLEAR_SHARE = 3
_LAST_PLACES = 1e-5
_JITTER = 2.0**-20  # a few of float32's last places
_BARE = re.compile(r"^\w+:? *-?\d*$")  # such as SystemExit: 1
_COMPLAINT = re.compile(r"error|fail|not support|only support|cannot|check", re.IGNORECASE)
_NOT_A_COMPLAINT = re.compile(
    r"^\s|^[WI]\d+ |^Fatal Python|^Traceback|Oops|Extension modules|Failed to conv"
)
_PARTICULARS = re.compile(  # the names and dumps of nodes
    r"with name: \S* and|Invalid Node - \S*|Name: ?\S+|(?<=for operation:).*"
    r"|(?<=Error \()\S+: |node_of_\w+|Context: .*|ForeignNode\[.*"
)


class Symptom(Model):
    """How an item fails, without what differs from one graph to the next."""

    culprit: str
    """The framework, or the runtime's package."""
    stage: str
    words: str
    telling: bool
    """Whether the words alone identify the cause."""


def inconclusive(graph: RandomGraph, result: Result) -> str | None:
    """Why a failure says nothing about a framework or runtime, if so."""
    mismatch = result.failure.departure if result.failure else None
    if result.machine_failed:
        return "lost to a kill or a shortage"
    if result.verdict == "fallback":
        return "ran at another precision"
    if result.stage is None and result.failure:
        return "could not be judged"
    if mismatch and (result.stage == "convert" or mismatch.kind == "ceiling"):
        return "beyond what the precision can hold"
    if mismatch and mismatch.kind == "values" and _marginal(result, mismatch):
        return "only just out of tolerance"
    if mismatch and mismatch.kind in ("values", "nonfinite") and _ill_conditioned(graph, result):
        return "too sensitive to rounding"
    return None


def _marginal(result: Result, mismatch: Mismatch) -> bool:
    """Among thousands of tiny outputs some exceed their noise by chance, or in the last places."""
    metrics = result.metrics.get(mismatch.output)
    if metrics is None:
        return False
    single = result.precision == "fp32" or result.stage in UPSTREAM
    relative = metrics.relative_l2 if mismatch.allowed else 1.0  # integers are allowed nothing
    last_places = single and min(metrics.max_abs, relative) < _LAST_PLACES
    return last_places or metrics.used < _CLEAR_SHARE


def _ill_conditioned(graph: RandomGraph, result: Result) -> bool:
    """Whether rounding between the nodes moves the exact result beyond the fp32 ceiling.

    So does computing with the lowest float, which is what an empty window gives.
    """
    assert result.failure is not None
    draw = Draw.parse(result.failure.draw, graph.case.vary)
    resolved, random = graph.case.resolve(draw.binding), stream(0, "jitter")

    at_the_end = []

    def stored(value: Array) -> Array:
        if value.dtype.kind != "f":
            return value
        at_the_end.append(peak(value[np.isfinite(value)]) > FLOAT_END)
        held = value.astype(np.float32)
        return np.where(held == value, value, held * (1 + _JITTER * random.randn(*value.shape)))

    weights, feeds = load_weights(resolved), resolved.feeds(draw.seed)
    exact = reference(resolved, weights, feeds)
    rounded = reference(resolved, weights, feeds, stored)
    return any(at_the_end[:-1]) or not compare(rounded, exact, tolerance("fp32"), None).agrees


def symptom_of(result: Result) -> Symptom:
    """The symptom of a failed result."""
    assert result.cause is not None
    upstream = result.stage in UPSTREAM or result.runtime is None
    culprit = result.framework if upstream or not result.runtime else result.runtime.package
    mismatch = result.failure.departure if result.failure else None
    if mismatch:
        words, telling = f"{mismatch.kind}: {result.cause.words}", False
    else:
        words = _plain(complaint(result.cause))
        telling = len(words.split()) >= _TELLING_WORDS
    return Symptom(culprit=culprit, stage=result.stage or "parity", words=words, telling=telling)


def complaint(cause: Cause) -> str:
    """The line of an error that says most. For a bare exit or a crash, that is in the log."""
    words, log = (re.sub(r"\x1b\[[0-9;]*m", "", text) for text in (cause.words, cause.log))
    lines = words.strip().splitlines() or [""]
    if cause.kind == "bug":
        return f"{lines[0]} {lines[-1]}"
    if cause.kind == "timeout" or cause.exit_status is not None or _BARE.search(lines[0]):
        said = (e for e in log.splitlines() if _COMPLAINT.search(e))
        return f"{lines[0]}: {next((e for e in said if not _NOT_A_COMPLAINT.search(e)), '')}"
    traced = "Traceback" in lines[0]
    first_node = [line for line in lines[:2] if not line.startswith("In node ")]
    return " ".join(lines[-1:] if traced else first_node or lines[:1])


def _plain(text: str) -> str:
    """Without the numbers, paths and generated names."""
    tokens = re.findall(r"[\w/.]+", _PARTICULARS.sub(" ", text))
    words = (token.strip(".") for token in tokens)
    return " ".join([word for word in words if re.fullmatch(r"[A-Za-z_]+", word)][:_MOST_WORDS])


def traits(graph: RandomGraph, *, fine: bool = True) -> frozenset[str]:
    """What a graph has: ops, stated attributes and settings. Unless ``fine``, no numeric ones."""
    found = set()
    for op, count in Counter(call.op for call in graph.calls).items():
        found |= {op, *[f"{op} twice"] * (count > 1)}
    for call in graph.calls:
        for key, value in call.attributes.items():
            if value is None or isinstance(value, bool | str):
                found.add(f"{call.op} {key}={value}")
            elif fine and not OPS[call.op].model_fields[key].is_required():
                found.add(f"{call.op} {key}")
    found |= {feed.dtype for feed in graph.feeds.values()} - {"float32"}
    found |= {graph.precision} - {"fp32"}
    found |= {"several outputs"} if graph.outputs[1:] else set()
    if fine:
        found |= {graph.values} - {"signed"}
        found |= {"1-D" for tensor in graph.tensors.values() if len(tensor.shape) == 1}
        found |= {"dynamic"} if graph.opened else set()
        found |= {f"opset {graph.opset}"} if graph.opset else set()
    return frozenset(found)


def cause_of(symptom: Symptom, smallest: RandomGraph) -> str:
    """Equal for the failures that are taken to have one cause."""
    coarse = [] if symptom.telling else sorted(traits(smallest, fine=False))
    return digest(symptom.model_dump(), coarse)[:6]
