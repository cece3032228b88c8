"""Calibration with a real framework."""

from pathlib import Path

import numpy as np

import parity
from parity.checking.items import Item
from parity.numerics.onnx.implicit import simulate_implicit
from parity.numerics.onnx.interpreter import Interpreter
from parity.numerics.onnx.network import Network
from parity.sampling.draws import Draw
from parity.sampling.planner import Planner
from parity.targets.tensorrt.inspection import read_inspection

DATA = Path(__file__).parents[1] / "support/data"


def assert_simulated(recorded, source, feeds):
    report, cache = (DATA / f"{recorded}.{kind}" for kind in ("json", "cache"))
    found = read_inspection(report.read_text(), cache.read_text())
    network = simulate_implicit(
        source,
        found.scales,
        int8_layers=[layer.name for layer in found.layers if layer.precisions == {"int8"}],
        int8_inputs={layer.name: layer.int8_inputs for layer in found.layers},
        int8_tensors=found.int8_tensors,
    )
    ((name, simulated),) = Interpreter(network).run(feeds).items()
    engine = np.load(DATA / f"{recorded}.npz")[name]
    assert np.abs(simulated - engine).max() < 1e-5
    assert np.abs(source.run(feeds)[name] - engine).max() > 1e-2


def test_the_simulation_reproduces_a_real_calibrated_engine(shared_checker):
    case = parity.load_case(DATA.parents[2] / "cases/conv_bn_add.parity.yaml")
    item = Item("case", case, "mxnet", "tensorrt", "int8")
    model = shared_checker.source(item).model(Planner(item, parity.Settings()), Draw({}))
    assert_simulated("8.5-calibrator", model.interpreter, model.export.feeds(model.feeds(Draw({}))))


def test_weights_that_reach_the_builder_as_a_tensor_have_one_calibrated_scale():
    """paddle2onnx passes a transposed convolution's weights through an Identity."""
    source = Interpreter(Network.load(DATA / "8.5-calibrated-weights.onnx"))
    feeds = {"input_0": np.load(DATA / "8.5-calibrated-weights.npz")["input_0"]}
    assert_simulated("8.5-calibrated-weights", source, feeds)


def test_data_may_lie_under_the_home_folder(check, monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    for name, sign in (("judged", 1), ("other", -1)):
        np.savez(tmp_path / name, x=sign * np.arange(6, dtype="f4").reshape(2, 3))
    inputs = {"x": {"shape": [2, 3], "file": "~/judged.npz"}}
    assert check(inputs=inputs, graph=[{"op": "tanh"}], calibration="~/other.npz").verdict == "pass"
