"""PyTorch models on a GPU, through ONNX and through Torch-TensorRT."""

import subprocess
from pathlib import Path

import planting
import pytest

pytestmark = pytest.mark.gpu

MODELS = Path(__file__).parents[1] / "support/saving/torch_models.py"
ROUTE = ("pytorch", "torch-tensorrt", "fp16")


@pytest.mark.parametrize("target", ["tensorrt", "torch-tensorrt"])
def test_a_fault_of_the_engine_is_named(check_model, shared_checker, monkeypatch, request, target):
    if target == "tensorrt":
        planting.in_engine(monkeypatch, planting.in_module("stages.3.mix", "Conv"))
    else:
        opened = shared_checker.target(target)
        planting.in_torch_worker(opened, "scale", module="stages.3.mix")
        request.addfinalizer(lambda: planting.in_torch_worker(opened, "scale"))
    (result,) = check_model(f"{MODELS}:deep", target=target, precision="tf32").results
    assert (result.verdict, result.stage) == ("mismatch", "engine"), result.message
    assert "is in stages.3" in result.message


def test_a_fault_of_the_export_is_named(check_model, monkeypatch):
    planting.in_export(monkeypatch, planting.in_module("stages.3.mix", "Conv"))
    options = {"target": "tensorrt", "precision": "tf32", "opset": 19}  # an export of its own
    (result,) = check_model(f"{MODELS}:deep", **options).results
    assert result.stage == "export", result.message
    assert "the export first goes wrong in stages.3.mix" in result.message


def test_one_engine_serves_every_size_and_is_loaded_again(check):
    result = check(ROUTE)
    assert (result.verdict, result.builds, result.engines) == ("pass", 1, 1), result.message
    assert (result.coverage.nodes, result.coverage.outside) == (2, {})
    assert (result.evidence.kind, result.evidence.ran) == ("observed", "fp16")
    assert "reload" in result.checks


def test_an_excluded_op_is_counted_outside(check):
    result = check(ROUTE, builder={"exclude": "aten.relu"}, examples=0)
    assert result.verdict == "pass", result.message
    assert result.coverage.outside == {"aten.relu.default": 1}


def test_a_fallback_to_pytorch_is_no_pass(check):
    result = check(ROUTE, builder={"min_nodes": 100}, examples=0)
    assert (result.verdict, result.stage, result.engines) == ("fallback", "convert", 0)


def test_a_program_is_compiled_for_its_ranges(check_model, shared_checker, tmp_path):
    python = shared_checker.target("torch-tensorrt").environment.worker.python
    subprocess.run([python, MODELS, tmp_path], check=True)
    path = tmp_path / "nested.pt2"
    (result,) = check_model(path, target="torch-tensorrt", precision="fp16").results
    assert (result.verdict, result.examples > 2) == ("pass", True), result.message
