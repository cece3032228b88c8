"""Showing on standard error what a long command is doing."""

from __future__ import annotations

import logging
import sys
import threading
import time
from typing import TYPE_CHECKING

from parity.reports.text import inert

if TYPE_CHECKING:
    from rich.text import Text

_LOGGED_EVERY = 15.0  # seconds


def tell(started: float, line: str) -> None:
    """Print a line that stays, with the seconds since ``started``."""
    print(_stamped(started, line), file=sys.stderr, flush=True)


def _stamped(started: float, line: str) -> str:
    return f"[{time.monotonic() - started:4.0f} s] {inert(line)}"


class Progress:
    """A terminal shows the current step on one live line. A log gets it now and then."""

    def __init__(self) -> None:
        from rich.console import Console
        from rich.live import Live

        self._started, self._current = time.monotonic(), "starting"
        self._done = threading.Event()
        console = Console(stderr=True)
        live = console.is_terminal and not logging.getLogger("parity").isEnabledFor(logging.INFO)
        self._live = (
            Live(console=console, transient=True, get_renderable=self._line) if live else None
        )

    def __enter__(self) -> Progress:
        if self._live:
            self._live.start()
        else:
            threading.Thread(target=self._log, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()
        if self._live:
            self._live.stop()

    def step(self, line: str) -> None:
        """Say what is being done now."""
        self._current = line

    def tell(self, line: str) -> None:
        """Print a line that stays."""
        self._current = "working"
        tell(self._started, line)

    def _line(self) -> Text:
        from rich.text import Text

        return Text(_stamped(self._started, self._current), no_wrap=True, overflow="ellipsis")

    def _log(self) -> None:
        while not self._done.wait(_LOGGED_EVERY):
            tell(self._started, self._current)
