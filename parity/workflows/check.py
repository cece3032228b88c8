"""Checking one saved model, from options instead of a case file."""

from __future__ import annotations

import os
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ValidationError

from parity.case.item import Item
from parity.case.schema import Case, Routes
from parity.checking.checker import Checker
from parity.checking.items import items_of
from parity.documents.model import first_error
from parity.errors import InputError
from parity.graph.files import read_tensors
from parity.graph.images import IMAGE_SUFFIXES, image_paths
from parity.models.completion import ONLY_INPUT, Shapes
from parity.precisions import Precision
from parity.registry import TARGETS
from parity.reports.record import Machine, Record
from parity.results.result import Result

PathLike = str | os.PathLike[str]
ShapeLike = str | Sequence[int | str]


@dataclass(frozen=True)
class Checked:
    """What came of checking a model."""

    case: Case
    """The case that was run, with every shape and range that was chosen."""
    record: Record
    unchecked: tuple[str, ...]
    """What was asked for, and could not be checked."""

    @property
    def results(self) -> Sequence[Result]:
        """One for each target and precision."""
        return self.record.results

    @property
    def status(self) -> int:
        """0 if all agree, 1 for a mismatch, fallback or failed conversion, 2 if it cannot tell."""
        if any(result.failed and not _no_verdict(result) for result in self.results):
            return 1
        return 2 if self.unchecked else 0


def _no_verdict(result: Result) -> bool:
    """Whether the error is not the conversion's: the model does not run, or cannot be judged."""
    return result.verdict == "error" and result.stage in (None, "native")


def check_case(checker: Checker, case: Case, name: str) -> Checked:
    """Check a case that names a model. Raises InputError if the model does not load or run."""
    assert case.model is not None
    started, settings = time.monotonic(), checker.settings
    case.verify()
    origin = case.model.files(case.folder).framework
    for target in case.targets or ():
        if (taken := TARGETS[target].framework) not in (None, origin):
            raise InputError(f"{target} takes models from {taken}, not from {origin}")
        if case.model.engine and target != "tensorrt":
            raise InputError(f"an engine runs on tensorrt, not on {target}")
    targets: Sequence[str] = case.targets or settings.selection.targets or _usual(checker, case)
    if case.model.onnx and all(TARGETS[target].framework for target in targets):
        raise InputError(f"{targets[0]} reads no ONNX, so {case.model.onnx} would not be checked")
    checker.forget()  # the files may have been written again since an earlier check read them
    source = checker.model_source(Item(name, case, origin, targets[0], "fp32"))
    checker.step(f"inputs: {source.summary}")
    precisions: Sequence[Precision] | None = case.precisions or settings.selection.precisions
    if precisions is None and source.precision != "fp32":
        precisions = (source.precision,)

    def planned(targets: Sequence[str], precisions: Sequence[Precision] | None) -> list[Item]:
        chosen = Routes(targets=(*targets,), precisions=precisions and (*precisions,))
        open_case = case.changed(targets=None, precisions=None)
        items = items_of(open_case, name, replace(settings, selection=chosen))
        return [replace(item, case=case) for item in items]

    items = planned(targets, precisions)
    if not case.targets and "onnxruntime" in targets:  # it is there to check the export, as it is
        others = [item for item in items if item.target != "onnxruntime"]
        items = planned(["onnxruntime"], [source.precision]) + others
    results = [checker.check(item) for item in items if _wanted(item, case)]
    unchecked = tuple(_unchecked(case, results))
    record = Record.of(
        results,
        Machine.here(checker.versions),
        seconds=round(time.monotonic() - started, 1),
        profile=settings.profile.name,
        seed=settings.seed,
        problems=unchecked,
    )
    kept = {"precisions": precisions} if precisions else {}
    return Checked(source.case.changed(**kept), record, unchecked)


def _usual(checker: Checker, case: Case) -> Sequence[str]:
    """Without a GPU, ONNX Runtime checks the export while TensorRT only builds."""
    assert case.model is not None
    return ("tensorrt",) if checker.has_gpu or case.model.engine else ("onnxruntime", "tensorrt")


