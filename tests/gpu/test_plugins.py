"""Real plugins, from TensorRT's own library."""

import math

import numpy as np
import onnx
import pytest
from onnx import helper
from onnx_graphs import model, node, normal

pytestmark = pytest.mark.gpu

SHAPE = [4, 8, 32]
BIAS = normal(32, seed=1)


def gelu(form="tanh"):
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


def with_plugin(name, inputs="x", shape=SHAPE, weights=None, **attributes):
    layer = node(name, inputs, "y", domain="trt.plugins", **attributes)
    proto = model([layer], {"x": shape}, "y", weights)
    proto.opset_import.append(helper.make_opsetid("trt.plugins", 1))
    return proto


def gelu_plugin(bias=BIAS):
    return with_plugin("CustomGeluPluginDynamic", type_id=0, bias=bias.tolist())


@pytest.fixture
def checked(check_model, tmp_path):
    def run(plain, plugin):
        onnx.save(plain, tmp_path / "plain.onnx")
        onnx.save(plugin, tmp_path / "plugin.onnx")
        options = {"target": "tensorrt", "precision": "fp32", "examples": 2, "checks": ["reload"]}
        found = check_model(tmp_path / "plain.onnx", onnx=tmp_path / "plugin.onnx", **options)
        (result,) = found.results
        if result.runtime.package == "tensorrt-rtx":
            assert (result.verdict, result.stage) == ("error", "build"), result.message
            assert plugin.graph.node[0].op_type in result.message
            pytest.skip("TensorRT-RTX has no plugin library")
        return result

    return run


def test_the_plugin_agrees_with_the_model_without_it(checked):
    result = checked(gelu(), gelu_plugin())
    assert (result.verdict, result.examples) == ("pass", 3), result.message
    assert result.checks == ("reload",)


def test_a_wrong_attribute_fails(checked):
    result = checked(gelu(), gelu_plugin(BIAS + np.float32(0.001) * (np.arange(32) == 5)))
    assert (result.verdict, result.stage) == ("mismatch", "engine"), result.message


def test_the_plugin_does_not_pass_for_the_exact_gelu(checked):
    """The two forms are at most 0.0005 apart."""
    result = checked(gelu("erf"), gelu_plugin())
    assert (result.verdict, result.stage) == ("mismatch", "engine"), result.message


def test_a_plugin_that_calls_cudnn_gets_its_handle(checked):
    """With one channel in each group, a group norm is an instance norm."""
    shape, weights = [2, 8, 6, 6], {"scale": normal(8, seed=2), "shift": normal(8, seed=3)}
    inputs = "x scale shift"
    plain = model([node("InstanceNormalization", inputs, "y")], {"x": shape}, "y", weights)
    plugin = with_plugin("GroupNormalizationPlugin", inputs, shape, weights, num_groups=8, eps=1e-5)
    result = checked(plain, plugin)
    assert result.verdict == "pass", result.message
