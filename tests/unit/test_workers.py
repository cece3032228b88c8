"""The wire format, and worker processes that crash, hang or are killed."""

import os
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from parity.environments.scratch import Scratch
from parity.environments.worker import Worker, WorkerError
from parity.errors import MachineError

TOOLS = """\
import ctypes, os, sys, time
def pid(): return os.getpid()
def crash():
    print("last words", flush=True)
    ctypes.string_at(0)
def hang():
    print("about to hang")
    time.sleep(60)
def leave(): sys.exit(3)
def chatter():
    os.write(1, b"noise on standard output")
    return "answer"
class Counter:
    def __init__(self, start): self.value = start
    def next(self):
        self.value += 1
        return self.value
"""


@pytest.fixture
def worker(tmp_path):
    (tmp_path / "tools.py").write_text(TOOLS)
    found = Worker(
        "test", Path(sys.executable), os.environ | {"PYTHONPATH": str(tmp_path)}, timeout=60
    )
    yield found
    found.stop()


def test_a_worker_is_long_lived_and_its_output_does_no_harm(worker):
    first = worker.call("tools:pid")
    assert worker.call("tools:chatter") == "answer"
    assert worker.call("tools:pid") == first != os.getpid()


def test_a_crash_gives_its_signal_and_last_output_and_the_worker_is_replaced(worker):
    counter, first = worker.create("tools:Counter", start=10), worker.call("tools:pid")
    assert counter.call("next") == 11
    with pytest.raises(WorkerError, match=r"(?s)killed by SIGSEGV.*last words"):
        worker.call("tools:crash")
    assert worker.call("tools:pid") != first
    assert counter.call("next") == 11  # made again in the new process


def test_a_hang_is_killed(worker):
    first, worker.timeout = worker.call("tools:pid"), 0.5
    with pytest.raises(MachineError, match=r"(?s)no answer in 0.5 s.*about to hang"):
        worker.call("tools:hang")
    with pytest.raises(ProcessLookupError):
        os.kill(first, 0)


def test_an_exit_is_an_error_of_that_call(worker):
    with pytest.raises(WorkerError, match="SystemExit: 3"):
        worker.call("tools:leave")


def test_a_death_between_calls_fails_nothing(worker):
    first = worker.call("tools:pid")
    os.kill(first, signal.SIGKILL)
    os.waitid(os.P_PID, first, os.WEXITED | os.WNOWAIT)
    assert worker.call("tools:pid") != first


def test_processes_get_distinct_seats_and_the_last_removes_the_folder():
    run = os.urandom(8).hex()
    members = [Scratch(run) for _ in range(3)]
    assert [member.seat for member in members] == [0, 1, 2]
    for member in members:
        assert member.path.exists()
        member.leave()
    assert not members[0].path.exists()


def test_turns_are_capped():
    scratch, inside, most, guard = Scratch(os.urandom(8).hex()), set(), [], threading.Lock()

    def take(number):
        with scratch.turn("gpu", 2):
            with guard:
                inside.add(number)
                most.append(len(inside))
            time.sleep(0.2)
            inside.remove(number)

    with ThreadPoolExecutor(5) as pool:
        list(pool.map(take, range(5)))
    scratch.leave()
    assert (max(most), len(most)) == (2, 5)
