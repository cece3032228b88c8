"""The values of a graph's weights: seeded, inline or read from a file."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

import numpy as np

from parity.arrays import Array, Tensors
from parity.documents.model import located
from parity.errors import InputError, KeyPath, unknown
from parity.graph.files import download, read_tensors
from parity.graph.ops.base import WeightSpec
from parity.graph.resolve import Graph, Step
from parity.graph.values import stream

Weights = dict[str, Tensors]
"""Each node's weights, by the name of the tensor that the node computes."""


def load_weights(graph: Graph) -> Weights:
    """Every weight as float32. Those that the case does not give are seeded."""
    weights = _given_weights(graph, read_tensors, fetch=True)
    for step in graph.steps:
        given = weights[step.node.name]
        if len(given) < len(step.weights):
            seeded = step.op.seed(dict(step.weights), stream(graph.spec.seed, step.node.label))
            weights[step.node.name] = {k: v.astype(np.float32) for k, v in seeded.items()} | given
    return weights


def check_weights(graphs: Sequence[Graph]) -> None:
    """Refuse given weights that do not fit these forms of one graph. Nothing is downloaded."""
    stored = cache(read_tensors)
    shapes = {tuple(tuple(s.weights.items()) for s in graph.steps): graph for graph in graphs}
    for graph in shapes.values():
        _given_weights(graph, stored, fetch=False)


def _given_weights(graph: Graph, stored: Callable[[Path], Tensors], *, fetch: bool) -> Weights:
    """The weights that the case gives, checked. Downloads are left out unless ``fetch``."""
    source = graph.spec.weights

    @cache
    def read(file: str | None) -> Tensors | None:
        if file is not None:
            return stored(located(graph.spec.folder, file))
        if source is None:
            raise InputError("a key needs a file, here or under the case's weights")
        if source.huggingface is None:
            return read(source.file)
        if not fetch:
            return None
        return stored(download(source.huggingface, source.file, source.revision))

    given = {step.node.name: _given(graph, step, read) for step in graph.steps}
    entries = (s.node.weights.get(name) for s in graph.steps for name in given[s.node.name])
    from_source = any(not own or (own.values is None and own.file is None) for own in entries)
    if source and not from_source and read(None) is not None:
        raise InputError(f"no weight of this graph is in {source.file}", ("weights",))
    return given


def _given(graph: Graph, step: Step, read: Callable[[str | None], Tensors | None]) -> Tensors:
    node, source = step.node, graph.spec.weights
    for name in node.weights:
        if name not in step.weights:
            cause = unknown(f"{step.op.op} weight", name, step.weights)
            raise InputError(cause, (*node.at, "weights", name))
    found = {}
    for name, spec in step.weights.items():
        own = node.weights.get(name)
        at: KeyPath = (*node.at, "weights", name) if own else ("weights",)
        key = f"{node.label}.{source.rename.get(name, name) if source else name}"
        try:
            if own and own.values is not None:
                found[name] = _arranged(own.values, own.axes, spec)
            elif own or source:
                stored = read(own.file if own else None)
                key = own.key if own and own.key else key
                if stored is not None and key in stored:
                    found[name] = _arranged(stored[key], own.axes if own else None, spec)
                elif stored is not None and (own or (source and not source.partial)):
                    raise InputError(unknown("tensor", key, stored))
            if name in found and spec.never_negative and (found[name] < 0).any():
                raise InputError("holds a negative value")
        except InputError as error:
            raise InputError(f"{name} of {node.label!r}: {error}", at) from None
    return found


def _arranged(values: object, axes: str | None, spec: WeightSpec) -> Array:
    try:
        with np.errstate(over="ignore"):
            array = np.asarray(values, np.float32)
    except (ValueError, TypeError, OverflowError):
        raise InputError("should be numbers in lists of equal length") from None
    if not np.isfinite(array).all():
        raise InputError("holds a value that is missing, NaN or too large for float32")
    stored = (axes or spec.axes).upper()
    if len(set(stored)) != len(stored) or not set(stored) <= set(spec.axes):
        raise InputError(f"axes should be distinct letters from {spec.axes}; got {axes!r}")
    sizes = dict(zip(spec.axes, spec.shape, strict=True))
    if any(size != 1 for axis, size in sizes.items() if axis not in stored):
        raise InputError(f"axes {stored} leave out an axis of {spec.axes} {list(spec.shape)}")
    wanted = [sizes[axis] for axis in stored]
    if list(array.shape) != wanted:
        raise InputError(f"has shape {list(array.shape)}, but {stored} {wanted} is needed")
    order = [stored.index(axis) for axis in spec.axes if axis in stored]
    return np.ascontiguousarray(array.transpose(order).reshape(spec.shape))
