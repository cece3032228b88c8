"""Wrong shape when running max_pool in FP32 with ONNX Runtime

Exits with 0 if the fault does not show.
"""

import base64
import contextlib
import sys
import traceback
import zlib

import numpy as np
import onnxruntime


def unpack(text):
    return bytearray(zlib.decompress(base64.b64decode(text)))


# The ONNX model; large weights are shown as inputs.
#   <
#      ir_version: 8,
#      opset_import: ["" : 17]
#   >
#   mxnet_converted_model (float[1,1,5,5] input_0) => (float[1,1,4,4] pooling0) {
#      pooling0 = MaxPool <ceil_mode: int = 1, kernel_shape: ints = [2, 2], pads: ints = [1,
#         1, 1, 1], strides: ints = [2, 2]> (input_0)
#   }
MODEL = bytes(
    unpack(
        "eNrj4LA6xciVxcWemVdQWhJvIMRRkJ+fk5mXbqDE7ptYEQDkaAlwcSanZubE5+anpEowLmBk0hLl4slOLcpLzYkvzkgs"
        "SHVgcmBawMiuJcjFUpCYUuzACIEgIQEu9uKSosyU1GKoIiHR3Iq81JL45Py8stSiktQUsLE5UYoIJ4hxiXAwCglwMXEw"
        "QjErCCcpccEdh0UNCwg7MQkIAgD0ty+l"
    )
)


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
            1.4847468,
        ],
        "float32",
    ).reshape((1, 1, 5, 5)),
}
# The framework's own result, before the export.
EXPECTED = {
    "pooling0": np.array(
        [
            -0.9678237,
            1.7906101,
            0.76767457,
            -3.4028235e38,
            -1.0321767,
            1.7980374,
            1.8993213,
            -3.4028235e38,
            0.84169614,
            0.59698737,
            1.4847468,
            -3.4028235e38,
            -3.4028235e38,
            -3.4028235e38,
            -3.4028235e38,
            -3.4028235e38,
        ],
        "float32",
    ).reshape((1, 1, 4, 4)),
}
ALLOWED = {  # the largest error, and the root-mean-square error
    "pooling0": (3.4e32, 2.25e32),
}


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
    with step("load the model"):
        options = onnxruntime.SessionOptions()
        options.add_session_config_entry("session.disable_quant_qdq", "1")
        session = onnxruntime.InferenceSession(MODEL, options, providers=["CPUExecutionProvider"])
        names = [output.name for output in session.get_outputs()]
    with step("run the model"):
        results = session.run(names, INPUTS)
    compare(dict(zip(names, results, strict=True)), EXPECTED)
    print("OK: the fault does not show.")


if __name__ == "__main__":
    main()
