"""How ``parity judge`` answers ONNX's node tests: on their expected outputs, and on spoiled ones.

    python -m benchmarks.node_tests [PART OF A NAME]

It exits with 1 after a false alarm, a false pass or a crash.
"""

from __future__ import annotations

import sys
from collections import Counter

import numpy as np

import parity
from parity.arrays import Tensors
from parity.models.node_tests import NodeTest, node_tests
from parity.numerics.onnx.network import Network


def spoiled(outputs: Tensors) -> Tensors:
    """The outputs with one element changed by half of their size, or with one element more."""
    name = max(outputs, key=lambda own: outputs[own].size > 0)
    values = np.array(outputs[name], order="C")
    if not values.size:
        return outputs | {name: np.zeros([size or 1 for size in values.shape], values.dtype)}
    flat, middle = values.reshape(-1), values.size // 2
    if values.dtype.kind != "f":
        flat[middle] ^= True
    else:
        ordinary = np.abs(flat) < np.float32(3e38)
        step = max(float(np.abs(flat[ordinary]).max(initial=0)) / 2, 0.5)
        flat[middle] = flat[middle] - np.copysign(step, flat[middle]) if ordinary[middle] else 1
    return outputs | {name: values}


def answer(test: NodeTest, outputs: Tensors) -> tuple[str, str]:
    """The verdict, and its message. The precision is the one that the test's types ask for."""
    own = Network(test.model).float_precision
    try:
        result = parity.judge(
            test.model, test.inputs, outputs, precision=own, tolerance=test.tolerance
        )
    except parity.ParityError as error:
        return "cannot tell", str(error)
    except Exception as error:
        return "crash", repr(error)
    return result.verdict, result.message


def main(part: str = "") -> int:
    """Print each test that is not answered rightly, and the counts."""
    counts = Counter[str]()
    for test in (test for name, test in node_tests().items() if part in name):
        if test.left_out:
            counts[f"left out, since {test.left_out}"] += 1
            continue
        verdict, message = answer(test, test.outputs)
        kind = {"pass": "accepted", "mismatch": "false alarm"}.get(verdict, verdict)
        other, words = answer(test, spoiled(test.outputs))
        if other in ("pass", "crash") or (verdict, other) == ("pass", "cannot tell"):
            kind, message = f"spoiled: {other}", words
        counts[kind] += 1
        if kind != "accepted":
            print(f"{test.name}: {kind}: {' '.join(message.split()):.300}", flush=True)
    for kind, number in counts.most_common():
        print(f"{number:5,} {kind}")
    return int(
        any(counts[kind] for kind in ("false alarm", "crash", "spoiled: pass", "spoiled: crash"))
    )


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
