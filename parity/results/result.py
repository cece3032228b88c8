"""What is recorded about one item."""

from __future__ import annotations

from collections.abc import Mapping

from pydantic import model_validator

from parity.documents.model import Model
from parity.names import FAILURES, Check, Stage, Verdict, route_name
from parity.numerics.compare import Mismatch
from parity.numerics.metrics import Metrics
from parity.numerics.picture import Picture
from parity.numerics.tasks import Score
from parity.numerics.tolerances import Tolerance
from parity.precisions import Precision
from parity.results.baseline import Baseline
from parity.results.blocks import Blocks
from parity.results.cause import Cause
from parity.results.evidence import Evidence
from parity.results.location import Location
from parity.results.migration import cause_from
from parity.results.prediction import Prediction
from parity.targets.base import Runtime
from parity.targets.coverage import Coverage
from parity.targets.latency import Latency


class Failure(Model):
    """The smallest draw that was found to fail."""

    draw: str
    shapes: Mapping[str, tuple[int, ...]]
    first_draw: str
    """The draw at which it was first seen."""
    departure: Mismatch | None = None
    """How the output differs, if there was one."""
    picture: Picture | None = None
    location: Location | None = None
    replay: str | None = None
    """A shell command that runs this draw again."""


class Result(Model):
    """One item's verdict, and the grounds for it."""

    case: str
    framework: str
    target: str
    precision: Precision
    variant: str = ""
    verdict: Verdict
    stage: Stage | None = None
    examples: int = 0
    """How many inputs the target ran and was compared on."""
    case_hash: str
    inputs_hash: str | None = None
    anchor_hash: str | None = None
    """Identifies the graph, its weights and its first input. Only equal ones are comparable."""
    draws: tuple[str, ...] = ()
    description: str = ""
    saved_model: bool = False
    """Whether the case names a model, and is no graph of ops."""
    message: str = ""
    """The cause and any notes, for people."""
    cause: Cause | None = None
    """Why it failed, or would have but for a known fault."""
    allowed: bool = False
    """Whether the case allows this fallback."""
    setup_failed: bool = False
    """Whether the error is that an environment does not install, import or pass its self-test."""
    machine_failed: bool = False
    """Whether the error is that a process was killed, or that time, memory or a disk ran out."""
    runtime: Runtime | None = None
    evidence: Evidence | None = None
    tolerance: Tolerance | None = None
    overridden_in: tuple[str, ...] = ()
    """The settings file and the case, where they override that tolerance."""
    metrics: Mapping[str, Metrics] = {}
    """For each output, the worst over all inputs."""
    scores: tuple[Score, ...] = ()
    """The task metrics that were asked for."""
    latency: Latency | None = None
    """On the first inputs, if it was asked for."""
    checks: tuple[Check, ...] = ()
    """The checks of the engine against itself that applied and passed."""
    blocks: Blocks | None = None
    """Set for a model that is deep enough to be judged block by block."""
    predictions: tuple[Prediction, ...] = ()
    """Set for a saved model if there is no GPU. The first is for the item's own precision."""
    failure: Failure | None = None
    known: tuple[str, ...] = ()
    """The known faults that showed."""
    dormant: tuple[str, ...] = ()
    """The known faults whose condition held, but which did not show."""
    suspected: tuple[str, ...] = ()
    """The known faults that a failure looks like, although none of them excuses it."""
    possible: tuple[str, ...] = ()
    """The known faults of these releases and this route that did not show."""
    unsteady: tuple[str, ...] = ()
    """Those of ``known`` that come and go on the same inputs: races, and stray memory."""
    anchor: Baseline | None = None
    builds: int = 0
    engines: int | None = None
    """How many TensorRT engines the graph ran in."""
    coverage: Coverage | None = None
    """How much of the graph they held, if a framework made them. Of several builds, the least."""
    native_device: str | None = None
    """Where the framework's own result was seen to be computed."""
    seconds: float = 0.0

    @model_validator(mode="after")
    def _migrate(self) -> Result:
        if self.cause is None and self.verdict in (*FAILURES, "known"):
            known = self.known if self.verdict == "known" else ()
            mismatch = self.failure.departure if self.failure else None
            vars(self)["cause"] = cause_from(self.message, known, mismatch)
        return self

    @property
    def route(self) -> str:
        """Such as ``paddle-tensorrt-fp16``."""
        return route_name(self.framework, self.target, self.precision, self.variant)

    @property
    def name(self) -> str:
        """The case and the route, which identify the item in every run."""
        return f"{self.case}::{self.route}"

    @property
    def failed(self) -> bool:
        """Whether this result fails a run."""
        return self.verdict in FAILURES and not self.allowed
