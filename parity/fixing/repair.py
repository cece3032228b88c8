"""Changing a model until a check of the changed graph passes."""

from __future__ import annotations

import time
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path

from parity.case.item import Item
from parity.case.samples import given_samples
from parity.checking.checker import Checker
from parity.checking.execution import Run, export_to_onnx, run_natively
from parity.checking.locating.keeping import MARGINS, Sample, Search
from parity.checking.pipeline import Route
from parity.errors import UnsupportedError
from parity.fixing.attempts import Attempt, Attempts
from parity.fixing.conversions import Change
from parity.fixing.workarounds import Workarounds
from parity.numerics.onnx.network import Network
from parity.numerics.tasks import Tally
from parity.numerics.tasks.labels import sample_keys
from parity.sampling.draws import Draw
from parity.targets.emulator import Emulator

_FIRST_SAMPLES = 4
_SAMPLE_BYTES = 256 << 20
_PRUNING_SECONDS = 90
_LEAST_SCALE = 0.25
_METRIC_MARGINS = (MARGINS[0], *MARGINS)
"""A choice flatters the samples that it was made on. After a miss, the search has them all."""


class Repair:
    """The repair of one item's model. Its candidates are written into ``folder``."""

    def __init__(self, checker: Checker, item: Item, folder: Path) -> None:
        self._checker = checker
        self._opened = checker.model_source(item)  # which keeps its files in being
        self.item = item = replace(item, case=self._opened.case)
        emulator = Emulator(checker.pool.threads)
        self._route = Route(item, checker.settings, emulator, checker.pool, folder)
        first = self._run(Draw(item.case.example))
        self._attempts = Attempts(checker, item, first, folder)
        distinct: dict[tuple[str, ...], Draw] = {}
        for draw in self._route.planner.draws():
            distinct.setdefault((*sample_keys(first.model.feeds(draw)),), draw)
        self._draws = [*distinct.values()]
        """Those of a check, without the ones that repeat the inputs of another."""
        self._rows = [*distinct]
        self._searched: list[Draw] = []

    @property
    def given(self) -> Network:
        """The graph whose nodes the changes name."""
        return self._attempts.source.network

    @property
    def kept(self) -> Change | None:
        """The nodes that the user, or the model's own types, keep out of the precision."""
        nodes, conversion = self._attempts.kept, self._attempts.conversion
        if not (nodes and conversion):
            return None
        return Change((*nodes,), conversion.action, "the options or the model's types say so")

    @property
    def checks(self) -> int:
        """How many changed graphs have been checked."""
        return len(self._attempts.made)

    def fresh(self, final: Attempt) -> int:
        """How many of its inputs have no sample that the emulation or another attempt has seen."""
        others = max((own.inputs for own in self._attempts.made if own is not final), default=0)
        searched = self._search.samples if self._search else ()
        used = [*self._rows[:others], *(sample_keys(own.comparator.inputs) for own in searched)]
        return sum(map(set().union(*used).isdisjoint, self._rows[: final.inputs]))

    def run(self) -> Attempt | None:
        """The attempt that passed, or else the last. None if no nodes help even in emulation."""
        half = self._draws[::2][: max(len(self._draws) // 2, 1)]
        self._learn(half if self.item.case.metrics else half[:_FIRST_SAMPLES])
        attempt, scale, edits = None, 1.0, list[Change]()
        for margin in _METRIC_MARGINS if self.item.case.metrics else MARGINS:
            if (changes := self._changes(margin * scale)) is None:
                break
            earlier = len(self._attempts.made)
            attempt = self._attempts.check([*changes, *edits]) or attempt
            if attempt is None or len(self._attempts.made) == earlier:
                continue
            attempt = Workarounds(self._attempts).around(attempt)
            edits = [*attempt.changes[len(changes) :]]
            if attempt.passed or attempt.result.stage in (None, "build", "native", "export"):
                break
            scale = self._learn_from(attempt)
        return attempt

    @cached_property
    def _search(self) -> Search | None:
        case, attempts = self.item.case, self._attempts
        if (conversion := attempts.conversion) is None:
            return None
        search = Search(attempts.build, conversion.run, attempts.kept, self._checker.step)
        search.tally = Tally(case.metrics, case.folder, partial(given_samples, case))
        search.by_block = bool(attempts.build.cuts)
        return search

    def _run(self, draw: Draw) -> Run:
        model = self._checker.model_source(self.item).model(self._route.planner, draw)
        run = self._route.run(model, draw).execute([run_natively, export_to_onnx])
        if run.error:
            raise run.error
        return run

    def _learn(self, draws: Iterable[Draw]) -> None:
        """Give the search these inputs too, until they take too much memory."""
        if (search := self._search) is None:
            return
        for draw in (draw for draw in draws if draw not in self._searched):
            try:
                run = self._run(draw)
            except UnsupportedError:  # the model refuses these sizes
                continue
            search.samples.append(Sample(run.comparator, run.native))
            self._searched.append(draw)
            held = (side for own in search.samples for side in (own.comparator.feeds, own.want))
            if sum(value.nbytes for side in held for value in side.values()) > _SAMPLE_BYTES:
                break

    def _learn_from(self, failed: Attempt) -> float:
        """Take in what failed. Returns what to multiply the next margin by."""
        result, search = failed.result, self._search
        if search is None or result.failure is None:
            return 1.0
        if result.cause and result.cause.kind == "metric":
            self._learn(self._draws)
        else:
            self._learn([Draw.parse(result.failure.first_draw, self.item.case.vary)])
        if result.stage != "convert" or result.predictions:
            return 1.0
        kept = [name for change in failed.changes if not change.rewrite for name in change.nodes]
        shares = [search.share_of(result.metrics.values()), *(s.used for s in result.scores)]
        return max(search.optimism(kept, max(shares)), _LEAST_SCALE)

    def _changes(self, goal: float) -> Sequence[Change] | None:
        """What to keep, so that the emulation uses no more than ``goal`` of any limit."""
        search, conversion = self._search, self._attempts.conversion
        if search is None or conversion is None or search.used(goal=goal) <= goal:
            return []
        self._checker.step(f"emulating {self.item.precision} node by node")
        # The first has failed last. Overflow differs from input to input, and int8's harm hardly.
        most = 1 if search.build.quantised else _FIRST_SAMPLES
        batches = [sample.comparator.feeds for sample in search.samples[:most]]
        ranked: dict[tuple[str, ...], Change] = {}
        for change in conversion.candidates(batches):
            ranked.setdefault(change.nodes, change)
        end = time.monotonic() + _PRUNING_SECONDS
        found = search.fewest([*ranked], goal, lambda: time.monotonic() < end)
        return None if found is None else [own for own in ranked.values() if own.nodes in found]
