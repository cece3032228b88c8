"""Turning the options that ``check`` and ``fix`` share into a case and settings."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from itertools import zip_longest
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from parity.case.schema import Case
from parity.case.settings import Settings, load_config
from parity.cli.options import Texts
from parity.environments.scratch import lasting_folder
from parity.errors import InputError
from parity.models.shapes import Shapes, by_turns, ends_of, named, named_shapes, profiles_of
from parity.precisions import PRECISIONS
from parity.workflows.check import model_case, shape_fields
from parity.workflows.data import read_data

_REASON = "given on the command line"


def _words(texts: Texts) -> list[str]:
    return [word.strip() for text in texts or () for word in text.split(",")]


def _once(pairs: Iterable[tuple[str, str]], option: str) -> dict[str, str]:
    listed = [*pairs]
    if len(dict(listed)) < len(listed):
        raise InputError(f"{option} is given twice for the same name")
    return dict(listed)


def _pairs(texts: Texts, option: str) -> dict[str, str]:
    return _once(map(named, texts or ()), option)


def _split(text: str) -> tuple[str, str]:
    name, equals, path = text.partition("=")
    return (name, path) if equals and not os.path.exists(os.path.expanduser(text)) else ("", text)


def _stated(**fields: Any) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if value or value == 0}


def _shapes(o: SimpleNamespace) -> tuple[Shapes, list[dict[str, list[list[int]]]]]:
    """The shapes of the first profile, and all profiles if there are several.

    Beside a profile's ends, a shape is where the others run the engine, and so the usual one.
    """
    shapes = _once(named_shapes(o.shape or ()), "--shape")
    ends = [by_turns(named_shapes(own or ())) for own in (o.min_shapes, o.opt_shapes, o.max_shapes)]
    if len({len(turns) for turns in ends if turns}) > 1:
        raise InputError("give the least, usual and largest shapes for each of the profiles")
    profiles = []
    for least, usual, most in zip_longest(*ends, fillvalue=dict[str, str]()):
        run_at = {name: shapes.pop(name) for name in {*least, *usual, *most} & {*shapes}}
        profiles.append(profiles_of(least, run_at | usual, most))
    # trtexec numbers its profiles with the same option.
    whole = by_turns(named(text) for text in o.profile or () if not text.strip().isdecimal())
    profiles = [
        _once([*one.items(), *other.items()], "--profile")
        for one, other in zip_longest(profiles, whole, fillvalue=dict[str, str]())
    ]
    several = [{n: ends_of(text) for n, text in (profiles[0] | own).items()} for own in profiles]
    return shape_fields(shapes, next(iter(profiles), {})), several if several[1:] else []


def stated_case(o: SimpleNamespace, folder: Path | None = None) -> tuple[Case, Sequence[str]]:
    """The case, and the files that were passed over. Inputs in other forms go into ``folder``."""
    preprocess = {k: v.split(",") if "," in v else v for k, v in _pairs(o.image, "--image").items()}
    found = read_data([*map(_split, o.inputs or ())], preprocess, folder or lasting_folder())
    if preprocess and not o.calibration and not any("image" in e for e in found.inputs.values()):
        raise InputError("--image says how to prepare images, and none are given")
    bounds, precisions = _stated(rtol=o.rtol, atol=o.atol), _words(o.precision)
    shapes, profiles = _shapes(o)
    case = model_case(
        shapes,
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
            profiles=profiles,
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
