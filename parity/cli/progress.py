"""Showing what a command is doing, on standard error."""

from __future__ import annotations

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from parity.reports.text import inert

_QUIET_SECONDS = 15.0


@contextmanager
def steps() -> Iterator[Callable[[str], None]]:
    """Gives a function that announces a step. One that takes long is announced again."""
    started = last = time.monotonic()
    current, done = "starting", threading.Event()

    def say(line: str) -> None:
        nonlocal last
        last = time.monotonic()
        print(f"[{last - started:4.0f} s] {inert(line)}", file=sys.stderr, flush=True)

    def step(line: str) -> None:
        nonlocal current
        current = line
        say(line)

    def remind() -> None:
        while not done.wait(1):
            if time.monotonic() - last > _QUIET_SECONDS:
                say(f"still at it: {current}")

    threading.Thread(target=remind, daemon=True).start()
    try:
        yield step
    finally:
        done.set()
