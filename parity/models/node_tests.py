"""ONNX's own tests of single ops, as the installed ``onnx`` defines them."""

from __future__ import annotations

import warnings
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import onnx
from onnx import numpy_helper

from parity.arrays import Array, Tensors, widen
from parity.numerics.onnx.kinds import RANDOM
from parity.numerics.onnx.roles import all_nodes
from parity.numerics.tolerances import Override

_TYPED_IN = ("AveragePool", "GridSample", "RoiAlign")


@dataclass(frozen=True)
class NodeTest:
    """A small model, with inputs and the outputs that ONNX expects."""

    name: str
    op: str
    model: onnx.ModelProto
    inputs: Tensors
    outputs: Tensors
    left_out: str = ""
    """Why it has no result that can be compared, if so. It then has no tensors here."""

    @property
    def expanded(self) -> bool:
        """Whether it repeats another test, with the op written out as simpler ones."""
        return "_expanded" in self.name

    @property
    def tolerance(self) -> Override | None:
        """Set if the expected outputs were typed in with four decimals, and so are not exact."""
        floats = [value for value in self.outputs.values() if value.dtype == np.float32]
        values = np.concatenate([[], *(value.ravel() for value in floats)])
        values = values[np.abs(values) < 100]

        def has_decimals(count: int) -> bool:
            return bool(np.allclose(values, values.round(count), rtol=2e-7, atol=0))

        if has_decimals(4) and not has_decimals(3) and self.op in _TYPED_IN:
            return Override(atol=1e-4, reason="ONNX gives the result to four decimals.")
        return None


@cache
def node_tests() -> dict[str, NodeTest]:
    """Every test, by its name without ``test_``. Making them takes some seconds."""
    from onnx.backend.test.case.node import collect_testcases

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # some overflow on purpose
        cases = {case.name.removeprefix("test_"): case for case in collect_testcases()}
    tests = {}
    for name, case in sorted(cases.items()):
        assert case.model is not None
        assert case.data_sets is not None
        graph, (inputs, outputs) = case.model.graph, case.data_sets[0]
        plain = cases.get(name.partition("_expanded")[0], case).model or case.model
        named = [
            dict(zip((entry.name for entry in entries), map(_array, values), strict=True))
            for entries, values in ((graph.input, inputs), (graph.output, outputs))
        ]
        why = _why_left_out(case.model, named[0] | named[1])
        given, wanted = ({} if why else tensors for tensors in named)
        tests[name] = NodeTest(name, plain.graph.node[-1].op_type, case.model, given, wanted, why)
    return tests


def _array(value: Any) -> Any:
    value = numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else value
    if not isinstance(value, np.ndarray | np.generic):
        return value
    array: Array = np.asarray(value)
    return array if array.dtype == np.float16 else widen(array)


def _why_left_out(model: onnx.ModelProto, tensors: dict[str, Any]) -> str:
    declared = (
        entry.type.HasField("tensor_type") for entry in (*model.graph.input, *model.graph.output)
    )
    if not all(declared) or any(value.dtype.kind not in "biuf" for value in tensors.values()):
        return "its inputs or outputs are not all tensors of real numbers"
    for node in all_nodes(model.graph.node):
        training = node.op_type == "Dropout" and node.input[2:] and tensors.get(node.input[2])
        if node.op_type in RANDOM or (training and tensors.get(node.input[1], 1)):
            return "its result is random"
    return ""
