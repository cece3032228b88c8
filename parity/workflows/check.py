"""Checking one saved model, from options instead of a case file."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from pydantic import ValidationError

from parity.case.item import Item
from parity.case.schema import Case, Routes
from parity.checking.checker import Checker
from parity.checking.items import items_of
from parity.documents.model import first_error
from parity.errors import InputError, ParityError
from parity.models.completion import ONLY_INPUT
from parity.models.shapes import Shapes
from parity.models.user_model import UserSource
from parity.precisions import Precision
from parity.registry import TARGETS
from parity.reports.record import Machine, Record
from parity.results.result import Result
from parity.workflows.data import data_notes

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
    notes: tuple[str, ...] = ()
    """What was read, passed over or chosen for the user."""

    @property
    def results(self) -> Sequence[Result]:
        """One for each target and precision."""
        return self.record.results

    @property
    def for_pytest(self) -> Case:
        """The case, with its targets named if pytest would otherwise leave out a result."""
        precisions = self.case.precisions
        if precisions and any(result.precision not in precisions for result in self.results):
            return self.case.changed(targets=[*dict.fromkeys(r.target for r in self.results)])
        return self.case

    @property
    def status(self) -> int:
        """0 if all agree, 1 for a mismatch, fallback or failed conversion, 2 if it cannot tell."""
        if any(result.failed and not _no_verdict(result) for result in self.results):
            return 1
        return 2 if self.unchecked else 0


def _no_verdict(result: Result) -> bool:
    """Whether the error is not the conversion's: the model does not run, or cannot be judged."""
    return result.verdict == "error" and result.stage in (None, "native")


def check_case(
    checker: Checker,
    case: Case,
    name: str,
    passed_over: Sequence[str] = (),
    tell: Callable[[str], None] = lambda _: None,
) -> Checked:
    """Check a case that names a model. Raises InputError if the model does not load or run.

    ``tell`` gets the inputs that were chosen, and each verdict as soon as it stands.
    """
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
    if checker.has_gpu and "tensorrt" in targets and not case.model.engine:
        checker.warm_up("tensorrt")
    checker.forget()  # the files may have been written again since an earlier check read them
    idle = TARGETS[targets[0]].inside and not checker.has_gpu  # so its preset is not installed
    source = checker.model_source(
        Item(name, case, origin, "tensorrt" if idle else targets[0], "fp32")
    )
    if source.case.builder.profiles != case.builder.profiles:  # those of a given engine
        case = case.changed(builder=source.case.builder)
    tell(f"inputs: {source.summary}")
    notes = [] if source.has_own_inputs else data_notes(source.case, source.spare, passed_over)
    if case.builder.profiles[1:] and any(entry.file for entry in case.inputs.values()):
        notes.append("The stored inputs are for the first profile. The others get drawn ones.")
    precisions: Sequence[Precision] | None = case.precisions or settings.selection.precisions
    if precisions is None and source.precision != "fp32":
        precisions = (source.precision,)
    chosen = precisions or settings.config.precisions
    if not chosen and any(_fp32_is_tf32(checker, source, name) for name in targets):
        usual = settings.profile.precisions
        precisions = (*dict.fromkeys("tf32" if name == "fp32" else name for name in usual),)
        notes.append(
            "TensorRT-RTX computes fp32 products in TF32, so tf32 is checked in the place of fp32."
        )

    def planned(targets: Sequence[str], precisions: Sequence[Precision] | None) -> list[Item]:
        routes = Routes(targets=(*targets,), precisions=precisions and (*precisions,))
        open_case = case.changed(targets=None, precisions=None)
        items = items_of(open_case, name, replace(settings, selection=routes))
        return [replace(item, case=case) for item in items]

    items = planned(targets, precisions)
    if not case.targets and "onnxruntime" in targets:  # it is there to check the export, as it is
        others = [item for item in items if item.target != "onnxruntime"]
        items = planned(["onnxruntime"], [source.precision]) + others
    items = [item for item in items if _wanted(item, case)]
    results = []
    for item in items:
        results.append(result := checker.check(item))
        tell(f"{result.route}: {result.verdict} ({len(results)} of {len(items)})")
    if not chosen:
        results = [
            _with_bf16(checker, item, result) for item, result in zip(items, results, strict=True)
        ]
    if case.latency and not any(result.latency for result in results):
        notes.append("Nothing was timed: that takes a GPU, and an engine of the target tensorrt.")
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
    completed = case if source.has_own_inputs else source.case
    return Checked(completed.changed(**kept), record, unchecked, (*notes,))


def _usual(checker: Checker, case: Case) -> Sequence[str]:
    """Without a GPU, ONNX Runtime checks the export while TensorRT only builds."""
    assert case.model is not None
    return ("tensorrt",) if checker.has_gpu or case.model.engine else ("onnxruntime", "tensorrt")


def _fp32_is_tf32(checker: Checker, source: UserSource, name: str) -> bool:
    """Whether fp32 would fail for no fault of this model, as on TensorRT-RTX with a GPU."""
    try:
        target = checker.target(name, wait=False)
    except ParityError:  # the items tell of it
        return False
    return target.ignores_tf32_flag and target.runtime.device is not None and source.multiplies


def _with_bf16(checker: Checker, item: Item, result: Result) -> Result:
    """Beside a prediction for fp16, the same for bf16. Nobody asked for it, so it fails nothing."""
    if not result.predictions or item.precision != "fp16" or item.variant:
        return result
    other = checker.predict(replace(item, precision="bf16"))
    return result.model_copy(update={"predictions": (*result.predictions, other)})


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
    predicted = any(own.examples for result in results for own in result.predictions)
    if not (lines or predicted or any(result.examples or result.failed for result in results)):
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