def _wanted(item: Item, case: Case) -> bool:
    """int8 means Q/DQ nodes, unless the case asks for the calibrator too."""
    return item.variant != "calibrator" or "calibrator" in case.variants


def _unchecked(case: Case, results: Sequence[Result]) -> list[str]:
    def why(own: Sequence[Result]) -> str:
        return next((r.message.partition("\n")[0] for r in own if r.message), "nothing ran")

    lines = [f"{r.route} could not be checked: {why([r])}" for r in results if _no_verdict(r)]
    asked: list[tuple[str, str]] = [("target", name) for name in case.targets or ()]
    asked += [("precision", name) for name in case.precisions or ()]
    for field, name in asked:
        own = [result for result in results if getattr(result, field) == name]
        if not any(result.examples or result.failed for result in own):
            lines.append(f"{name} was asked for, but not checked: {why(own)}")
    if not lines and not any(result.examples or result.failed for result in results):
        lines.append(f"nothing was compared: {why(results)}")
    return lines


def shape_fields(shapes: Mapping[str, ShapeLike], profiles: Mapping[str, str]) -> Shapes:
    """Each shape is text such as ``1..8,3,224,224``, or a list of sizes and ranges."""
    found = Shapes()
    for name, shape in shapes.items():
        found.add_shape(name, shape if isinstance(shape, str) else ",".join(map(str, shape)))
    for name, text in profiles.items():
        found.add_profile(name, text)
    return found


def data_fields(
    data: Sequence[tuple[str, Any]], preprocess: Mapping[str, Any], scratch: Path
) -> dict[str, dict[str, Any]]:
    """Where each input's values come from. Arrays are written to ``scratch``."""
    inputs: dict[str, dict[str, Any]] = {}
    for name, source in ((name, one) for name, given in data for one in _sources(given)):
        if not isinstance(source, str | os.PathLike):
            path = scratch / f"{len(inputs)}.npy"
            try:
                np.save(path, np.asarray(source), allow_pickle=False)
            except ValueError:
                raise InputError(f"{name or 'the input'!r} is not an array of numbers") from None
        else:
            path = Path(source).expanduser()
        if not path.exists():
            raise InputError(f"there is no file {path}")
        if path.suffix.lower() in (".npy", ".npz"):
            stored = [name] if name else list(read_tensors(path))
            for key in stored if len(stored) > 1 else [name]:
                if key in inputs:
                    raise InputError(f"the values of {key or 'the input'!r} are given twice")
                inputs[key] = {"file": str(path)}
            continue
        images = [path] if path.suffix.lower() in IMAGE_SUFFIXES else image_paths(path)
        picture = inputs.setdefault(name, {"image": {**preprocess, "path": []}})
        if "image" not in picture:
            raise InputError(f"the values of {name or 'the input'!r} are given twice")
        picture["image"]["path"] += map(str, images)
    return inputs


def _sources(given: Any) -> Sequence[Any]:
    """A list of paths is several sources, and any other list is an array."""
    listed = given if isinstance(given, list | tuple) else ()
    return listed if listed and all(isinstance(p, str | os.PathLike) for p in listed) else [given]


def model_case(shapes: Shapes, data: Mapping[str, dict[str, Any]], **fields: Any) -> Case:
    """The case. Fields that are None or empty are left unstated."""
    inputs = {name: dict(entry) for name, entry in data.items()}
    for name, shape in shapes.inputs.items():
        inputs.setdefault(name, {})["shape"] = shape
    if ONLY_INPUT in inputs and len(inputs) > 2:
        raise InputError("with several inputs, write NAME= before each shape and file")
    stated = {"inputs": inputs, "vary": shapes.vary, **fields}
    try:
        return Case.model_validate({k: v for k, v in stated.items() if v or v == 0})
    except ValidationError as error:
        cause = first_error(error)
        raise InputError(f"{'.'.join(map(str, cause.at))}: {cause}".removeprefix(": ")) from None
