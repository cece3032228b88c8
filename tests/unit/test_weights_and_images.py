"""Where a case's weights and inputs come from."""

import re

import ml_dtypes
import numpy as np
import pytest
from PIL import Image
from safetensors.numpy import save_file

from parity import Case, InputError
from parity.errors import UnavailableError
from parity.graph.weights import load_weights

KERNEL = np.arange(24, dtype=np.float32).reshape(4, 3, 1, 2)
BIAS = np.float32([1, 2, 3, 4])


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def convolution(own=None, source=None):
    node = {"op": "conv2d", "filters": 4, "kernel": [1, 2], "bias": True, "name": "conv"}
    graph = [node | {"weights": own or {}}]
    return Case(inputs={"x": {"shape": [1, 3, 5, 5]}}, graph=graph, weights=source)


def loaded(own=None, source=None):
    case = convolution(own, source)
    case.verify()
    return load_weights(case.resolve())["conv"]


@pytest.mark.parametrize(
    "weight",
    [
        KERNEL.tolist(),
        KERNEL,
        {"values": KERNEL.transpose(2, 3, 1, 0), "axes": "HWIO"},
        {"values": KERNEL[:, :, 0].transpose(2, 0, 1), "axes": "woi"},
        {"file": "w.npz", "key": "turned", "axes": "IOHW"},
        {"file": "w.npz"},
    ],
)
def test_one_given_weight_leaves_the_others_seeded(weight):
    np.savez("w.npz", turned=KERNEL.swapaxes(0, 1), **{"conv.weight": KERNEL})
    found = loaded({"weight": weight})
    np.testing.assert_array_equal(found["weight"], KERNEL, strict=True)
    np.testing.assert_array_equal(found["bias"], loaded()["bias"])


@pytest.mark.parametrize(
    ("file", "dtype"),
    [
        ("w.npz", np.float64),
        ("w.npz", ">f4"),
        ("w.safetensors", np.float16),
        ("w.safetensors", ml_dtypes.bfloat16),
    ],
)
def test_a_file_of_weights(file, dtype):
    tensors = {"conv.kernel": KERNEL.astype(dtype), "conv.bias": BIAS.astype(dtype)}
    np.savez(file, **tensors) if file.endswith("npz") else save_file(tensors, file)
    found = loaded(source={"file": file, "rename": {"weight": "kernel"}})
    np.testing.assert_array_equal(found["weight"], KERNEL, strict=True)
    np.testing.assert_array_equal(found["bias"], BIAS, strict=True)


def test_a_partial_file_and_a_key_into_it():
    np.savez("w.npz", other=BIAS)
    found = loaded({"bias": {"key": "other"}}, {"file": "w.npz", "partial": True})
    np.testing.assert_array_equal(found["bias"], BIAS)
    np.testing.assert_array_equal(found["weight"], loaded()["weight"])


@pytest.mark.parametrize(
    ("own", "source", "cause"),
    [
        ({"wieght": [1]}, None, "did you mean 'weight'?"),
        ({"bias": [1, 2]}, None, "has shape [2], but C [4] is needed"),
        ({"bias": [1, [2], 3, 4]}, None, "lists of equal length"),
        ({"bias": [1, 10**400, 3, 4]}, None, "should be numbers"),
        ({"bias": [1, None, 3, 4]}, None, "missing, NaN or too large"),
        ({"bias": [1, 1e39, 3, 4]}, None, "missing, NaN or too large"),
        ({"weight": {"values": KERNEL, "axes": "HWIO"}}, None, "HWIO [1, 2, 3, 4] is needed"),
        ({"weight": {"values": KERNEL, "axes": "NCHW"}}, None, "distinct letters from OIHW"),
        ({"weight": {"values": KERNEL, "axes": "OI"}}, None, "leave out an axis"),
        ({"bias": {"key": "b"}}, None, "a key needs a file"),
        (None, "w.npz", "unknown tensor 'conv.weight'; did you mean 'conv1.weight'?"),
        (None, {"file": "w.npz", "partial": True}, "no weight of this graph is in w.npz"),
        (None, "gone.npz", "there is no file gone.npz"),
        (None, "pickled.npz", "cannot read tensors from pickled.npz"),
        (None, "cut.safetensors", "cannot read tensors from cut.safetensors"),
    ],
)
def test_wrong_weights_are_refused(tmp_path, own, source, cause):
    np.savez("w.npz", **{"conv1.weight": KERNEL})
    np.savez("pickled.npz", a=np.array([{}]))
    save_file({"a": KERNEL}, "whole.safetensors")
    (tmp_path / "cut.safetensors").write_bytes((tmp_path / "whole.safetensors").read_bytes()[:-4])
    with pytest.raises(InputError, match=re.escape(cause)):
        loaded(own, source)


def test_a_negative_variance_is_refused_since_nan_would_agree_with_nan():
    graph = [{"op": "batch_norm", "weights": {"variance": [1, -1]}}]
    with pytest.raises(InputError, match=r"variance of .* negative"):
        Case(inputs={"x": {"shape": [1, 2]}}, graph=graph).verify()


