"""xdist's default scheduler, with the items of cases in a better order.

Importing a framework and exporting a model are slow, and each worker has to do both for itself. So
a worker finishes the items of one model, and then takes another model of the same framework.
Others help with a model whose items are slow, since it would outlast the run.
"""

from __future__ import annotations

import time
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

from xdist import scheduler

from parity.plugin.recorder import item_id

_AHEAD = 2  # a worker starts an item only once it knows the next, and each may take a minute
_WORTH_HELPING = 60  # seconds for one item, beside which loading its model again is little


class _Group(NamedTuple):
    """Items that share a native model and its export."""

    case: str
    framework: str


class Agenda:
    """The items of one run, by their positions in the collection."""

    def __init__(self, groups: Sequence[_Group], twins: Sequence[Hashable]) -> None:
        self._groups = groups
        self._twins = twins
        """Equal for items that differ only in the framework, and so need the same kernels."""
        self._first_dealt: dict[Hashable, int] = {}
        self._latest: dict[Hashable, _Group] = {}
        self._warm: dict[str, set[Hashable]] = defaultdict(set)
        self._begun: set[_Group] = set()
        self._seconds: dict[str, float] = {}
        """For each case that has been begun, its longest item so far."""

    @classmethod
    def of(cls, ids: Sequence[str]) -> Agenda | None:
        """None unless every one of these node ids is an item of a case."""
        found = [match for text in ids if (match := item_id(text))]
        if not found or len(found) < len(ids):
            return None
        groups = [_Group(*match) for match in found]
        pairs = zip(ids, groups, strict=True)
        return cls(groups, [text.replace(f"::{own.framework}-", "::") for text, own in pairs])

    def took(self, item: int, seconds: float) -> None:
        """Note that an item has taken at least this long."""
        case = self._groups[item].case
        self._seconds[case] = max(self._seconds[case], seconds)

    def take(self, worker: Hashable, pending: Sequence[int]) -> int:
        """One of the pending items, from the worker's own model as long as that has any."""
        group = self._latest.get(worker)
        if not any(self._groups[item] == group for item in pending):
            group = self._latest[worker] = self._next_group(worker, pending)
            self._begun.add(group)
            self._warm[group.framework].add(worker)
            self._seconds.setdefault(group.case, 0.0)
        own = (item for item in pending if self._groups[item] == group)
        # Not what a twin has just begun, since that will leave its kernels.
        item = min(own, key=lambda item: self._first_dealt.get(self._twins[item], -1))
        self._first_dealt.setdefault(self._twins[item], len(self._first_dealt))
        return item

    def _next_group(self, worker: Hashable, pending: Sequence[int]) -> _Group:
        left = Counter(self._groups[item] for item in pending)
        work = Counter(group.framework for group in left.elements())
        need = {
            name: float("inf") if worker in self._warm[name] else n / (len(self._warm[name]) + 1)
            for name, n in work.items()
        }

        untouched = {self._groups[i] for i in pending if self._twins[i] not in self._first_dealt}

        def merit(group: _Group) -> tuple[float, ...]:
            slowest = self._seconds.get(group.case, 0.0)
            return (
                slowest > _WORTH_HELPING and group in untouched,
                group not in self._begun,  # a second worker would load the model again
                need[group.framework],  # one that it has imported, or the one most short of workers
                group.case not in self._seconds,  # so that a slow case is known early
                slowest * left[group],
                left[group],
            )

        return max(left, key=merit)


class LoadScheduling(scheduler.LoadScheduling):  # type: ignore[misc]
    """The same as its base for a run that holds any other test, down to the name that -v prints."""

    collection: list[str] | None

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._agenda: Agenda | None = None
        self._since: dict[object, float] = {}
        """When each worker began the item that it is at."""

    def schedule(self) -> None:
        first, *others = self.node2collection.values()
        if self.collection is None and all(other == first for other in others):
            self._agenda = Agenda.of(first)
            if self._agenda:
                self.collection, self.pending[:] = first, range(len(first))
                for node in self.nodes:  # so that each has something if there are few items
                    self._fill(node, 1)
        super().schedule()

    def check_schedule(self, node: Any, duration: float = 0) -> None:
        if self._agenda and self.pending:
            self._fill(node, _AHEAD)
        else:
            super().check_schedule(node, duration)

    def mark_test_complete(self, node: Any, item_index: int, duration: float = 0) -> None:
        if self._agenda:
            now = time.monotonic()
            for other, items in self.node2pending.items():
                if items:
                    self._agenda.took(items[0], now - self._since[other])
            self._since[node] = now
        super().mark_test_complete(node, item_index, duration)

    def _fill(self, node: Any, count: int) -> None:
        """Send items until the worker has so many."""
        assert self._agenda is not None
        self._since.setdefault(node, time.monotonic())
        while self.pending and len(self.node2pending[node]) < count and not node.shutting_down:
            item = self._agenda.take(node, self.pending)
            self.pending.remove(item)
            self.node2pending[node].append(item)
            node.send_runtest_some([item])
