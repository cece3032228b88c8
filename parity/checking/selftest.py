"""Trying a runtime before it is trusted: a known answer must pass, and a planted fault fail."""

from __future__ import annotations

from contextlib import closing
from pathlib import Path

import numpy as np
import onnx
from filelock import FileLock, Timeout
from onnx import TensorProto, helper, numpy_helper

from parity.arrays import Array
from parity.checking.comparator import Comparator
from parity.documents.text import write_text
from parity.environments.worker import WorkerError
from parity.errors import SelfTestError
from parity.numerics.onnx.interpreter import Interpreter
from parity.numerics.onnx.network import Network
from parity.targets.base import Request, Target

# Small whole numbers are exact in every format, so the answer does not depend on the precision.
_KERNEL = np.array([[[[1, -2], [3, 0]]], [[[0, 1], [-1, 2]]]], np.float32)
_INPUT = (np.arange(3 * 12, dtype=np.float32).reshape(3, 1, 3, 4) * 5) % 7 - 3


def _answer(x: Array) -> Array:
    windows = np.lib.stride_tricks.sliding_window_view(x[:, 0], (2, 2), axis=(1, 2))
    return np.asarray(np.einsum("nhwij,oij->nohw", windows, _KERNEL[:, 0]))


def _model(kernel: Array) -> onnx.ModelProto:
    graph = helper.make_graph(
        [helper.make_node("Conv", ["x", "kernel"], ["y"], "conv")],
        "self-test",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, ["N", 1, 3, 4])],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, ["N", 2, 2, 3])],
        [numpy_helper.from_array(kernel, "kernel")],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=7)


def self_test(target: Target, folder: Path) -> None:
    """Raise SelfTestError unless right passes and wrong fails. Without a device, only build."""
    title = f"{target.runtime.package} {target.runtime.version} fails its self-test"
    right = Interpreter(Network(_model(_KERNEL)))
    profile = {"x": (_INPUT[:1].shape, _INPUT[:2].shape, _INPUT.shape)}
    for name, kernel in (("right", _KERNEL), ("flipped", _KERNEL[..., ::-1].copy())):
        path = folder / name / "model.onnx"
        path.parent.mkdir(parents=True, exist_ok=True)
        onnx.save(_model(kernel), path)
        try:
            with closing(
                target.build(Request(path, path.parent, "fp32", profile, anew=True))
            ) as engine:
                for x in (_INPUT, _INPUT[2:]) if target.runtime.device else ():
                    comparator = Comparator({"x": x}, {"y": "y"})
                    found = comparator.within(
                        engine.run(comparator.feeds), {"y": _answer(x)}, right, "fp32"
                    )
                    if name == "right" and found.mismatch:
                        raise SelfTestError(f"{title}: a known answer {found.mismatch.message}")
                    if name != "right" and found.agrees:
                        raise SelfTestError(f"{title}: a planted fault went unseen")
        except WorkerError as error:
            raise SelfTestError(f"{title}: {error}") from None


def self_test_once(target: Target, note: Path, *, wait: bool) -> None:
    """The first process of a run to get here does the self-test, and leaves its result in ``note``.

    Without ``wait``, the others return while it is at it.
    """
    try:
        held = FileLock(f"{note}.lock").acquire(blocking=wait)
    except Timeout:
        return
    with held:
        if not note.exists():
            try:
                self_test(target, note.with_suffix(".files"))
                write_text(note, "")
            except SelfTestError as error:
                write_text(note, str(error))
    if failure := note.read_text(encoding="utf-8"):
        raise SelfTestError(failure)
