"""The inputs of saved models: decoders, drawn values, shapes as inputs, and people's own files."""

import numpy as np
import onnx
import pytest
from onnx_graphs import normal, parsed
from PIL import Image

import parity
from parity.targets.onnxruntime.target import Session

DECODER = """
(int64[batch,seq] input_ids, int64[batch,TOTAL] attention_mask, int64[batch,seq] position_ids,
 float[batch,earlier,8] keys) => (float[batch,seq,8] y, float[batch,?,8] present) {
    t = Gather(words, input_ids) p = Gather(places, position_ids) x = Add(t, p)
    present = Concat<axis=1>(keys, x) k = Transpose<perm=[0,2,1]>(present) s = MatMul(x, k)
    m = Cast<to=1>(attention_mask) u = Unsqueeze(m, one) g = Mul(s, u) y = MatMul(g, present) }"""
ENCODER = """(int64[batch,seq] input_ids, int64[batch,seq] attention_mask) => (float[?,?,8] y) {
    t = Gather(words, input_ids) m = Cast<to=1>(attention_mask) u = Unsqueeze(m, two)
    y = Mul(t, u) }"""
WEIGHTS = {
    "words": normal(500, 8),
    "places": normal(64, 8, seed=1),
    "one": np.int64([1]),
    "two": np.int64([2]),
}


@pytest.fixture
def write(tmp_path):
    def saved(text, **weights):
        proto = parsed(text, **{k: v for k, v in (weights or WEIGHTS).items() if k in text})
        onnx.save(proto, tmp_path / "m.onnx")
        return tmp_path / "m.onnx"

    return saved


@pytest.fixture
def fed(monkeypatch, shared_checker):
    """The inputs that the target is given."""
    shared_checker.target("onnxruntime")
    seen, run = [], Session.run
    monkeypatch.setattr(Session, "run", lambda own, feeds: seen.append(feeds) or run(own, feeds))
    return seen


def tokens(rows, length, **more):
    ids = np.arange(rows * length).reshape(rows, length) + length
    return {"input_ids": ids, "attention_mask": np.ones_like(ids), **more}


def test_the_draws_depend_on_the_seed_and_not_on_the_path(check_model, write, shared_checker):
    def draws(path):
        return check_model(path, checks=[]).results[0].draws

    first = draws(path := write(ENCODER))
    (folder := path.with_name("elsewhere")).mkdir()
    path = path.rename(folder / "other.onnx")
    assert draws(path) == first
    with shared_checker.using(seed=1):
        assert draws(path) != first
    (written,) = shared_checker.check_case(check_model(path).case, "written.parity.yaml")
    assert written.draws == first


@pytest.mark.parametrize("total", ["total", "length", '"earlier + 1"', '"earlier + seq"'])
def test_a_decoder_needs_no_option(check_model, write, fed, total):
    checked = check_model(write(DECODER.replace("TOTAL", total)), checks=[])
    assert [result.verdict for result in checked.results] == ["pass"]
    sizes = {(feeds["keys"].shape[1], feeds["input_ids"].shape[1]) for feeds in fed}
    assert {(0, 1), (0, 16), (32, 1)} <= sizes
    for feeds in fed:
        past, (rows, new) = feeds["keys"].shape[1], feeds["input_ids"].shape
        mask = feeds["attention_mask"]
        assert mask.shape == (rows, past + new)
        assert mask[:, 0].all()
        assert (np.diff(mask) <= 0).all()
        assert feeds["position_ids"].tolist() == [[*range(past, past + new)]] * rows
    assert not all(feeds["attention_mask"].all() for feeds in fed)
    ids = fed[0]["input_ids"]
    assert (ids.min(), ids.max()) == (0, 499)


def test_a_decoder_builds_and_its_case_can_be_written(command, write, tmp_path):
    write(DECODER.replace("TOTAL", "total"))
    done = command("check", "m.onnx", "--write-case=m.parity.yaml")
    assert done.returncode == 0, done.stdout
    assert "shape: [batch, past+seq]" in (tmp_path / "m.parity.yaml").read_text()
    done = command("run", "m.parity.yaml", "--parity-target=onnxruntime")
    assert done.returncode == 0, done.stdout


@pytest.mark.parametrize(
    ("shape", "total"),
    [
        ({"input_ids": "1,5", "keys": "1,0,8"}, 5),
        ({"input_ids": "1,5", "attention_mask": "1,9"}, 9),
        ({"input_ids": "1,2", "keys": "1,3,8", "attention_mask": "1,earlier+seq"}, 5),
    ],
)
def test_stated_sizes_decide_those_that_are_tied_to_them(check_model, write, fed, shape, total):
    assert check_model(write(DECODER.replace("TOTAL", "total")), shape=shape).status == 0
    assert {feeds["attention_mask"].shape for feeds in fed} == {(1, total)}


