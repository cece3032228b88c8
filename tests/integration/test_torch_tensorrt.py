"""All that leads up to Torch-TensorRT's compiler, which does not import without a GPU."""

from pathlib import Path

import planting
import pytest

import parity
from parity.checking.items import Item
from parity.environments.machine import Gpu, visible_gpus
from parity.targets.inside.target import Inside

MODELS = Path(__file__).parents[1] / "support/saving/torch_models.py"


@pytest.fixture(scope="module")
def eager():
    """PyTorch runs the program in the engines' place."""
    config = parity.Config(environments={"torch-tensorrt": "pytorch"})
    with parity.Checker(parity.Settings(config)) as checker, pytest.MonkeyPatch.context() as patch:
        checker._pool.gpu = Gpu(name="H100", capability="9.0", memory_mib=1, driver="580", uuid="")
        patch.setattr(Inside, "_offered", lambda self: "0")
        checker.has_gpu = True
        planting.in_torch_worker(checker.target("torch-tensorrt"), "without_engines")
        patch.undo()
        yield checker


def checked(checker, function, **options):
    options = {"target": "torch-tensorrt", "precision": "fp16", "checker": checker, **options}
    return parity.check(f"{MODELS}:{function}", **options).results[0]


def test_a_pytorch_without_it_names_the_preset(check):
    options = parity.Variant(environments={"torch-tensorrt": "pytorch"})
    result = check(("pytorch", "torch-tensorrt", "fp32"), options=options)
    assert result.verdict == "unsupported"
    assert "--parity-env torch-tensorrt=torch-tensorrt" in result.message


@pytest.mark.skipif(bool(visible_gpus()), reason="shows what happens without a GPU")
def test_its_preset_is_not_made_without_a_gpu(check_model, shared_checker):
    found = check_model(f"{MODELS}:inexact", target="torch-tensorrt", precision="fp32")
    assert (found.status, found.results[0].verdict) == (2, "skipped")
    assert "Torch-TensorRT needs a GPU" in found.results[0].message
    assert "torch-tensorrt" not in shared_checker.versions


def test_right_numbers_from_pytorch_itself_are_no_pass(eager):
    case = parity.Case(
        vary={"N": {"min": 1, "max": 4, "example": 1}},
        inputs={"x": {"shape": ["N", 3, 6, 5], "dtype": "int32"}},
        graph=[{"op": "cast", "dtype": "float32"}, {"op": "conv2d", "filters": 4, "kernel": 3}],
    )
    result = eager.check(Item("case", case, "pytorch", "torch-tensorrt", "fp16"))
    assert (result.verdict, result.stage, result.engines) == ("fallback", "convert", 0)
    assert result.coverage.outside == {"aten._to_copy.default": 1, "aten.convolution.default": 1}
    assert result.examples > 2
    assert all(1e-5 < found.relative_l2 < 2e-3 for found in result.metrics.values())  # so, fp16


def test_nested_inputs_and_outputs_keep_their_names(eager):
    result = checked(eager, "nested", shape={"ids": "1..3,2..7"})
    assert (result.verdict, result.examples > 2) == ("fallback", True), result.message
    assert [*result.metrics] == ["logits", "states.0", "states.1"]


def test_a_fault_in_what_is_compiled_is_named_by_its_module(eager):
    target = eager.target("torch-tensorrt")
    planting.in_torch_worker(target, "scale", module="stages.3.mix")
    try:
        result = checked(eager, "deep")
    finally:
        planting.in_torch_worker(target, "scale")
    assert (result.verdict, result.stage) == ("mismatch", "engine")
    assert "is in stages.3" in result.message
    assert len(result.blocks.judged) == 8  # two in each stage, up to the wrong one
