"""What the checking needs of a model: its inputs, its own results, and its export."""

from __future__ import annotations

import json
import shutil
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import onnx
from filelock import FileLock

from parity.arrays import Array, Tensors, digest
from parity.case.calibration import SEEDED_BATCHES
from parity.case.schema import Case
from parity.documents.text import write_text
from parity.environments.pool import Environment
from parity.environments.store import Store, code_hash, has_external_data
from parity.environments.worker import WorkerError
from parity.errors import InputError, MachineError, UnavailableError, UnsupportedError
from parity.frameworks.native import Export, Native
from parity.numerics.onnx.interpreter import Interpreter
from parity.numerics.onnx.network import Network
from parity.results.cause import Cause
from parity.results.outcome import StageError, stage
from parity.sampling.draws import Draw
from parity.sampling.planner import Planner


class Inner(NamedTuple):
    """A tensor within the native model."""

    maker: str
    """The path of a module, or the name of a case's node."""
    value: Array
    reads: Sequence[str] = ()
    """What that node reads."""
    place: str = ""
    """Where it is, in words, if ``maker`` does not tell. A stack trace may follow on more lines."""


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
        """The float64 result, rounded once to the outputs' dtype. Most saved models have none."""
        return None

    def inner(self, draw: Draw, feeds: Tensors) -> Sequence[Inner]:
        """The tensors on the way to the native result, in turn."""
        return ()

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
        raise StageError("export", Cause.model_validate(found["error"]))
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
        return {"error": Cause.of(error).model_dump()}
    except onnx.checker.ValidationError as error:
        return {"error": Cause.of(error, "invalid export").model_dump()}
    return {"inputs": export.inputs, "outputs": export.outputs}


def _empty(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(exist_ok=True)
