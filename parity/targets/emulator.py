"""A stand-in for TensorRT on a machine without a GPU. What it gives is a prediction."""

from __future__ import annotations

from onnx import NodeProto

import parity
from parity.arrays import Tensors
from parity.numerics.onnx.conversions import NARROW
from parity.numerics.onnx.interpreter import Compute, Interpreter, Operands, is_float
from parity.numerics.onnx.network import Network, writes
from parity.precisions import Precision
from parity.registry import TargetSpec
from parity.targets.base import Engine, Inspection, Layer, Request, Runtime, Target

_SPEC = TargetSpec(name="emulator", title="the emulator", factory=f"{__name__}:Emulator")


class Emulator(Target):
    """Runs the converted graph on the CPU, in this process."""

    predicts = True

    def __init__(self, threads: int) -> None:
        self.spec, self.versions, self._threads = _SPEC, {}, threads
        version = parity.__version__
        self.runtime = Runtime(package="parity", version=version, device="cpu", validated=True)

    def build(self, request: Request) -> Engine:
        """Read the graph."""
        graph = Interpreter(Network.load(request.onnx), threads=self._threads)
        return TypedRun(graph, request.precision)


class TypedRun(Engine):
    """Each node computes in float32, and its result is held in the type that the graph gives it."""

    def __init__(self, graph: Interpreter, precision: Precision) -> None:
        self._graph, self._precision = graph, precision

    def run(self, feeds: Tensors) -> Tensors:
        return self._graph.run(feeds, self._stored)

    def _stored(self, node: NodeProto, operands: Operands, compute: Compute) -> Operands:
        types = self._graph.network.types
        formats = (NARROW.get(types.get(name, 0)) for name in writes(node))
        results = zip(formats, compute(operands), strict=True)
        return [own.cast(value) if own and is_float(value) else value for own, value in results]

    def inspect(self) -> Inspection:
        return Inspection([Layer("graph", frozenset([self._precision]), product=True)])
