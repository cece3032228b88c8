"""Checks on an engine that need no reference: it has to agree with itself."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field, replace
from typing import get_args

import numpy as np

from parity.arrays import Tensors
from parity.checking.blame import mismatch
from parity.checking.comparator import Comparator
from parity.checking.execution import Run
from parity.errors import EmulationError
from parity.names import Check
from parity.numerics.compare import Comparison
from parity.numerics.onnx.interpreter import Interpreter
from parity.precisions import Precision
from parity.results.cause import SELF_CHECKS, Cause
from parity.results.outcome import Outcome, stage
from parity.targets.base import Engine


@dataclass
class Invariants:
    """The checks around one run whose result has passed."""

    run: Run
    graph: Interpreter
    precision: Precision
    repeats: list[Tensors] = field(default_factory=list)
    """The results of running, loading or building the same engine again."""

    def check(self, outcome: Outcome) -> Outcome:
        """The run's outcome after those of its checks that apply to this graph and engine."""
        # Other inputs would need a simulation with the engine's scales.
        possible = ("repeat",) if self.run.build.hidden_scales else get_args(Check)
        for name in (name for name in possible if name in self.run.checks):
            if (found := self._comparison(name)) is None:
                continue
            if not found.agrees:
                cause = Cause(kind="self-check", detail=SELF_CHECKS[name])
                return replace(mismatch("engine", cause, found), checks=outcome.checks)
            outcome = replace(outcome, checks=(*outcome.checks, name))
        return outcome

    def _comparison(self, name: Check) -> Comparison | None:
        build = self.run.build
        if name == "rows":
            return self._identical_rows()
        if name == "alone":
            return self._row_alone()
        if name == "repeat":
            return self._again(build.engine, name)
        if (second := build.second_engine(name, self.run.comparator.feeds)) is None:
            return None
        with closing(second):
            return self._again(second, name)

    def _result(self, engine: Engine, comparator: Comparator) -> Tensors:
        with stage("engine"):
            return self.run.build.run(engine, comparator)

    def _against(self, comparator: Comparator, got: Tensors, want: Tensors) -> Comparison:
        if all(name in got and np.array_equal(got[name], want[name]) for name in want):
            return Comparison()
        return comparator.within(got, want, self.run.build.expected, self.precision)

    def _again(self, engine: Engine, name: Check) -> Comparison:
        result = self._result(engine, self.run.comparator)
        if name != "static":  # whose kernels a rebuild would not pick
            self.repeats.append(result)
        return self._against(self.run.comparator, result, self.run.got)

    def _with_rows(self, rows: Callable[[int], list[int]]) -> tuple[Comparator, list[int]] | None:
        """The comparator for a batch of these rows, if the graph treats each row on its own."""
        own = self.run.comparator
        sizes = {value.shape[:1] for value in (*own.inputs.values(), *self.run.got.values())}
        if len(sizes) != 1 or sizes <= {(), (1,)}:
            return None
        picked = rows(sizes.pop()[0])
        other = replace(own, inputs=_rows(own.inputs, picked))
        whole = own.emulation(self.graph, "fp32").outputs
        try:
            part = other.emulation(self.graph, "fp32").outputs
        except EmulationError:
            return None
        costly = self.graph.is_costly(own.feeds)  # then the ceiling alone has to tell
        same = other.on_cpu(part, _rows(whole, picked), None if costly else self.graph)
        return (other, picked) if same.agrees else None

    def _identical_rows(self) -> Comparison | None:
        if (found := self._with_rows(lambda size: [size - 1] * size)) is None:
            return None
        comparator, picked = found
        got = self._result(self.run.build.engine, comparator)
        return self._against(comparator, got, _rows(got, picked))

    def _row_alone(self) -> Comparison | None:
        if any(smallest[:1] != (1,) for smallest, _, _ in self.run.build.recipe.profile.values()):
            return None
        if (found := self._with_rows(lambda size: [size - 1])) is None:
            return None
        comparator, picked = found
        got = self._result(self.run.build.engine, comparator)
        return self._against(comparator, got, _rows(self.run.got, picked))


def _rows(tensors: Tensors, picked: list[int]) -> Tensors:
    return {name: value[picked] for name, value in tensors.items()}
