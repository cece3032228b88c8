"""Write the zoo's models and their inputs.

    apt install pocketsphinx-testdata
    pip install -e . -r benchmarks/zoo/requirements.txt
    python -m benchmarks.zoo.make FOLDER [NAME...]

Each model gets ``FOLDER/NAME`` with three files:

- ``model.onnx``: float32, opset 17, static shapes, batch 1.
- ``inputs.npz``: 20 samples of each input, stacked on a new first axis.
- ``calibration.npz``: 8 other samples.

Those that ``benchmarks.speed`` times also get ``batched.onnx``, whose batch is open.

``models.py`` names the publishers of the weights, and ``samples.py`` credits the inputs.
"""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import numpy as np
import onnx
import onnxruntime
import typer

from benchmarks.zoo import exporting, sequences, vision, yolo
from benchmarks.zoo.models import MODELS, RACED, Model
from benchmarks.zoo.samples import INPUTS
from parity.arrays import Tensors

LIMIT = 1e-3
"""How far an export may be from its framework, as a share of an output's largest value."""


def _export(model: Model, path: Path) -> tuple[Tensors, Tensors]:
    """Write the file. Returns the samples, and the framework's outputs for the last one."""
    if model.name == "yolov4":
        return yolo.export(model.source, path)
    traceable = {**vision.BUILDERS, **sequences.BUILDERS}[model.name](model.source)
    if model.name in RACED:
        exporting.export(traceable, path.with_name("batched.onnx"), open_batch=True)
    return traceable.samples, exporting.export(traceable, path)


def _declare_ends(path: Path, expected: Tensors) -> None:
    """Declare only the real inputs, and the outputs' sizes.

    MXNet lists its weights as inputs, and PyTorch leaves the sizes after an LSTM symbolic.
    """
    model = onnx.load(path)
    graph = model.graph
    weights = {tensor.name for tensor in graph.initializer}
    inputs = [value for value in graph.input if value.name not in weights]
    del graph.input[:]
    graph.input.extend(inputs)
    for output in graph.output:
        dims = output.type.tensor_type.shape.dim
        for dim, size in zip(dims, expected[output.name].shape, strict=True):
            dim.dim_value = size
    onnx.save(model, path)


def _error(path: Path, feeds: Tensors, expected: Tensors) -> float:
    """How far ONNX Runtime is from the framework, in the units of ``LIMIT``."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
    pairs = zip(session.run(list(expected), feeds), expected.values(), strict=True)
    return float(np.max([np.abs(got - want).max() / np.abs(want).max() for got, want in pairs]))


def make(model: Model, folder: Path) -> None:
    """Write one model's files. ``model.onnx`` comes last, and only if the export is right."""
    folder.mkdir(parents=True, exist_ok=True)
    draft = folder / "unchecked.onnx"
    samples, expected = _export(model, draft)
    _declare_ends(draft, expected)
    error = _error(draft, {name: stack[-1] for name, stack in samples.items()}, expected)
    if not error < LIMIT:
        raise SystemExit(f"{draft} is {error:.1e} away from its framework")
    for file, part in (("inputs.npz", slice(INPUTS)), ("calibration.npz", slice(INPUTS, None))):
        arrays = {name: stack[part] for name, stack in samples.items()}
        np.savez_compressed(folder / file, allow_pickle=False, **arrays)
    size = draft.replace(folder / "model.onnx").stat().st_size
    print(f"{model.name}: {size / 1e6:.0f} MB, {error:.1e} away from its framework", flush=True)


def main(folder: Path, names: Annotated[list[str] | None, typer.Argument()] = None) -> None:
    """Write the named models, or all of them, into FOLDER."""
    if unknown := sorted(set(names or ()) - set(MODELS)):
        raise typer.BadParameter(f"no model {unknown[0]}; there are {', '.join(MODELS)}")
    for name in names or MODELS:
        make(MODELS[name], folder / name)


if __name__ == "__main__":
    typer.run(main)
