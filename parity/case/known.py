"""Known faults: upstream bugs that are expected, each under a condition and within a bound."""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Annotated, Literal, get_args

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from pydantic import AfterValidator, Field, model_validator

from parity.case.conditions import Condition, Situation
from parity.documents.model import (
    Many,
    Model,
    NonNegative,
    PrecisionField,
    Some,
    StageField,
    Text,
    one_of,
)
from parity.documents.yaml import Document
from parity.errors import InputError
from parity.precisions import QUANTISED
from parity.results.outcome import Outcome

FaultKind = Literal["wrong", "error", "lack", "fallback"]
_Wrong = Literal["values", "nonfinite", "shape", "dtype"]
_LIMIT = 10.0  # far above a wrong formula's error, and far below that of memory left unwritten


def _version_range(text: str) -> str:
    try:
        if Requirement(text).specifier:
            return text
    except InvalidRequirement:
        pass
    raise InputError(f"{text!r} is no package with a version range, such as paddle2onnx<=2.1.0")


def _pattern(text: str) -> str:
    try:
        re.compile(text)
    except (re.error, OverflowError, RecursionError) as error:
        raise InputError(f"not a regular expression: {error}") from None
    return text


class Bound(Model):
    """How wrong the result may be and still be this fault.

    Give a ``message``, or one of ``precision``, ``max_abs``, ``wrong`` and ``race``, or both.
    """

    precision: PrecisionField | None = None
    """The result must pass at this coarser precision's tolerance."""
    max_abs: NonNegative | None = None
    """No element may be further off than this."""
    wrong: Many[Annotated[_Wrong, one_of("mismatch", get_args(_Wrong))]] = ()
    """For a wrong formula: what may be wrong in the outputs that depend on the condition's node.
    The condition needs ``node`` or ``cases``."""
    limit: Annotated[NonNegative, Field(exclude_if=lambda limit: limit == _LIMIT)] = _LIMIT
    """How far off ``wrong`` values may be: the relative L2 error, or else the largest one."""
    message: Annotated[Text, AfterValidator(_pattern)] | None = None
    """For an error, a wrong shape or dtype, or a fallback: a regular expression that its message
    must contain."""
    race: Annotated[bool, Field(exclude_if=lambda race: not race)] = False
    """The same engine has to pass when it runs the same inputs again, within five tries."""

    @model_validator(mode="after")
    def _check(self) -> Bound:
        sizes = (self.precision is not None) + (self.max_abs is not None) + bool(self.wrong)
        sizes += self.race
        if sizes > 1 or not (sizes or self.message):
            raise InputError("give a message, or exactly one of precision, max_abs, wrong and race")
        if self.precision in QUANTISED:
            raise InputError("should be a floating-point precision", ("precision",))
        return self

    @property
    def needs_a_pass(self) -> bool:
        """Whether all of the result has to pass after all, at another precision or in a rerun."""
        return bool(self.precision or self.race)

    @property
    def steady(self) -> bool:
        """Whether it is as small as a wrong formula's error. Stray memory differs in each run."""
        return self.limit <= _LIMIT

    def covers(self, outcome: Outcome) -> bool:
        """Whether a failure is within it. ``precision`` and ``race`` are the caller's to test."""
        found = outcome.mismatch
        if self.race and found and found.kind in ("values", "ceiling", "nonfinite", "class"):
            return True
        if found and found.kind in ("values", "ceiling"):
            if self.max_abs is not None:
                return outcome.metrics[found.output].max_abs <= self.max_abs
            size = outcome.metrics.get(found.output)
            limited = size is not None and min(size.relative_l2, size.max_abs) <= self.limit
            return bool(self.precision) or ("values" in self.wrong and limited)
        worded = found is None or found.kind in ("missing", "shape", "dtype")
        return (
            bool(found and found.kind in self.wrong)
            or bool(worded and self.message and re.search(self.message, outcome.message))
            or bool(self.precision and outcome.verdict == "fallback")
        )


