"""Wrong shape when exporting conv2d_transpose from PaddlePaddle to ONNX

Exits with 0 if the fault does not show.
"""

import contextlib
import os
import sys
import tempfile
import traceback

import numpy as np
import onnx
import paddle
import paddle2onnx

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
        ],
        "float32",
    ).reshape((1, 1, 3, 3)),
}
WEIGHTS = {
    "conv2d_transpose_0_weight": np.array(
        [
            0.40058604,
            0.30067042,
            -0.52481544,
            -0.3431863,
            -0.003500269,
            -0.13817061,
            0.28982335,
            -0.14860758,
            -0.013956104,
        ],
        "float32",
    ).reshape((1, 1, 3, 3)),
}


class Model(paddle.nn.Layer):
    def __init__(self):
        super().__init__()
        names = ["conv2d_transpose_0_weight"]
        for name in names:
            self.add_parameter(name, self.create_parameter(WEIGHTS[name].shape))
            getattr(self, name).set_value(WEIGHTS[name])

    def forward(self, x):
        conv2d_transpose_0 = paddle.nn.functional.conv2d_transpose(
            x,
            self.conv2d_transpose_0_weight,
            None,
            [2, 2],
            [0, 0],
            dilation=[1, 1],
            groups=1,
            output_size=[8, 8],
        )
        return [conv2d_transpose_0]


def run_natively():
    paddle.set_device("cpu")
    model = Model()
    model.eval()
    with paddle.no_grad():
        return [y.numpy() for y in model(*map(paddle.to_tensor, INPUTS.values()))]


SIGNATURE = [
    paddle.static.InputSpec([1, 1, 3, 3], "float32", "input_0"),
]


def export(path):
    model = Model()
    model.eval()
    paddle.jit.save(paddle.jit.to_static(model, input_spec=SIGNATURE, full_graph=True), path)
    paddle2onnx.export(
        f"{path}.json" if os.path.exists(f"{path}.json") else f"{path}.pdmodel",
        f"{path}.pdiparams" if os.path.exists(f"{path}.pdiparams") else "",
        path,
        opset_version=17,
        auto_upgrade_opset=True,
        optimize_tool="None",
    )
    return [output.name for output in onnx.load(path).graph.output]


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
