"""Reproducers of saved models, which hold a small part and give little away."""

import numpy as np
import onnx
import planting
import pytest
from onnx import numpy_helper
from onnx_graphs import interpreter, normal, parsed

import parity
from parity.case.item import Item
from parity.numerics.onnx.network import Network
from parity.reproducing import disguise, write_reproducer

LAYERS = """secret_a = Conv<pads=[1,1,1,1]>(x, secret_u) secret_b = Relu(secret_a)
    secret_c = Conv<pads=[1,1,1,1]>(secret_b, secret_v) secret_d = Tanh(secret_c)"""
WEIGHTS = {"secret_u": normal(4, 4, 3, 3, scale=0.2), "secret_v": normal(4, 4, 3, 3, seed=1)}


def saved(folder, last):
    model = parsed(f"(float[1,4,6,6] x) => (float[] y) {{ {LAYERS} {last} }}", 17, **WEIGHTS)
    model = onnx.shape_inference.infer_shapes(model)
    model.graph.node[2].doc_string = model.doc_string = "secret.py:12"
    onnx.save(model, folder / "m.onnx")
    return folder / "m.onnx"


def test_a_refusal_of_the_real_builder_is_cut_out(command, tmp_path):
    last = "t = ConvTranspose<strides=[2,2], dilations=[2,2]>(secret_d, secret_v) y = Abs(t)"
    done = command("reproduce", saved(tmp_path, last), "found", "--precision", "fp16")
    assert done.returncode == 1, done.stderr
    assert "for TensorRT-RTX, confirmed" in done.stdout
    assert "1 of the 6 layers of a larger model, with random weights and random in" in done.stdout
    (folder,) = (tmp_path / "found").iterdir()
    assert "Strided & Dilated" in (folder / "report.md").read_text()
    assert not any(b"secret" in file.read_bytes() for file in folder.iterdir())
    (weight,) = map(numpy_helper.to_array, onnx.load(folder / "model.onnx").graph.initializer)
    assert abs(np.corrcoef(weight.ravel(), WEIGHTS["secret_v"].ravel())[0, 1]) < 0.3


@pytest.mark.parametrize("weights", ["random weights", "the model's own weights"])
def test_own_weights_are_kept_only_if_the_fault_needs_them(
    shared_checker, check_model, monkeypatch, tmp_path, weights
):
    def wrong(kernel):
        own = np.array_equal(kernel, WEIGHTS["secret_v"])
        return kernel * 1.1 if own or (weights[0] == "r" and kernel.std() > 0.5) else kernel

    planting.in_engine(monkeypatch, lambda model: planting.change_kernels(model, wrong))
    checked = check_model(saved(tmp_path, "y = Abs(secret_d)"), precision="fp32")
    item, found = Item("m", checked.case, "onnx", "onnxruntime", "fp32"), tmp_path / "found"
    written = write_reproducer(shared_checker, item, checked.results[0], found)
    assert f"1 of the 5 layers of a larger model, with {weights} and random" in written.contents
    assert written.contents in (found / "report.md").read_text()
    assert written.confirmed is False  # nothing is planted in the script's runtime
    assert "OK: the fault does not show" in written.output
    assert check_model(found / "model.onnx", inputs=found / "inputs.npz").status == 1
    with pytest.raises(parity.ParityError, match="exists, so it is left alone"):
        write_reproducer(shared_checker, item, checked.results[0], found)


def test_settings_and_signs_outlast_random_weights():
    body = 's = Identity(scales) r = Resize(x, "", s) n = Div(r, spread) y = Reshape(n, shape)'
    weights = {"scales": np.float32([1, 2]), "shape": np.int64([-1, 2])}
    weights["spread"] = np.float32([0.01, 0.1, 5, 9])
    old = Network(parsed(f"(float[3,2] x) => (float[6,2] y) {{ {body} }}", 17, **weights))
    new = interpreter(disguise.with_random_weights(old).model).constants
    assert [np.array_equal(new[name], value) for name, value in weights.items()] == [1, 1, 0]
    assert new["spread"].min() > 0


def test_a_weight_is_replaced_although_its_scale_is_computed_from_it():
    text = """(float[2,16] x) => (float[2,16] y) { a = Abs(w) s = ReduceMax<keepdims=0>(a)
        q = QuantizeLinear(w, s) d = DequantizeLinear(q, s) y = MatMul(x, d) }"""
    old = interpreter(parsed(text, w=normal(16, 16)))
    new = interpreter(disguise.with_random_weights(old.network).model)
    assert (new.constants["w"] == old.constants["w"]).mean() < 0.1
