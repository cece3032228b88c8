"""``parity check`` as a command, its refusals, and models in cases, bundles and tests."""

import json
import os
import pickle
import re
import shutil
import subprocess

import numpy as np
import onnx
import pytest
from onnx_graphs import mlp, model, node, normal
from PIL import Image

import parity
from parity.case.model_files import recognise
from parity.models.axes import Declared
from parity.models.completion import candidates, with_profiles
from parity.models.shapes import Shapes

FILES = {
    "onnx": ["tensorflow/nchw.onnx"],
    "keras": ["tensorflow/clean.keras"],
    "h5": ["tensorflow/clean.h5"],
    "pb": ["tensorflow/clean.pb"],
    "tflite": ["tensorflow/clean.tflite"],
    "mxnet": ["mxnet/clean-symbol.json", "mxnet/clean-0000.params"],
    "paddle": ["paddle/clean.json", "paddle/clean.pdiparams"],
    "pdmodel": ["paddle/clean_old.pdmodel", "paddle/clean_old.pdiparams"],
}
DAMAGE = {
    "cut": lambda data: data[: len(data) // 2],
    "empty": lambda data: b"",
    "text": lambda data: b"<html>404</html>",
}


def refusal(check_model, path, **options):
    with pytest.raises(parity.InputError) as raised:
        check_model(path, **options)
    assert "Traceback" not in str(raised.value)
    return str(raised.value)


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("kind", FILES)
def test_a_damaged_file_is_refused(check_model, saved, tmp_path, kind, damage):
    for broken in FILES[kind]:
        paths = [shutil.copy(saved(name), tmp_path) for name in FILES[kind]]
        (tmp_path / saved(broken).name).write_bytes(DAMAGE[damage](saved(broken).read_bytes()))
        shape = "1,3,12,10" if kind == "mxnet" else None
        assert str(tmp_path) in refusal(check_model, paths[0], shape=shape)


@pytest.mark.parametrize("kind", ["mxnet", "paddle", "pdmodel"])
def test_a_graph_without_its_weights_is_refused(check_model, saved, tmp_path, kind):
    shutil.copy(saved(FILES[kind][0]), tmp_path)
    assert "missing" in refusal(check_model, tmp_path)


@pytest.mark.parametrize("graph", ["narrow.json", "narrow_old.pdmodel"])
def test_the_weights_of_another_paddle_model_are_refused(check_model, saved, tmp_path, graph):
    path = tmp_path / graph
    shutil.copy(saved(f"paddle/{graph}"), path)
    for other in ("wide", "clean"):
        shutil.copy(saved(f"paddle/{other}.pdiparams"), path.with_suffix(".pdiparams"))
        assert "belongs to another model" in refusal(check_model, path)


def test_a_folder_may_hold_both_paddle_formats(saved, tmp_path):
    for name in (*FILES["paddle"], FILES["pdmodel"][0]):
        shutil.copy(saved(name), tmp_path / f"inference{saved(name).suffix}")
    assert [p.name for p in recognise(tmp_path).files] == ["inference.json", "inference.pdiparams"]


def test_epochs_are_ordered_as_numbers(saved, tmp_path):
    shutil.copy(saved("mxnet/clean-symbol.json"), tmp_path)
    for epoch in (9999, 10000):
        shutil.copy(saved("mxnet/clean-0000.params"), tmp_path / f"clean-{epoch}.params")
    assert recognise(tmp_path).files[1].name == "clean-10000.params"


def test_a_saved_model_without_its_variables_is_refused(check_model, saved, tmp_path):
    folder = shutil.copytree(saved("tensorflow/clean_saved"), tmp_path / "model")
    data = next(folder.glob("variables/*.data-*"))
    data.write_bytes(data.read_bytes()[:50])
    assert "cannot load" in refusal(check_model, folder)
    shutil.rmtree(folder / "variables")
    assert "variables" in refusal(check_model, folder)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("tensorflow/unfrozen.pb", "not frozen"),
        ("tensorflow/only.weights.h5", "no architecture"),
        ("tensorflow/python_saved", "EagerPyFunc"),
        ("tensorflow/unranked", "--shape x="),
        ("mxnet/clean-symbol.json", "--shape data="),
        ("paddle/", "several models"),
    ],
)
def test_what_cannot_be_checked_is_named(check_model, saved, name, cause):
    assert cause in refusal(check_model, saved(name))


