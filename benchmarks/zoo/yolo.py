"""The project's seeded YOLOv4, built in MXNet and exported through parity."""

from __future__ import annotations

from pathlib import Path

import onnx
import yaml
from onnx.version_converter import convert_version

from benchmarks.zoo.models import OPSET
from benchmarks.zoo.samples import photos
from parity.arrays import Tensors
from parity.case.schema import Case
from parity.checking.checker import Checker
from parity.checking.items import Item
from parity.sampling.draws import Draw
from parity.sampling.planner import Planner

SIZE = 224


def export(source: str, path: Path) -> tuple[Tensors, Tensors]:
    """Write the file. Returns the samples, and MXNet's outputs for the last one."""
    file = Path(__file__).parents[2] / source
    # The case is channels-last, which would put transposes around every layer of the export.
    written = yaml.safe_load(file.read_text(encoding="utf-8").replace("axis: 3", "axis: 1"))
    written.update(layout="NCHW", vary={}, inputs={"x": {"shape": [1, 3, SIZE, SIZE]}})
    case = Case.model_validate({**written, "folder": file.parent, "frameworks": "mxnet"})
    item = Item(file.name, case, "mxnet", "onnxruntime", "fp32")
    pixels = photos(SIZE, SIZE, mean=(0.5,), std=(0.25,))
    with Checker() as checker:
        model = checker.source(item).model(Planner(item, checker.settings), Draw({}))
        made = model.export
        onnx.save(convert_version(onnx.load(made.path), OPSET), path)  # MXNet has its own opset
        native = model.native(Draw({}), {"x": pixels[-1]})
    return {made.inputs["x"]: pixels}, {made.outputs[name]: native[name] for name in native}
