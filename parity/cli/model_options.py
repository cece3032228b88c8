"""Turning the options that ``check`` and ``fix`` share into a case and settings."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from parity.case.schema import Case
from parity.case.settings import Settings, load_config
from parity.cli.options import Texts
from parity.environments.scratch import lasting_folder
from parity.errors import InputError
from parity.models.shapes import Shapes, named, named_shapes, profiles_of
from parity.precisions import PRECISIONS
from parity.workflows.check import model_case, shape_fields
from parity.workflows.data import read_data

_REASON = "given on the command line"


def _words(texts: Texts) -> list[str]:
    return [word.strip() for text in texts or () for word in text.split(",")]


def _once(pairs: Iterable[tuple[str, str]], option: str) -> dict[str, str]:
    listed = [*pairs]
    if len(dict(listed)) < len(listed):
        advice = "; check one profile at a time" * option.startswith("--trt")
        raise InputError(f"{option} is given twice for the same name{advice}")
    return dict(listed)


def _pairs(texts: Texts, option: str) -> dict[str, str]:
    return _once(map(named, texts or ()), option)


def _split(text: str) -> tuple[str, str]:
    name, equals, path = text.partition("=")
    return (name, path) if equals and not os.path.exists(os.path.expanduser(text)) else ("", text)


def _stated(**fields: Any) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if value or value == 0}


def _shapes(o: SimpleNamespace) -> Shapes:
    """Beside a profile's ends, a shape is where the others run the engine, and so the usual one."""
    shapes = _once(named_shapes(o.shape or ()), "--shape")
    least, usual, most = (
        _once(named_shapes(getattr(o, f"{end}_shapes") or ()), f"--trt-{end}-shapes")
        for end in ("min", "opt", "max")
    )
    usual = {name: shapes.pop(name) for name in {*least, *usual, *most} & {*shapes}} | usual
    ends = profiles_of(least, usual, most)
    return shape_fields(shapes, _once([*ends.items(), *map(named, o.profile or ())], "--profile"))


def stated_case(o: SimpleNamespace, folder: Path | None = None) -> tuple[Case, Sequence[str]]:
    """The case, and the files that were passed over. Inputs in other forms go into ``folder``."""
    preprocess = {k: v.split(",") if "," in v else v for k, v in _pairs(o.image, "--image").items()}
    found = read_data([*map(_split, o.inputs or ())], preprocess, folder or lasting_folder())
    if preprocess and not o.calibration and not any("image" in e for e in found.inputs.values()):
        raise InputError("--image says how to prepare images, and none are given")
    bounds, precisions = _stated(rtol=o.rtol, atol=o.atol), _words(o.precision)
    case = model_case(
        _shapes(o),
        found.inputs,
        model=_stated(
            path=str(o.model),
            onnx=o.onnx,
            engine=o.engine,
            signature=o.signature,
            rename=_pairs(o.rename, "--rename"),
        ),
        outputs=o.output,
        precisions=precisions,
        targets=_words(o.target),
        calibration=o.calibration and {**preprocess, "data": os.path.expanduser(o.calibration)},
        builder=_stated(
            workspace=o.workspace,
            optimization_level=o.optimization_level,
            flags=_words(o.flag),
            plugins=o.plugin,
            keep_fp32=o.keep_fp32,
            specialization=o.specialization,
            host_code=o.host_code or None,
            min_nodes=o.min_nodes,
            exclude=_words(o.exclude),
            max_batch=o.max_batch,
        ),
        opset=o.opset,
        exporter=o.exporter,
        native=o.native,
        metrics=o.metric,
        latency=o.latency or None,
        variants={"calibrator": {"calibrator": True}} if o.calibrator else None,
        tolerances=bounds and {p: bounds | {"reason": _REASON} for p in precisions or PRECISIONS},
        allow_fallback=dict.fromkeys(precisions or PRECISIONS, _REASON)
        if o.allow_fallback
        else None,
        examples=o.examples,
    )
    return case, found.passed_over


def stated_settings(o: SimpleNamespace, **more: Any) -> Settings:
    """The project's settings, under the options."""
    config = load_config(o.config).with_environments(o.env or ())
    keep = o.keep and o.keep.expanduser().absolute()
    return Settings(config, seed=o.seed, locate=o.locate, keep=keep, **more)
