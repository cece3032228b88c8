"""Calibration with a real framework."""

from pathlib import Path

import numpy as np

import parity
from parity.checking.items import Item
from parity.numerics.onnx.implicit import simulate_implicit
from parity.numerics.onnx.interpreter import Interpreter
from parity.sampling.draws import Draw
from parity.sampling.planner import Planner
from parity.targets.tensorrt.inspection import read_inspection

DATA = Path(__file__).parents[1] / "support/data"


def test_the_simulation_reproduces_a_real_calibrated_engine(shared_checker):
    case = parity.load_case(DATA.parents[2] / "cases/conv_bn_add.parity.yaml")
    item = Item("case", case, "mxnet", "tensorrt", "int8")
    model = shared_checker.source(item).model(Planner(item, parity.Settings()), Draw({}))
    report, cache = (DATA / f"8.5-calibrator.{kind}" for kind in ("json", "cache"))
    found = read_inspection(report.read_text(), cache.read_text())
    network = simulate_implicit(
        model.interpreter,
        found.scales,
        int8_layers=[layer.name for layer in found.layers if layer.precisions == {"int8"}],
        int8_inputs={layer.name: layer.int8_inputs for layer in found.layers},
        int8_tensors=found.int8_tensors,
    )
    feeds = model.export.feeds(model.feeds(Draw({})))
    ((name, simulated),) = Interpreter(network).run(feeds).items()
    engine = np.load(DATA / "8.5-calibrator.npz")[name]
    assert np.abs(simulated - engine).max() < 1e-5
    assert np.abs(model.interpreter.run(feeds)[name] - engine).max() > 1e-2


def test_data_may_lie_under_the_home_folder(check, monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    for name, sign in (("judged", 1), ("other", -1)):
        np.savez(tmp_path / name, x=sign * np.arange(6, dtype="f4").reshape(2, 3))
    inputs = {"x": {"shape": [2, 3], "file": "~/judged.npz"}}
    assert check(inputs=inputs, graph=[{"op": "tanh"}], calibration="~/other.npz").verdict == "pass"
