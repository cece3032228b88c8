"""Wrong values from mish in MXNet

Exits with 0 if the fault does not show.
"""

import base64
import contextlib
import os
import sys
import traceback
import zlib

os.environ.setdefault("MXNET_ENGINE_TYPE", "NaiveEngine")

import mxnet as mx
import numpy as np


def unpack(text):
    return bytearray(zlib.decompress(base64.b64decode(text)))


INPUTS = {
    "input_0": np.frombuffer(
        unpack(
            "eNoNzo07FHYAwPHM07YorfE8VJf2TMbNSxiW2JxiepkoGW0rvdHEnofbdrQdYe44nKTGWXPk5by32p54Qtbv25Na"
            "ZZU8vUzSmqt10fQ88tBk2+cv+Fjb1XCp/KwYc3JlsCKJUWW9GL5sRrtzi9gcUCsSTumwMzRiVbiTUJM1uxu0JGx0"
            "Iv3FDlYs0XDMkImPLoi7HvVi5oUnU6fUDIVpkA0nMnn4bdYWrCb9Y1c+r3wo2lrrkedpuH21majRGtRTFeBdhX/M"
            "76L6oowgWR4hHqW8G2ZH1po+cUdfyMsLnHHtLcPi52T2Dtpg7DoqQup288DSki3T9Ywby9ipaxeurXpOOiYyv9gW"
            "h2Bnbhx3p029jc5FyRx8XslJj8VkdJwQNltXYu/eyuIDOThsMogtz6Ts8FJxJVRB/NiH3Bj2IMy0lVuRWlQnXqG3"
            "eTnDXua8pm9k6Ybj4s2/6/im0hLrPi+SY/VcvOiCKvowkWccUdk3CLULQuqzF61YiNsKM34wNRN3sFkU+b+BvyyT"
            "on5PpicmRavjZ4R7FdHbvYz+tw7hf7+OkcJyvCW5jKeXY/xEx72ACO5E5LDedE6EzITRkKrkSOhKJvyqkA9lIelu"
            "Yo26X/imKpi3Xfb/NYXAd9az9JyUktfjmHpQJ5725FIU/FBUJsn5rVhCfJIVz16qFcHXownq1fD4tBZlaA57gtrF"
            "5Vf9+bTcDeU9c5aYvqQwpwyHY1oGFpayKqFWpIzOwj++WzSdn82c9kj2+7zP0snZbPuombXxzlRcPUzYhQNI+7KI"
            "3azhrl8Mecp87vUoefpjNq1W54XuWgFTHTI8DQbS18pZnBaL76gc2dyDXDPJMa3LZtGsYDJacwgv8CVLEc/1GjV/"
            "+WUxbe2CvdqLGtsEMrxref7UKGz16/hK7sAVswMYVUPCRn5bSG6WsOpKGhaDvvSMTwlfhQWn26LQBpbwa2I4bh5r"
            "eGK8L3IndrMp8Ht2dWgYiWqkPKeZgZH9eFhUoHtgTTrzSR2sZU+MG9/uqkYZYY2uP4K5l1K4mZRPW24RlzpL+NMi"
            "ixvGAVH9OJszkSbR9CSO9fkqJEGuuBfn80VAOBdu3hIuVht44RjCH+ZHkNipsc3sEtt3KNgY8DWJPxkwFFpyaMEt"
            "0VXqTKc0mkr9PyJU8kh8t6tKuMS18IFEj3dRMc/GI5D2xKA41IJ9uIKZRy1iXaOeffP6RO6IgbO/VDCsCSJOFYrU"
            "6SjdgWNCIllOqXFQzEldhm/iPtze05L271nxH+bPPT8="
        ),
        "float32",
    ).reshape((4, 64)),
}
WEIGHTS = {}
# Computed in float64, and rounded once.
EXPECTED = {
    "output_0": np.frombuffer(
        unpack(
            "eNoBAAT/+4k80IdYwyGw0IAho9bAupduYJGy8H+TqiivJrKZD9ayYwGIi+u/goU6iIqZJj9op6NOeY9YhwOkxNWe"
            "mfg/EpHDjxOU+6NanwuclrJNQxuiMRftkUQtBZFLLt+XwzBtowymB5985hmj2tAHrbUMLYbR9O2QYD+zhN3/iYe1"
            "BKOJ87HYiCxMKK4gEoWfisJfkc+dbYynvZ+mNf7drv/Yz4/7I9ujBnHWi1rqCJcdVjinTwcQs7F6JZkij/qoCK8U"
            "hpdwzIthPCqxpJJmif38BZi4N7+m37fQo6frraIb6Tma13oel+xu8oiuHR6mLo6rsSBmoKBmqjaENV+skgcKp7IO"
            "GIqjftF7kinWCpZjNFmdIQ9LogT/V5omsZKPCVqNqYfhiKJUNFKqz8qEhetRy7FP1cyGKtTZqEOc/aF77oWJaoIw"
            "o824E41axUCkatqGss4GQLBRyiiYcTZgppbKqaoxjaqEptkysrkeOaVSsDOUFIchojWlhat2BYyY9Cg/jwZjdqTg"
            "2YSNLv/RhuzuNIsKQsSR7Do6i4feooutf8GcRkzCkv8d9a/ZvSed9XTylGS5o6AGiNaIx7yhk7tQGIX/iamu4acE"
            "llRZk5+5o9eW8lCmncKXkKP/ABWZxZGvsqVMjZGbwg2tXi+zli814qWpp1yog9fbsly4cJt0cNCQIi9vj2rVxZL/"
            "SjGxnx+IoMUR46LkVzKqa0RClgqp9otfkHaP4hp4jMSj0bLlO7aqsNaWsAjZ4KnZ9CSc6mT6n0rC1ql5DuOEYAjK"
            "o8716YyD7q6ONuylk2eFA5GULFqb8L+UkKCu4JQ6n1iTiLvVr9hKGpAhFIefj+CPhp9VuZZUfROa212elgd3O441"
            "u56W64mDk+mc8p68laKSWBxMoWLJ05i0afeRW1zek24hUqOdVwiiJAJemM2XcIfNSSat7de/naIVqaTkMACPVF+0"
            "rfmJO66k55qNzhCVlUzIPKEJFG2rp2MQqc8MypuObc+NtGbsnP/0LZ6AJnCtUBEZmeZHAIvbJdiQg6GYhfarz4Rb"
            "FU+UClABipsPaafEeB+os6gthyaW8aL8gBOIuGSGp7hTp5y7Q9GWrU+ZkNMrIo9sRqON4Wbzk+2VC66xIEGTj/rD"
            "rPlF8Zh8olSS6asdo5Y6j5BwXfecUKdJrgk1JZ2MJreemqOvihncIZLOV72w0XcHlpfsUZW5hYyGRMHdqClaXa64"
            "6cCjhZiNm9zZQatS/OKsCg8ps2GehoTBc5iJsvpujjM4opz7uD6bVzh2hHvdCZaVVhiyS05oifg75K6SO3uG8jm2"
            "iZ6nXZ8R2EyebcSHiLGwP6yR/5yiDmzbrYLpg6QnUoCVhDyZj6M9GrA5JB+y"
        ),
        "float32",
    ).reshape((4, 64)),
}
ALLOWED = {  # the largest error, and the root-mean-square error
    "output_0": (3.48e-13, 2.48e-14),
}


def model(x):
    t = mx.sym.tanh(mx.sym.Activation(x, act_type="softrelu"))
    mish_0 = x * t
    return [mish_0]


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
