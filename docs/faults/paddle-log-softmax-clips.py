"""Wrong values from log_softmax in PaddlePaddle

Exits with 0 if the fault does not show.
"""

import contextlib
import sys
import traceback

import numpy as np
import paddle

INPUTS = {
    "input_0": np.array(
        [-290.3471, 537.183, 489.3638, -92.912254, 230.30237, -341.96347, -519.7951, -103.48032],
        "float32",
    ).reshape((2, 4)),
}
WEIGHTS = {}
# Computed in float64, and rounded once.
EXPECTED = {
    "output_0": np.array(
        [-827.5301, 0.0, -47.819183, -630.0952, 0.0, -572.26587, -750.0975, -333.78268], "float32"
    ).reshape((2, 4)),
}
ALLOWED = {  # the largest error, and the root-mean-square error
    "output_0": (0.000828, 0.000511),
}


class Model(paddle.nn.Layer):
    def forward(self, x):
        log_softmax_0 = paddle.nn.functional.log_softmax(x)
        return [log_softmax_0]


def run_natively():
    paddle.set_device("cpu")
    model = Model()
    model.eval()
    with paddle.no_grad():
        return [y.numpy() for y in model(*map(paddle.to_tensor, INPUTS.values()))]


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
    compare(native, EXPECTED)
    print("OK: the fault does not show.")


if __name__ == "__main__":
    main()