def test_stored_code_never_runs(command, saved, tmp_path):
    for name in ("lambda.keras", "lambda.h5"):
        done = command("check", saved(f"tensorflow/{name}"))
        assert (done.returncode, "Python code" in done.stderr) == (2, True)

    class Marker:
        def __reduce__(self):
            return open, ("code-ran", "w")

    for name in FILES["pdmodel"]:
        shutil.copy(saved(name), tmp_path)
    (tmp_path / "clean_old.pdiparams.info").write_bytes(pickle.dumps(Marker()))
    assert command("check", "clean_old.pdmodel", "--target=onnxruntime").returncode == 0
    np.save(tmp_path / "x.npy", np.array([Marker()]), allow_pickle=True)
    assert command("check", saved("tensorflow/nchw.onnx"), "--inputs=x.npy").returncode == 2
    assert not (tmp_path / "code-ran").exists()


@pytest.mark.parametrize(
    ("text", "shape", "ranges"),
    [
        ("1,3,224,224", [1, 3, 224, 224], {}),
        ("1x3x4", [1, 3, 4], {}),
        ("[1, 3]", [1, 3], {}),
        ("1..8,3", ["batch", 3], {"batch": (1, 5, 8)}),
        ("1-8,32:96/32", ["batch", "axis1"], {"batch": (1, 5, 8), "axis1": (32, 64, 96)}),
        ("1..2..8", ["batch"], {"batch": (1, 2, 8)}),
    ],
)
def test_shapes_are_read_as_people_write_them(text, shape, ranges):
    shapes = Shapes()
    shapes.add_shape("x", text)
    assert shapes.inputs == {"x": shape}
    assert {n: (v.min, v.usual, v.max) for n, v in shapes.vary.items()} == ranges


@pytest.mark.parametrize("text", ["3,+", "-1,3", "8..1", "N,3", "1,,3", "32..100/32", "1.5"])
def test_a_bad_shape_is_quoted(text):
    with pytest.raises(parity.InputError, match=re.escape(text)):
        Shapes().add_shape("x", text)


@pytest.fixture
def small(tmp_path):
    conv = node("Conv", "x w", "y")
    onnx.save(
        model([conv], {"x": ["N", 3, "H", "W"]}, weights={"w": normal(4, 3, 3, 3)}),
        tmp_path / "m é.onnx",
    )
    return "m é.onnx"


def test_the_command_shows_progress_and_writes_its_reports(command, small, tmp_path):
    done = command(
        "check", small, "--profile=x=1x3x8x8:2x3x8x8:3x3x9x8", "--json=run.json", "--html=run.html"
    )
    assert done.returncode == 0, done.stdout
    assert "x float32 [1..3, 3, 8..9, 8] drawn at random" in done.stderr
    record = parity.load_record(tmp_path / "run.json")
    assert {(r.case, r.framework) for r in record.results} == {(small, "onnx")}
    assert command("diff", "run.json", "run.json").returncode == 0
    assert "onnx-onnxruntime-fp32" in (tmp_path / "run.html").read_text()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--shape=y=1,3,8,8"], "unknown input 'y'"),
        (["--shape=1,4,8,8"], "takes 'x' as [any, 3, any, any]"),
        (["--inputs=none.npy"], "there is no file none.npy"),
        (["--precision=fp17"], "did you mean 'fp16'"),
        (["--target=litert"], "takes models from tensorflow"),
        (["--image=resize=crop"], "none are given"),
        (["--rename=x=y"], "there is neither"),
        (["--json=m é.onnx"], "is the model"),
        (["--output=z"], "unknown output 'z'"),
        (["--plugin=none.so"], "there is no file"),
        (["--flag=fp16"], "follows from the precision"),
        (["--flag=sparse"], "did you mean 'SPARSE_WEIGHTS'"),
        (["--keep-fp32=nothing"], "unknown ONNX node 'nothing'"),
        (["--engine=m é.onnx"], "one precision"),
        (["--write-case=m.yaml"], "*.parity.yaml"),
    ],
)
def test_bad_options_exit_2_with_the_cause(command, small, options, cause):
    done = command("check", small, *options)
    assert (done.returncode, cause in done.stdout + done.stderr) == (2, True), done.stderr


