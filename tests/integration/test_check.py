"""Verdicts on models that the frameworks themselves saved."""

import shutil

import numpy as np
import onnx
import planting
import pytest
from onnx_graphs import mlp, model, node, normal

import parity
from parity.checking.items import Item
from parity.models import sources
from parity.targets.litert.target import LiteEngine

CLEAN = {
    "tensorflow/clean_saved": None,
    "tensorflow/clean_saved/saved_model.pb": None,
    "tensorflow/clean.keras": None,
    "tensorflow/clean.h5": None,
    "tensorflow/clean.pb": None,
    "tensorflow/wide.pb": None,
    "tensorflow/clean.tflite": None,
    "tensorflow/two_inputs.keras": None,
    "tensorflow/nchw.onnx": None,
    "tensorflow/unranked": "2..3,4",
    "tensorflow/nested.keras": None,
    "tensorflow/reference_variables": None,
    "mxnet/clean-symbol.json": "1..3,3,12,10",
    "mxnet/clean-0000.params": "2,3,12,10",
    "mxnet/embedding-symbol.json": "2,6",
    "mxnet/avg_pool_plain-symbol.json": "1,2,6,6",
    "paddle/clean.json": None,
    "paddle/clean.pdiparams": None,
    "paddle/lstm.json": None,
    "paddle/clean_old.pdmodel": None,
}

# The verdict, and for MXNet the shape.
EXPORTER_FAULTS = {
    "mxnet/fix_gamma-symbol.json": ("mismatch", "2,3,4,4"),
    "mxnet/avg_pool-symbol.json": ("mismatch", "1,2,6,6"),
    "mxnet/deconvolution-symbol.json": ("error", "1,2,5,5"),
    "mxnet/loss_head-symbol.json": ("error", "2,6"),
    "paddle/adaptive_5_3.json": ("mismatch", None),
    "paddle/adaptive_7_4.json": ("mismatch", None),
    "paddle/transposed_same.json": ("mismatch", None),
    "paddle/approximate_gelu.json": ("mismatch", None),
    "paddle/upsample.json": ("error", None),
    "paddle/nhwc.json": ("error", None),
    "paddle/dilated_same.json": ("error", None),
    "tensorflow/area_resize": ("mismatch", None),
    "tensorflow/exact_gelu": ("error", None),
    "tensorflow/resize_3_to_5": ("mismatch", None),
}


def verdicts(checked):
    return [(result.verdict, result.stage) for result in checked.results]


def write(proto, folder, name="model.onnx", **options):
    onnx.save(proto, folder / name, **options)
    return folder / name


@pytest.mark.parametrize("name", CLEAN)
def test_a_clean_model_passes_and_builds(check_model, saved, name):
    checked = check_model(saved(name), shape=CLEAN[name], target=None, precision="fp32")
    assert checked.status == 0, [result.message for result in checked.results]
    assert checked.results[0].examples > 2
    assert checked.results[-1].builds == 1


@pytest.mark.parametrize("name", EXPORTER_FAULTS)
def test_a_fault_of_the_exporter_is_blamed_on_it(check_model, saved, name):
    verdict, shape = EXPORTER_FAULTS[name]
    checked = check_model(saved(name), shape=shape)
    assert (checked.status, verdicts(checked)) == (1, [(verdict, "export")])


@pytest.mark.parametrize("kind", ["max", "avg"])
def test_the_opset_decides_who_is_wrong_about_ceil_mode(check_model, saved, tmp_path, kind):
    # Before opset 22 the last window is kept, as the frameworks keep it. ONNX Runtime drops it.
    for name in (f"mxnet/{kind}_ceil-symbol.json", f"paddle/{kind}_ceil.json"):
        assert verdicts(check_model(saved(name), shape="1,2,5,5")) == [("mismatch", "engine")]
    window = {"kernel_shape": [2, 2], "strides": [2, 2], "pads": [1] * 4, "ceil_mode": 1}
    pool = node({"max": "MaxPool", "avg": "AveragePool"}[kind], "x", "y", **window)
    export = write(model([pool], {"x": [1, 2, 5, 5]}, opset=22), tmp_path)
    newer = check_model(saved(f"paddle/{kind}_ceil.json"), onnx=export)
    assert verdicts(newer) == [("mismatch", "export")]


