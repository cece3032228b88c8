"""Runs in a worker: PyTorch's tensors as arrays, and finding them in nested values."""

from __future__ import annotations

import copy
import dataclasses
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch

from parity.arrays import Array


def to_array(tensor: Any) -> Array:
    """A copy. NumPy has no bfloat16, so that is widened."""
    tensor = tensor.detach().cpu()
    return np.array((tensor.float() if tensor.dtype == torch.bfloat16 else tensor).numpy())


def to_tensor(array: Array, dtype: Any = None, device: Any = "cpu") -> Any:
    """A copy, since a module may write to its input."""
    plain = array if array.dtype.kind in "biuf" else array.astype(np.float32)
    return torch.from_numpy(np.array(plain, order="C")).to(device, dtype)


def dtype_name(tensor: Any) -> str:
    """As NumPy calls it."""
    return str(tensor.dtype).removeprefix("torch.")


def mapped(value: Any, function: Callable[[str, Any], Any], path: str = "") -> Any:
    """The value with ``function`` applied to each tensor in it, and to a path such as ``a.0``."""

    def inner(key: object, item: Any) -> Any:
        return mapped(item, function, f"{path}.{key}" if path else str(key))

    if isinstance(value, torch.Tensor | np.ndarray):
        return function(path, torch.as_tensor(value) if isinstance(value, np.ndarray) else value)
    if isinstance(value, Mapping):
        return {key: inner(key, item) for key, item in value.items()}
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return type(value)(*map(inner, value._fields, value))
    if isinstance(value, list | tuple):
        items = [inner(index, item) for index, item in enumerate(value)]
        return items if isinstance(value, list) else tuple(items)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        value = copy.copy(value)
        for field in dataclasses.fields(value):
            object.__setattr__(value, field.name, inner(field.name, getattr(value, field.name)))
    return value


def flattened(value: Any) -> dict[str, Any]:
    """The tensors in a value, by their paths."""
    found: dict[str, Any] = {}
    mapped(value, found.setdefault)
    return found


def output_name(path: str) -> str:
    """A lone result is ``output``, and the parts of a tuple are ``output_0`` and so on."""
    return f"output_{path}" if path[:1].isdecimal() else path or "output"


@contextmanager
def inference(module: Any) -> Iterator[None]:
    """Evaluate, without gradients or TF32. A user's module and settings are restored after."""
    training = [part for part in module.modules() if part.training]
    backends = (torch.backends.cudnn, torch.backends.cuda.matmul)
    allowed = [backend.allow_tf32 for backend in backends]
    try:
        for part in training:
            part.training = False
        for backend in backends:
            backend.allow_tf32 = False
        with torch.no_grad():
            yield
    finally:
        for part in training:
            part.training = True
        for backend, before in zip(backends, allowed, strict=True):
            backend.allow_tf32 = before
