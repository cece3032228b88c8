"""Wrong shape when exporting global_avg_pool, square, multiply from TensorFlow to ONNX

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
    "input_0": np.array([[[[-0.9678237]], [[1.7906101]]]], "float32"),
}
WEIGHTS = {}


SIGNATURE = [
    tf.TensorSpec([1, 2, 1, 1], "float32", "input_0"),
]


def model(x):
    transposed = tf.transpose(x, perm=[0, 2, 3, 1])
    global_avg_pool_0 = tf.reduce_mean(transposed, [1, 2], keepdims=True)
    once = tf.square(global_avg_pool_0)
    twice = once * once
    transposed_2 = tf.transpose(once, perm=[0, 3, 1, 2])
    transposed_3 = tf.transpose(twice, perm=[0, 3, 1, 2])
    return [transposed_2, transposed_3]


@tf.function(input_signature=SIGNATURE, autograph=False)
def function(*inputs):
    return {f"output_{index}": y for index, y in enumerate(model(*inputs))}


def run_natively():
    with tf.device("/CPU:0"):
        results = function(*INPUTS.values())
    return [np.asarray(results[f"output_{index}"]) for index in range(len(results))]


def export(path):
    tf2onnx.convert.from_function(function, SIGNATURE, opset=17, output_path=path)
    return [f"output_{index}" for index in range(2)]


def specified_shapes(model):
    """The shapes that the ONNX specification gives to the outputs, for these inputs."""
    del model.graph.value_info[:]
    for entry in model.graph.output:
        entry.type.tensor_type.ClearField("shape")
    for entry in model.graph.input:
        for axis, size in enumerate(INPUTS[entry.name].shape if entry.name in INPUTS else ()):
            entry.type.tensor_type.shape.dim[axis].dim_value = size
    outputs = onnx.shape_inference.infer_shapes(model, data_prop=True).graph.output
    return {y.name: tuple(d.dim_value for d in y.type.tensor_type.shape.dim) for y in outputs}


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
    with step("infer the exported model's shapes"):
        shapes = specified_shapes(exported)
    for name, (label, y) in zip(names, native.items(), strict=True):
        if shapes[name] and all(shapes[name]) and shapes[name] != y.shape:
            print(f"MISMATCH in {label}, shape: got {shapes[name]}, expected {y.shape}")
            sys.exit(1)
    print("OK: the fault does not show.")


if __name__ == "__main__":
    main()
