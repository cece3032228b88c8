"""Invalid model when exporting conv2d, bias_add from TensorFlow to ONNX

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
import tensorflow as tf
import tf2onnx

INPUTS = {
    "input_0": np.array(
        [
            -0.9678237,
            1.7906101,
            1.6312127,
            -0.30970752,
            0.76767457,
            -1.1398783,
            -1.7326503,
            -0.3449344,
            0.8649775,
            -1.8355604,
            -1.0321767,
            -0.9443777,
            1.7980374,
            -0.9065784,
            1.8993213,
            0.84169614,
            -1.6467446,
            0.59698737,
        ],
        "float32",
    ).reshape((1, 2, 3, 3)),
}
WEIGHTS = {
    "conv2d_0_weight": np.array(
        [-0.7478928, 0.15985362, -0.8299428, -0.21210822], "float32"
    ).reshape((1, 1, 2, 2)),
    "conv2d_0_bias": np.array([0.84822285, -0.2615763], "float32"),
    "bias_add_1_bias": np.array([0.45682797, 0.13799997], "float32"),
}


SIGNATURE = [
    tf.TensorSpec([1, 2, 3, 3], "float32", "input_0"),
]


def model(x):
    transposed = tf.transpose(x, perm=[0, 2, 3, 1])
    t = tf.nn.conv2d(transposed, WEIGHTS["conv2d_0_weight"], [1, 1], "VALID", dilations=[1, 1])
    conv2d_0 = tf.nn.bias_add(t, WEIGHTS["conv2d_0_bias"])
    bias_add_1 = tf.nn.bias_add(conv2d_0, WEIGHTS["bias_add_1_bias"])
    transposed_2 = tf.transpose(bias_add_1, perm=[0, 3, 1, 2])
    return [transposed_2]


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
    print("OK: the fault does not show.")


if __name__ == "__main__":
    main()
