"""TensorRT 10 and 11, whose libraries are not installed here.

These tests check the interface only: that the real bindings have each name which the worker uses,
and take its arguments. They show nothing of how those releases behave.
"""

import os
import platform
import shutil
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx_graphs import normal, parsed

import parity
import parity.targets.tensorrt as package
from parity.environments.provision import provide
from parity.environments.specs import EnvironmentSpec, presets
from parity.numerics.onnx.network import Network

SUPPORT = Path(__file__).parents[1] / "support"
WORKER = [
    path
    for path in Path(package.__file__).parent.glob("*.py")
    if path.read_text("utf-8").startswith('"""Runs in a worker') and path.stem != "cuda"
]
SYMBOLS = """createInferBuilder_INTERNAL createInferRefitter_INTERNAL createInferRuntime_INTERNAL
    createNvOnnxParserRefitter_INTERNAL createNvOnnxParser_INTERNAL getBuilderPluginRegistry
    getNvOnnxParserVersion getPluginRegistry initLibNvInferPlugins"""
# The worker uses these only for a network that is not strongly typed, which 11 no longer has.
WEAKLY_TYPED = {
    "BuilderFlag.INT8",
    "BuilderFlag.OBEY_PRECISION_CONSTRAINTS",
    "BuilderFlag.PREFER_PRECISION_CONSTRAINTS",
    "IBuilderConfig.int8_calibrator",
    "IBuilderConfig.set_calibration_profile",
    "ILayer.precision",
    "ILayer.set_output_type",
    "ITensor.dynamic_range",
    "tensorrt_bindings.IInt8EntropyCalibrator2",
    "tensorrt_bindings.IInt8MinMaxCalibrator",
}


@pytest.mark.skipif(platform.machine() != "x86_64" or not shutil.which("gcc"), reason="needs gcc")
@pytest.mark.parametrize(("release", "absent"), [("10", set()), ("11", WEAKLY_TYPED)])
def test_the_interface_fits(tmp_path, release, absent):
    pin = presets()[f"tensorrt-{release}"].packages[0].replace("==", "-bindings==")
    spec = EnvironmentSpec(python="3.11", packages=[pin]).model_copy(update={"preset": "bindings"})
    source = "".join(f"long {name}() {{ return 0; }}\n" for name in SYMBOLS.split())
    for name in ("nvinfer", "nvinfer_plugin", "nvonnxparser"):
        command = ["gcc", "-shared", "-fPIC", "-xc", "-", "-o", f"lib{name}.so.{release}"]
        subprocess.run(command, cwd=tmp_path, input=source, text=True, check=True)
    done = subprocess.run(
        [provide(spec, print), SUPPORT / "tensorrt_interface.py", *WORKER],
        env={**os.environ, "LD_LIBRARY_PATH": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    lines = done.stdout.splitlines()
    assert sum(line.startswith("has ") for line in lines) > 60, done.stderr
    assert {line for line in lines if not line.startswith("has ")} == {f"lacks {n}" for n in absent}


PARSE = """\
import sys
from parity.targets.tensorrt.building import _ARITHMETIC, LOGGER, builder, layers_of, trt
network = builder().create_network(0)
parser = trt.OnnxParser(network, LOGGER)
assert parser.parse_from_file(sys.argv[1])
"""


@pytest.fixture
def printed(shared_checker, tmp_path):
    """Prints each of some values, in a process in which TensorRT's parser has read a model."""

    def run(proto, values):
        onnx.save(proto, tmp_path / "m.onnx")
        worker = shared_checker.target("tensorrt").environment.worker
        env = {**worker.env, "PYTHONPATH": str(Path(parity.__file__).parents[1])}
        command = [worker.python, "-c", f"{PARSE}print(*({values}))", tmp_path / "m.onnx"]
        done = subprocess.run(command, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    return run


def test_the_layers_of_these_ops_are_asked_for_the_precision(printed):
    body = "a = LRN<size=3>(x) b = Erf(a) c = PRelu(b, x) y = Resize(c, , scales)"
    text = f"(float[1,4,2,2] x) => (float[1,4,2,2] y) {{ {body} }}"
    proto = parsed(text, 17, scales=np.ones(4, np.float32))
    kinds = "(network.get_layer(at).type.name for at in range(network.num_layers))"
    found = printed(proto, f"kind for kind in {kinds} if kind in _ARITHMETIC")
    assert found == "LRN UNARY PARAMETRIC_RELU RESIZE"


def test_what_the_builder_logs_reaches_a_listener(printed):
    proto = parsed("(float[2] x) => (float[2] y) { y = Relu(x) }", 17)
    build = "builder().build_serialized_network(network, builder().create_builder_config())"
    heard = f"[LOGGER.listeners.append((heard := []).append), {build}] and heard"
    assert "dead-layer removal" in printed(proto, heard)  # which is a verbose message


def test_a_build_that_takes_turns_succeeds(check, shared_checker, monkeypatch, tmp_path):
    target = shared_checker.target("tensorrt")
    monkeypatch.setattr(target, "_turns", tmp_path / "turns")
    monkeypatch.setattr(target, "_reuse", None)
    assert check("mxnet-tensorrt-fp16", examples=0).verdict in ("built", "pass")
    assert (tmp_path / "turns").exists()


def test_every_layer_of_a_kept_node_is_found(printed):
    body = "a = Gemm<alpha=2.0>(x, w, b) c = LogSoftmax(a) y = Exp(c)"
    text = f"(float[2,8] x) => (float[2,8] y) {{ {body} }}"
    proto = parsed(text, 17, w=normal(8, 8), b=normal(8))
    proto.graph.node[1].name = "log [soft] max"
    kept = Network(proto).layers_of(["a", "log [soft] max"])
    found = printed(proto, f"layer.type.name for layer in layers_of(network, {kept})")
    assert found == "MATRIX_MULTIPLY ELEMENTWISE ELEMENTWISE SOFTMAX UNARY"
