"""A case: a graph, and how it is to be checked."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, get_args

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    StringConstraints,
    field_validator,
    model_validator,
)

from parity.arrays import digest
from parity.case.calibration import Calibration
from parity.case.choices import Sweep, check_size, valid_graphs
from parity.case.known import KnownFault
from parity.case.model_spec import ModelSpec
from parity.documents.model import (
    DISTINCT,
    DeviceField,
    FrameworkField,
    Int,
    Many,
    Model,
    Natural,
    Positive,
    PrecisionField,
    Some,
    TargetField,
    Text,
    located,
    one_of,
    under,
)
from parity.documents.yaml import Document
from parity.environments.specs import EnvironmentSpec
from parity.errors import InputError, unknown
from parity.graph import vary
from parity.graph.flatten import FlatGraph, attribute_variables, flatten, refuse_unknown_sizes
from parity.graph.images import check_image
from parity.graph.resolve import Graph, resolve
from parity.graph.schema import GraphSpec
from parity.graph.sizes import names_in
from parity.graph.stored import Stored
from parity.graph.vary import Binding
from parity.graph.weights import check_weights
from parity.names import Check, Method, choose
from parity.numerics.discrete import OutputRule
from parity.numerics.tasks import TaskMetric
from parity.numerics.tolerances import Overrides
from parity.precisions import PRECISIONS
from parity.registry import FRAMEWORKS, INSIDE, ROLES, TARGETS
from parity.targets.builder import Builder
from parity.targets.coverage import Expectation

FORMAT = 1
MAX_EXAMPLES = 10_000

Checks = Many[Annotated[Check, one_of("check", get_args(Check))]]
Environments = Annotated[Mapping[Annotated[str, one_of("role", ROLES)], EnvironmentSpec], DISTINCT]
VariantName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.]*$")]


class Routes(Model):
    """A choice of frameworks, targets and precisions. What is left out is not narrowed."""

    frameworks: Some[FrameworkField] | None = None
    """Only these frameworks."""
    targets: Some[TargetField] | None = None
    """Only these targets."""
    precisions: Some[PrecisionField] | None = None
    """Only these precisions."""


_EXPORTERS = [name for framework in FRAMEWORKS.values() for name in framework.exporters]
_Exporter = Annotated[
    Annotated[str, one_of("exporter", _EXPORTERS)] | None, Field(exclude_if=lambda name: not name)
]


class Variant(Routes):
    """A named set of settings. It adds a test, such as ``paddle-tensorrt-int8-entropy``, beside
    each that it applies to.

    What it leaves out is the case's. The variant ``calibrator`` is built in.
    """

    opset: Positive | None = None
    """The opset to export at."""
    calibrator: bool = False
    """Quantise with TensorRT's own INT8 calibrator instead of Q/DQ nodes."""
    method: Annotated[Method, one_of("method", get_args(Method))] | None = None
    """The calibration method."""
    constrain: bool = True
    """Where builder flags set the precision, also ask each layer for it."""
    builder: Builder = Builder()
    """How engines are built."""
    native: DeviceField | None = None
    """Where the framework computes its own result."""
    coverage: Expectation | None = None
    """What the engines inside a framework have to hold."""
    environments: Environments = {}
    """Another environment for a framework or a target, by its name."""
    exporter: _Exporter = None
    """Which of PyTorch's exporters to use."""


class Versioned(Routes):
    """What a case and a project's settings have in common."""

    format: Int = FORMAT
    """The version of this format."""
    variants: Mapping[VariantName, Variant] = {}
    """Further tests with other settings, by name."""
    tolerances: Overrides = {}
    """Changes to the table of tolerances, by precision."""
    known_faults: tuple[KnownFault, ...] = ()
    """The upstream bugs that are expected."""
    checks: Checks | None = None
    """How an engine has to agree with itself on the example input: when it runs a second time
    (``repeat``), across identical rows of a batch (``rows``), on a row alone and in a batch
    (``alone``), after it is saved and loaded (``reload``), when it is built again by a builder that
    does not time kernels (``rebuild``), and when it is built for one shape (``static``). ``rows``
    and ``alone`` run only if the graph treats each row on its own. The default is the profile's
    list, and ``[]`` turns them off."""
    native: DeviceField | None = None
    """Where the framework computes its own result. The default is the CPU."""

    @classmethod
    def expand(cls, data: Any) -> Any:
        stated = data.get("format", FORMAT) if isinstance(data, dict) else FORMAT
        if str(stated) != str(FORMAT):
            cause = f"this release reads format {FORMAT}, not {stated!r}; a newer one may"
            raise InputError(cause, ("format",))
        return data


def _precision_and_variant(text: str) -> str:
    target = next((f"{name}-" for name in TARGETS if text.startswith(f"{name}-")), "")
    precision, dash, variant = text.removeprefix(target).partition("-")
    return target + choose("precision", precision, PRECISIONS) + dash + variant


_Route = Annotated[str, AfterValidator(_precision_and_variant)]


