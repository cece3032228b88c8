"""Runs in a worker: memory for outputs whose shape depends on the data, such as detections."""

from __future__ import annotations

from typing import Any

from parity.targets.tensorrt.cuda import Buffer
from parity.targets.tensorrt.installed import trt


class Allocator(trt.IOutputAllocator):  # type: ignore[misc]
    """Gives the engine as much as it asks for, and notes the shape that it then reports."""

    def __init__(self, buffer: Buffer) -> None:
        trt.IOutputAllocator.__init__(self)
        self._buffer = buffer
        self.shape: tuple[int, ...] | None = None

    def reallocate_output(self, name: str, memory: int, size: int, alignment: int) -> int:
        self._buffer.reserve(size)
        return self._buffer.address

    def reallocate_output_async(
        self, name: str, memory: int, size: int, alignment: int, stream: int
    ) -> int:
        return self.reallocate_output(name, memory, size, alignment)

    def notify_shape(self, name: str, shape: Any) -> None:
        self.shape = tuple(shape)