class OnnxPattern(Model):
    """An ONNX node of one of these ops, with the attribute values in ``has``."""

    op: Some[Text]
    """An ONNX op, or a list of them."""
    has: Mapping[str, int | str] = {}
    """Values that its attributes must have."""

    shorthand = "op", str | list


_IF_GIVEN = Field(exclude_if=lambda value: value is None)  # so that a case keeps its hash


class Fault(Model):
    """One upstream bug. Without a bound it is only listed."""

    id: Text
    """Its name in reports."""
    project: Text | None = None
    """Who has to mend it."""
    kind: Annotated[FaultKind, one_of("kind", get_args(FaultKind))] | None = None
    """A ``wrong`` result, an ``error`` or a crash on valid input, a ``lack`` that the project
    states, or a ``fallback`` to another precision."""
    reason: Text
    """What goes wrong, in one sentence."""
    link: str | None = None
    """The address of the public report."""
    example: Text | None = None
    """The name of a minimal case in ``cases/faults``."""
    script: Annotated[Text | None, _IF_GIVEN] = None
    """For a fault that no case can show: a script under ``docs/faults``, which takes its id."""
    versions: Some[Annotated[str, AfterValidator(_version_range)]]
    """A package with a range, such as ``paddle2onnx<=2.1.0``, or several of which any may match."""
    stage: Some[StageField]
    """The stage that has to be blamed, or several if a faulty export also breaks later ones."""
    when: Condition = Condition()
    """The condition under which it shows."""
    sometimes: bool = False
    """Whether it shows on only some inputs that meet the condition. The summary then does not
    remark on its absence."""
    bound: Bound | None = None
    onnx: Annotated[OnnxPattern | None, _IF_GIVEN] = None
    """The node by which the fault is recognised in a saved model, beside any ``message``.
    A ``wrong`` bound holds only for an export that has it."""
    workaround: Annotated[Text | None, _IF_GIVEN] = None
    """The way round it."""

    def stands_in(self, versions: Mapping[str, str]) -> bool:
        """Whether one of these packages is a release that has the fault."""
        return any(_installed(_requirement(text), versions) for text in self.versions)

    def may_stand_in(self, versions: Mapping[str, str]) -> bool:
        """Whether one of these packages is any release of a project that has had the fault."""
        had = {_family(_requirement(text).name) for text in self.versions}
        return not had.isdisjoint(map(_family, versions))


class KnownFault(Fault):
    """An upstream bug. A failure within its condition and its bound is an expected one."""

    bound: Bound
    """How wrong the result may be."""

    @model_validator(mode="after")
    def _check(self) -> KnownFault:
        if self.bound.wrong and not (self.when.node or self.when.cases):
            raise InputError("excuses much, so it needs when.node", ("bound", "wrong"))
        return self

    def triggered(self, now: Situation) -> bool:
        """Whether the fault is expected here."""
        return self.when.holds(now) and self.stands_in(now.versions)

    def covers(self, outcome: Outcome) -> bool:
        """Whether a failure is at this fault's stage, and within its bound."""
        return outcome.stage in self.stage and self.bound.covers(outcome)


_requirement = cache(Requirement)


def _family(package: str) -> str:
    """TensorRT and TensorRT-RTX share their parser."""
    return canonicalize_name(package).removesuffix("-rtx")


def _installed(wanted: Requirement, versions: Mapping[str, str]) -> bool:
    version = versions.get(canonicalize_name(wanted.name))
    return version is not None and wanted.specifier.contains(version, prereleases=True)


@cache
def listed_faults() -> tuple[Fault, ...]:
    """The faults that parity's own suite has found and confirmed."""
    found: list[Fault] = []
    for path in sorted(Path(__file__).with_name("known_faults").glob("*.yaml")):
        document = Document(path)
        with document.located():
            found += [
                (KnownFault if "bound" in entry else Fault).model_validate(entry)
                for entry in document.data
            ]
    assert found, "the folder known_faults is missing from this installation"
    return tuple(found)


@cache
def shipped_faults() -> tuple[KnownFault, ...]:
    """Those of the listed faults that have a bound."""
    return tuple(fault for fault in listed_faults() if isinstance(fault, KnownFault))
