"""Calibration samples, and the ranges that are found from them."""

import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from onnx_graphs import interpreter, mlp, model, node, normal
from PIL import Image
from safetensors.numpy import save_file

from parity import Case, InputError
from parity.errors import UnsupportedError
from parity.numerics.metrics import rms
from parity.numerics.onnx.calibration import calibrate
from parity.numerics.onnx.interpreter import Interpreter
from parity.numerics.onnx.quantise import activations, quantise

METHODS = ["max", "percentile", "entropy"]


@pytest.fixture(autouse=True)
def _three_grey_images(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("set/more").mkdir(parents=True)
    for name, grey in {"set/a.png": 1, "set/b é.PNG": 2, "set/more/c.bmp": 3, "cat.png": 9}.items():
        Image.new("L", (8, 4), grey).save(name)


def case_with(calibration, **entry):
    inputs = {"x": {"shape": [2, 3, 4, 4], **entry}}
    case = Case(inputs=inputs, graph=[{"op": "identity"}], calibration=calibration)
    case.verify()
    return case


def samples(calibration, **entry):
    case = case_with(calibration, **entry)
    return np.array([batch["x"] for batch in case.calibration.samples(case.resolve())])


def centres(batches):
    assert batches.dtype == np.float32
    return batches[:, :, 0, 2, 2].tolist()


def test_seeded_samples_are_never_the_judged_inputs():
    graph = case_with({}).resolve()
    tensors = [*samples({}), *(graph.feeds(seed)["x"] for seed in range(20))]
    assert len({tensor.tobytes() for tensor in tensors}) == 8 + 20
    np.testing.assert_array_equal(samples({"batches": 3}), tensors[:3])


def test_an_npz_is_cut_into_batches_and_the_last_is_filled_up():
    np.savez("data.npz", x=np.ones((3, 3, 4, 4)) * np.reshape([1, 2, 3], (3, 1, 1, 1)))
    assert centres(samples("data.npz")) == [[1, 2], [3, 1]]
    assert centres(samples({"data": "data.npz", "batches": 1})) == [[1, 2]]


@pytest.mark.parametrize("data", ["a.npy", "unnamed.npz", "a.safetensors", "arrays"])
def test_arrays_calibrate_in_any_file_that_inputs_may_come_from(data):
    x = np.ones((3, 3, 4, 4), np.float32) * np.float32([1, 2, 3]).reshape(3, 1, 1, 1)
    np.save("a.npy", x)
    np.savez("unnamed.npz", x)
    save_file({"x": x}, "a.safetensors")
    Path("arrays").mkdir()
    np.save("arrays/0.npy", x[0])
    np.savez("arrays/1.npz", x=x[1:], label=[0, 1])
    Path("arrays/._1.npz").write_text("metadata")
    assert centres(samples(data)) == [[1, 2], [3, 1]]


def test_a_folder_that_holds_a_judged_file_cannot_calibrate():
    Path("arrays").mkdir()
    for name, value in {"arrays/0.npy": 0, "arrays/1.npy": 1, "judged.npy": 1}.items():
        np.save(name, np.full((2, 3, 4, 4), value))
    with pytest.raises(InputError, match=r"1\.npy is the data being judged"):
        case_with("arrays", file="judged.npy")


@pytest.mark.parametrize(
    ("tensors", "dtype", "cause"),
    [
        ({"X": np.ones((2, 3, 4, 4)), "label": np.ones(2)}, "float32", "did you mean 'X'?"),
        ({"x": np.ones((2, 4, 4, 3))}, "float32", "samples of [3, 4, 4]"),
        ({"x": np.ones((0, 3, 4, 4))}, "float32", "has shape [0, 3, 4, 4]"),
        ({"x": np.full((2, 3, 4, 4), np.nan)}, "float32", "NaN"),
        ({"x": np.full((2, 3, 4, 4), 1e39)}, "float32", "do not fit float32"),
        ({"x": np.full((2, 3, 4, 4), 200)}, "int8", "do not fit int8"),
    ],
)
def test_a_wrong_npz_is_refused(tensors, dtype, cause):
    np.savez("data.npz", **tensors)
    with pytest.raises(InputError, match=rf"data\.npz: .*{re.escape(cause)}"):
        case_with("data.npz", dtype=dtype)


def test_a_folder_gives_its_images_in_order_without_hidden_ones():
    Path("set/.thumbnails").mkdir()
    shutil.copy("cat.png", "set/.thumbnails/a.png")
    Path("set/._a.png").write_text("metadata")
    Path("set/labels.txt").write_text("cat")
    assert centres(samples({"data": "set", "scale": 1})) == [[1, 2], [3, 1]]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_list_as_people_write_it(tmp_path, encoding):
    lines = ["# three of them", "more\\c.bmp", "", ' "b é.PNG" ', str(tmp_path / "set/a.png")]
    Path("set/list.txt").write_bytes("\r\n".join(lines).encode(encoding))
    assert centres(samples({"data": "set/list.txt", "scale": 1})) == [[3, 2], [1, 3]]


def test_images_are_prepared_like_the_input_unless_told_otherwise():
    image = {"path": "cat.png", "scale": 2, "mean": 1, "resize": "letterbox", "fill": 5}
    assert centres(samples("set", image=image)) == [[1, 3], [5, 1]]
    assert samples("set", image=image)[0, 0, 0, 0, 0] == 9
    assert centres(samples({"data": "set", "mean": 0}, image=image)) == [[2, 4], [6, 2]]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ("gone", "gone: cannot read it"),
        ("empty", "holds no images"),
        ("empty.txt", "holds no images"),
        ("list.txt", "list.txt:2: there is no image 'set/gone.png'"),
        ("set", "cannot read the image set/broken.jpg"),
    ],
)
def test_a_missing_or_unreadable_image_is_named(data, cause):
    Path("empty").mkdir()
    Path("empty.txt").touch()
    Path("list.txt").write_text("set/a.png\nset/gone.png\n")
    Path("set/broken.jpg").touch()
    with pytest.raises(InputError, match=re.escape(cause)):
        samples(data)


