"""The message format between the harness and a worker: JSON, followed by raw array bytes.

A message is an 8-byte length, that much UTF-8 JSON, and then the bytes of each array that the
JSON lists. Nothing is pickled, so the two sides may differ in Python and NumPy version.
"""

from __future__ import annotations

import json
import socket
import struct
from typing import Any

import numpy as np

from parity.arrays import Array

_LENGTH = struct.Struct("<Q")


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
            return {key: pack(item, [*at, key]) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [pack(item, [*at, index]) for index, item in enumerate(value)]
        return value

    header = json.dumps({"body": pack(message, ["body"]), "arrays": arrays}).encode()
    connection.sendall(_LENGTH.pack(len(header)) + header)
    for payload in payloads:
        connection.sendall(payload.data)


def receive(connection: socket.socket) -> Any:
    """Receive one message. Raises EOFError if the other side has gone."""
    (length,) = _LENGTH.unpack(_read(connection, _LENGTH.size).tobytes())
    header = json.loads(_read(connection, length).tobytes())
    for entry in header["arrays"]:
        dtype = np.dtype(entry["dtype"])
        size = int(np.prod(entry["shape"], dtype=np.int64)) * dtype.itemsize
        holder = header
        for key in entry["at"][:-1]:
            holder = holder[key]
        holder[entry["at"][-1]] = _read(connection, size).view(dtype).reshape(entry["shape"])
    return header["body"]


def _read(connection: socket.socket, size: int) -> Array:
    buffer = np.empty(size, np.uint8)
    done = 0
    while done < size:
        count = connection.recv_into(buffer[done:].data)
        if count == 0:
            raise EOFError
        done += count
    return buffer
