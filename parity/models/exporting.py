"""Exporting a model to ONNX once, for all of a run's processes and for later runs."""

from __future__ import annotations

import json
import shutil
from collections.abc import Callable
from pathlib import Path

import onnx
from filelock import FileLock

from parity.arrays import digest
from parity.documents.text import write_text
from parity.environments.pool import Environment
from parity.environments.store import Store, code_hash, has_external_data
from parity.environments.worker import WorkerError
from parity.errors import MachineError
from parity.frameworks.native import Export, Native
from parity.results.cause import Cause
from parity.results.outcome import StageError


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
