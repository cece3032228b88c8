"""Runs in a worker: feeding TensorRT's own INT8 calibrator, in the releases that have one."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from parity.arrays import Tensors
from parity.targets.tensorrt.cuda import Buffer
from parity.targets.tensorrt.installed import trt


def make_calibrator(batches: list[Tensors], cache: Path, *, entropy: bool) -> Any:
    """A calibrator that writes ``cache``, or reads it instead of calibrating if it exists."""
    base = trt.IInt8EntropyCalibrator2 if entropy else trt.IInt8MinMaxCalibrator

    class Calibrator(base):  # type: ignore[misc, valid-type]
        def __init__(self) -> None:
            base.__init__(self)
            self.failure: Exception | None = None
            self._pending = iter(batches)
            self._buffers = {name: Buffer() for name in batches[0]}

        def get_batch_size(self) -> int:
            return 1  # the batch is an axis of the tensors

        def get_batch(self, names: list[str]) -> list[int] | None:
            batch = next(self._pending, None)
            if batch is None:
                return None
            try:
                for name in names:
                    self._buffers[name].upload(batch[name])
            except Exception as error:
                self.failure = error
                return None
            return [self._buffers[name].address for name in names]

        def read_calibration_cache(self) -> bytes | None:
            return cache.read_bytes() if cache.exists() else None

        def write_calibration_cache(self, content: memoryview) -> None:
            cache.write_bytes(bytes(content))

    return Calibrator()
