"""Changing a model until a check of the changed graph passes."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from onnx import NodeProto

from parity.arrays import digest
from parity.case.item import Item
from parity.checking.checker import Checker
from parity.checking.comparator import Comparator
from parity.checking.locating.keep_fp32 import MARGINS
from parity.errors import InputError
from parity.fixing.conversions import Change, Conversion, Quantising, Typing
from parity.fixing.search import Sample, Search
from parity.numerics.onnx import quantise
from parity.numerics.onnx.calibration import calibrate
from parity.numerics.onnx.interpreter import Interpreter
from parity.numerics.onnx.network import Network, node_name
from parity.numerics.onnx.origins import kept_nodes
from parity.numerics.onnx.rewrites import REWRITES, can_rewrite, rewritten
from parity.numerics.onnx.widening import wide_nodes, widened
from parity.precisions import PRECISIONS, QUANTISED
from parity.results.result import Result
from parity.sampling.draws import Draw
from parity.sampling.planner import Planner

_FIRST_SAMPLES = 2
_MOST_CHECKS = 12


@dataclass(frozen=True)
class Attempt:
    """A changed graph, and what a check made of it."""

    network: Network
    changes: Sequence[Change]
    result: Result

    @property
    def passed(self) -> bool:
        """Whether an engine passed. Without a GPU, neither builder nor emulation may object."""
        result = self.result
        if result.predictions:
            return result.verdict in ("built", "skipped") and not result.predictions[0].problem
        return result.verdict in ("pass", "built")

    @property
    def depth(self) -> int:
        """How far the check came: past the build, and through how many blocks."""
        blocks = self.result.blocks
        return -1 if self.result.stage == "build" else len(blocks.judged) if blocks else 0


@dataclass
class Repair:
    """The repair of one item's model. Its candidates are written into ``folder``."""

    checker: Checker
    item: Item
    folder: Path
    searched: list[str] = field(default_factory=list)
    """The draws that the search has used."""

    def __post_init__(self) -> None:
        self._opened = self.checker.model_source(self.item)  # which keeps its files in being
        self.item = replace(self.item, case=self._opened.case)
        self._case, self._precision = self.item.case, self.item.precision
        self._planner = Planner(self.item, self.checker.settings)
        self._model = self._opened.model(self._planner, Draw(self._case.example))
        self._export, self._given = self._model.export, self._model.interpreter
        own = self._given.network.precision
        if own not in ("fp32", self._precision):
            raise InputError(f"the model is in {own} already, so it can be repaired only at {own}")
        self._kept = [*kept_nodes(self._given.network, self.item.builder.keep_fp32)]
        self._source = self._given
        if PRECISIONS[own].narrow:
            self._kept += wide_nodes(self._given.network)
            self._source = self._graph(widened(self._given.network))
        self._search = Search(self._case, self._source, self._precision, self.checker.step)
        self._samples: list[Sample] = []
        self._checks = 0

    @property
    def given(self) -> Network:
        """The graph whose nodes the changes name."""
        return self._source.network

    def run(self) -> Attempt | None:
        """The attempt that passed, or else the last. None if no nodes help even in emulation."""
        draws = self._distinct()
        spread = len(draws) if self._case.metrics else _FIRST_SAMPLES
        for draw in draws[::2][: min(spread, max(len(draws) // 2, 1))]:
            self._learn(draw)
        attempt = None
        for margin in MARGINS:
            changes: list[Change] | None = []
            if self._conversion:
                changes = self._search.changes(self._conversion, self._samples, self._kept, margin)
            if changes is None:
                break
            if attempt is None or changes != attempt.changes:
                attempt = self._attempt(changes)
                if attempt and not attempt.passed and attempt.result.stage in ("build", "engine"):
                    attempt = self._worked_round(attempt)
            if attempt is None or attempt.passed or attempt.result.stage in ("build", "native"):
                break
            failure = attempt.result.failure
            if (
                failure
                and failure.first_draw not in self.searched
                and draws[len(self.searched) + 1 :]
            ):
                self._learn(Draw.parse(failure.first_draw, self._case.vary))
        return attempt

    def _distinct(self) -> list[Draw]:
        """The draws of a check, without those that repeat the inputs of another."""
        found: dict[str, Draw] = {}
        for draw in self._planner.draws():
            found.setdefault(digest(self._model.feeds(draw)), draw)
        return [*found.values()]

    def _learn(self, draw: Draw) -> None:
        model = self.checker.model_source(self.item).model(self._planner, draw)
        feeds, config = model.feeds(draw), self.checker.settings.config
        overrides = (config.tolerances, self._case.tolerances)
        comparator = Comparator(
            feeds, self._export.outputs, overrides, self._case.compare, export=self._export
        )
        self._samples.append(Sample(comparator, model.native(draw, feeds)))
        self.searched.append(str(draw))

    def _graph(self, network: Network) -> Interpreter:
        return Interpreter(network, threads=self._given.threads)

    @cached_property
    def _conversion(self) -> Conversion | None:
        return self._converting(self._source)

    def _converting(self, source: Interpreter) -> Conversion | None:
        precision, how = self._precision, self._case.calibration
        if PRECISIONS[precision].narrow:
            return Typing(source, precision)
        if precision not in QUANTISED:
            return None
        if source.network.precision != precision:
            self.checker.step("calibrating")
            batches = [self._export.feeds(batch) for batch in self._model.samples()]
            names = quantise.activations(source)
            ranges = calibrate(source, names, batches, method=how.method, percentile=how.percentile)
            source = self._graph(quantise.quantise(source, precision, ranges))
        return Quantising(source, precision)

    def _attempt(self, changes: Sequence[Change]) -> Attempt | None:
        """None if nothing of the precision would be left."""
        network = self._changed(changes)
        if self._conversion and network.precision != self._precision:
            return None
        self._checks += 1
        network.save(path := self.folder / f"attempt{self._checks}.onnx")
        assert self._case.model is not None
        names = {**self._export.inputs, **self._export.outputs}
        model = self._case.model.model_copy(update={"onnx": str(path), "rename": names})
        builder = self._case.builder.model_copy(update={"keep_fp32": ()})
        item = replace(self.item, case=self._case.changed(model=model, builder=builder))
        return Attempt(network, changes, self.checker.check(item))

    def _changed(self, changes: Sequence[Change]) -> Network:
        conversion = self._conversion
        kept = [c for c in changes if conversion and c.action == conversion.action]
        keep = {*self._kept, *(name for change in kept for name in change.nodes)}
        network = self._source.network
        if others := {name for change in changes if change not in kept for name in change.nodes}:
            network = rewritten(self._source, others)
            parts = tuple(f"{name}/" for name in others & keep)
            keep |= {node.name for node in network.nodes if node.name.startswith(parts)}
            conversion = self._converting(self._graph(network))
        return conversion.network(keep) if conversion else network.pruned()

    def _worked_round(self, failed: Attempt) -> Attempt:
        """Try small edits where the engine is wrong. One is kept if the check then gets further."""
        for change in self._edits(failed):
            if self._checks >= _MOST_CHECKS:
                break
            attempt = self._attempt([*failed.changes, change])
            if attempt and attempt.passed:
                return attempt
            if attempt and attempt.depth > failed.depth:
                return self._worked_round(attempt)
        return failed

    def _edits(self, failed: Attempt) -> Iterator[Change]:
        """The least first: one kind of op in another form, then single nodes kept, then all."""
        done = {(name, change.action) for change in failed.changes for name in change.nodes}
        suspects, located = self._suspects(failed)
        reason = "the engine is wrong there" if failed.depth >= 0 else "the builder refuses it"
        for op in dict.fromkeys(node.op_type for node in suspects if node.op_type in REWRITES):
            own = [n for n in suspects if n.op_type == op and can_rewrite(self._source, n)]
            if own and (node_name(own[0]), REWRITES[op].words) not in done:
                yield Change((*map(node_name, own),), REWRITES[op].words, reason)
        if self._conversion and located:
            action = self._conversion.action
            names = [node_name(n) for n in suspects if (node_name(n), action) not in done]
            singles = [(name,) for name in names] if len(names) <= _MOST_CHECKS // 2 else []
            for nodes in dict.fromkeys([*singles, (*names,)]) if names else ():
                yield Change(nodes, action, reason)

    def _suspects(self, failed: Attempt) -> tuple[list[NodeProto], bool]:
        """The nodes of the wrong block or layer, or else all. With whether those are few."""
        result, names = failed.result, set[str]()
        blocks = result.blocks.judged if result.blocks else ()
        if blocks and (blocks[-1].used is None or blocks[-1].used > 1):
            cuts = {block.tensor for block in blocks[:-1]}
            names = {*map(node_name, failed.network.needed_for(blocks[-1].tensor, cuts))}
        elif location := result.failure and result.failure.location:
            layers = location.subgraph.layers if location.subgraph else [location.layer]
            names = {layer.name for layer in layers if layer}
        network = self._source.network
        live = [node for node in network.nodes if network.is_live(node)]
        own = [node for node in live if node_name(node) in names]
        return own or live, bool(own) or len(live) <= _MOST_CHECKS // 2
