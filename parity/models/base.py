"""What the checking needs of a model: its inputs, its own results, and its export."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path

from parity.arrays import Tensors
from parity.case.calibration import SEEDED_BATCHES
from parity.case.schema import Case
from parity.environments.worker import WorkerError
from parity.errors import InputError, UnavailableError, UnsupportedError
from parity.frameworks.native import Export, Native
from parity.numerics.onnx.interpreter import Interpreter
from parity.numerics.onnx.network import Network
from parity.results.outcome import StageError, stage
from parity.sampling.draws import Draw
from parity.sampling.planner import Planner


class SourceModel(ABC):
    """One build of a case in one framework. Every precision and target shares it."""

    folder: Path
    weights_hash: str
    threads: int
    is_onnx = False
    """Whether the native model is the ONNX file itself."""

    @property
    def in_framework(self) -> Native:
        """The model in its framework's worker."""
        raise UnavailableError("a bundle does not hold the framework's own model")

    def device(self) -> str | None:
        """Where the latest native result was computed, if that can be asked."""
        try:
            return self.in_framework.device()
        except (UnavailableError, UnsupportedError, StageError, WorkerError):
            return None

    @abstractmethod
    def feeds(self, draw: Draw) -> Tensors:
        """The draw's inputs."""

    @abstractmethod
    def native(self, draw: Draw, feeds: Tensors) -> Tensors:
        """The framework's own result."""

    def reference(self, draw: Draw, feeds: Tensors) -> Tensors | None:
        """The float64 result, rounded once to the outputs' dtype. A user's model has none."""
        return None

    def samples(self, seeded: int = SEEDED_BATCHES) -> Sequence[Tensors]:
        """The batches to calibrate on. If the case gives no data, that many are drawn."""
        raise UnsupportedError("this model has no data to calibrate on")

    @property
    def export(self) -> Export:
        """The ONNX file."""
        raise UnsupportedError("this model has no ONNX file")

    @cached_property
    def interpreter(self) -> Interpreter:
        """The exported graph, ready to run on the CPU."""
        with stage("export"):
            path = self.export.path
            try:
                network = Network.load(path)
            except InputError as error:  # such as a graph that was written without its outputs
                raise StageError("export", str(error).replace(str(path), "the export")) from None
            missing = {*self.export.inputs.values()}.symmetric_difference(network.inputs)
            missing |= {*self.export.outputs.values()}.difference(network.outputs)
            if missing:
                cause = f"the export's inputs and outputs differ in {', '.join(sorted(missing))}"
                raise StageError("export", cause)
            return Interpreter(network, threads=self.threads)


class Source(ABC):
    """Where an item's models come from: a graph of ops, a saved model or a bundle."""

    case: Case
    versions: Mapping[str, str]

    def draws(self, planner: Planner) -> Sequence[Draw]:
        """The draws to check, by default the planner's."""
        return planner.draws()

    def has(self, draw: Draw) -> bool:
        """Whether this draw can be had, such as for shrinking. By default any can be computed."""
        return True

    @abstractmethod
    def model(self, planner: Planner, draw: Draw) -> SourceModel:
        """The build that serves this draw."""

    def close(self) -> None:  # noqa: B027
        """Free whatever the models hold outside this process."""