def test_a_fault_of_onnx_runtime_is_not_blamed_on_the_exporter(check_model, saved):
    checked = check_model(saved("tensorflow/strided_same"), shape="1,8,8,2")
    assert verdicts(checked) == [("mismatch", "engine")]


def test_an_opset_newer_than_onnx_runtime_is_checked(check_model, tmp_path):
    proto = model([node("Relu", "x", "y")], {"x": [2, 8]})
    proto.opset_import[0].version = onnx.defs.onnx_opset_version()
    assert verdicts(check_model(write(proto, tmp_path))) == [("pass", None)]


def test_onnx_runtime_is_not_its_own_judge(check_model, tmp_path):
    conv = node("Conv", "x w", "y", strides=[4, 4], auto_pad="SAME_UPPER")
    path = write(
        model([conv], {"x": [1, 2, "H", "W"]}, weights={"w": normal(3, 2, 1, 1)}), tmp_path
    )
    checked = check_model(path, shape="1,2,8,8")
    assert verdicts(checked) == [("mismatch", "engine")]
    assert "ONNX Runtime is wrong at 'y' (Conv)" in checked.results[0].message


def test_external_data_is_read_and_missed(check_model, tmp_path):
    options = {"save_as_external_data": True, "location": "weights.bin", "size_threshold": 0}
    path = write(mlp(), tmp_path, **options)
    assert check_model(tmp_path, target=None, precision="fp32").status == 0
    weights = tmp_path / "weights.bin"
    weights.write_bytes(weights.read_bytes()[:100])
    with pytest.raises(parity.InputError, match=r"model\.onnx"):
        check_model(path)
    weights.unlink()
    with pytest.raises(parity.InputError, match=r"weights .* are missing.*weights\.bin"):
        check_model(path)


def test_a_case_is_checked_anew_once_its_external_data_changes(shared_checker, tmp_path):
    path = write(mlp(), tmp_path, save_as_external_data=True, location="data", size_threshold=0)
    case = parity.Case(model=path, inputs={"x": {"shape": [3, 32]}}, targets="onnxruntime")
    (sound,) = shared_checker.check_case(case)
    (tmp_path / "data").write_bytes(b"\xff" * (tmp_path / "data").stat().st_size)
    (spoilt,) = shared_checker.check_case(case)
    assert (sound.verdict, spoilt.verdict) == ("pass", "error"), spoilt.message


def test_external_data_may_be_linked_as_in_the_hugging_face_cache(check_model, tmp_path):
    snapshot, blobs = tmp_path / "snapshot", tmp_path / "blobs"
    snapshot.mkdir()
    blobs.mkdir()
    path = write(mlp(), snapshot, save_as_external_data=True, location="data", size_threshold=0)
    for index, file in enumerate((path, snapshot / "data")):
        file.symlink_to(file.rename(blobs / str(index)))
    assert check_model(path, target=None, precision="fp32").status == 0
    assert check_model(write(mlp(), tmp_path), onnx=path).status == 0
    (blobs / "1").symlink_to((blobs / "1").rename(tmp_path / "elsewhere"))
    with pytest.raises(parity.InputError, match="link"):
        check_model(path)


def test_a_model_that_disagrees_with_itself_gets_nobody_blamed(check_model, saved, tmp_path):
    nodes = [node("RandomNormal", "", "noise", shape=[2, 3]), node("Add", "x noise", "y")]
    for path in (saved("tensorflow/noisy"), write(model(nodes, {"x": [2, 3]}), tmp_path)):
        with pytest.raises(parity.InputError, match="changes between two runs"):
            check_model(path)


def test_an_input_may_be_an_output_too(check_model, tmp_path):
    proto = model([node("Tanh", "x", "y")], {"x": ["N", 3]})
    proto.graph.output.append(proto.graph.input[0])
    checked = check_model(write(proto, tmp_path), target=None, precision="fp32")
    assert (checked.status, checked.results[-1].builds) == (0, 1)


def test_an_output_of_strings_can_be_left_out(check_model, saved):
    with pytest.raises(parity.InputError, match="'label' is not a tensor of numbers"):
        check_model(saved("tensorflow/labelled"))
    assert check_model(saved("tensorflow/labelled"), outputs=["p"]).status == 0


