"""A model that is in memory, with one set of inputs and its result."""

from __future__ import annotations

from functools import cached_property

from parity.arrays import Tensors
from parity.models.base import SourceModel
from parity.numerics.onnx.interpreter import Interpreter
from parity.sampling.draws import Draw


class GivenModel(SourceModel):
    """``is_onnx`` says that the result is only ONNX Runtime's, and so may be overruled."""

    def __init__(
        self, graph: Interpreter, inputs: Tensors, native: Tensors, *, is_onnx: bool
    ) -> None:
        self.is_onnx = is_onnx
        self._graph, self._inputs, self._native = graph, inputs, native

    def feeds(self, draw: Draw) -> Tensors:
        return self._inputs

    def native(self, draw: Draw, feeds: Tensors) -> Tensors:
        return self._native

    @cached_property
    def interpreter(self) -> Interpreter:
        return self._graph
