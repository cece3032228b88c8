"""Comparing an engine's inner tensors with what each block should make of its own inputs."""

from __future__ import annotations

import copy
from collections import defaultdict, deque
from collections.abc import Callable, Collection, Generator, Hashable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

from parity.arrays import Tensors
from parity.checking.comparator import Compared
from parity.errors import EmulationError
from parity.formats import FP32
from parity.numerics.compare import compare
from parity.numerics.limits import signed_error, unsaturated
from parity.numerics.metrics import ratio, rms
from parity.numerics.onnx.blocks import block_nodes
from parity.numerics.onnx.interpreter import Interpreter, is_float
from parity.numerics.onnx.kinds import JUMPS, MOVEMENT, PRODUCTS, QUANTISERS
from parity.numerics.onnx.network import node_name, writes
from parity.numerics.onnx.noise import Emulation
from parity.numerics.onnx.origins import origin
from parity.numerics.tolerances import Bounds, Tolerance
from parity.precisions import PRECISIONS, Precision
from parity.results.blocks import Block

_T = TypeVar("_T")

UNBOUNDED = Bounds(cosine=0)
_NODES_NAMED = 8
# The outputs of the blocks that are being judged hold so many values, or this share of all blocks'.
_VALUES_AT_ONCE, _SHARE_AT_ONCE = 8_000_000, 1 / 6

# A block shows that it sums in float32 if its error is within this multiple of what that explains,
# while narrow sums would explain so many times as much.
_EXPLAINED, _TELLING = 1.2, 2.5


