"""Judging a deep model block by block.

Rounding piles up through a network until it hides a fault in one layer. So each block is judged on
the input that the engine itself gave it, which makes it a small graph with little noise.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from parity.arrays import Tensors, digest
from parity.checking import blame
from parity.checking.comparator import Compared
from parity.checking.execution import Run
from parity.errors import EmulationError
from parity.numerics.compare import compare
from parity.numerics.limits import unsaturated
from parity.numerics.onnx.blocks import block_nodes
from parity.numerics.onnx.interpreter import Interpreter, is_float
from parity.numerics.onnx.kinds import JUMPS, MOVEMENT, QUANTISERS
from parity.numerics.onnx.network import node_name, writes
from parity.numerics.onnx.noise import Emulation
from parity.numerics.tolerances import Bounds, Tolerance
from parity.precisions import PRECISIONS, Precision
from parity.results.blocks import Block, Blocks
from parity.results.cause import Cause
from parity.results.outcome import Outcome

_UNBOUNDED = Bounds(cosine=0)  # a ceiling limits what a whole model may lose, not one block
_NODES_NAMED = 8


def by_block(run: Run, outcome: Outcome, precision: Precision) -> Outcome:
    """What the engine's inner tensors add to the ``outcome`` of comparing its outputs."""
    if not run.inner:
        return replace(outcome, blocks=Blocks(unseen=run.no_inner)) if run.no_inner else outcome
    comparator, build = run.comparator, run.build
    exposed = comparator.renamed(run.inner)
    identical = digest(exposed) == digest({name: run.got.get(name) for name in exposed})
    judge = BlockJudge(
        build.expected, precision, comparator.tolerance(precision), build.sums_in_fp32
    )
    judged, wrong = [], None
    for block, found in judge.blocks({**comparator.feeds, **run.inner}, _outputs_apart(run)):
        judged.append(block)
        if not found.agrees:
            wrong = blame.mismatch("engine", _cause(block, identical), found)
            break
    blocks = Blocks(judged=(*judged,), identical=identical if build.target else None)
    if wrong and outcome.failed:
        outcome = outcome.noting(f"the first block that is wrong {_described(judged[-1])}")
    elif wrong:
        outcome = replace(wrong, metrics={**outcome.metrics, **wrong.metrics})
    elif not identical and not outcome.failed:
        held = comparator.within(run.got, exposed, build.expected, precision)
        if not held.agrees:
            outcome = blame.mismatch("engine", Cause(kind="exposing hides"), held)
    return replace(outcome, blocks=blocks)


def _outputs_apart(run: Run) -> set[str]:
    """The outputs that have rules of their own, which hold for the whole model only."""
    return {run.comparator.names[name] for name in run.comparator.rules}


def _described(block: Block) -> str:
    nodes = ", ".join(block.nodes) + ", ..." * (block.size > len(block.nodes))
    return f"ends in {block.tensor!r}, and has the nodes {nodes}"


def _cause(block: Block, identical: bool) -> Cause:
    other = "" if identical else "; this is in the engine with its blocks exposed"
    return Cause(kind="block differs", detail=_described(block) + other)


@dataclass(frozen=True)
class BlockJudge:
    """Compares the tensors of one graph with what their blocks should give."""

    graph: Interpreter
    precision: Precision
    row: Tolerance
    sums_in_fp32: bool

    def blocks(
        self, tensors: Tensors, apart: Collection[str] = ()
    ) -> Iterator[tuple[Block, Compared]]:
        """Judge the block of each of the engine's ``tensors``, in the order of the graph.

        ``tensors`` also has the graph's inputs. Those that are ``apart`` only feed other blocks.
        """
        for node in self.graph.network.nodes:
            for name in writes(node):
                wanted = name in tensors and name not in apart
                if wanted and (found := self.block(name, tensors)):
                    yield found

    def block(self, name: str, tensors: Tensors) -> tuple[Block, Compared] | None:
        """None if rounding may change the block's result altogether, so that it tells nothing."""
        nodes = block_nodes(self.graph.network, name, tensors)
        if not nodes or not is_float(tensors[name]) or any(n.op_type in JUMPS for n in nodes):
            return None
        part = self.graph.part(name, tensors)
        feeds = {key: tensors[key] for key in part.network.inputs}
        noise = Emulation(part, feeds, self.precision, sums_in_fp32=self.sums_in_fp32)
        try:
            found = self._compared(name, tensors[name], feeds, noise)
            if not found.agrees and noise.overflow_matters():
                return None  # whether that harms the outputs is judged there
        except EmulationError:
            return None
        named = [n for n in nodes if n.op_type not in MOVEMENT | QUANTISERS] or nodes
        metrics = found.metrics.get(name)
        block = Block(
            tensor=name,
            nodes=tuple(f"{node_name(n)!r} ({n.op_type})" for n in named[:_NODES_NAMED]),
            size=len(named),
            error=metrics and metrics.relative_l2,
            allowed=metrics and metrics.allowed,
            used=metrics and metrics.used,
        )
        return block, found

    def _compared(
        self, name: str, got: np.ndarray, feeds: Mapping[str, np.ndarray], noise: Emulation
    ) -> Compared:
        want = noise.outputs
        if PRECISIONS[self.precision].storage.largest < np.finfo(np.float32).max / 2:
            got = unsaturated(got, want[name])
        row = self.row
        if row.noise is not None:
            row = row.model_copy(update={"ceiling": _UNBOUNDED})
        skips = [value for value in feeds.values() if is_float(value) and value.shape == got.shape]
        found = compare({name: got}, want, row, noise, skips=skips)
        return Compared(found.metrics, found.mismatch, {name: got}, want)
