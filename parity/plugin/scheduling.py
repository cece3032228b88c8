"""xdist's default scheduler, with the items of cases in a better order."""

from __future__ import annotations

import time
from typing import Any

from xdist import scheduler

from parity.plugin.agenda import Agenda

_AHEAD = 2  # a worker starts an item only once it knows the next, and each may take a minute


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