@dataclass(frozen=True)
class BlockJudge:
    """For one graph at one precision. ``tensors`` are the engine's, with the graph's inputs."""

    graph: Interpreter
    precision: Precision
    row: Tolerance

    def until_wrong(
        self, tensors: Tensors, apart: Collection[str] = ()
    ) -> tuple[list[Block], Compared | None]:
        """The blocks in the graph's order up to the first that is wrong, and how that one differs.

        The tensors that are ``apart`` only feed other blocks.
        """
        written = (name for node in self.graph.network.nodes for name in writes(node))
        names, judged = [name for name in written if name in tensors and name not in apart], []
        work = partial(BlockJudge.block, tensors=tensors)
        with closing(self._side_by_side(work, names, tensors)) as blocks:
            for block, compared in filter(None, blocks):
                judged.append(block)
                if not compared.agrees:
                    return judged, compared
        for index in self._coarser_than_their_like(judged, tensors):
            found = self.block(judged[index].tensor, tensors, sums_in_fp32=True)
            if found and not found[1].agrees:
                return [*judged[:index], found[0]], found[1]
        return judged, None

    def _side_by_side(
        self, work: Callable[[BlockJudge, str], _T], names: list[str], tensors: Tensors
    ) -> Generator[_T, None, None]:
        """The work on each block in turn. For a costly model, as many at once as memory allows."""
        room = max(_VALUES_AT_ONCE, _SHARE_AT_ONCE * sum(v.size for v in tensors.values()))
        total = sum(tensors[name].size for name in names)
        threads = min(self.graph.threads, len(names), int(room * len(names) / max(total, 1)))
        if threads < 2 or not self.graph.is_costly(tensors):
            yield from (work(self, name) for name in names)
            return
        graph = copy.copy(self.graph)
        graph.threads //= threads
        judge, pool = replace(self, graph=graph), ThreadPoolExecutor(threads)
        begun: deque[Future[_T]] = deque()
        sizes: dict[Future[_T], int] = {}
        try:
            for name in names:
                while sizes and sum(sizes.values()) + tensors[name].size > room:
                    busy = wait(sizes, return_when=FIRST_COMPLETED).not_done
                    sizes = {own: sizes[own] for own in busy}
                while begun and begun[0].done():
                    yield begun.popleft().result()
                begun.append(pool.submit(work, judge, name))
                sizes[begun[-1]] = tensors[name].size
            while begun:
                yield begun.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)

    def block(
        self, name: str, tensors: Tensors, *, sums_in_fp32: bool = False
    ) -> tuple[Block, Compared] | None:
        """None if rounding may change the block's result altogether, so that it tells nothing."""
        nodes, got = block_nodes(self.graph.network, name, tensors), tensors[name]
        if not nodes or not is_float(got) or any(node.op_type in JUMPS for node in nodes):
            return None
        noise, feeds = self._emulation(name, tensors, sums_in_fp32)
        # A ceiling limits what the whole model may lose, not one block.
        row = self.row.model_copy(update={"ceiling": UNBOUNDED} if self.row.noise else {})
        skips = [value for value in feeds.values() if is_float(value) and value.shape == got.shape]
        try:
            want = noise.outputs
            got = unsaturated(got, want[name])
            found = compare({name: got}, want, row, noise, skips=skips)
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
            origin=origin(named),
            error=metrics.relative_l2 if metrics else None,
            allowed=metrics.allowed if metrics else None,
            used=metrics.used if metrics else None,
        )
        return block, Compared(found.metrics, found.mismatch, {name: got}, want)

    def _emulation(
        self, name: str, tensors: Tensors, sums_in_fp32: bool
    ) -> tuple[Emulation, Tensors]:
        part = self.graph.part(name, tensors)
        feeds = {key: tensors[key] for key in part.network.inputs}
        return Emulation(part, feeds, self.precision, sums_in_fp32=sums_in_fp32), feeds

    def _coarser_than_their_like(self, judged: list[Block], tensors: Tensors) -> list[int]:
        """The blocks that float32 sums do not explain, although they do so for all of their like.

        An engine may sum in fp16 or in float32, and does not always tell which. But blocks with the
        same ops and shapes get the same kernel.
        """
        spec = PRECISIONS[self.precision]
        if not (spec.narrow and spec.accumulator != FP32 and self.row.noise_rms):
            return []
        alike: dict[Hashable, list[int]] = defaultdict(list)
        for index, block in enumerate(judged):
            if block.allowed and (kernel := self._kernel(block.tensor, tensors)):
                alike[kernel].append(index)
        ranked = (sorted(own, key=lambda i: -_share(judged[i])) for own in alike.values())
        groups = {judged[group[0]].tensor: group for group in ranked if len(group) > 2}

        def coarser(judge: BlockJudge, worst: str) -> bool:
            explained = (judge._sums_in_fp32(judged[index], tensors) for index in groups[worst])
            return not next(explained) and all(explained)

        found = self._side_by_side(coarser, [*groups], tensors)
        return sorted(group[0] for group, odd in zip(groups.values(), found, strict=True) if odd)

    def _kernel(self, name: str, tensors: Tensors) -> Hashable:
        """What decides the kernel of a block's products. None if it has none."""
        nodes = block_nodes(self.graph.network, name, tensors)
        known = {**self.graph.constants, **tensors}
        operands = (known.get(key) for n in nodes if n.op_type in PRODUCTS for key in n.input[:2])
        if not (shapes := tuple(value is not None and value.shape for value in operands)):
            return None
        return shapes, tensors[name].shape, tuple(node.op_type for node in nodes)

    def _sums_in_fp32(self, block: Block, tensors: Tensors) -> bool:
        spread = self._emulation(block.tensor, tensors, True)[0].spread(block.tensor, 2)
        noise = max((rms(signed_error(run, spread.plain)) for run in spread.runs), default=0.0)
        noise = ratio(noise, rms(spread.plain))
        narrow = (block.allowed or 0.0) / (self.row.noise_rms or 1.0)
        return (block.error or 0.0) <= _EXPLAINED * noise and _TELLING * noise <= narrow


def _share(block: Block) -> float:
    return ratio(block.error or 0.0, block.allowed or 0.0)
