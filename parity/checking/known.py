"""Known faults: upstream bugs that are expected, each under a condition and within a bound."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Annotated, Any

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name
from pydantic import AfterValidator, Field, model_validator

from parity.checking.outcome import Outcome
from parity.documents.model import (
    FrameworkField,
    Many,
    Model,
    NonNegative,
    PrecisionField,
    StageField,
    TargetField,
    Text,
)
from parity.documents.yaml import Document
from parity.errors import InputError, unknown
from parity.graph.ops import OPS, Op
from parity.graph.resolve import Graph
from parity.graph.vary import Binding, Vary


def _version_range(text: str) -> str:
    try:
        if Requirement(text).specifier:
            return text
    except InvalidRequirement:
        pass
    raise InputError(f"{text!r} is no package with a version range, such as paddle2onnx<=2.1.0")


def _specifier(text: str) -> str:
    try:
        SpecifierSet(text)
    except InvalidSpecifier:
        raise InputError(f"{text!r} is no range of compute capabilities, such as >=9.0") from None
    return text


def _pattern(text: str) -> str:
    try:
        re.compile(text)
    except re.error as error:
        raise InputError(f"not a regular expression: {error}") from None
    return text


class NodePattern(Model):
    """A node of one of these ops, with the attribute values in ``has`` and none in ``lacks``."""

    op: Many[str]
    has: Mapping[str, Any] = {}
    lacks: Mapping[str, Any] = {}

    @classmethod
    def expand(cls, data: Any) -> Any:
        return {"op": data} if isinstance(data, str | list) else data

    @model_validator(mode="after")
    def _check(self) -> NodePattern:
        for op in self.op:
            if op not in OPS:
                raise InputError(unknown("op", op, OPS), ("op",))
            for key in {*self.has, *self.lacks} - set(OPS[op].model_fields):
                raise InputError(unknown(f"{op} attribute", key, OPS[op].model_fields))
        return self

    def matches(self, op: Op) -> bool:
        """Whether this op fits."""

        def equal(key: str, value: Any) -> bool:
            try:  # through the op's own schema, which knows that 2 means [2, 2]
                return bool(
                    op.model_validate({**dict(op), key: value}) == op.model_validate(dict(op))
                )
            except ValueError:
                return False

        return (
            op.op in self.op
            and all(equal(*entry) for entry in self.has.items())
            and not any(equal(*entry) for entry in self.lacks.items())
        )


class Condition(Model):
    """When a fault shows. Everything that is given must hold."""

    frameworks: Many[FrameworkField] = ()
    targets: Many[TargetField] = ()
    precisions: Many[PrecisionField] = ()
    variants: Many[str] = ()
    capability: Annotated[str, AfterValidator(_specifier)] | None = None
    """The GPU's compute capability, such as ``>=9.0``."""
    outside: bool | None = None
    """Whether a framework runs some node outside its engines."""
    node: NodePattern | None = None
    vary: Mapping[str, Vary] = {}


class Bound(Model):
    """How wrong the result may be and still be this fault. Exactly one is given."""

    precision: PrecisionField | None = None
    """The result must pass at this coarser precision's tolerance."""
    max_abs: NonNegative | None = None
    message: Annotated[Text, AfterValidator(_pattern)] | None = None
    """For an error, a wrong shape or dtype, or a fallback: what its message must contain."""

    @model_validator(mode="after")
    def _check(self) -> Bound:
        if sum(value is not None for _, value in self) != 1:
            raise InputError("give exactly one of precision, max_abs and message")
        if self.precision in ("int8", "fp8"):
            raise InputError("should be a floating-point precision", ("precision",))
        return self


@dataclass(frozen=True)
class Situation:
    """Everything that a condition can ask about."""

    framework: str
    target: str
    precision: str
    variant: str
    versions: Mapping[str, str]
    graph: Graph
    binding: Binding
    capability: str | None = None
    outside: bool = False


class KnownFault(Model):
    """One upstream bug."""

    id: Text
    reason: Text
    link: str | None = None
    versions: Annotated[Many[Annotated[str, AfterValidator(_version_range)]], Field(min_length=1)]
    """It stands in any of these releases."""
    stage: StageField
    when: Condition = Condition()
    bound: Bound

    def triggered(self, now: Situation) -> bool:
        """Whether the fault is expected here."""
        when = self.when
        route = (
            (now.framework, when.frameworks),
            (now.target, when.targets),
            (now.precision, when.precisions),
            (now.variant, when.variants),
        )
        return (
            all(value in allowed for value, allowed in route if allowed)
            and any(_installed(Requirement(text), now.versions) for text in self.versions)
            and when.outside in (None, now.outside)
            and SpecifierSet(when.capability or "").contains(now.capability or "0")
            and (when.node is None or any(when.node.matches(s.op) for s in now.graph.steps))
            and all(n in now.binding and now.binding[n] in v.values for n, v in when.vary.items())
        )

    def covers(self, outcome: Outcome) -> bool:
        """Whether a failure is at this fault's stage, and within its bound.

        A bound by precision takes a second comparison, which is left to the caller.
        """
        if outcome.stage != self.stage:
            return False
        numeric = outcome.departure is not None and outcome.departure.kind in ("values", "ceiling")
        if self.bound.message is not None:
            return not numeric and bool(re.search(self.bound.message, outcome.message))
        if self.bound.max_abs is not None:
            return numeric and outcome.max_abs <= self.bound.max_abs
        return numeric or outcome.verdict == "fallback"


def _installed(wanted: Requirement, versions: Mapping[str, str]) -> bool:
    version = versions.get(canonicalize_name(wanted.name))
    return version is not None and wanted.specifier.contains(version, prereleases=True)


@cache
def shipped_faults() -> tuple[KnownFault, ...]:
    """The faults that parity's own suite has found and confirmed."""
    document = Document(Path(__file__).with_name("known_faults.yaml"))
    with document.located():
        return tuple(map(KnownFault.model_validate, document.data))
