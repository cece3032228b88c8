"""The message format between the harness and a worker: JSON, followed by raw array bytes.

A message is an 8-byte length, that much UTF-8 JSON, and then the bytes of each array that the
JSON lists. Nothing is pickled, so the two sides may differ in Python and NumPy version.
"""

from __future__ import annotations

import json
import math
import re
import socket
import struct
from typing import Any

import numpy as np

from parity.arrays import Array

_LENGTH = struct.Struct("<Q")
_DTYPE = re.compile(r"[<>|][biuf]\d+")
_MAX_HEADER = 2**30
_FIRST_BUFFER = 2**24


class DamagedError(ConnectionError):
    """What arrived is no message, so the connection is of no further use."""


def send(connection: socket.socket, message: object) -> None:
    """Send JSON-like values that may hold arrays of numbers."""
    arrays: list[dict[str, Any]] = []
    payloads: list[Array] = []

    def pack(value: object, at: list[str | int]) -> object:
        if isinstance(value, np.ndarray):
            if value.dtype.kind not in "biuf":
                raise TypeError(f"cannot send an array of {value.dtype}")
            arrays.append({"at": at, "dtype": value.dtype.str, "shape": value.shape})
            payloads.append(np.ascontiguousarray(value).reshape(-1).view(np.uint8))
            return None
        if isinstance(value, dict):
            return {str(key): pack(item, [*at, str(key)]) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [pack(item, [*at, index]) for index, item in enumerate(value)]
        return value

    header = json.dumps({"body": pack(message, ["body"]), "arrays": arrays}).encode()
    connection.sendall(_LENGTH.pack(len(header)) + header)
    for payload in payloads:
        connection.sendall(payload.data)


def receive(connection: socket.socket) -> Any:
    """Receive one message. Raises EOFError if the other side has gone, or else DamagedError."""
    (length,) = _LENGTH.unpack(_read(connection, _LENGTH.size).tobytes())
    if length > _MAX_HEADER:
        raise DamagedError(f"a damaged message, with a header of {length:,} bytes")
    try:
        header = json.loads(_read(connection, length).tobytes())
        for entry in tuple(header["arrays"]):
            holder = header
            *way, last = entry["at"]
            for key in way:
                holder = holder[key]
            if holder[last] is not None:
                raise ValueError("an array has no place")
            holder[last] = _array(connection, entry["dtype"], entry["shape"])
        return header["body"]
    except (ValueError, TypeError, LookupError, RecursionError) as error:
        raise DamagedError(f"a damaged message: {error!r:.200}") from None


def _array(connection: socket.socket, dtype: str, shape: list[int]) -> Array:
    if not (_DTYPE.fullmatch(dtype) and all(type(size) is int and size >= 0 for size in shape)):
        raise ValueError(f"no array has the type {dtype} and the shape {shape}")
    size = math.prod(shape) * np.dtype(dtype).itemsize
    return _read(connection, size).view(dtype).reshape(shape)


def _read(connection: socket.socket, size: int) -> Array:
    """The buffer grows with what has arrived, since a damaged message may state any size."""
    buffer = np.empty(min(size, _FIRST_BUFFER), np.uint8)
    done = 0
    while done < size:
        if done == len(buffer):
            buffer.resize(min(size, 4 * done), refcheck=False)
        count = connection.recv_into(buffer[done:].data)
        if count == 0:
            raise EOFError
        done += count
    return buffer
