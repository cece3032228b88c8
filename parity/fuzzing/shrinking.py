"""Cutting a failing graph down: first nodes and attributes, then sizes.

Hypothesis's own shrinker takes hundreds of tries, and here each is an export and a build. One that
fails costs more than one that passes, since a crashed worker has to start again. So the smallest
candidates are tried first.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from parity.fuzzing.random_graph import Call, Feed, RandomGraph
from parity.graph.ops import OPS

Candidates = Callable[[RandomGraph], Iterable[RandomGraph]]

_PLAIN: dict[str, Any] = {
    "opened": (),
    "opset": None,
    "values": "signed",
    "also": (),
    "precision": "fp32",
}
_MOST_TRIES = 60


def shrink(
    start: RandomGraph, candidates: Candidates, fails: Callable[[RandomGraph], bool]
) -> RandomGraph:
    """Take the first valid candidate that still fails, until none does."""
    tried, left = {start.key}, _MOST_TRIES
    while True:
        for candidate in candidates(start):
            if candidate.key in tried:
                continue
            tried.add(candidate.key)
            if not candidate.valid:
                continue
            if (left := left - 1) < 0:
                return start
            if fails(candidate):
                start = candidate
                break
        else:
            return start


def simpler(graph: RandomGraph) -> Iterator[RandomGraph]:
    """Candidates with fewer nodes, settings or attributes, the boldest cuts first."""
    calls, plain = graph.calls, graph.but(**_PLAIN)
    if len(calls) > 1:
        alone = [[call] for call in calls]
        yield from (_only(base, kept) for base in (plain, graph) for kept in alone)
        pairs = ([a, b] for a, b in itertools.combinations(calls, 2) if a.name in b.inputs)
        yield from (_only(graph, kept) for kept in pairs if len(calls) > 2)
        for gone in reversed(calls):
            rest = [call for call in calls if call is not gone]
            yield _only(graph, rest)
            yield _only(graph, [_rewired(call, gone.name, gone.inputs[0]) for call in rest])
    yield plain
    for index, call in enumerate(calls):
        fields = OPS[call.op].model_fields
        optional = [key for key in call.attributes if not fields[key].is_required()]
        drops = [optional, *([k for k in optional if k != key] for key in optional)]
        for dropped in (*drops, *([key] for key in optional)):
            kept = {key: v for key, v in call.attributes.items() if key not in dropped}
            yield _with(graph, index, kept)
    yield from (graph.but(**{key: value}) for key, value in _PLAIN.items())
    yield graph.but(feeds={n: Feed(shape=feed.shape) for n, feed in graph.feeds.items()})
    if graph.precision not in ("fp32", "fp16"):
        yield graph.but(precision="fp16")


def smaller(graph: RandomGraph) -> Iterator[RandomGraph]:
    """Candidates with smaller inputs or smaller attributes, and then those of ``simpler``."""
    sizes = {size for feed in graph.feeds.values() for size in feed.shape}
    rank = max(len(feed.shape) for feed in graph.feeds.values())
    places = [*itertools.product(range(-rank, 0), sorted(sizes, reverse=True))]
    for cap in (1, 2, 3):
        yield _resized(graph, {(axis, old): min(old, cap) for axis, old in places})
    for axis, old in places:
        for new in _below(old, 1):
            yield _resized(graph, {(axis, old): new})
    for index, call in enumerate(graph.calls):
        for key, value in call.attributes.items():
            for less in _lesser(value):
                yield _with(graph, index, {**call.attributes, key: less})
    if all(len(feed.shape) > 2 and feed.shape[0] == 1 for feed in graph.feeds.values()):
        pairs = graph.feeds.items()
        yield graph.but(feeds={n: Feed(shape=f.shape[1:], dtype=f.dtype) for n, f in pairs})
    if not any(OPS[call.op].layout == "channels" for call in graph.calls):
        yield graph.but(layout="NCHW")
    for axis in graph.opened if graph.opened[1:] else ():
        yield graph.but(opened=(axis,))
    yield from simpler(graph)


def _below(number: int, least: int) -> list[int]:
    return sorted({n for n in (least, 2, 3, number // 2, number - 1) if least <= n < number})


def _lesser(value: Any) -> list[Any]:
    if type(value) is int:
        return _below(value, 0)
    if not isinstance(value, list | tuple):
        return []
    found: list[Any] = sorted(set(value)) if len(value) in (2, 4) else []  # one number for all
    for at, entry in enumerate(value):
        found += [[*value[:at], less, *value[at + 1 :]] for less in _lesser(entry)[:2]]
    return found


def _resized(graph: RandomGraph, changes: dict[tuple[int, int], int]) -> RandomGraph:
    """With other input sizes: ``{(-1, 8): 2}`` makes every last axis of size 8 one of size 2."""
    feeds = {}
    for name, feed in graph.feeds.items():
        axes = enumerate(feed.shape, -len(feed.shape))
        shape = tuple(changes.get((axis, size), size) for axis, size in axes)
        feeds[name] = Feed(shape=shape, dtype=feed.dtype)
    return graph.but(feeds=feeds)


def _with(graph: RandomGraph, index: int, attributes: dict[str, Any]) -> RandomGraph:
    calls = list(graph.calls)
    calls[index] = calls[index].model_copy(update={"attributes": attributes})
    return graph.but(calls=tuple(calls))


def _rewired(call: Call, old: str, new: str) -> Call:
    inputs = tuple(new if name == old else name for name in call.inputs)
    return call.model_copy(update={"inputs": inputs})


def _only(graph: RandomGraph, kept: Sequence[Call]) -> RandomGraph:
    """The graph of the ``kept`` nodes alone, renamed. Other tensors they read become inputs."""
    tensors = graph.but(opened=(), values="signed").tensors
    names = {call.name: f"n{index}" for index, call in enumerate(kept)}
    feeds: dict[str, Feed] = {}
    for name in (name for call in kept for name in call.inputs):
        if name not in names:
            names[name] = f"x{len(feeds) or ''}"
            feeds[names[name]] = tensors[name]
    calls = tuple(
        call.model_copy(
            update={"name": names[call.name], "inputs": tuple(names[n] for n in call.inputs)}
        )
        for call in kept
    )
    also = tuple(names[name] for name in graph.also if name in names)
    return graph.but(feeds=feeds, calls=calls, also=also)
