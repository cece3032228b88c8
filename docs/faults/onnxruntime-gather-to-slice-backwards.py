"""Error when running reverse in FP32 with ONNX Runtime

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
#   mxnet_converted_model (float[?,3,4] input_0) => (float[?,?,?] reverse0)
#      <int64[1] reverse0_8 =  {8}, int64[1] reverse0_0 =  {0}, int64[1] reverse0_1 =  {1},
#         int64[1] reverse0_m1 =  {-1}, int64[1] reverse0_axis =  {1}, int64[1]
#         reverse0_axis_p1 =  {2}, int64 reverse0_m1_s =  {-1}>
#   {
#      reverse0_shape = Shape (input_0)
#      reverse0_dim = Shape (reverse0_shape)
#      reverse0_sub = Sub (reverse0_8, reverse0_dim)
#      reverse0_concat = Concat <axis: int = 0> (reverse0_0, reverse0_sub)
#      reverse0_shape_8_dim = Pad (reverse0_shape, reverse0_concat, reverse0_1)
#      reverse0_data_8_dim = Reshape (input_0, reverse0_shape_8_dim)
#      reverse0_data_t = Transpose <perm: ints = [1, 0, 2, 3, 4, 5, 6, 7]>
#         (reverse0_data_8_dim)
#      reverse0_axis_len = Slice (reverse0_shape, reverse0_axis, reverse0_axis_p1)
#      reverse0_axis_len_m1 = Sub (reverse0_axis_len, reverse0_1)
#      reverse0_axis_len_m1_s = Squeeze (reverse0_axis_len_m1, reverse0_0)
#      reverse0_indices = Range (reverse0_axis_len_m1_s, reverse0_m1_s, reverse0_m1_s)
#      reverse0_gather = Gather (reverse0_data_t, reverse0_indices)
#      reverse0_data_reversed = Transpose <perm: ints = [1, 0, 2, 3, 4, 5, 6, 7]>
#         (reverse0_gather)
#      [reverse0] reverse0 = Reshape (reverse0_data_reversed, reverse0_shape)
#   }
MODEL = bytes(
    unpack(
        "eNqNVF1L40AUbdKPpKfq1lFLXREk4EtAaN9KWWGoiMIurFif9iVMm4sGmjSbpIvs8/4Q/6mmqUknH4VNCJN7zrmTOffO"
        "RNfH/9q4gOZ4/iqyBuwgoD8UhDSwwhfhk9GcrgdcokCwvSy2HTeVXQEZPEJOIiWEq5lRn65m4JJ8gJyAfcmi+dKbi8ho"
        "3SSj2UFDvDphv/amqLgvrgvFPOkTQ3acF1ujZPH1B2HjOqsBKlXsaOtGROIzVXukzWd/oIqXXCRgZLSfAuGF/jIk8xQN"
        "nwKXK7zGVV7nDd7kLa69KRq+l2ztZ/HaPLq50PKH7DCPLMiLm7Jw5oQxytyOqqS05Q43HbpBJSn3jfWqFFZoaNPfK6K/"
        "hJ/YIZFcVYRsa9Lx7NhJaDQfhfdM+IZiXVHSSqV/FtELBUbrLhnj5RQpyUIy3Wdk/2e3brEjv3Ro9DT+mr1lW4iduK8e"
        "RettGzMR2Za7tGlhHulKVxsr+kQ6WilYk8BBCioSODTPExDv6aVMOlKVzV6ak99g5ukGVyelnWaeF+bLd+3X2fZn0sWB"
        "rjCgBlWvx09j1kdmnO0BMduK2fieqN3DD6EadC0="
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
        ],
        "float32",
    ).reshape((2, 3, 4)),
}
# The framework's own result, before the export.
EXPECTED = {
    "reverse0": np.array(
        [
            0.8649775,
            -1.8355604,
            -1.0321767,
            -0.9443777,
            0.76767457,
            -1.1398783,
            -1.7326503,
            -0.3449344,
            -0.9678237,
            1.7906101,
            1.6312127,
            -0.30970752,
            -0.2258903,
            0.36569974,
            -0.951451,
            0.4877463,
            -1.6467446,
            0.59698737,
            0.56112176,
            -0.7855648,
            1.7980374,
            -0.9065784,
            1.8993213,
            0.84169614,
        ],
        "float32",
    ).reshape((2, 3, 4)),
}
ALLOWED = {  # the largest error, and the root-mean-square error
    "reverse0": (1.9e-06, 1.15e-06),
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