def test_quantised_weights_pass_on_any_cpu(check_model, saved, tmp_path):
    weights = {"w": (normal(256, 64) * 20).astype("i1"), "scale": np.full(64, 0.01, "f4")}
    nodes = [node("DequantizeLinear", "w scale", "real"), node("MatMul", "x real", "y")]
    path = write(model(nodes, {"x": ["N", 256]}, weights=weights), tmp_path)
    for clean in (path, saved("tensorflow/dynamic_range.tflite")):
        assert verdicts(check_model(clean)) == [("pass", None)]


def test_a_mask_of_floats_is_0_or_1(check_model, tmp_path):
    proto = model([node("Mul", "segment mask", "y")], {"segment": [4, 8], "mask": [4, 8]})
    feeds = check_model(write(proto, tmp_path)).case.resolve().feeds(0)
    assert set(feeds["mask"].flat) == {0, 1}
    assert feeds["segment"].min() < 0


def test_tensors_of_other_names_are_not_paired_by_guessing(check_model, tmp_path):
    ours = write(model([node("Sub", "a b", "y")], {"a": [3], "b": [3]}), tmp_path)
    theirs = write(model([node("Sub", "i j", "y")], {"j": [3], "i": [3]}), tmp_path, "their.onnx")
    with pytest.raises(parity.InputError, match="--rename a=j --rename b=i"):
        check_model(ours, onnx=theirs)
    assert check_model(ours, onnx=theirs, rename={"a": "i"}).status == 0
    with pytest.raises(parity.InputError, match="unknown tensor 'i'"):
        check_model(ours, onnx=theirs, rename={"i": "a"})


def test_an_export_that_no_target_reads_is_no_pass(check_model, saved):
    with pytest.raises(parity.InputError, match="would not be checked"):
        check_model(
            saved("tensorflow/clean.pb"), onnx=saved("tensorflow/nchw.onnx"), target="litert"
        )


def test_token_numbers_stay_inside_their_table(check_model, saved):
    inputs = check_model(saved("tensorflow/two_inputs.keras")).case.inputs
    assert (inputs["ids"].uniform, inputs["ids"].shape) == ((0, 37), ("batch", 64))


def test_a_shipped_export_is_checked_instead_of_a_new_one(check_model, saved, tmp_path):
    keras, export = saved("tensorflow/clean.keras"), saved("tensorflow/nchw.onnx")
    assert verdicts(check_model(keras, onnx=export)) == [("pass", None)]
    flipped = write(planting.flip(onnx.load(export)), tmp_path)
    assert verdicts(check_model(keras, onnx=flipped)) == [("mismatch", "export")]
    with pytest.raises(parity.InputError, match="--shape that suits both"):
        check_model(keras, onnx=write(mlp(), tmp_path, "other.onnx"))


def test_a_model_that_is_quantised_already_is_checked_as_it_is(check_model, saved):
    (result,) = check_model(saved("tensorflow/int8.tflite")).results
    assert (result.precision, result.verdict) == ("int8", "pass")
    asked = check_model(saved("tensorflow/int8.tflite"), target="tensorrt", precision="fp16")
    assert asked.status == 2
    assert "in int8 already" in asked.unchecked[0]


def test_quantised_outputs_may_be_a_step_apart_but_not_wrong(check_model, saved, tmp_path):
    rows = np.random.RandomState(0).randint(-128, 128, (200, 12, 10, 3))
    assert verdicts(check_model(saved("tensorflow/int8.tflite"), inputs=rows)) == [("pass", None)]

    def quantiser(name, scale):
        weights = {"scale": np.float32(scale), "zero": np.int8(-3)}
        proto = model([node("QuantizeLinear", "x scale zero", "y")], {"x": [64]}, weights=weights)
        proto.graph.output[0].type.tensor_type.elem_type = onnx.TensorProto.INT8
        return write(proto, tmp_path, name)

    wrong = check_model(quantiser("a.onnx", 0.03), onnx=quantiser("b.onnx", 0.04))
    assert verdicts(wrong) == [("mismatch", "export")]


