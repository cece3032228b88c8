"""``check`` and ``judge`` give the same answer for the same result."""

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx_graphs import model, node, normal

import parity
from parity.targets.onnxruntime.target import Session

LOWEST = np.finfo(np.float32).min
X = normal(1, 2, 5, 5)


def ceil_pool(opset):
    window = {"kernel_shape": [2, 2], "strides": [2, 2], "pads": [1] * 4, "ceil_mode": 1}
    return model([node("MaxPool", "x", "y", **window)], {"x": X.shape}, opset=opset)


def pooled(x, windows):
    padded = np.pad(x, [(0, 0), (0, 0), (1, 2), (1, 2)], constant_values=LOWEST)
    return padded.reshape(1, 2, 4, 2, 4, 2).max((3, 5))[..., :windows, :windows]


def strided_same():
    conv = node("Conv", "x w", "y", strides=[4, 4], auto_pad="SAME_UPPER")
    return model([conv], {"x": [1, 2, 8, 8]}, weights={"w": np.ones((1, 2, 1, 1), "f4")})


def lstm():
    weights = {"w": normal(1, 8, 3, seed=1), "r": normal(1, 8, 2, seed=2), "n": np.int32([4, 1])}
    cell = onnx.helper.make_node("LSTM", ["x", "w", "r", "", "n"], ["", "y"], hidden_size=2)
    return model([cell], {"x": [4, 2, 3]}, weights=weights)


def on_onnxruntime(proto):
    session = onnxruntime.InferenceSession(proto.SerializeToString())
    return lambda x: session.run(None, {"x": x})[0]


def ignoring_lengths():
    proto = lstm()
    del proto.graph.node[0].input[3:]
    return on_onnxruntime(proto)


RIGHT, WRONG = ("pass", None), ("mismatch", "engine")
ENGINES = {
    "opset 17 keeps the last window": (ceil_pool(17), lambda x: pooled(x, 4), RIGHT),
    "opset 17 may not drop it": (ceil_pool(17), lambda x: pooled(x, 3), WRONG),
    "the kept windows count": (ceil_pool(17), lambda x: pooled(x, 4) + 1, WRONG),
    "opset 22 drops it": (ceil_pool(22), lambda x: pooled(x, 3), RIGHT),
    "opset 22 may not keep it": (ceil_pool(22), lambda x: pooled(x, 4), WRONG),
    "ONNX Runtime is wrong": (strided_same(), lambda x: x[..., ::4, ::4].sum(1)[:, None], RIGHT),
    "the evaluator is wrong": (lstm(), on_onnxruntime(lstm()), RIGHT),
    "the engine is wrong with it": (lstm(), ignoring_lengths(), WRONG),
}


@pytest.mark.parametrize(("proto", "engine", "expected"), ENGINES.values(), ids=ENGINES)
def test_judge_and_check_agree(check_model, monkeypatch, tmp_path, proto, engine, expected):
    x = normal(*(axis.dim_value for axis in proto.graph.input[0].type.tensor_type.shape.dim))
    judged = parity.judge(proto, {"x": x}, {"y": engine(x)}, precision="fp32")
    assert (judged.verdict, judged.stage) == expected, judged.message

    onnx.save(proto, tmp_path / "model.onnx")
    check_model.keywords["checker"].target("onnxruntime")  # its self-test needs the real session
    monkeypatch.setattr(Session, "run", lambda _, feeds: {"y": engine(feeds["x"])})
    (checked,) = check_model(tmp_path / "model.onnx", inputs=x).results
    assert (checked.verdict, checked.stage) == expected, checked.message


def test_onnx_runtimes_own_dropped_window_fails_in_both(check_model, tmp_path):
    onnx.save(ceil_pool(17), path := tmp_path / "model.onnx")
    got = on_onnxruntime(ceil_pool(17))(X)
    for result in (
        parity.judge(path, {"x": X}, {"y": got}, precision="fp32"),
        *check_model(path, inputs=X).results,
    ):
        assert (result.verdict, result.stage, result.cause.kind) == (*WRONG, "engine shape")
        assert "has shape [1, 2, 3, 3], wanted [1, 2, 4, 4]" in result.message