def test_the_judged_image_cannot_calibrate():
    with pytest.raises(UnsupportedError, match="needs other images"):
        samples({}, image="cat.png")
    shutil.copy("cat.png", "set/copy.png")
    with pytest.raises(InputError, match=r"copy\.png is the image being judged"):
        case_with("set", image="cat.png")


def test_images_cannot_calibrate_integers():
    with pytest.raises(InputError, match="need a float32 input"):
        case_with("set", dtype="int8")


def found_range(method, *batches, percentile=99.99):
    source = interpreter(model([node("Neg", "x", "y")], {"x": None}))
    feeds = [{"x": np.float32(batch)} for batch in batches]
    return calibrate(source, ["y"], feeds, method=method, percentile=percentile)["y"]


def test_max_is_the_largest_finite_magnitude_of_any_batch():
    assert found_range("max", [1, np.inf], [-7, np.nan], [2]) == 7


@pytest.mark.parametrize("percentile", [50, 99, 99.9, 100])
def test_percentile_agrees_with_numpy(percentile):
    batches = [normal(50_000, seed=seed, scale=seed) for seed in (1, 3, 2)]
    want = np.percentile(np.abs(batches), percentile)
    assert found_range("percentile", *batches, percentile=percentile) == pytest.approx(
        want, rel=0.01
    )


@pytest.mark.parametrize("method", ["percentile", "entropy"])
@pytest.mark.parametrize("floor", [-np.inf, 0])
def test_an_outlier_is_clipped_and_the_bulk_is_not(method, floor):
    assert 3 < found_range(method, np.maximum(normal(100_000), floor), [40]) < 6


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    "batches",
    [
        pytest.param([np.linspace(0.5, 1, 9999)], id="far from zero"),
        pytest.param([np.arange(25600) % 256 / 255], id="pixels"),
        pytest.param([np.ones(100)], id="constant"),
        pytest.param([[0.1, -1, 0.3]], id="few"),
        pytest.param([[0, 0], [], [1e-12, 2e-12], np.linspace(-1, 1, 9999)], id="a dark start"),
    ],
)
def test_values_without_a_tail_keep_their_range(method, batches):
    assert 0.98 < found_range(method, *batches) <= 1


@pytest.mark.parametrize("method", METHODS)
def test_a_dead_tensor_has_no_range(method):
    assert found_range(method, [0, 0]) == 0


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("rows", [4, 256])
def test_each_method_quantises_a_network_well(method, rows):
    source, feeds = interpreter(mlp()), {"x": normal(256, 32, seed=99)}
    batches = [{"x": normal(rows, 32, seed=seed)} for seed in range(8)]
    ranges = calibrate(source, activations(source), batches, method=method, percentile=99.99)
    got, want = Interpreter(quantise(source, "int8", ranges)).run(feeds), source.run(feeds)
    assert rms(got["y"] - want["y"]) < 0.05 * rms(want["y"])


def test_one_image_can_calibrate():
    Path("list.txt").write_text("set/a.png\n")
    np.testing.assert_equal(samples("set/a.png"), samples("list.txt"))
