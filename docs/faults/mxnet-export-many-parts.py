"""Error when exporting split, relu from MXNet to ONNX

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
    "input_0": np.random.RandomState(
        [
            2890917039,
            1200142530,
            1437799262,
            914693913,
            3888747065,
            2881565436,
            2385697200,
            2275242858,
        ]
    )
    .standard_normal((128, 2))
    .astype(np.float32),
}
WEIGHTS = {}


def model(x):
    split_0 = mx.sym.split(x, num_outputs=128, axis=0)[100]
    relu_1 = mx.sym.Activation(split_0, act_type="relu")
    return [relu_1]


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
    examples = {"input_0": (128, 2)}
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
