"""``parity.check``: checking a saved model from Python."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

from parity.case.schema import Case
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
from parity.workflows.live import as_file


def check(
    model: Any,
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
    """Check a model, as ``parity check`` does. The result's ``status`` is its exit status.

    ``model`` is a path, or a PyTorch module. A module is called with ``inputs``: one tensor, a
    tuple of arguments, a mapping of keywords, or a list of such mappings.
    ``shape`` and ``inputs`` are by input name, or for a model with one input the value alone.
    An input is an array or the path of data or images, and a list of mappings is several batches.
    ``fields`` are any others of a case, such as ``calibration`` or ``builder``.
    Raises InputError if the model does not load or run.
    Arrays are saved in files, to which the result's ``case`` points until this process ends.
    """
    files = {"onnx": onnx, "engine": engine, "signature": signature, "rename": rename}
    options = {"shape": shape, "inputs": inputs, "precision": precision, "target": target}
    with stated_case(model, checker=checker, **files, **options, **fields) as stated:
        return check_case(*stated)


@contextmanager
def stated_case(
    model: Any, *, checker: Checker | None = None, **fields: Any
) -> Iterator[tuple[Checker, Case, str, Sequence[str]]]:
    """From the arguments of ``check``: a checker, the case, its name, and the files passed over."""
    shape, inputs = fields.pop("shape", None), fields.pop("inputs", None)
    precision, target = fields.pop("precision", None), fields.pop("target", None)
    onnx, engine = fields.pop("onnx", None), fields.pop("engine", None)
    chosen = {key: value for key in ("signature", "rename") if (value := fields.pop(key, None))}

    def by_name(value: Any) -> Mapping[str, Any]:
        return {} if value is None else value if isinstance(value, Mapping) else {ONLY_INPUT: value}

    own = nullcontext(checker) if checker else Checker(Settings(load_config(), locate=True))
    with as_file(model, inputs, shaped=shape is not None) as (path, name, inputs), own as running:
        files = {"path": path, "onnx": onnx, "engine": engine}
        stated = {key: os.fspath(file) for key, file in files.items() if file is not None}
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
        yield running, case, name, data.passed_over
