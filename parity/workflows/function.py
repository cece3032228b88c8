"""``parity.check``: checking a saved model from Python."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from parity.case.settings import Settings, load_config
from parity.checking.checker import Checker
from parity.environments.scratch import lasting_folder
from parity.models.completion import ONLY_INPUT
from parity.workflows.check import (
    Checked,
    PathLike,
    ShapeLike,
    check_case,
    model_case,
    shape_fields,
)
from parity.workflows.data import read_data


def check(
    model: PathLike,
    *,
    shape: ShapeLike | Mapping[str, ShapeLike] | None = None,
    inputs: Any = None,
    precision: str | Sequence[str] | None = None,
    target: str | Sequence[str] | None = None,
    onnx: PathLike | None = None,
    engine: PathLike | None = None,
    signature: str | None = None,
    rename: Mapping[str, str] | None = None,
    checker: Checker | None = None,
    **fields: Any,
) -> Checked:
    """Check a saved model, as ``parity check`` does. The result's ``status`` is its exit status.

    ``shape`` and ``inputs`` are by input name, or for a model with one input the value alone.
    An input is an array or the path of data or images, and a list of mappings is several batches.
    ``fields`` are any others of a case, such as ``calibration`` or ``builder``.
    Raises InputError if the model does not load or run.
    Arrays are saved in files, to which the result's ``case`` points until this process ends.
    """

    def by_name(value: Any) -> Mapping[str, Any]:
        return {} if value is None else value if isinstance(value, Mapping) else {ONLY_INPUT: value}

    files = {"path": model, "onnx": onnx, "engine": engine}
    stated = {key: os.fspath(path) for key, path in files.items() if path is not None}
    chosen = {key: v for key, v in {"signature": signature, "rename": rename}.items() if v}
    own = nullcontext(checker) if checker else Checker(Settings(load_config(), locate=True))
    with own as running:
        several = (
            isinstance(inputs, list | tuple)
            and inputs
            and all(isinstance(i, Mapping) for i in inputs)
        )
        given = [pair for one in (inputs if several else [inputs]) for pair in by_name(one).items()]
        data = read_data(given, {}, lasting_folder())
        case = model_case(
            shape_fields(by_name(shape), {}),
            data.inputs,
            model={**stated, **chosen},
            precisions=precision,
            targets=target,
            **{"folder": Path.cwd(), **fields},  # a worker may have been started in another
        )
        return check_case(running, case, os.fspath(model), data.passed_over)
