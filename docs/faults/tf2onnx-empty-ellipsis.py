"""Invalid model when exporting slice from TensorFlow to ONNX

Exits with 0 if the fault does not show.
"""

import contextlib
import os
import sys
import tempfile
import traceback

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")

import numpy as np
import onnx
import onnxruntime
import tensorflow as tf
import tf2onnx

INPUTS = {
    "input_0": np.array(
        [-0.9678237, 1.7906101, 1.6312127, -0.30970752, 0.76767457, -1.1398783], "float32"
    ).reshape((3, 2)),
}
WEIGHTS = {}
ALLOWED = {  # the largest error, and the root-mean-square error
    "output_0": (0.000302, 0.000302),
}


SIGNATURE = [
    tf.TensorSpec([3, 2], "float32", "input_0"),
]


def model(x):
    slice_0 = x[..., ::2, :]
    return [slice_0]


@tf.function(input_signature=SIGNATURE, autograph=False)
def function(*inputs):
    return {f"output_{index}": y for index, y in enumerate(model(*inputs))}


def run_natively():
    with tf.device("/CPU:0"):
        results = function(*INPUTS.values())
    return [np.asarray(results[f"output_{index}"]) for index in range(len(results))]


def export(path):
    tf2onnx.convert.from_function(function, SIGNATURE, opset=17, output_path=path)
    return [f"output_{index}" for index in range(1)]


def difference(got, want, largest, rms):
    if got is None:
        return "missing: there is no such output"
    if got.shape != want.shape:
        return f"shape: got {got.shape}, expected {want.shape}"
    if got.dtype != want.dtype:
        return f"dtype: got {got.dtype}, expected {want.dtype}"
    same = (got == want) | ((got != got) & (want != want))
    with np.errstate(invalid="ignore"):
        error = np.where(same, 0, np.abs(got.astype(np.float64) - want))
    beyond = np.where(error <= largest, 0, error)
    if same.all() or (not beyond.any() and np.sqrt(np.mean(error**2)) <= rms):
        return None
    worst = (beyond if beyond.any() else error).argmax()
    at = tuple(int(index) for index in np.unravel_index(worst, error.shape))
    return (
        f"values: got {got[at]!s} at {at}, expected {want[at]!s}\n"
        f"error {error[at]:.3g} (allowed {np.broadcast_to(largest, error.shape)[at]:.3g}), "
        f"root-mean-square error {np.sqrt(np.mean(error**2)):.3g} (allowed {rms:.3g})"
    )


def compare(got, expected):
    np.set_printoptions(threshold=64, edgeitems=2, linewidth=100)
    for name, (largest, rms) in ALLOWED.items():
        if found := difference(got.get(name), expected[name], largest, rms):
            print(f"MISMATCH in {name}, {found}")
            print(f"got:\n{got.get(name)}\nexpected:\n{expected[name]}")
            sys.exit(1)


@contextlib.contextmanager
def step(name):
    print(f"Step: {name}", flush=True)
    try:
        yield
    except (Exception, SystemExit) as error:
        traceback.print_exc(limit=-3)
        print(f"FAILED: {type(error).__name__}: {error}")
        print("Expected: this step succeeds.")
        sys.exit(1)


def main():
    with step("run the model"):
        native = {f"output_{index}": y for index, y in enumerate(run_natively())}
    with tempfile.TemporaryDirectory() as folder, step("export the model"):
        names = export(f"{folder}/model.onnx")
        exported = onnx.load(f"{folder}/model.onnx")
    with step("check the exported model"):
        print("Outputs", names, "natively have shapes", [y.shape for y in native.values()])
        onnx.checker.check_model(exported)
    with step("run the exported model"):
        data = exported.SerializeToString()
        session = onnxruntime.InferenceSession(data, providers=["CPUExecutionProvider"])
        results = session.run(names, INPUTS)
    compare(dict(zip(native, results, strict=True)), native)
    print("OK: the fault does not show.")


if __name__ == "__main__":
    main()
