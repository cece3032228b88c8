"""Locating and ``keep_fp32``, on the TensorRT that the settings choose.

Up to release 10 they work through constraints on layers, and otherwise through the graph's types.
"""

import onnx
import planting
import pytest
from locating_bench import spoil
from onnx_graphs import model, node, normal

import parity
from parity.reports.location import location_lines

pytestmark = pytest.mark.gpu

INPUTS = {"x": normal(2, 32, 16, 16, seed=9)}


@pytest.fixture(scope="module")
def locating():
    with parity.Checker(parity.Settings(parity.load_config(), locate=True)) as checker:
        yield checker


@pytest.fixture
def checked(locating, tmp_path):
    """Checks four convolutions at fp16. The second multiplies by ``gain``, and the third divides.

    Convolutions are not fused with each other, so an engine has to store the large tensor.
    """

    def run(gain, **fields):
        gains = {"first": 30, "grow": gain, "shrink": gain**-0.5, "y": gain**-0.5}
        nodes = [
            node("Conv", "x w_first", "first", pads=[1] * 4),
            node("Conv", "first w_grow", "grow", pads=[1] * 4),
            node("Conv", "grow w_shrink", "shrink", pads=[1] * 4),
            node("Conv", "shrink w_y", "y", pads=[1] * 4),
        ]
        for layer in nodes:
            layer.name = layer.output[0]
        weights = {
            f"w_{name}": normal(32, 32, 3, 3, seed=seed, scale=own / 17)
            for seed, (name, own) in enumerate(gains.items())
        }
        onnx.save(model(nodes, {"x": INPUTS["x"].shape}, "y", weights), tmp_path / "m.onnx")
        options = {"target": "tensorrt", "precision": "fp16", "examples": 0, **fields}
        found = parity.check(tmp_path / "m.onnx", inputs=INPUTS, checker=locating, **options)
        (result,) = found.results
        return result

    return run


def told(result):
    location = result.failure and result.failure.location
    return "\n".join([result.message, *(location_lines(location) if location else ())])


def test_a_planted_fault_is_located(checked, monkeypatch):
    planting.in_engine(monkeypatch, spoil("shrink"))
    result = checked(1)
    assert (result.verdict, result.stage) == ("mismatch", "engine"), told(result)
    found = result.failure.location
    assert (found.layer.name, found.subgraph.size) == ("shrink", 1), told(result)
    assert not found.incomplete


def test_an_overflow_is_located_and_an_engine_confirms_the_layers_to_keep(checked):
    result = checked(3000)
    assert (result.verdict, result.stage) == ("mismatch", "convert"), told(result)
    found = result.failure.location
    assert found.summary == "fp16 overflows at 'grow' (Conv).", told(result)
    assert (found.mend.keep_fp32, found.mend.confirmed) == (("grow", "shrink"), True), told(result)


def test_kept_layers_mend_the_overflow_and_the_others_still_run_in_fp16(checked):
    result = checked(3000, builder={"keep_fp32": ["grow", "shrink"]})
    assert (result.verdict, result.examples) == ("pass", 1), told(result)
    assert (result.evidence.kind, result.evidence.ran) == ("observed", "fp16")


def test_keeping_another_layer_does_not_mend_it(checked):
    result = checked(3000, builder={"keep_fp32": ["first"]})
    assert (result.verdict, result.stage) == ("mismatch", "convert"), told(result)