def test_a_sum_of_unknown_axes_is_refused(check_model, write):
    with pytest.raises(parity.InputError, match="did you mean 'earlier'"):
        check_model(
            write(DECODER.replace("TOTAL", "total")), shape={"attention_mask": "1,earlir+seq"}
        )


def test_a_prompt_alone_leaves_the_cache_empty(check_model, write, fed):
    prompts = [tokens(1, 4), tokens(1, 9)]
    assert check_model(write(DECODER.replace("TOTAL", "total")), inputs=prompts).status == 0
    assert {(f["input_ids"].shape[1], f["keys"].shape[1]) for f in fed} == {(4, 0), (9, 0)}


@pytest.mark.parametrize("shape", [None, {"input_ids": "1..8,1..64"}, {"input_ids": "2,3..9..64"}])
def test_files_of_different_lengths_are_each_checked(check_model, write, fed, tmp_path, shape):
    (folder := tmp_path / "data").mkdir()
    files = [tokens(2, 7), tokens(3, 12), tokens(1, 7), tokens(2, 30)]
    files[2]["input_ids"] += 100
    for index, own in enumerate(files):
        np.savez(folder / f"{index}.npz", **own, token_type_ids=own["attention_mask"] * 0)
    (folder / "notes.txt").write_text("")
    checked = check_model(write(ENCODER), inputs=folder, shape=shape)
    assert checked.status == 0
    given, used = (
        {tuple(row) for own in side for row in own["input_ids"]} for side in (files, fed)
    )
    assert given == used
    assert checked.notes == (
        "Read 8 samples from 4 files.",
        "Passed over token_type_ids, which the model does not take.",
        f"Passed over 1 other file: {folder / 'notes.txt'}.",
    )
    ends = [variable.ends for variable in checked.case.vary.values()]
    assert ends[-1] == (7, 30) if shape is None else ends[-1][1] == 64


def test_a_file_beyond_the_profile_is_named(check_model, write, tmp_path):
    for length in (7, 30):
        np.savez(tmp_path / f"{length}.npz", **tokens(1, length))
    files = [tmp_path / "7.npz", tmp_path / "30.npz"]
    with pytest.raises(parity.InputError, match=r"30\.npz holds 'input_ids' as \[1, 30\].*1\.\.16"):
        check_model(write(ENCODER), inputs=files, shape={"input_ids": "1,1..16"})


@pytest.mark.parametrize("slip", [{"ids": "input_ids"}, {"atention_mask": "attention_mask"}])
def test_a_misnamed_key_is_not_passed_over(check_model, write, slip):
    ((wrong, right),), given = slip.items(), tokens(1, 4)
    given[wrong] = given.pop(right)
    with pytest.raises(parity.InputError, match=f"unknown input '{wrong}'"):
        check_model(write(ENCODER), inputs=given)


def test_images_are_counted(command, write, tmp_path):
    write("(float[1,3,4,4] x) => (float[1,3,4,4] y) { y = Relu(x) }")
    (tmp_path / "photos").mkdir()
    for name in ("a.png", "b.jpg"):
        Image.new("RGB", (5, 5), "red").save(tmp_path / "photos" / name)
    (tmp_path / "photos/c.heic").write_bytes(b"0")
    done = command("check", "m.onnx", "--inputs=photos", "--target=onnxruntime")
    assert "Read 2 images.\nPassed over 1 other file: photos/c.heic." in done.stdout


RESHAPE = "(float[2,12] x, int64[2] to) => (float[?,?] y) { r = Reshape(x, to) y = Softmax(r) }"


def test_each_value_of_a_shape_gets_its_engine(check_model, write):
    given = [{"x": normal(2, 12), "to": np.int64(to)} for to in ([4, 6], [3, 8], [4, 6])]
    checked = check_model(write(RESHAPE), inputs=given, target="tensorrt", precision="fp32")
    assert [(r.failed, r.builds) for r in checked.results] == [(False, 2)]


def test_a_shape_cannot_be_drawn(check_model, write):
    with pytest.raises(parity.InputError, match="'to' is a shape, so give its values"):
        check_model(write(RESHAPE))


def test_an_input_without_detections_is_left_out(check_model, write):
    text = "(float[1,6] x) => (int64[2,?] y) { r = Relu(x) y = NonZero(r) }"
    some, none = np.abs(normal(1, 6)), -np.abs(normal(1, 6))
    (result,) = check_model(write(text), inputs=np.concatenate([none, some])).results
    assert (result.verdict, result.examples, "left out" in result.message) == ("pass", 1, True)
    assert check_model(write(text), inputs=none).status == 2
