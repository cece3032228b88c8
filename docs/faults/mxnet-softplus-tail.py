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
            "eNoFwQk41nccAPC5j1rMHEOEHIsQcjyE//dHW83j2NwyPI5ZssQ8S2G5hT3exITaZuR63mxqjybk/X+/9njkCHnn"
            "cbSDhCezSHLPPh/1Dxew8K8ANtXlxp42quKScxsoPZIn6UVvKiwxQoeKIYhzD6XltnUsqZ/B1u5AZlE2gcaLUWxY"
            "og/2bp6k+Q8E8IkwDzQLOnFgcpy3LLAE4+BZdNeNg3gza7akfB3zp1W7YsyaXEOdOvmQneeoafQEHiYpMXmncBTX"
            "ZbAiq1HsOzTMF5Spk4nJLqz+XAG1u/l0aiMCy8TZTNq+FSymv0dnGTn2qcRlYBbDaC04AKkZEvSPXQ6U60fzVTu3"
            "ofzNb1C9VgRHOlZRbKrFPAb/g415T3jcZUtvxznhj9Ov8PBmGVxT7sSWuCgMqtXgfGzVaNszDO41d/OGelnU2xwE"
            "eUGPcXtpjHuQP89nqvGQJQ6hu1JmTNM5ie3diAeD3X+5J8/PiFJ/rYf7Gm6o0+XA+qfuo8I5Xxr9slcU4dKJt0Ik"
            "KHrPn3vWmwQ2G9KsSJwFyl/LUlWfI14Q1uK5u9nIxm6xEakVjlm/wQMuedADDXilT5YcarZEA1/40+8KhC3FOlRw"
            "OQU0hIN8p1YiVEs6Utv+HN7YsQhlxwtJMNiKp/gL6B2pSx5/CqHi8zAat/sbnOXsqd3Cl9pKUvG6UIXFzmmQW/gm"
            "rvwUy0ocollEkSd895EXxHu9g3br3/Czru1c4ElDdqTenloFn0H3VD4sZloSDRx2kar4gZHCe8wqv4y/k7cJQ3XB"
            "2OHbgK0R/UgxpmiV2AsS1Z0gsH7IOdblYbJmBxcRq43nTUvpxXYIbHmM4sWZdvTVLsHqXklaeqmLS2N3QG2tmZc3"
            "lWa9NWsQYHqQXva1cJWuXqQ/sY9z814ADS8ZMjHs4K6sveKCZs7wCieOk6ySPqk1qcBRHSHk2GizrF1JkTjQjTMY"
            "s6WB5X04lODclfLLNreguCfKTbdhig3pTHesBy6+qw7Jy+vYE2HO/JZjIdfAHw+13YaEjix81PRadEnPGkN1jkF/"
            "Qik3Uoy4whmxjC0eKmtLufeDSvi3UhRYhXsaVvpIsJVVBcgOn+TDkuOw1PxjsA33wz9WbNiNRk9oHVFkKi8UKTJ4"
            "UHS62ovc3XQ41nUPZ5VtKa1QDKcnr8K66Ql6HejLQprNuemaVc4v6zjYxcaQ51fBzEg9DQVPhTinr0d2shm0Z5WO"
            "x3w90WcxCc8Ha8LZakmW6FTIbjaWuz4LkqP9Ewa06BNJlwRDmBtVjFMHtegaFwdHz4bR9ANr5rU1h6pyWvgtbIPM"
            "Ti0Jkxu5yappDMjMYP8DHKD64Q=="
        ),
        "float32",
    ).reshape((4, 64)),
}
WEIGHTS = {}
# Computed in float64, and rounded once.
EXPECTED = {
    "output_0": np.frombuffer(
        unpack(
            "eNoBAAT/++/8+qyK31ZC275DQumgYLrtPbhB0eVYqclH0ZxE6a25OJjPQR3ZoZrAUZurJm13rbXDV0IZjjiuJutj"
            "QtABykGqmKOe50aPQVKrhkEWjLywAgL9uy+JL0FOnkmtRB5qQWwrMkKQnma0qb6kvcbOmj8QL4a8J3olrRkl0kG9"
            "cg9CWDpMt9SlgEJ7+cauQ3cfvGLf8qYnJ/1B86+YQapdfpF1nji3lNSDQgQ3tUHmPUqzPQUHQl0BekHM6g6vMo8O"
            "QcqPnqrsNoRBDr7LvZr8pEGW9sRBoPWLQdet+6vUKhpCS83+QfjnTUF+I3ihVwbJuBt0C6wj+ZRBUnrHsEQpILdg"
            "bxVARZApp/tNXkGgIF28AdGOk8itWEEwLTKv0u3WQEPNqruBFcBBkE3mmrEDK0IZPXJC/5dsQRj97kCALZW+e7em"
            "QSSAgbgdvjhCUeg5sXtqMZyFS5a+M0DDsAFZpKofgFVA48hyQTP4BEKL1IJB3Sm9qVlP0LhE9uSy7bSctULWnELI"
            "A/FAFM66qw4+hkEtbpWyofKvqf6Wg76crdibUxRDsFSnsaWJenhB4iQqvLwacUFB4a6gzEmHvUE0AbV9dXmQzedS"
            "sV5dk7YtPpGlS96rQcFbP5rYNuBB91I1oRH4O5wJoRy2kqsSQnYlsKb6b36r8a5nQpE4ZEJgi01BnUpOQTVgh7qt"
            "CVu9Dj+6QFdFJELhyBuhtY9mQcPbh0F8do6iJCLVPQOYn0LCCRhC13I2vayG+UGxIY23ITCUslV/fq/XWoS5MXHI"
            "QQGgvEHaMb1AvYxdtakYu0B0Dhq6te6Djer7WkHXhMSum7vlsLwlgbThc2iqo638ue3WrEH1kcG8CCoEQsii9UE3"
            "YPmlgsmwQMGRHZ3CBAlAQ0/oQRVL/KlcI7tAd/XyQMTx3r0GgbOhHFsXpRWpEkEsHatBhDMbQhZ3Zb6ejEJA1aty"
            "oe9RtroFzMy9c7P7QPmxgb6FfTNCCqd9Qh7WxkF3ExZBRkyXq8ZgLUJU8GdBRD23tx+4pEGaaq+1IB2GvoyzKrlc"
            "HTBBbWiTQKSkTrDxQCVCgPrAQVCck0BSHUW9AHgJQkRaFraZUAFC8PMJQY/68rtzttS2ky1RQSSAv7fd8TNCl6hN"
            "QbXRCkJBXQGpyc2UvoGiD537UBtAVfuXsY18kqF8itRBSdqIQZ1PTqD0V1NC/FYsQNmi80BUgjRBh2EJmU12WUI8"
            "9Re2QbMssrOyPaXW5EiUVWgOtiDND7hG2YG2blkZQWmgAkJxO4pCeNCGPwK9makOscOkS56SmYL6Ga98ALK02Y9N"
            "ppBAakGaQD+a4bkyQkTPEq37Zya6lUH7QdgkhodicqhAzFaMrVaBgELoTPR/"
        ),
        "float32",
    ).reshape((4, 64)),
}
ALLOWED = {  # the largest error, and the root-mean-square error
    "output_0": (7.98e-05, 2.15e-05),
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
