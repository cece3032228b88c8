"""Wrong values when exporting conv2d_transpose from PaddlePaddle to ONNX

Exits with 0 if the fault does not show.
"""

import contextlib
import os
import sys
import tempfile
import traceback

import numpy as np
import onnx
import onnxruntime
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
            -1.8355604,
            -1.0321767,
            -0.9443777,
            1.7980374,
            -0.9065784,
            1.8993213,
            0.84169614,
        ],
        "float32",
    ).reshape((1, 1, 4, 4)),
}
WEIGHTS = {
    "conv2d_transpose_0_weight": np.array(
        [0.6008791, 0.45100564, -0.78722316, -0.51477945], "float32"
    ).reshape((1, 1, 2, 2)),
}
ALLOWED = {  # the largest error, and the root-mean-square error
    "output_0": (3.76e-06, 1.57e-06),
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
            [1, 1],
            "SAME",
            dilation=[2, 2],
            groups=1,
            output_size=None,
        )
        return [conv2d_transpose_0]


def run_natively():
    paddle.set_device("cpu")
    model = Model()
    model.eval()
    with paddle.no_grad():
        return [y.numpy() for y in model(*map(paddle.to_tensor, INPUTS.values()))]


SIGNATURE = [
    paddle.static.InputSpec([1, 1, 4, 4], "float32", "input_0"),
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