def test_no_earlier_report_outlives_a_check_that_stops(command, tmp_path):
    for name in ("run.json", "run.html"):
        (tmp_path / name).write_text("passed")
    home = os.environ | {"HOME": str(tmp_path)}
    done = command("check", "none.onnx", "--json=~/run.json", "--html=run.html", env=home)
    assert (done.returncode, list(tmp_path.glob("run.*"))) == (2, [])


def test_inputs_are_taken_as_people_give_them(check_model, small, tmp_path):
    Image.new("RGB", (8, 8), "teal").save(tmp_path / "a.png")
    listed = check_model(tmp_path / small, shape="2,3,8,8", inputs=[tmp_path / "a.png"] * 2)
    assert (listed.status, len(listed.case.inputs["x"].image.path)) == (0, 2)
    assert "not an array of numbers" in refusal(check_model, tmp_path / small, inputs=[[1], None])
    onnx.save(model([node("Add", "a b", "y")], {"a": [3], "b": [3]}), tmp_path / "two.onnx")
    np.savez(tmp_path / "one.npz", b=normal(3))
    inputs = check_model(tmp_path / "two.onnx", inputs=tmp_path / "one.npz").case.inputs
    assert [name for name, entry in inputs.items() if entry.file] == ["b"]


def test_what_was_asked_for_and_did_not_run_is_no_pass(command, small):
    for option in ("--target=tensorrt", "--precision=fp16"):
        done = command("check", small, option, env=os.environ | {"CUDA_VISIBLE_DEVICES": ""})
        assert done.returncode == 2
        assert "was asked for, but not checked: built, but there is no GPU" in done.stdout


def test_builder_settings_and_plugin_libraries_reach_the_builder(command, small, tmp_path):
    (tmp_path / "bad.so").write_text("no library")
    done = command("check", small, "--plugin=bad.so", "--precision=fp32")
    assert (done.returncode, "cannot load the plugin library" in done.stdout) == (2, True)
    library = subprocess.getoutput("ldconfig -p | grep -o '/.*libm.so.6' | head -1")
    options = ("--flag=sparse-weights", "--workspace=64", "--optimization-level=1")
    assert command("check", small, f"--plugin={library}", *options).returncode == 0


def test_images_are_inputs_and_the_written_case_repeats_the_check(command, small, tmp_path):
    (tmp_path / "photos").mkdir()
    for index in range(5):
        pixels = np.random.RandomState(index).randint(0, 256, (9, 7, 3), np.uint8)
        Image.fromarray(pixels).save(tmp_path / "photos" / f"{index}.png")
    options = [
        "--shape=2,3,8,8",
        "--inputs=photos",
        "--image=mean=0.4,0.5,0.6",
        "--json=check.json",
    ]
    assert command("check", small, *options, "--write-case=nightly/m.parity.yaml").returncode == 0
    assert "path: ../m é.onnx" in (tmp_path / "nightly/m.parity.yaml").read_text()
    assert command("run", "nightly", "--json=run.json").returncode == 0
    first, again = (
        json.loads((tmp_path / n).read_text())["results"][0] for n in ("check.json", "run.json")
    )
    assert (first["examples"], first["inputs_hash"]) == (3, again["inputs_hash"])
    assert command("check", small, "--write-case=nightly/m.parity.yaml").returncode == 2


def test_a_case_written_for_fp16_still_compares_the_export(command, small, tmp_path):
    command("check", small, "--precision=fp16", "--examples=0", "--write-case=m.parity.yaml")
    done = command("run", "m.parity.yaml", "--parity-target=onnxruntime", "--json=run.json")
    results = json.loads((tmp_path / "run.json").read_text())["results"]
    assert [r["precision"] for r in results if r["verdict"] == "pass"] == ["fp32"], done.stdout


def test_a_case_may_be_written_into_a_linked_folder(command, small, tmp_path):
    (tmp_path / "far/away").mkdir(parents=True)
    (tmp_path / "nightly").symlink_to("far/away")
    (tmp_path / small).symlink_to((tmp_path / small).rename(tmp_path / "blob"))
    done = command("check", small, "--target=onnxruntime", "--write-case=nightly/m.parity.yaml")
    assert done.returncode == 0
    assert parity.load_case(tmp_path / "nightly/m.parity.yaml").model.path == f"../../{small}"


