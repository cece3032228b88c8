"""Polygraphy's files: the JSON of ``--save-inputs`` and ``--save-outputs``, and data loaders."""

from __future__ import annotations

import base64
import io
import json
import runpy
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from parity.arrays import Array, Tensors
from parity.documents.text import read_text, write_text
from parity.errors import InputError

_CLASS = "polygraphy_class"
_LARGEST = 2**33


def _read(path: Path) -> Any:
    def decoded(entry: dict[str, Any]) -> Any:
        kind = entry.get(_CLASS)
        if kind in ("torch.Tensor", "Tensor"):
            raise InputError(
                f"{path} holds PyTorch's tensors, which are pickled and can run any code. Have the "
                "data loader yield tensor.numpy(), and save the file again"
            )
        if kind == "ndarray":
            return np.load(io.BytesIO(base64.b64decode(entry["array"])), allow_pickle=False)
        return entry["values"] if kind in ("LazyArray", "LazyNumpyArray") else entry

    limit = min(path.stat().st_size, _LARGEST) if path.is_file() else 0
    try:
        return json.loads(read_text(path, limit=limit), object_hook=decoded)
    except InputError:
        raise
    except (ValueError, KeyError, TypeError, EOFError, RecursionError) as error:
        raise InputError(f"{path} is cut short, or is no JSON of Polygraphy's: {error}") from None


def _are_batches(found: Any) -> bool:
    return (
        isinstance(found, list)
        and bool(found)
        and all(isinstance(batch, dict) and batch for batch in found)
        and all(isinstance(value, np.ndarray) for batch in found for value in batch.values())
    )


def read_inputs(path: Path) -> list[Tensors]:
    """The inputs of each iteration."""
    found = _read(path)
    if isinstance(found, dict) and "lst" in found:
        raise InputError(f"{path} holds Polygraphy's outputs; the inputs come from --save-inputs")
    if not _are_batches(found):
        raise InputError(f"{path} is JSON, but not what Polygraphy's --save-inputs writes")
    return [*found]


def read_outputs(path: Path) -> tuple[str, list[Tensors]]:
    """A runner's name, and its outputs in each iteration. Of several, TensorRT's is taken."""
    found = _read(path)
    if _are_batches(found):
        raise InputError(f"{path} holds Polygraphy's inputs; the outputs come from --save-outputs")
    try:
        runners = {name: [one["outputs"] for one in runs] for name, runs in found["lst"]}
    except (KeyError, TypeError, ValueError):
        runners = {}
    if not runners or not all(map(_are_batches, runners.values())):
        raise InputError(f"{path} is JSON, but not what Polygraphy's --save-outputs writes")
    names = [name for name in runners if name.startswith("trt")] or [*runners]
    if names[1:]:
        raise InputError(f"{path} holds the runners {', '.join(names)}; save the one to judge")
    return names[0], runners[names[0]]


def _encoded(value: Array) -> dict[str, str]:
    buffer = io.BytesIO()
    np.save(buffer, value, allow_pickle=False)
    return {"array": base64.b64encode(buffer.getvalue()).decode(), _CLASS: "ndarray"}


def write_inputs(path: Path, inputs: Tensors) -> None:
    """For Polygraphy's ``--load-inputs``."""
    write_text(path, json.dumps([{name: _encoded(value) for name, value in inputs.items()}]))


def write_outputs(path: Path, runners: Mapping[str, Tensors]) -> None:
    """For Polygraphy's ``--load-outputs``."""

    def iteration(runner: str, outputs: Tensors) -> dict[str, Any]:
        held = {n: {"values": _encoded(y), _CLASS: "LazyArray"} for n, y in outputs.items()}
        return {"outputs": held, "runtime": None, "runner_name": runner, _CLASS: "IterationResult"}

    runs = [[runner, [iteration(runner, outputs)]] for runner, outputs in runners.items()]
    write_text(path, json.dumps({"lst": runs, _CLASS: "RunResults"}))


def loaded_batches(script: Path, function: str) -> Iterator[Tensors]:
    """Run a data loader: a function that yields a mapping of arrays for each batch."""
    try:
        found = runpy.run_path(str(script))
        if function not in found:
            raise InputError(f"{script} has no function {function}()")
        for batch in found[function]():
            if not isinstance(batch, Mapping):
                raise InputError(f"{function}() should yield a mapping from names to arrays")
            yield {str(name): _as_array(value) for name, value in batch.items()}
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"{script} fails: {type(error).__name__}: {error}") from None


def _as_array(value: Any) -> Array:
    array = np.asarray(value.detach().cpu() if hasattr(value, "detach") else value)
    if array.dtype.kind in "OSU":
        raise InputError(f"a data loader gave a {type(value).__name__}, not an array of numbers")
    return array