def test_a_model_in_fp16_is_held_to_that_row(check_model, tmp_path):
    proto = model([node("MatMul", "x w", "y")], {"x": ["N", 64]}, weights={"w": normal(64, 8)})
    for entry in (*proto.graph.input, *proto.graph.output):
        entry.type.tensor_type.elem_type = onnx.TensorProto.FLOAT16
    weight = onnx.numpy_helper.from_array(normal(64, 8).astype("f2"), "w")
    proto.graph.initializer[0].CopyFrom(weight)
    (result,) = check_model(write(proto, tmp_path)).results
    assert (result.precision, result.verdict) == ("fp16", "pass")


def test_every_stored_row_is_checked(check_model, tmp_path, monkeypatch):
    path = write(model([node("Relu", "x", "y")], {"x": [2, 3]}), tmp_path)
    rows = normal(7, 3)
    assert check_model(path, inputs=rows, examples=None).results[0].examples == 4
    rows[6] = 1000
    limit = {"limit": np.float32(100)}
    planting.in_engine(
        monkeypatch, lambda m: planting.append(m, node("Min", "before limit", "after"), **limit)
    )
    (result,) = check_model(path, inputs={"x": rows}).results
    assert (result.verdict, result.failure.draw) == ("mismatch", "seed=3")


def test_a_size_that_the_model_refuses_is_left_out_and_said(check_model, tmp_path):
    shape = {"shape": np.array([-1, 2])}
    path = write(model([node("Reshape", "x shape", "y")], {"x": ["N"]}, weights=shape), tmp_path)
    (result,) = check_model(path, shape="2..4..9").results
    assert result.verdict == "pass"
    assert "the model itself refuses batch=9" in result.message
    with pytest.raises(parity.InputError, match=r"does not run on x \[3\]"):
        check_model(path, shape="3")


def test_a_mask_does_not_blind_the_noise(check_model, tmp_path):
    nodes = [
        node("Mul", "mask least", "bias"),
        node("Add", "x bias", "z"),
        node("Softmax", "z", "y"),
    ]
    proto = model(nodes, {"x": [4, 32], "mask": [4, 32]}, weights={"least": np.finfo("f4").min})
    mask = np.arange(128, dtype="f4").reshape(4, 32) % 2
    feeds = {"x": normal(4, 32), "mask": mask}
    exact = np.exp(feeds["x"].astype("f2").astype("f4")) * (1 - mask)
    rounded = (exact / exact.sum(-1, keepdims=True)).astype("f2")
    parity.assert_explained(proto, feeds, {"y": rounded}, precision="fp16")
    wrong = parity.judge(proto, feeds, {"y": rounded * 1.02}, precision="fp16")
    assert (wrong.verdict, wrong.stage) == ("mismatch", "engine")


@pytest.mark.parametrize("name", ["clean_saved", "wide.pb", "clean.tflite", "two_inputs.keras"])
def test_litert_runs_tensorflow_models(check_model, saved, name):
    (result,) = check_model(saved(f"tensorflow/{name}"), target="litert", precision="fp32").results
    assert (result.verdict, result.runtime.package) == ("pass", "ai-edge-litert")


def test_litert_needs_no_sound_export(check_model, saved):
    for name in ("exact_gelu", "resize_3_to_5"):
        (result,) = check_model(
            saved(f"tensorflow/{name}"), target="litert", precision="fp32"
        ).results
        assert result.verdict == "pass"
        assert "held to fixed bounds" in result.message


def test_the_int8_gather_is_exact_through_both_files(shared_checker, check_model, tmp_path):
    case = parity.load_case("cases/ops/gather_int8.parity.yaml")
    chosen = parity.Routes(targets="litert", precisions="int8")
    with parity.Checker(parity.Settings(selection=chosen, keep=tmp_path)) as checker:
        (result,) = checker.check_case(case)
    assert (result.verdict, result.tolerance.exact) == ("pass", True)
    x = case.resolve().feeds(0)["x"]
    for name in ("frozen.pb", "model.tflite"):
        path = next(tmp_path.rglob(name))
        item = Item("m", parity.Case(model=path), "tensorflow", "litert", "int8")
        source = shared_checker.model_source(item)
        (got,) = source.model(None, None).loaded.run(dict.fromkeys(source.case.inputs, x)).values()
        np.testing.assert_array_equal(got, x[..., ::4], strict=True)


