"""A graph at a reduced precision, any of whose nodes can be kept out of it."""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Protocol

from parity.arrays import Tensors
from parity.checking.build import OnnxBuild
from parity.numerics.onnx.interpreter import Interpreter
from parity.numerics.onnx.layerwise import Effect, Narrowing
from parity.numerics.onnx.network import Network, node_name
from parity.numerics.onnx.rewrites import Rewrite
from parity.numerics.onnx.typed import retype
from parity.numerics.onnx.widening import Unquantising, without_idle_casts
from parity.precisions import PRECISIONS, Precision


@dataclass(frozen=True)
class Change:
    """What is done to some nodes, and why."""

    nodes: tuple[str, ...]
    action: str
    reason: str
    rewrite: Rewrite | None = None
    """None if the nodes are kept out of the precision."""


class Conversion(Protocol):
    """What the search needs of a precision."""

    action: str
    """What keeping a node means, in words."""

    def run(self, feeds: Tensors, keep: Collection[str]) -> Tensors:
        """Emulate the graph with these nodes kept."""

    def candidates(self, batches: Sequence[Tensors]) -> list[Change]:
        """What could be kept, the most harmful first."""

    def network(self, keep: Collection[str]) -> Network:
        """The strongly typed graph with these nodes kept."""


class Typing:
    """fp16 or bf16."""

    action = "kept in fp32"

    def __init__(self, source: Interpreter, precision: Precision) -> None:
        self._source, self._precision = source, precision
        self._narrowing = Narrowing(source, precision, {})

    def run(self, feeds: Tensors, keep: Collection[str]) -> Tensors:
        return self._narrowing.run(feeds, keep)

    def candidates(self, batches: Sequence[Tensors]) -> list[Change]:
        """Nodes that hand each other a tensor that overflows help only together."""
        effects = [e for feeds in batches for e in self._narrowing.effects(feeds, ()) if e.narrowed]
        found = self._overflows(effects)
        added: dict[str, float] = {}
        for effect in effects:
            name, error = node_name(effect.node), math.inf if effect.added is None else effect.added
            added[name] = max(added.get(name, 0), error)
        for name in sorted(added, key=lambda name: -added[name]):
            harm = f"adds an error of {added[name]:.2g}" if added[name] < math.inf else "gives NaN"
            found.append(Change((name,), self.action, f"{self._precision} {harm} there"))
        return found

    def _overflows(self, effects: Sequence[Effect]) -> list[Change]:
        groups: list[tuple[dict[str, None], dict[str, float]]] = []
        for effect in (effect for effect in effects if effect.overflows):
            nodes, peaks = dict[str, None](), dict(effect.overflows)
            for group in [g for g in groups if g[1].keys() & peaks.keys()]:
                groups.remove(group)
                nodes |= group[0]
                peaks |= {name: max(size, peaks.get(name, 0)) for name, size in group[1].items()}
            groups.append(({**nodes, node_name(effect.node): None}, peaks))
        found = []
        for nodes, peaks in groups:
            tensor = max(peaks, key=peaks.__getitem__)
            reason = f"{tensor!r} reaches {peaks[tensor]:.3g}, which overflows {self._precision}"
            found.append(Change((*nodes,), self.action, reason))
        return found

    def network(self, keep: Collection[str]) -> Network:
        return without_idle_casts(retype(self._source, self._precision, keep))


class Quantising:
    """A graph that has its Q/DQ nodes."""

    action = "left unquantised"

    def __init__(self, quantised: Interpreter, precision: Precision) -> None:
        self._graph, self._precision = Unquantising(quantised), precision

    def run(self, feeds: Tensors, keep: Collection[str]) -> Tensors:
        return self._graph.run(feeds, keep)

    def candidates(self, batches: Sequence[Tensors]) -> list[Change]:
        each = [self._graph.harm(feeds) for feeds in batches]
        harm = {name: max(own[name] for own in each) for name in each[0]}
        return [
            Change(
                (name,), self.action, f"{self._precision} adds an error of {harm[name]:.2g} there"
            )
            for name in sorted(harm, key=lambda name: -harm[name])
        ]

    def network(self, keep: Collection[str]) -> Network:
        return self._graph.network(keep)


def conversion_of(build: OnnxBuild) -> Conversion | None:
    """For a build that keeps no nodes. None if its precision leaves the graph as it is."""
    precision = build.recipe.precision
    if build.quantised:
        return Quantising(build.converted or build.source, precision)
    return Typing(build.source, precision) if PRECISIONS[precision].narrow else None
