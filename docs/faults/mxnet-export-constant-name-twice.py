"""Error when exporting softmax, matmul from MXNet to ONNX

Exits with 0 if the fault does not show.
"""

import contextlib
import os
import re
import sys
import tempfile
import traceback

os.environ.setdefault("MXNET_ENGINE_TYPE", "NaiveEngine")

import mxnet as mx
import numpy as np
import onnx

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
            0.56112176,
            -0.7855648,
            -0.2258903,
            0.36569974,
            -0.951451,
            0.4877463,
        ],
        "float32",
    ).reshape((1, 2, 3, 4)),
    "input_1": np.array(
        [
            -0.32474488,
            -1.0502337,
            2.3516235,
            1.1187439,
            -0.36758468,
            1.2215647,
            0.30519506,
            -0.24544321,
            0.7882779,
            -0.30784914,
            -0.53925467,
            -0.054601938,
            1.5495965,
            -1.828679,
            0.020057522,
            1.9798386,
            0.65729594,
            -2.3820868,
            -0.41235828,
            -0.19554032,
            -0.25560632,
            -0.8057316,
            2.3222604,
            -1.5719017,
            -1.441335,
            1.8833231,
            -1.2694963,
            -0.6190096,
            1.143522,
            -1.3139766,
        ],
        "float32",
    ).reshape((1, 2, 3, 5)),
}
WEIGHTS = {}


def model(x, values):
    weights = mx.sym.softmax(x)
    matmul_1 = mx.sym.linalg.gemm2(weights, values, transpose_a=True)
    return [matmul_1]


def symbol_and_parameters():
    with mx.name.NameManager():
        symbol = mx.sym.Group(model(*map(mx.sym.var, INPUTS)))
    return symbol, {name: mx.nd.array(w, dtype=w.dtype) for name, w in WEIGHTS.items()}


def run_natively():
    symbol, arrays = symbol_and_parameters()
    arrays.update({name: mx.nd.array(x, dtype=x.dtype) for name, x in INPUTS.items()})
    arguments = {name: arrays[name] for name in symbol.list_arguments()}
    states = {name: arrays[name] for name in symbol.list_auxiliary_states()}
    executor = symbol.bind(mx.cpu(), arguments, aux_states=states, grad_req="null")
    return [y.asnumpy() for y in executor.forward(is_train=False)]


def export(path):
    symbol, parameters = symbol_and_parameters()
    names = [name for name in symbol.list_inputs() if name in INPUTS]
    examples = {"input_0": (1, 2, 3, 4), "input_1": (1, 2, 3, 5)}
    mx.onnx.export_model(
        symbol,
        parameters,
        [examples[name] for name in names],
        [INPUTS[name].dtype for name in names],
        path,
    )
    return [re.sub(r"_output(\d?)$", r"\1", name) for name in symbol.list_outputs()]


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