def test_weights_are_downloaded_only_to_run_and_may_be_unavailable(monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    case = convolution(source={"huggingface": "not a name", "file": "model.safetensors"})
    case.verify()
    with pytest.raises(UnavailableError, match=r"cannot get model\.safetensors"):
        load_weights(case.resolve())


def fed(shape, layout="NCHW", seed=0, **entry):
    case = Case(layout=layout, inputs={"x": {"shape": shape, **entry}}, graph=[{"op": "identity"}])
    case.verify()
    return case.resolve().feeds(seed)["x"]


@pytest.mark.parametrize(
    ("entry", "low", "high"),
    [
        ({"dtype": "int8"}, -128, 127),
        ({"dtype": "int32", "uniform": [-2, 3]}, -2, 2),
        ({"uniform": [1, 1 + 2**-22]}, 1, 1 + 2**-23),
    ],
)
def test_seeded_inputs_span_their_range(entry, low, high):
    values = fed([5000], **entry)
    assert (values.min(), values.max(), values.dtype) == (low, high, entry.get("dtype", "float32"))


def test_seeded_inputs_follow_scale_and_seed():
    assert fed([5000], scale=30).std() == pytest.approx(30, rel=0.05)
    assert not np.array_equal(fed([9], seed=1), fed([9]))


def picture(pixels, name="a.png", **options):
    Image.fromarray(np.uint8(pixels)).save(name, **options)
    return name


PIXELS = np.arange(18).reshape(2, 3, 3) * 10


def test_pixels_are_scaled_and_laid_out():
    np.testing.assert_allclose(fed([1, 2, 3, 3], "NHWC", image=picture(PIXELS))[0], PIXELS / 255)
    image = {"path": "a.png", "channels": "BGR", "scale": 2, "mean": [1, 2, 3], "std": 4}
    want = (PIXELS[..., ::-1] * 2 - [1, 2, 3]) / 4
    np.testing.assert_array_equal(fed([1, 3, 2, 3], image=image)[0], want.transpose(2, 0, 1))


STRIPES = np.tile([10, 20, 30, 40, 50, 60, 70, 80], (4, 1))


@pytest.mark.parametrize(
    ("options", "want"),
    [
        ({}, [[20, 40, 60, 80]] * 4),
        ({"resize": "crop"}, [[30, 40, 50, 60]] * 4),
        ({"resize": "crop", "crop": 0.5}, [[40, 40, 50, 50]] * 4),
        ({"resize": "letterbox", "fill": 7}, [[7] * 4, *[[20, 40, 60, 80]] * 2, [7] * 4]),
    ],
)
@pytest.mark.parametrize("channels", [1, 3])
def test_fitting_to_size(options, want, channels):
    image = {"path": picture(STRIPES), "filter": "nearest", "scale": 1, **options}
    assert fed([1, channels, 4, 4], image=image)[0].tolist() == [want] * channels


def test_images_repeat_to_fill_the_batch():
    paths = [picture([[1]], "a.png"), picture([[2]], "b.png")]
    assert fed([3, 1, 1, 1], image={"path": paths, "scale": 1}).ravel().tolist() == [1, 2, 1]


def test_a_photo_is_turned_upright():
    exif = Image.Exif()
    exif[0x0112] = 3  # taken upside down
    image = {"path": picture([[1, 2]], exif=exif), "scale": 1}
    assert fed([1, 1, 1, 2], image=image).ravel().tolist() == [2, 1]


@pytest.mark.parametrize("name", ["a.png", "a.pgm", "a.tiff"])
def test_sixteen_bits_are_not_clipped(name):
    Image.fromarray(np.uint16([[0x1000, 0xFFFF]])).save(name)
    assert fed([1, 1, 1, 2], image={"path": name, "scale": 1}).ravel().tolist() == [16, 255]


@pytest.mark.parametrize("name", ["gone.png", "text.png", "cut.png", "floats.tiff"])
def test_an_image_that_cannot_be_read_is_named(tmp_path, name):
    (tmp_path / "text.png").write_text("<html>")
    whole = tmp_path / picture(np.random.RandomState(0).randint(256, size=(40, 40)))
    (tmp_path / "cut.png").write_bytes(whole.read_bytes()[:800])
    Image.fromarray(np.float32([[0.5]])).save("floats.tiff")
    with pytest.raises(InputError, match=name):
        fed([1, 3, 4, 4], image=name)


@pytest.mark.parametrize(
    ("shape", "options", "cause"),
    [
        ([3, 4, 4], {}, "4 axes"),
        ([1, 4, 4, 3], {}, "NCHW"),
        ([1, 3, 4, 4], {"std": [1, 2]}, "1 or 3"),
    ],
)
def test_an_image_must_fit_its_input(shape, options, cause):
    with pytest.raises(InputError, match=cause):
        fed(shape, image={"path": picture(PIXELS), **options})
