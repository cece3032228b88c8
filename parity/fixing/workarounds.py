"""Trying small edits where TensorRT refuses a graph, or computes it wrongly."""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import takewhile

from onnx import NodeProto

from parity.checking.locating.bisection import fewest
from parity.checking.locating.suspects import suspects
from parity.fixing.attempts import Attempt, Attempts
from parity.fixing.conversions import Change
from parity.numerics.onnx.kinds import MOVEMENT
from parity.numerics.onnx.network import node_name
from parity.numerics.onnx.rewrites import BARRIERS, FORMS, Rewrite

_FEW_NODES = 24
"""So many are all suspect. In a larger graph, the fault is located first."""
_CHECKS, _QUICK_CHECKS, _SECONDS = 12, 48, 90


class Workarounds:
    """Each kind of edit is tried on all suspects at once. One that helps is then cut down."""

    def __init__(self, attempts: Attempts) -> None:
        self._attempts, self._source = attempts, attempts.source
        self._end = time.monotonic() + _SECONDS
        self._first = len(attempts.made)

    def _go_on(self) -> bool:
        most = _QUICK_CHECKS if time.monotonic() < self._end else _CHECKS
        return len(self._attempts.made) - self._first < most

    def around(self, failed: Attempt) -> Attempt:
        """The attempt that passes, or else the one that got furthest."""
        attempt, steps = failed, 0
        while attempt.miscompiled and (further := self._further(attempt)):
            attempt, steps = further, steps + 1
        if attempt.passed and steps > 1:  # an early edit may only have seemed to help
            return self._least(failed, attempt.changes[len(failed.changes) :]) or attempt
        return attempt

    def _further(self, failed: Attempt) -> Attempt | None:
        for edits in takewhile(lambda _: self._go_on(), self._edits(failed)):
            if attempt := self._least(failed, edits):
                return attempt
        return None

    def _least(self, failed: Attempt, edits: Sequence[Change]) -> Attempt | None:
        """With as few of the edits as help as much as all. None if those do not help."""
        check = self._attempts.check
        whole = check([*failed.changes, *edits])
        if whole is None or not (whole.passed or whole.progress > failed.progress):
            return None
        best = whole
        parts = [(index, name) for index, edit in enumerate(edits) for name in edit.nodes]

        def enough(some: list[tuple[int, str]]) -> bool:
            nonlocal best
            if len(some) == len(parts) or not self._go_on():
                return len(some) == len(parts)
            kept = (
                replace(edit, nodes=(*(name for name in edit.nodes if (index, name) in some),))
                for index, edit in enumerate(edits)
            )
            own = check([*failed.changes, *(edit for edit in kept if edit.nodes)])
            if own and (own.passed or (not whole.passed and own.progress >= whole.progress)):
                best = min(best, own, key=lambda a: sum(len(c.nodes) for c in a.changes))
                return True
            return False

        fewest(parts, enough, self._go_on)
        return best

    def _edits(self, failed: Attempt) -> Iterator[list[Change]]:
        """One kind of op in another form, then several, then a precision, then barriers."""
        nodes, few = self._suspects(failed)
        refused = failed.result.stage == "build"
        reason = "the builder refuses it" if refused else "the engine is wrong there"
        done = {(name, bool(change.rewrite)) for change in failed.changes for name in change.nodes}
        free = [node for node in nodes if (node_name(node), True) not in done]

        def edit(rewrite: Rewrite, among: Sequence[NodeProto]) -> list[Change]:
            names = [node_name(node) for node in among if rewrite.form(self._source, node)]
            return [Change((*names,), rewrite.words, reason, rewrite)] if names else []

        yield from filter(None, (edit(rewrite, free) for rewrite in FORMS))
        several: list[Change] = []
        for rewrite in FORMS:
            taken = {name for change in several for name in change.nodes}
            several += edit(rewrite, [node for node in free if node_name(node) not in taken])
        if several[1:]:
            yield several
        computing = [node for node in nodes if node.op_type not in MOVEMENT]
        names = [node_name(node) for node in computing if (node_name(node), False) not in done]
        if few and names and (conversion := self._attempts.conversion):
            kept = Change((*names,), conversion.action, reason)
            yield [kept]
            if len(nodes) == len(self._live):  # then nothing of the precision was left
                yield from ([replace(kept, nodes=(name,))] for name in names)
        if few:
            yield from filter(None, (edit(rewrite, free) for rewrite in BARRIERS))

    @property
    def _live(self) -> list[NodeProto]:
        return [*filter(self._source.network.is_live, self._source.network.nodes)]

    def _suspects(self, failed: Attempt) -> tuple[list[NodeProto], bool]:
        """The source's nodes behind the failure, or else all. With whether those are few."""
        live, found = self._live, suspects(failed.network, failed.result.blocks, None)
        if not found and len(live) > _FEW_NODES:
            # A builder stops at its first refusal, so helping one node of a kind may not show.
            ops = {node.op_type for node in self._attempts.located(failed)}
            found = [node for node in live if node.op_type in ops]
        names = [f"{node_name(node)}/" for node in found]  # a conversion adds to some names
        own = [n for n in live if any(name.startswith(f"{node_name(n)}/") for name in names)]
        return own or live, bool(own) or len(live) <= _FEW_NODES
