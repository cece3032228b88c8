"""Runs in a worker: the bits of the floats that NumPy lacks. They travel as float32."""

from __future__ import annotations

import numpy as np

from parity.arrays import Array

BITS = {"BF16": "uint16", "FP8": "uint8"}
"""The integers that hold each of those types of TensorRT."""


def from_bits(bits: Array) -> Array:
    """The values of bfloat16 if the integers have two bytes, and else those of E4M3."""
    if bits.itemsize == 2:
        return np.asarray(bits.astype(np.uint32) << np.uint32(16), np.uint32).view(np.float32)
    exponent, mantissa = (bits >> 3 & 15).astype(np.int32), bits & 7
    size = np.ldexp(np.where(exponent > 0, mantissa + 8, 2 * mantissa), exponent - 10)
    return np.asarray(np.where(bits & 127 == 127, np.nan, np.where(bits > 127, -size, size)), "f4")


def to_bits(values: Array, dtype: np.dtype[np.generic]) -> Array:
    """The other way, for values that the type holds exactly."""
    values = np.asarray(values, np.float32)
    if dtype.itemsize == 2:
        return np.asarray(values.view(np.uint32) >> 16, dtype)
    steps = from_bits(np.arange(128, dtype=np.uint8))  # they rise, and end in NaN
    return np.asarray(np.searchsorted(steps, np.abs(values)) | np.signbit(values) * 128, dtype)
