"""Runs in a worker: seeing that a .pdiparams file belongs to a program, which Paddle does not."""

from __future__ import annotations

import math
import os
import struct
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from google.protobuf.message import DecodeError
from paddle.base.proto.framework_pb2 import VarType

from parity.errors import ParityError

_BYTES = {"BOOL": 1, "INT8": 1, "UINT8": 1, "INT16": 2, "FP16": 2, "BF16": 2}
_BYTES |= {"INT32": 4, "FP32": 4, "INT64": 8, "FP64": 8}


def verify_parameters(path: Path, wanted: Iterable[Sequence[int]]) -> None:
    """Raise ParityError unless the file holds tensors of these sizes. It stores no names."""
    try:
        held = Counter(_sizes(path))
    except (struct.error, DecodeError, KeyError, OSError, OverflowError, ValueError):
        return  # Paddle's own reader has the last word on what this one cannot read
    needed = Counter(math.prod(shape) for shape in wanted)
    if held.total() < needed.total():
        cause = f"it holds {held.total()} tensors, and the program has {needed.total()}"
    elif missing := needed - held:
        cause = f"it holds no tensor of {next(iter(missing)):,} values"
    else:
        return
    raise ParityError(f"{path.name} is cut short or belongs to another model: {cause}")


def _sizes(path: Path) -> Iterator[int]:
    """Each tensor is a version, levels of offsets, another version, a description and the data."""
    with path.open("rb") as file:
        while head := file.read(12):
            for _ in range(struct.unpack("<IQ", head)[1]):
                file.seek(struct.unpack("<Q", file.read(8))[0], os.SEEK_CUR)
            _, length = struct.unpack("<IH2x", file.read(8))
            tensor = VarType.TensorDesc.FromString(file.read(length))
            size = math.prod(tensor.dims)
            file.seek(max(size, 0) * _BYTES[VarType.Type.Name(tensor.data_type)], os.SEEK_CUR)
            yield size
