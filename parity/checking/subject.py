"""The framework's side of the chain: a native model, its inputs and results, and its export."""

from __future__ import annotations

import json
import shutil
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Protocol

import numpy as np
import onnx
from filelock import FileLock

from parity.arrays import Tensors, digest
from parity.checking.calibration import SEEDED_BATCHES
from parity.checking.case import Case
from parity.checking.draws import Draw
from parity.checking.outcome import StageError, stage
from parity.checking.planner import Planner
from parity.documents.text import write_text
from parity.environments.pool import Environment, Pool
from parity.environments.store import Store, code_hash, has_external_data
from parity.environments.worker import WorkerError
from parity.errors import InputError, MachineError, UnavailableError, UnsupportedError
from parity.frameworks.native import Export, Native
from parity.graph.reference import reference
from parity.graph.weights import load_weights
from parity.numerics.onnx.interpreter import Interpreter
from parity.numerics.onnx.network import Network


class Subject(ABC):
    """One build of a case in one framework. Every precision and target shares it."""

    folder: Path
    weights_hash: str
    threads: int
    is_onnx = False
    """Whether the native model is the ONNX file itself."""

    @property
    def model(self) -> Native:
        """The model in its framework's worker."""
        raise UnavailableError("a bundle does not hold the framework's own model")

    def device(self) -> str | None:
        """Where the latest native result was computed, if that can be asked."""
        try:
            return self.model.device()
        except (UnavailableError, UnsupportedError, StageError, WorkerError):
            return None

    @abstractmethod
    def feeds(self, draw: Draw) -> Tensors:
        """The draw's inputs."""

    @abstractmethod
    def native(self, draw: Draw, feeds: Tensors) -> Tensors:
        """The framework's own result."""

    @abstractmethod
    def reference(self, draw: Draw, feeds: Tensors) -> Tensors | None:
        """The float64 result, rounded once to the outputs' dtype. A user's model has none."""

    @abstractmethod
    def samples(self, seeded: int = SEEDED_BATCHES) -> Sequence[Tensors]:
        """The batches to calibrate on. If the case gives no data, that many are drawn."""

    @property
    @abstractmethod
    def export(self) -> Export:
        """The ONNX file."""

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


class Source(Protocol):
    """Where an item's subjects come from: a live framework, or a recorded bundle."""

    case: Case
    versions: Mapping[str, str]

    def draws(self, planner: Planner) -> Sequence[Draw]:
        """The draws to check."""

    def has(self, draw: Draw) -> bool:
        """Whether this draw can be had, such as for shrinking."""

    def subject(self, planner: Planner, draw: Draw) -> Subject:
        """The build that serves this draw."""

    def close(self) -> None:
        """Free whatever the subjects hold."""


class LiveSource:
    """A case in a running framework."""

    def __init__(
        self,
        case: Case,
        environment: Environment,
        scratch: Path,
        pool: Pool,
        *,
        gpu: bool = False,
    ) -> None:
        self.gpu = gpu
        self.case = case
        self.environment = environment
        self.versions = environment.versions
        self.scratch = scratch
        self.threads = pool.threads
        self.store = pool.store
        self._subjects: dict[str, LiveSubject] = {}

    def draws(self, planner: Planner) -> Sequence[Draw]:
        """The planner's."""
        return planner.draws()

    def has(self, draw: Draw) -> bool:
        """Any draw can be computed."""
        return True

    def subject(self, planner: Planner, draw: Draw) -> LiveSubject:
        """The build that serves this draw, which is kept until ``close``."""
        key = planner.key(draw.binding)
        if key not in self._subjects:
            self._subjects[key] = LiveSubject(self, planner, draw)
        return self._subjects[key]

    def close(self) -> None:
        """Free the native models."""
        for subject in self._subjects.values():
            subject.close()
        self.environment.worker.flush()


class LiveSubject(Subject):
    """A model in the framework's worker."""

    def __init__(self, source: LiveSource, planner: Planner, draw: Draw) -> None:
        self._source, self._case = source, source.case
        self._plan = planner.plan(draw.binding)
        self._opset = planner.opset(draw.binding)
        self._usual = planner.profile(draw.binding)[1]
        self._weights = load_weights(self._usual)
        self._built: Native | None = None
        self.threads = source.threads
        self.weights_hash = digest(self._weights)
        name = digest(self._plan, self.weights_hash, dict(source.versions), self._opset)
        self.folder = source.scratch / name

    @property
    def model(self) -> Native:
        if self._built is None:
            with stage("native"):
                self._built = Native(self._source.environment, self._plan, self._weights)
                if self._source.gpu:
                    self._built.use_gpu()
        return self._built

    def feeds(self, draw: Draw) -> Tensors:
        return self._case.resolve(draw.binding).feeds(draw.seed)

    def native(self, draw: Draw, feeds: Tensors) -> Tensors:
        with stage("native"):
            return self.model.run(feeds)

    def reference(self, draw: Draw, feeds: Tensors) -> Tensors:
        graph = self._case.resolve(draw.binding)
        exact = reference(graph, self._weights, feeds)
        with np.errstate(over="ignore"):
            return {name: value.astype(graph.tensors[name].dtype) for name, value in exact.items()}

    def samples(self, seeded: int = SEEDED_BATCHES) -> Sequence[Tensors]:
        return self._case.calibration.samples(self._usual, seeded)

    @cached_property
    def export(self) -> Export:
        kept = stored(self._source.store, self._source.environment, self.folder)
        return export_once(self.folder, lambda: self.model, self._opset, kept)

    def close(self) -> None:
        """Free the native model."""
        if self._built is not None:
            self._built.close()


def stored(
    store: Store | None, environment: Environment | None, folder: Path
) -> tuple[Store, str] | None:
    """Where an export is kept between runs. The folder's name is a hash of the model."""
    if not (store and environment and environment.identity):
        return None
    return store, f"export-{folder.name}-{digest(environment.identity, code_hash('frameworks'))}"


def export_once(
    folder: Path, model: Callable[[], Native], opset: int | None, kept: tuple[Store, str] | None
) -> Export:
    """Of the processes in one run, the first to need the file exports it, unless it is kept."""
    folder.mkdir(parents=True, exist_ok=True)
    note = folder / "export.json"
    with FileLock(f"{folder}.lock"):
        if not note.exists() and not (kept and kept[0].get(kept[1], folder)):
            made = _export(folder, model(), opset)
            write_text(note, json.dumps(made))
            if kept and "error" not in made and not has_external_data(folder / "model.onnx"):
                kept[0].put(kept[1], [folder / "model.onnx", note])  # the note says "whole"
    found = json.loads(note.read_text(encoding="utf-8"))
    if "error" in found:
        raise StageError("export", found["error"])
    return Export(folder / "model.onnx", found["inputs"], found["outputs"])


def _export(folder: Path, model: Native, opset: int | None) -> dict[str, object]:
    _empty(folder)  # of what a killed process left
    try:
        export = model.export(folder, opset)
        onnx.checker.check_model(export.path)  # tf2onnx does not raise on an op it lacks
    except MachineError:
        _empty(folder)  # it may be what has filled the disk
        raise
    except WorkerError as error:
        return {"error": str(error)}
    except onnx.checker.ValidationError as error:
        return {"error": f"the exporter wrote invalid ONNX: {error}"}
    return {"inputs": export.inputs, "outputs": export.outputs}


def _empty(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(exist_ok=True)
