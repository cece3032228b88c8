"""Wrong values when running conv2d in FP32 with ONNX Runtime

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
#   "PaddlePaddle Graph in PIR mode" (float[1,1,8,8] input_0) => (float[1,1,2,2] fetch_name_0)
#         {
#      "__layer_0.w_0" = Constant <value: tensor = float[1,1,1,1] "__layer_0.w_0"
#         {-1.0576801}> ()
#      ["Conv.0"] fetch_name_0 = Conv <dilations: ints = [1, 1], kernel_shape: ints = [1, 1],
#         strides: ints = [4, 4], group: int = 1, auto_pad: string = "SAME_UPPER"> (input_0,
#         "__layer_0.w_0")
#   }
MODEL = bytes(
    unpack(
        "eNptj89KxDAQxk3N2jhUqMEV9aC1Bw8Rlp73VHdZRUEoK168hKyJNthNS5uu+AS+g6e+ia/gI9myKhRk+M3ANx/zh5Dx"
        "lwOXdIfzTLypkkejVx6FZJqbygpj2TkMViKrFTshaB0+mvTdN9hfvH82CMMHAleborY8gr6Hek/KPqbciKXi0dFWO381"
        "ikLcVUZhW+pMWN0ujVGMGuSyIXgvqjQq41UqCvUr++BWttRSVTGOcad4MHgu87o4aPsOOwQiapvzQsgQ7i5uZ/w+SWbz"
        "Bm3S40RImal1Dq5KUaSBNkFyPQ+WuVQPp3+3033YI4j64BD0A+lYnEHvjX98TscEw4a/+w2BoFTq"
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
            -0.60860884,
            -0.0048463857,
            0.04405456,
            -0.19607486,
            -0.95827395,
            0.8756038,
            1.1954017,
            -0.46506375,
            2.1441295,
            -0.87997305,
            -0.21679601,
            -1.2548351,
            1.054804,
            0.6361971,
            -2.2665129,
            -0.4686872,
            2.197173,
            0.7550621,
            -0.66199833,
            1.1251706,
            0.5208444,
            -0.86741954,
            0.29699865,
            -1.0791823,
            0.5508939,
            -0.11881833,
            0.6874447,
            0.82068014,
            0.58316445,
            -1.0155462,
            1.2847275,
            1.0616747,
            0.4289711,
            -1.5145444,
            -0.39044636,
            -1.0120057,
            0.62072164,
            -0.78360295,
            -0.4737849,
        ],
        "float32",
    ).reshape((1, 1, 8, 8)),
}
# The framework's own result, before the export.
EXPECTED = {
    "fetch_name_0": np.array([[[[1.0236479, -0.81195414], [0.4918887, 1.3272142]]]], "float32"),
}
ALLOWED = {  # the largest error, and the root-mean-square error
    "fetch_name_0": (1.91e-06, 9.63e-07),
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
