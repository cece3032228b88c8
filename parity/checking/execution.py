"""Running one set of inputs through a list of steps. Nothing is compared here."""

from __future__ import annotations

import logging
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace

from parity.arrays import Tensors
from parity.checking.build import Alternative, Build
from parity.checking.comparator import Comparator
from parity.environments.pool import Pool
from parity.errors import EmulationError, UnsupportedError
from parity.models.base import SourceModel
from parity.names import Check
from parity.numerics.onnx.interpreter import Interpreter
from parity.results.outcome import HangError, StageError, stage
from parity.sampling.draws import Draw

_LOG = logging.getLogger(__name__)

Step = Callable[["Run"], None]


@dataclass(frozen=True)
class Pipeline:
    """How one model gets to a result of the target."""

    model: SourceModel
    steps: Sequence[Step]
    build: Callable[[], Build]
    """Gives the same build each time."""
    exported: bool = False
    """Whether the engine comes from the model's export, which may then be to blame."""
    pool: Pool | None = None
    """The workers that look for a fault in that export."""


@dataclass
class Run:
    """One set of inputs, and what each step made of it."""

    pipeline: Pipeline
    draw: Draw
    comparator: Comparator
    """It holds the inputs."""
    checks: Collection[Check] = ()
    """The checks of the engine against itself to make once it has passed."""
    first: bool = False
    """Whether these are the item's first inputs, which are the same in every run of the suite."""
    announce: Callable[[str], None] = lambda _: None
    """Is told what takes long."""

    reference: Tensors | None = None
    """The float64 result, which a graph of ops and a PyTorch module have."""
    native: Tensors = field(default_factory=dict)
    graph: Interpreter | None = None
    """The ONNX graph on which rounding is emulated, to derive the tolerance."""
    no_graph: str = ""
    """Why there is none."""
    got: Tensors = field(default_factory=dict)
    """The target's result."""
    inner: Tensors = field(default_factory=dict)
    """The outputs of a deep model's blocks and of the model itself, by their ONNX names."""
    no_inner: str = ""
    """Why there are none, although the model is deep."""
    alternative: Alternative | None = None
    """Where ``got`` came from, if not from the engine itself."""
    others: dict[str, Run] = field(default_factory=dict)
    """The alternatives that have been executed. Copies of this run share them."""
    ahead: Future[Tensors] | None = None
    """Gives ``inner``, if that is computed beside the engine's own result."""
    error: StageError | HangError | UnsupportedError | None = None
    """What stopped the run before its last step."""

    @property
    def model(self) -> SourceModel:
        """The model that is checked."""
        return self.pipeline.model

    @property
    def build(self) -> Build:
        """Its engine, and what that is made from."""
        return self.pipeline.build()

    def execute(self, steps: Sequence[Step] | None = None) -> Run:
        """Take the pipeline's steps in turn, until one fails."""
        for step in steps or self.pipeline.steps:
            _LOG.info("%s: %s", self.draw, step.__name__.replace("_", " "))
            try:
                step(self)
            except (StageError, HangError, UnsupportedError) as error:
                self.error = error
                break
        wait([self.ahead] if self.ahead else [])
        self.ahead = None
        return self

    def alternatives(self) -> list[Run]:
        """A run of these inputs on each other form of the engine that an application may meet."""
        runs = []
        for other in () if self.alternative else self.build.alternatives():
            run = replace(self, alternative=other, checks=(), first=False, announce=lambda _: None)
            if other.name not in self.others:
                self.others[other.name] = run.execute([run_engine, run_blocks])
            done = self.others[other.name]
            runs.append(
                replace(
                    run, got=done.got, inner=done.inner, no_inner=done.no_inner, error=done.error
                )
            )
        return runs

    def again(self) -> Run:
        """The same inputs through the same engines once more."""
        fresh = replace(self, others={}, error=None, announce=lambda _: None)
        return fresh.execute([s for s in self.pipeline.steps if s in (run_engine, run_blocks)])

    def alone(self) -> AbstractContextManager[None]:
        """Meanwhile, the other workers on the GPU wait before their next input."""
        return self.pipeline.pool.gate.closed() if self.pipeline.pool else nullcontext()

    def only(self, outputs: Collection[str]) -> Run:
        """The same run, in which only these outputs are wanted."""
        native = {name: self.native[name] for name in outputs}
        reference = self.reference and {name: self.reference[name] for name in outputs}
        return replace(self, native=native, reference=reference, first=False)


