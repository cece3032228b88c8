"""Crash when exporting reduce_mean from PaddlePaddle to ONNX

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
        [-0.9678237, 1.7906101, 1.6312127, -0.30970752, 0.76767457, -1.1398783], "float32"
    ).reshape((2, 3)),
}
WEIGHTS = {}


class Model(paddle.nn.Layer):
    def forward(self, x):
        reduce_mean_0 = paddle.mean(x, keepdim=True)
        return [reduce_mean_0]


def run_natively():
    paddle.set_device("cpu")
    model = Model()
    model.eval()
    with paddle.no_grad():
        return [y.numpy() for y in model(*map(paddle.to_tensor, INPUTS.values()))]


SIGNATURE = [
    paddle.static.InputSpec([2, 3], "float32", "input_0"),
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
