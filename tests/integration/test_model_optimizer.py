"""Files that NVIDIA's Model Optimizer wrote; see ``support/saving/with_modelopt.py``."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper
from onnx_graphs import interpreter, normal

import parity

FOLDER = Path(__file__).parents[1] / "support/data/modelopt"
PRECISIONS = {
    "autocast": "fp16",
    "int8": "int8",
    "fp8": "fp8",
    "mxfp8": "fp8",
    "nvfp4": "fp4",
    "int4": "fp16",
}


def loaded(name):
    return interpreter(onnx.load(FOLDER / f"{name}.onnx"))


def result(name, x):
    graph = loaded(name)
    (y,) = graph.run(dict.fromkeys(graph.network.inputs, x)).values()
    return y


@pytest.mark.parametrize(("name", "precision"), PRECISIONS.items())
def test_each_gets_an_answer_without_options(check_model, name, precision):
    checked = check_model(FOLDER / f"{name}.onnx", target=None)
    # For a model in fp16, Model Optimizer 0.49 leaves NVFP4's weights in float32, which is invalid.
    refusals = [r.stage for r in checked.results if "must have same input types" in r.message]
    assert refusals == ["build"] * (name == "nvfp4")
    assert checked.status == len(refusals), [r.message for r in checked.results]
    assert ("tensorrt", precision) in [(r.target, r.precision) for r in checked.results]


@pytest.mark.parametrize(("name", "precision"), PRECISIONS.items())
def test_each_is_near_its_float_model_and_a_fault_in_it_is_caught(name, precision):
    x = normal(2, 8, 128).astype("f2")
    y, plain = result(name, x), result("autocast", x)
    assert np.linalg.norm(y - plain) < 0.25 * np.linalg.norm(plain)
    network = loaded(name).network
    verdicts = [
        parity.judge(
            network.model,
            dict.fromkeys(network.inputs, x),
            dict.fromkeys(network.outputs, got.astype("f2")),
            precision=precision,
        ).verdict
        for got in (y, np.roll(y, 1, axis=-1))
    ]
    assert verdicts == ["pass", "mismatch"]


@pytest.mark.parametrize(
    ("name", "op", "stored"),
    [
        ("nvfp4", "TRT_FP4DynamicQuantize", ["0.weight_f4", "0.weight_f8_scale"]),
        ("mxfp8", "TRT_MXFP8DynamicQuantize", ["0.weight", "/0/weight_quantizer/scale"]),
    ],
)
def test_a_dynamic_quantiser_gives_the_codes_that_it_stores_for_weights(name, op, stored):
    graph = loaded(name)
    (weight,) = (v.T for v in loaded("autocast").constants.values() if v.shape == (128, 64))
    (model,) = [node for node in graph.network.nodes if node.op_type == op][:1]
    unit = [value for key, value in graph.constants.items() if key.startswith("0.weight_f8_scale_")]
    node = helper.make_node(op, ["w", "unit"][: 1 + len(unit)], ["codes", "scales"])
    node.attribute.extend(model.attribute)
    for got, key in zip(graph.compute(node, [weight, *unit]), stored, strict=True):
        np.testing.assert_array_equal(got, graph.constants[key])