def run_natively(run: Run) -> None:
    """Compute the framework's own result, and the float64 one."""
    run.native = run.model.native(run.draw, run.comparator.inputs)
    run.reference = run.model.reference(run.draw, run.comparator.inputs)


def export_to_onnx(run: Run) -> None:
    """Export the model, and learn its tensors' names in the ONNX graph."""
    _ = run.model.interpreter
    run.comparator = run.comparator.for_export(run.model.export)


def emulate(run: Run) -> None:
    """Run the ONNX graph on the CPU."""
    run.announce("running the graph on the CPU")
    try:
        _ = run.comparator.emulation(run.model.interpreter, "fp32").outputs
    except EmulationError as error:
        run.no_graph = f"the emulator {error}"
    else:
        run.graph = run.model.interpreter


def emulate_an_export(run: Run) -> None:
    """The same for an engine that parity does not build from the export.

    The export then only serves to derive the tolerance. If it fails or is wrong, that is not the
    engine's fault, but it is of no use.
    """
    try:
        export_to_onnx(run)
    except (StageError, UnsupportedError) as error:
        run.no_graph = "the export to ONNX fails: " + str(error).partition("\n")[0]
        return
    emulate(run)
    if run.graph is None:
        return
    outputs = run.comparator.emulation(run.graph, "fp32").outputs
    if run.comparator.exported(outputs, run.native, run.graph).agrees:
        run.build.check_precision()
    else:
        run.graph, run.no_graph = None, "the export to ONNX differs from the native model"


def build_engine(run: Run) -> None:
    """Convert the model to the precision and build it, unless an earlier run has."""
    run.announce("converting, building and running the engine")
    build, graph, comparator = run.build, run.graph, run.comparator
    derived = comparator.tolerance(build.recipe.precision).noise is not None
    if graph and derived and graph.is_costly(comparator.feeds):
        threads = ThreadPoolExecutor(2)
        if not build.quantised:  # whatever this raises is raised again when it is needed
            noise = comparator.emulation(graph, build.recipe.precision)
            threads.submit(noise.spread, next(iter(comparator.names)), 1)
        try:
            if run_blocks in run.pipeline.steps and build.ready_for_both():
                run.ahead = threads.submit(build.inner_tensors, comparator, general=False)
        finally:
            threads.shutdown(wait=False)
    _ = build.engine


def run_engine(run: Run) -> None:
    """Compute the target's result."""
    if run.pipeline.pool:
        run.pipeline.pool.gate.wait()
    with stage("engine"):
        engine = run.alternative.engine if run.alternative else run.build.engine
        run.got = run.build.run(engine, run.comparator)


def run_blocks(run: Run) -> None:
    """Get the inner tensors of a deep model. If that fails, its outputs are still judged."""
    if run.graph is not None:
        try:
            if run.ahead:
                run.inner = run.ahead.result()
            else:
                run.inner = run.build.inner_tensors(run.comparator, general=bool(run.alternative))
        except (StageError, HangError, UnsupportedError) as error:
            run.no_inner = str(error).partition("\n")[0]
    run.announce("emulating the precision, to derive the tolerance")


FROM_EXPORT = (run_natively, export_to_onnx, emulate, build_engine, run_engine, run_blocks)
"""For a case or a saved model on a target that takes ONNX. An ONNX file is its own export."""
PREDICTION = FROM_EXPORT[:-1]
"""For the emulator in an engine's place. Its blocks would only be compared with themselves."""
WITHOUT_EXPORT = (run_natively, emulate_an_export, build_engine, run_engine, run_blocks)
"""For an engine that a framework makes, or that the user brings."""
GIVEN_OUTPUTS = (run_natively, emulate, run_engine, run_blocks)
"""For ``judge``."""
BUILD_ONLY = (build_engine,)
"""For a target that has no device."""
