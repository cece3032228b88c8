"""An engine with several optimization profiles is checked in each of them."""

import numpy as np
import onnx
import pytest
from onnx_graphs import model, node, normal

import parity
from parity.targets.tensorrt.target import TensorRT

PROFILES = [{"x": [[1, 16], [2, 16], [4, 16]]}, {"x": [[5, 16], [8, 16], [32, 16]]}]
SPELLINGS = {
    "ours": "--profile 1x16:2x16:4x16 --profile 5x16:8x16:32x16",
    "polygraphy": "--trt-min-shapes x:[1,16] --trt-opt-shapes x:[2,16] --trt-max-shapes x:[4,16] "
    "--trt-min-shapes x:[5,16] --trt-opt-shapes x:[8,16] --trt-max-shapes x:[32,16]",
    "trtexec": "--profile=0 --minShapes=x:1x16 --optShapes=x:2x16 --maxShapes=x:4x16 "
    "--profile=1 --minShapes=x:5x16 --optShapes=x:8x16 --maxShapes=x:32x16",
}


@pytest.fixture
def dense(tmp_path):
    weights = {"w": normal(16, 16, scale=0.3)}
    proto = model([node("MatMul", "x w", "y")], {"x": ["N", 16]}, weights=weights)
    onnx.save(proto, tmp_path / "m.onnx")
    return tmp_path / "m.onnx"


@pytest.mark.parametrize("words", SPELLINGS.values(), ids=SPELLINGS)
def test_each_spelling_gives_both_profiles(command, dense, tmp_path, words):
    options = ["--target=onnxruntime", "--examples=0", "--write-case=m.parity.yaml"]
    done = command("check", dense, *words.split(), *options)
    assert done.returncode == 0, done.stderr
    stated = parity.load_case(tmp_path / "m.parity.yaml").builder.model_dump(mode="json")
    assert [[*own.values()] for own in stated["profiles"]] == [[own["x"]] for own in PROFILES]


def test_a_profile_with_an_end_missing_is_refused(command, dense):
    done = command("check", dense, *SPELLINGS["trtexec"].split()[:-1])
    assert (done.returncode, "for each of the profiles" in done.stderr) == (2, True)


def test_each_item_builds_all_profiles_and_runs_its_own(check_model, dense, monkeypatch):
    build, seen = TensorRT.build, []

    def watched(self, request):
        if "x" in request.profile and len(request.profiles) > 1:
            ends = [[*map(list, own["x"])] for own in request.profiles]
            seen.append((request.builder.profile or 0, [*map(list, request.profile["x"])], ends))
        return build(self, request)

    monkeypatch.setattr(TensorRT, "build", watched)
    options = {"target": "tensorrt", "precision": "tf32", "checks": []}
    results = check_model(dense, builder={"profiles": PROFILES}, **options).results
    assert [(r.variant, r.failed) for r in results] == [("", False), ("profile1", False)]
    both = [own["x"] for own in PROFILES]
    assert seen == [(0, both[0], both), (1, both[1], both)]


def test_a_repair_is_refused_for_several_profiles(command, dense):
    done = command("fix", dense, *SPELLINGS["ours"].split(), "--precision=fp16", "--write=f.onnx")
    assert (done.returncode, "one that spans them all" in done.stderr) == (2, True)


def test_labels_go_with_the_stored_inputs_of_the_first_profile(check_model, dense, tmp_path):
    np.save(tmp_path / "labels.npy", np.zeros(4, "i8"))
    options = {"inputs": normal(4, 16), "metrics": [f"top1@{tmp_path / 'labels.npy'}"]}
    options |= {"target": "tensorrt", "precision": "fp16", "builder": {"profiles": PROFILES}}
    assert [r.failed for r in check_model(dense, **options).results] == [False, False]


@pytest.mark.gpu
def test_a_given_engine_is_checked_in_each_of_its_profiles(command, dense, tmp_path):
    options = ["--precision=fp16", "--allow-fallback", "--json=run.json"]
    built = command("check", dense, *SPELLINGS["ours"].split(), "--keep=kept", *options)
    assert built.returncode == 0, built.stdout
    engine = next(tmp_path.glob("kept/*/*/0/model.engine"))
    done = command("check", dense, f"--engine={engine}", *options)
    assert done.returncode == 0, done.stdout
    first, second = parity.load_record(tmp_path / "run.json").results
    assert any("=4" in draw.replace("seed=", "") for draw in first.draws)
    assert any("=32" in draw.replace("seed=", "") for draw in second.draws)
