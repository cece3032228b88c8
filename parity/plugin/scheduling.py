"""xdist's default scheduler, with the items of cases in a better order."""

from __future__ import annotations

import time
from typing import Any

from xdist import scheduler

from parity.plugin.agenda import Agenda


class LoadScheduling(scheduler.LoadScheduling):  # type: ignore[misc]
    """The same as its base for a run that holds any other test, down to the name that -v prints."""

    maxschedchunk: int | None

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._agenda: Agenda | None = None
        self._since: dict[object, float] = {}
        """When each worker began the item that it is at."""

    def schedule(self) -> None:
        if self.collection is None:
            self._agenda = Agenda.of(next(iter(self.node2collection.values())))
            if self._agenda and self.maxschedchunk is None:
                self.maxschedchunk = 1  # an item may take a minute, and its neighbours too
        super().schedule()

    def mark_test_complete(self, node: Any, item_index: int, duration: float = 0) -> None:
        if self._agenda:
            now = time.monotonic()
            for other, items in self.node2pending.items():
                if items:
                    self._agenda.took(items[0], now - self._since[other])
            self._since[node] = now
        super().mark_test_complete(node, item_index, duration)

    def _send_tests(self, node: Any, num: int) -> None:
        if self._agenda:
            self._since.setdefault(node, time.monotonic())
            chosen = []
            for _ in self.pending[:num]:
                chosen.append(self._agenda.take(node, self.pending))
                self.pending.remove(chosen[-1])
            self.pending[:0] = chosen
        super()._send_tests(node, num)
