"""Checks on an engine that need no reference: it has to agree with itself."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator
from contextlib import closing
from dataclasses import dataclass, field, replace

import numpy as np

from parity.arrays import Tensors
from parity.checking.build import Built
from parity.checking.case import Check
from parity.checking.gates import Gates
from parity.errors import EmulationError
from parity.names import Precision
from parity.numerics.compare import Comparison
from parity.numerics.onnx.interpreter import Interpreter
from parity.targets.base import Engine

CLAIMS: dict[Check, str] = {
    "repeat": "the same input gives another result the second time",
    "rows": "identical rows of a batch give different results",
    "alone": "a row gives another result alone than in a batch",
    "reload": "the engine gives another result after it is saved and loaded",
    "rebuild": "an engine built again from scratch gives another result",
    "static": "an engine built for this shape alone gives another result",
}


@dataclass
class Invariants:
    """The checks around one input whose result ``got`` has passed."""

    build: Built
    source: Interpreter
    expected: Interpreter
    """The graph that the engine should compute, up to rounding."""
    gates: Gates
    got: Tensors
    precision: Precision
    run: Callable[[Engine, Tensors], Tensors]
    twins: list[Tensors] = field(default_factory=list)
    """The results of running, loading or building the same engine again."""

    def check(self, wanted: Collection[Check]) -> Iterator[tuple[Check, Comparison]]:
        """Run those of the wanted checks that apply to this graph and engine."""
        feeds, engine = self.gates.feeds, self.build.engine
        makers: dict[Check, Callable[[], Comparison | None]] = {
            "repeat": lambda: self._again(engine),
            "rows": self._identical_rows,
            "alone": self._row_alone,
            "reload": lambda: self._second(engine.reloaded()),
            "rebuild": lambda: self._second(self.build.rebuilt_engine()),
            "static": lambda: self._second(self.build.static_engine(feeds), twin=False),
        }
        for name, make in makers.items():
            if name in wanted and (comparison := make()) is not None:
                yield name, comparison

    def _against(self, gates: Gates, got: Tensors, want: Tensors) -> Comparison:
        if all(name in got and np.array_equal(got[name], want[name]) for name in want):
            return Comparison()
        return gates.within(got, want, self.expected, self.precision)

    def _again(self, engine: Engine, *, twin: bool = True) -> Comparison:
        result = self.run(engine, self.gates.feeds)
        self.twins += [result] * twin
        return self._against(self.gates, result, self.got)

    def _second(self, engine: Engine | None, *, twin: bool = True) -> Comparison | None:
        if engine is None:
            return None
        with closing(engine):
            return self._again(engine, twin=twin)

    def _with_rows(self, rows: Callable[[int], list[int]]) -> tuple[Gates, list[int]] | None:
        """Gates for a batch made of these rows, if the graph treats each row on its own."""
        feeds = self.gates.feeds
        sizes = {value.shape[:1] for value in (*feeds.values(), *self.got.values())}
        if len(sizes) != 1 or sizes <= {(), (1,)}:
            return None
        picked = rows(sizes.pop()[0])
        gates = replace(self.gates, feeds={name: value[picked] for name, value in feeds.items()})
        graph = self.source
        whole = self.gates.emulation(graph, "fp32").outputs
        try:
            part = gates.emulation(graph, "fp32").outputs
        except EmulationError:
            return None
        same = gates.on_cpu(part, {name: value[picked] for name, value in whole.items()}, graph)
        return (gates, picked) if same.agrees else None

    def _identical_rows(self) -> Comparison | None:
        found = self._with_rows(lambda size: [size - 1] * size)
        if found is None:
            return None
        gates, picked = found
        got = self.run(self.build.engine, gates.feeds)
        return self._against(gates, got, {name: value[picked] for name, value in got.items()})

    def _row_alone(self) -> Comparison | None:
        if any(smallest[:1] != (1,) for smallest, _, _ in self.build.recipe.profile.values()):
            return None
        found = self._with_rows(lambda size: [size - 1])
        if found is None:
            return None
        gates, picked = found
        want = {name: value[picked] for name, value in self.got.items()}
        return self._against(gates, self.run(self.build.engine, gates.feeds), want)
