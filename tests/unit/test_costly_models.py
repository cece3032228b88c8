"""A costly model gets fewer emulations, and the same verdicts."""

import numpy as np
import pytest

import parity
from benchmarks.speed.judging import convolutions
from parity.numerics.onnx import interpreter, network
from parity.numerics.onnx.noise import Emulation
from parity.numerics.onnx.typed import retype
from parity.targets.emulator import TypedRun

SHAPE = (1, 16, 32, 32)
MODEL, X = convolutions(5, SHAPE), np.random.RandomState(1).randn(*SHAPE).astype("f4")
GRAPH = interpreter.Interpreter(network.Network(MODEL))
TYPED = interpreter.Interpreter(retype(GRAPH, "fp16"))
Y = TypedRun(TYPED, "fp16").run({"x": X})["y"]


@pytest.fixture
def costly(monkeypatch):
    """Every model counts as costly. Gives the number of runs that each emulation has made."""
    monkeypatch.setattr(interpreter, "_COSTLY", 0)
    made, start = [], Emulation.__init__
    monkeypatch.setattr(
        Emulation, "__init__", lambda own, *a, **k: made.append(own) or start(own, *a, **k)
    )
    return lambda: [len(own._runs) for own in made]


def judged(y, **inner):
    return parity.judge(MODEL, {"x": X}, {"y": y, **inner}, precision="fp16")


@pytest.mark.parametrize(
    ("factor", "verdict", "most"), [(1, "pass", 1), (1.5, "mismatch", 2), (1.01, "mismatch", 16)]
)
def test_it_stops_once_the_verdict_is_certain(costly, factor, verdict, most):
    assert judged(Y * np.float32(factor)).verdict == verdict
    assert max(costly()) <= most


@pytest.mark.parametrize("factor", [1, 1.0005, 1.002, 1.004, 1.01, 1.1])
def test_the_verdict_is_that_of_all_runs(request, factor):
    thorough = judged(Y * np.float32(factor)).verdict
    request.getfixturevalue("costly")
    assert judged(Y * np.float32(factor)).verdict == thorough


def test_blocks_side_by_side_still_name_the_first_that_is_wrong(costly, monkeypatch):
    monkeypatch.setattr("parity.checking.judge.cores", lambda: 4)
    inner = GRAPH.run({"x": X}, watch=["t0", "t1", "t2", "t3"])
    inner["t1"] = inner["t1"] * np.float32(1.1)
    result = judged(inner.pop("y"), **inner)
    assert [block.tensor for block in result.blocks.judged] == ["t0", "t1"]


def test_the_noise_of_float32_is_told_from_that_of_fp16(request):
    emulated = judged(Y).anchor.outputs["y"].fp32_noise
    request.getfixturevalue("costly")
    assert emulated <= judged(Y).anchor.outputs["y"].fp32_noise < 15 * emulated


def test_a_model_too_large_for_one_file_keeps_its_weights_beside_it(monkeypatch, tmp_path):
    monkeypatch.setattr(network, "_LARGEST_FILE", 100)
    network.Network(MODEL).save(tmp_path / "m.onnx")
    assert (tmp_path / "m.onnx").stat().st_size < 2000
    assert parity.judge(tmp_path / "m.onnx", {"x": X}, {"y": Y}, precision="fp16").verdict == "pass"
    other = network.Network(convolutions(4, SHAPE))
    assert other.content_hash != network.Network(MODEL).content_hash
