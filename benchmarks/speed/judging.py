"""What ``parity judge`` costs on the CPU, in plain runs of the same graph on ONNX Runtime."""

from __future__ import annotations

import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

import parity
from benchmarks.speed.timing import Row
from parity.environments.machine import cores
from parity.numerics.onnx.interpreter import Interpreter
from parity.numerics.onnx.network import Network
from parity.numerics.onnx.typed import retype
from parity.targets.emulator import TypedRun

_PEAK = """\
import resource, sys
from parity.cli import main
try:
    main()
finally:
    print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
"""


def convolutions(layers: int, shape: tuple[int, ...]) -> onnx.ModelProto:
    """A chain of 3 x 3 convolutions with ReLUs, from ``x`` to ``y``."""
    random, channels, nodes, weights = np.random.RandomState(0), shape[1], [], []
    names = ["x", *(f"t{index}" for index in range(layers - 1)), "y"]
    for index in range(layers):
        kernel = random.standard_normal((channels, channels, 3, 3)) * (2 / channels / 9) ** 0.5
        weights.append(numpy_helper.from_array(kernel.astype("f4"), f"w{index}"))
        nodes += [
            helper.make_node("Conv", [names[index], f"w{index}"], [f"c{index}"], pads=[1] * 4),
            helper.make_node("Relu", [f"c{index}"], [names[index + 1]]),
        ]
    ends = ([helper.make_tensor_value_info(n, onnx.TensorProto.FLOAT, shape)] for n in "xy")
    graph = helper.make_graph(nodes, "chain", next(ends), next(ends), weights)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9)


def _best(work: Callable[[], object], times: int) -> float:
    seconds = []
    for _ in range(times):
        started = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - started)
    return min(seconds)


def _honest(model: onnx.ModelProto, x: np.ndarray) -> np.ndarray:
    typed = Interpreter(retype(Interpreter(Network(model)), "fp16"), threads=cores())
    return TypedRun(typed, "fp16").run({"x": x})["y"]


def judging(folder: Path) -> Iterator[Row]:
    """The time for a pass and for two mismatches at fp16, and the memory for a large input."""
    shape = (4, 64, 56, 56)
    model, x = convolutions(16, shape), np.random.RandomState(1).randn(*shape).astype("f4")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = cores()
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    plain, y = _best(lambda: session.run(None, {"x": x}), 10), _honest(model, x)
    lost = y.copy()
    lost[:, 3] = 0
    for title, got, verdict, bound in (
        ("A pass", y, "pass", 8),
        ("A lost channel", lost, "mismatch", 20),
        ("A gain of 3%", y * np.float32(1.03), "mismatch", 20),
    ):

        def judged(got: np.ndarray = got, verdict: str = verdict) -> None:
            if parity.judge(model, {"x": x}, {"y": got}, precision="fp16").verdict != verdict:
                raise SystemExit(f"the verdict is no {verdict}")

        seconds = _best(judged, 3)
        basis = f"{seconds:.2f} s against {plain:.3f} s"
        yield Row(f"{title}, in plain runs", seconds / plain, basis, at_most=bound)
    yield from _memory(folder)


def _memory(folder: Path) -> Iterator[Row]:
    shape = (1, 16, 810, 810)  # 42 MB
    model, x = convolutions(2, shape), np.random.RandomState(1).randn(*shape).astype("f4")
    onnx.save(model, folder / "large.onnx")
    np.savez(folder / "in.npz", x=x)
    allowed = 4 * 2 * x.nbytes + 1e9  # a node's operand and result are live together
    y = _honest(model, x)
    for title, got in (("pass", y), ("mismatch", y * np.float32(1.003))):
        np.savez(folder / "out.npz", y=got)
        words = ["judge", "large.onnx", "--inputs=in.npz", "--outputs=out.npz", "--precision=fp16"]
        command = [sys.executable, "-c", _PEAK, *words]
        lines = subprocess.run(command, cwd=folder, capture_output=True, text=True).stdout.split()
        if lines[0] != f"{title}:":
            raise SystemExit(f"the verdict is no {title}")
        peak = int(lines[-1]) * 1024
        yield Row(f"GB for a {title} on 42 MB", peak / 1e9, "fp16", at_most=allowed / 1e9)