@pytest.mark.parametrize("precision", ["fp32", "int8"])
def test_litert_catches_a_planted_fault(check, monkeypatch, precision):
    route = f"tensorflow-litert-{precision}"
    clean = check(route)
    assert (clean.verdict, clean.evidence.ran, clean.evidence.kind) == (
        "pass",
        precision,
        "observed",
    )
    run = LiteEngine.run

    def scaled(self, feeds):
        return {name: value * np.float32(1.08) for name, value in run(self, feeds).items()}

    monkeypatch.setattr(LiteEngine, "run", scaled)
    wrong = check(route)
    assert (wrong.verdict, wrong.stage) == ("mismatch", "engine")


def test_the_lean_export_of_a_large_model_is_the_usual_graph(saved, tmp_path, monkeypatch):
    graphs = []
    for limit in (2**40, 0):
        monkeypatch.setattr(sources, "_LEAN_FROM_BYTES", limit)
        with parity.Checker(parity.Settings(keep=tmp_path / str(limit))) as checker:
            own = {"checker": checker, "target": "onnxruntime", "examples": 0}
            assert parity.check(saved("tensorflow/wide.keras"), **own).status == 0
        path = next((tmp_path / str(limit)).rglob("model.onnx"))
        graphs.append(onnx.load(path, load_external_data=False).graph)
    usual, lean = graphs
    assert [n.op_type for n in lean.node] == [n.op_type for n in usual.node]
    assert [any(t.external_data for t in graph.initializer) for graph in graphs] == [False, True]


def test_a_pass_says_if_the_outputs_ignore_the_inputs(check_model, tmp_path):
    for factor, said in ((0, True), (2, False)):
        nodes = [node("Abs", "x", "size"), node("Mul", "size factor", "y")]
        proto = model(nodes, {"x": ["N", 3]}, weights={"factor": np.float32(factor)})
        (result,) = check_model(write(proto, tmp_path, f"{factor}.onnx")).results
        assert (result.verdict, "shows little" in result.message) == ("pass", said)


def test_stored_inputs_have_to_pair_up(check_model, tmp_path):
    path = write(model([node("Add", "a b", "y")], {"a": [1, 3], "b": [1, 3]}), tmp_path)
    assert check_model(path, inputs={"a": normal(4, 3), "b": normal(1, 3)}).status == 0
    with pytest.raises(parity.InputError, match="different numbers of batches: a 4, b 3"):
        check_model(path, inputs={"a": normal(4, 3), "b": normal(3, 3)})


def copy_checkpoint(saved, name, folder):
    folder.mkdir(exist_ok=True)
    shutil.copy(saved(f"mxnet/{name}-symbol.json"), folder / "m-symbol.json")
    shutil.copy(next(saved("mxnet/").glob(f"{name}-*.params")), folder / "m-0000.params")
    return folder


def test_a_shared_checker_reads_a_model_that_was_saved_again(check_model, saved, tmp_path):
    for name, status in (("clean", 0), ("fix_gamma", 1)):
        folder = copy_checkpoint(saved, name, tmp_path)
        assert check_model(folder, shape="1,3,12,10").status == status


def test_a_relative_path_starts_where_the_caller_is_now(check_model, saved, tmp_path, monkeypatch):
    """A worker stays in the folder in which it was started."""
    for name, status in (("clean", 0), ("fix_gamma", 1)):
        monkeypatch.chdir(copy_checkpoint(saved, name, tmp_path / name))
        assert check_model("m-symbol.json", shape="1,3,12,10").status == status


def test_the_returned_case_still_has_its_arrays(shared_checker, tmp_path):
    path, x = write(mlp(), tmp_path), normal(3, 32)
    checked = parity.check(path, inputs=x, target="onnxruntime")
    (again,) = shared_checker.check_case(checked.case)
    assert (again.verdict, again.inputs_hash) == ("pass", checked.results[0].inputs_hash)


def test_one_case_is_checked_anew_once_its_model_is_saved_again(shared_checker, saved, tmp_path):
    inputs = {"data": {"shape": [1, 3, 12, 10]}}
    case = parity.Case(model=tmp_path / "m-symbol.json", inputs=inputs, targets="onnxruntime")
    for name, verdict in (("clean", "pass"), ("fix_gamma", "mismatch")):
        copy_checkpoint(saved, name, tmp_path)
        assert [result.verdict for result in shared_checker.check_case(case)] == [verdict]