def _opset(value: Any) -> Any:
    value = int(value) if isinstance(value, str) and value.strip().isdecimal() else value
    if not (value is None or isinstance(value, str) or (type(value) is int and value > 0)):
        raise InputError(f"should be a positive integer or a name from vary; got {value!r}")
    return value


class Case(GraphSpec, Versioned):
    """A graph of ops or a saved model, and how to check it. It needs ``inputs`` and ``graph``, or
    else ``model``."""

    description: str = ""
    """One line for reports."""
    model: ModelSpec | None = None
    """A saved model, in the place of ``graph``. What the case leaves out is read from the model."""
    opset: Annotated[int | str | None, BeforeValidator(_opset)] = None
    """The opset to export at, or a variable that holds it. The default is 17, or 18 for PyTorch's
    dynamo exporter."""
    exporter: _Exporter = None
    """Which of PyTorch's exporters to use. The default is ``dynamo``."""
    sweep: Annotated[Sweep, one_of("sweep", get_args(Sweep))] | None = None
    """Always run ``each`` choice of the variables, all ``pairs`` of choices, or ``all``
    combinations, however many builds that takes. Ranges keep their example meanwhile, and
    combinations that give no valid graph are left out."""
    builder: Builder = Builder()
    """How engines are built."""
    profiles: Many[Annotated[str, one_of("profile", ("quick", "nightly"))]] = ()
    """``nightly`` keeps a slow case out of the quick run."""
    examples: Annotated[Natural, Field(le=MAX_EXAMPLES)] | None = None
    """How many random draws to check, beyond the example and the ends of the ranges. The default is
    the profile's."""
    coverage: Annotated[
        Mapping[Annotated[str, one_of("target", INSIDE)], Expectation], DISTINCT
    ] = {}
    """What the engines inside a framework have to hold, by target."""
    compare: Mapping[str, OutputRule] = {}
    """Rules for single outputs, by name."""
    metrics: Annotated[Many[TaskMetric], Field(exclude_if=lambda given: not given)] = ()
    """Task metrics over all inputs, which may fail the test."""
    latency: Annotated[bool, Field(exclude_if=lambda asked: not asked)] = False
    """Whether to time each engine on its first inputs, on the target ``tensorrt``."""
    calibration: Calibration = Calibration()
    """The data and the method for int8 and fp8."""
    allow_fallback: Annotated[Mapping[_Route, Text], DISTINCT] = {}
    """Why right numbers at another precision are no failure. A key is a precision (``int8``),
    perhaps with a variant (``int8-calibrator``) or a target (``tftrt-fp16``)."""

    @model_validator(mode="after")
    def _graph_or_model(self) -> Case:
        if self.model is None:
            self.check_written()
            if self.builder.profiles:
                raise InputError("profiles are for saved models", ("builder", "profiles"))
        elif written := self.model_fields_set & {"graph", "blocks", "weights"}:
            raise InputError("a case has either a model or a graph", (min(written),))
        return self

    @field_validator("description", mode="before")
    @classmethod
    def _as_text(cls, value: Any) -> Any:
        return value if isinstance(value, list | dict) else "" if value is None else str(value)

    @property
    def flat(self) -> FlatGraph:
        """The graph with its blocks expanded."""
        if self._flat.spec is not self:  # a copy has inherited its original's
            del vars(self)["_flat"]
        return self._flat

    @cached_property
    def _flat(self) -> FlatGraph:
        return flatten(self) if self.model is None else FlatGraph(self, (), ())

    def changed(self, **fields: object) -> Case:
        """A case with these fields, and the rest as they were stated."""
        stated = {key: getattr(self, key) for key in self.model_fields_set}
        return Case.model_validate(stated | fields)

    def within(self, framework: str) -> Case:
        """The case with its ops as this framework defines them."""
        return self if self.dialect == framework else self.model_copy(update={"dialect": framework})

    @property
    def batches_given(self) -> int:
        """How many batches of the example's size the inputs' files and images fill."""
        graph = self.resolve()
        drawn = ((name, entry) for name, entry in self.inputs.items() if not entry.file)
        counts = (e.batches(name, graph.tensors[name].shape, self.folder) for name, e in drawn)
        return max(*counts, len(graph.stored_batches), 1)

    @property
    def example(self) -> Binding:
        """The binding that runs first: the variables' examples, or the first file's sizes."""
        stored = Stored(self)
        return stored.binding(0) if stored.count and self.vary else vary.example(self.vary)

    @property
    def content_hash(self) -> str:
        """A hash of everything but the description."""
        return digest(self.model_dump(mode="json", exclude={"description"}, warnings=False))

    def resolve(self, binding: Binding | None = None) -> Graph:
        """The graph for these values of the variables, by default the example's."""
        return resolve(self.flat, self.example if binding is None else binding)

    def fallback_reason(self, precision: str, variant: str, target: str = "") -> str | None:
        """Why this item may fall back, if it may."""
        keys = (
            lead + precision + end for lead in (f"{target}-", "") for end in (f"-{variant}", "")
        )
        return next(filter(None, map(self.allow_fallback.get, keys)), None)

    def verify(self) -> None:
        """Raise InputError for any mistake that can be seen without running anything."""
        used = attribute_variables(self.flat)
        used |= vary.mentioned([self.opset, *(entry.values for entry in self.inputs.values())])
        for entry in self.inputs.values():
            used.update(names_in((*entry.shape, entry.counts_from or 0)))
        self._verify_settings()
        graph = None if self.model else self.resolve(vary.example(self.vary))
        for name in self.vary:
            if name == "seed":
                raise InputError("seed is taken: it names the values in a replay", ("vary", name))
            if name not in used:
                raise InputError(f"nothing uses the variable {name!r}", ("vary", name))
        for library in self.builder.anchored(self.folder).plugins:
            if not Path(library).is_file():
                raise InputError(f"there is no file {library}", ("builder", "plugins"))
        self._verify_files()
        if graph is None:
            self._verify_model()
            return
        check_weights([graph, *valid_graphs(self.flat, sweeps=self.sweep is not None)])
        for name, rule in self.compare.items():
            if name not in graph.outputs:
                raise InputError(unknown("output", name, graph.outputs), ("compare", name))
            with under("compare", name):
                rule.check_fits(floats=graph.tensors[name].dtype == "float32")
        if self.calibration.data or any(entry.file for entry in self.inputs.values()):
            self.verify_data()

    def _verify_settings(self) -> None:
        """The sweep, the faults' variables, and every choice of an opset or of a strategy."""
        if self.sweep:
            check_size(self.vary)
        for index, fault in enumerate(self.known_faults):
            for name in fault.when.vary:
                if name not in self.vary:
                    at = ("known_faults", index, "when", "vary", name)
                    raise InputError(unknown("variable", name, self.vary), at)
        if isinstance(self.opset, str):
            if self.model:
                raise InputError("cannot vary for a saved model; use variants", ("opset",))
            if self.opset not in self.vary:
                raise InputError(unknown("variable", self.opset, self.vary), ("opset",))
            if not all(type(end) is int and end > 0 for end in self._choices(self.opset)):
                raise InputError("an opset should be a positive integer", ("vary", self.opset))
        for name, entry in self.inputs.items():
            for choice in dict.fromkeys(
                map(str, self._choices(entry.values)) if entry.values else ()
            ):
                with under("inputs", name):
                    entry.bound({str(entry.values): choice})

    def _choices(self, text: str) -> Sequence[Any]:
        variable = self.vary.get(text)
        return [text] if variable is None else variable.choices or variable.ends

    def _verify_files(self) -> None:
        for name, entry in self.inputs.items():
            for path in dict.fromkeys(entry.image.path if entry.image else ()):
                with under("inputs", name, "image"):
                    check_image(located(self.folder, path))
            for path in entry.files:
                if not (file := located(self.folder, path)).is_file():
                    raise InputError(f"there is no file {file}", ("inputs", name, "file"))

    def _verify_model(self) -> None:
        """The rest has to wait until the model is loaded."""
        assert self.model is not None
        refuse_unknown_sizes(self)
        with under("model"):
            origin = self.model.files(self.folder).framework
        if self.frameworks not in (None, (origin,)):
            raise InputError(f"the model's framework is {origin}", ("frameworks",))
        if self.model.engine and len(self.precisions or ()) != 1:
            cause = "an engine was built at one precision, so state that one"
            raise InputError(cause, ("model", "engine"))

    def verify_data(self) -> None:
        """Raise InputError unless stored inputs and calibration data fit the inputs' shapes."""
        stored = Stored(self)
        for index in range(stored.count):
            shapes, counts = self.resolve(stored.binding(index)).tensors, {}
            for name, entry in self.inputs.items():
                with under("inputs", name, "file"):
                    if entry.file:
                        own = entry.of_file(index)
                        counts[name] = own.batches(name, shapes[name].shape, self.folder)
            if len({*counts.values()} - {1}) > 1:  # one batch may serve beside any number of others
                found = ", ".join(f"{name} {count}" for name, count in counts.items())
                raise InputError(f"the stored inputs fill different numbers of batches: {found}")
        with under("calibration"):
            self.calibration.check_source(self.resolve())


def load_case(path: Path | str) -> Case:
    """Read and verify a case file. An InputError gives the file, the line and the cause."""
    document = Document(Path(path))
    with document.located():
        if not isinstance(document.data, dict):
            raise InputError("a case is a mapping with inputs and a graph, or with a model")
        if "folder" in document.data:
            raise InputError("paths in a case file start at its own folder", ("folder",))
        if "dialect" in document.data:
            raise InputError("each framework applies its own; use frameworks", ("dialect",))
        case = Case.model_validate({**document.data, "folder": Path(path).absolute().parent})
        case.verify()
    return case