def test_an_engine_gives_shapes_and_hides_no_mistake():
    case = parity.Case(model="m.onnx", inputs={"imgae": {"uniform": [0, 1]}})
    declared = {"image": Declared([None, 3], "float32")}
    with pytest.raises(parity.InputError, match="did you mean 'image'"):
        next(candidates(with_profiles(case, {"image": [[1, 3]] * 3}), declared, large=False))
    case = case.changed(inputs={"": {"values": "V"}}, vary={"V": ["ramp", "ties"]})
    case = with_profiles(case, {"image": [[1, 3], [2, 3], [5, 3]]})
    (done,) = candidates(case, declared, large=False)
    assert (done.inputs["image"].shape, done.inputs["image"].values) == (("batch", 3), "V")
    assert (done.vary["batch"].ends, done.vary["V"].usual) == ((1, 5), "ramp")


def test_a_bundle_takes_in_the_external_data_of_a_constant(command, tmp_path):
    constant = node("Constant", "", "w", value=onnx.numpy_helper.from_array(normal(3, 2), "w"))
    proto = model([constant, node("MatMul", "x w", "y")], {"x": [2, 3]})
    options = {"save_as_external_data": True, "size_threshold": 0, "convert_attribute": True}
    onnx.save(proto, tmp_path / "m.onnx", location="data", **options)
    (tmp_path / "m.parity.yaml").write_text("model: m.onnx\n")
    assert command("bundle", "out", "m.parity.yaml").returncode == 0
    done = command("run", "out", "--parity-target=onnxruntime")
    assert done.returncode == 0, done.stdout


def test_a_model_case_goes_through_a_bundle(command, saved, tmp_path):
    for name in ("mxnet/fix_gamma-symbol.json", "mxnet/fix_gamma-0007.params"):
        shutil.copy(saved(name), tmp_path)
    case = "model: fix_gamma-symbol.json\ninputs: {data: {shape: [2, 3, 4, 4]}}\n"
    (tmp_path / "m.parity.yaml").write_text(case)
    assert command("bundle", "out", "m.parity.yaml").returncode == 0
    (tmp_path / "fix_gamma-symbol.json").unlink()
    done = command("run", "out", "--parity-target=onnxruntime")
    assert (done.returncode, "mismatch at stage export" in done.stdout) == (1, True), done.stdout


def test_a_case_has_a_model_or_a_graph(tmp_path):
    path = tmp_path / "m.parity.yaml"
    path.write_text("model: none.onnx\ngraph: [{op: relu}]\n")
    with pytest.raises(parity.InputError, match=r":2: .*either a model or a graph"):
        parity.load_case(path)
    path.write_text("description: x\nmodel: none.onnx\n")
    with pytest.raises(parity.InputError, match=r":2: .*there is no file"):
        parity.load_case(path)


def test_the_fixture_fails_a_test_and_joins_the_record(command, saved, tmp_path):
    onnx.save(mlp(), tmp_path / "mlp.onnx")
    (tmp_path / "test_own.py").write_text(f"""
def test_right(parity_check):
    assert parity_check("mlp.onnx").results[0].examples

def test_wrong(parity_check):
    parity_check({str(saved("mxnet/fix_gamma-symbol.json"))!r}, shape=[2, 3, 4, 4])
""")
    done = command("run", "test_own.py", "--parity-target=onnxruntime", "--json=run.json")
    assert "1 failed, 1 passed" in done.stdout
    results = parity.load_record(tmp_path / "run.json").results
    assert [(r.case, r.verdict) for r in results] == [
        ("test_own.py::test_right", "pass"),
        ("test_own.py::test_wrong", "mismatch"),
    ]


def test_a_stack_of_batches_is_refused_with_the_way_out(check_model, tmp_path):
    onnx.save(model([node("Relu", "x", "y")], {"x": [1, 4]}), tmp_path / "m.onnx")
    np.savez(tmp_path / "x.npz", x=normal(5, 1, 4))
    with pytest.raises(parity.InputError, match=r"numpy\.concatenate"):
        check_model(tmp_path / "m.onnx", inputs=tmp_path / "x.npz")
