"""A real plugin: the GELU of TensorRT's own plugin library, which needs no cuDNN."""

import math

import numpy as np
import onnx
import pytest
from onnx import helper
from onnx_graphs import model, node, normal

pytestmark = pytest.mark.gpu

PLUGIN = "CustomGeluPluginDynamic"
SHAPE = [4, 8, 32]
BIAS = normal(32, seed=1)


def without_plugin(form):
    """GELU of the input plus a bias, exactly (``erf``) or as the plugin has it (``tanh``)."""
    curve = {
        "erf": [node("Div", "v root", "u"), node("Erf", "u", "t")],
        "tanh": [
            node("Mul", "v v", "square"),
            node("Mul", "square cubic", "term"),
            node("Add", "term linear", "slope"),
            node("Mul", "slope v", "u"),
            node("Tanh", "u", "t"),
        ],
    }
    nodes = [node("Add", "x bias", "v"), *curve[form], node("Add", "t one", "twice")]
    nodes += [node("Mul", "twice half", "share"), node("Mul", "share v", "y")]
    linear = math.sqrt(2 / math.pi)
    numbers = {"root": 2**0.5, "linear": linear, "cubic": 0.044715 * linear, "one": 1, "half": 0.5}
    read = {name for layer in nodes for name in layer.input}
    weights = {name: np.float32(value) for name, value in numbers.items() if name in read}
    return model(nodes, {"x": SHAPE}, "y", weights | {"bias": BIAS})


def with_plugin(bias):
    layer = node(PLUGIN, "x", "y", domain="trt.plugins", type_id=0, bias=bias.tolist())
    proto = model([layer], {"x": SHAPE})
    proto.opset_import.append(helper.make_opsetid("trt.plugins", 1))
    return proto


@pytest.fixture
def checked(check_model, tmp_path):
    def run(form="tanh", bias=BIAS):
        onnx.save(without_plugin(form), tmp_path / "plain.onnx")
        onnx.save(with_plugin(bias), tmp_path / "plugin.onnx")
        options = {"target": "tensorrt", "precision": "fp32", "examples": 2, "checks": ["reload"]}
        found = check_model(tmp_path / "plain.onnx", onnx=tmp_path / "plugin.onnx", **options)
        (result,) = found.results
        if result.runtime.package == "tensorrt-rtx":
            assert (result.verdict, result.stage) == ("error", "build"), result.message
            assert PLUGIN in result.message
            pytest.skip("TensorRT-RTX has no plugin library")
        return result

    return run


def test_the_plugin_agrees_with_the_model_without_it(checked):
    result = checked()
    assert (result.verdict, result.examples) == ("pass", 3), result.message
    assert result.checks == ("reload",)


def test_a_wrong_attribute_fails(checked):
    result = checked(bias=BIAS + np.float32(0.001) * (np.arange(32) == 5))
    assert (result.verdict, result.stage) == ("mismatch", "engine"), result.message


def test_the_plugin_does_not_pass_for_the_exact_gelu(checked):
    """The two forms are at most 0.0005 apart."""
    result = checked("erf")
    assert (result.verdict, result.stage) == ("mismatch", "engine"), result.message
