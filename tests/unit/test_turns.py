"""Builders that take turns on a GPU. The messages are those of TensorRT 8.5, unless named."""

import fcntl
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from parity.targets.tensorrt import turns
from parity.targets.tensorrt.turns import taking_turns

RUNNER = "--------------- Timing Runner: "
TIMES = RUNNER + "Optimizer Reformat(<in> -> mul_39) (Reformat)"
COMPILES = RUNNER + "PWN(PWN(Softplus_4), PWN(Tanh_4)) (PointWiseV2)"
TACTIC = "Tactic: 0x00000000000003ea Time: 0.0112014"
FASTEST = "Fastest Tactic: 0x00000000000003e8 Time: 0.00557618"
NONE = "CaskGemmConvolution has no valid tactics for this config, skipping"
ALL_CHOSEN = "Formats and tactics selection completed in 1.52 seconds."
FASTEST_8_6 = f"c (CaskConvolution[0x80000009]) profiling completed in 0.08 seconds. {FASTEST}"
NONE_10 = "Skipping CaskFlattenConvolution: No valid tactics for c"


@pytest.fixture
def builder(tmp_path, monkeypatch):
    """Starts a build, and gives what logs for it and what ends it."""
    monkeypatch.setattr(turns, "_OTHERWISE", 600)
    monkeypatch.setattr(turns, "_LONGEST_TURN", 600)
    with ExitStack() as builds:

        def start():
            listeners, own = [], builds.enter_context(ExitStack())
            own.enter_context(taking_turns(tmp_path / "turn", listeners))
            return listeners[0], own.close

        yield start


def logging(log, message):
    thread = threading.Thread(target=log, args=[message], daemon=True)
    thread.start()
    return thread


def waits(thread):
    thread.join(0.3)
    return thread.is_alive()


def goes_on(thread):
    thread.join(60)
    return not thread.is_alive()


@pytest.mark.parametrize("last", [COMPILES, ALL_CHOSEN, None])
def test_a_builder_waits_for_as_long_as_another_times(builder, last):
    (first, end), (second, _) = builder(), builder()
    first(TIMES)
    other = logging(second, TIMES)
    first(TACTIC)
    assert waits(other)
    first(last) if last else end()
    assert goes_on(other)


@pytest.mark.parametrize("end", [FASTEST, NONE, FASTEST_8_6, NONE_10])
def test_a_builder_keeps_its_turn_between_two_runners(builder, monkeypatch, end):
    monkeypatch.setattr(turns, "_WHILE_COMPILING", 0)
    (first, done), (second, _) = builder(), builder()
    for message in (TIMES, COMPILES, end):
        first(message)
    other = logging(second, TIMES)
    assert waits(other)
    done()
    assert goes_on(other)


@pytest.mark.parametrize("runner", ["PointWiseV2", "FusedConvActConvolution", "Myelin[0x80000023]"])
def test_compiling_needs_no_turn(builder, runner):
    (first, _), (second, _) = builder(), builder()
    first(TIMES)
    assert goes_on(logging(second, f"{RUNNER}Relu (Reformat) ({runner})"))


def test_a_builder_that_lost_its_turn_neither_renews_nor_ends_the_next(builder):
    (first, end), (second, done), (third, _) = builder(), builder(), builder()
    for log, message in ((first, TIMES), (first, COMPILES), (second, TIMES), (first, TACTIC)):
        log(message)
    end()
    other = logging(third, TIMES)
    assert waits(other)
    done()
    assert goes_on(other)


def test_a_builder_that_hangs_loses_its_turn(builder, monkeypatch):
    monkeypatch.setattr(turns, "_OTHERWISE", 0.1)
    (first, _), (second, _) = builder(), builder()
    first(TIMES)
    assert goes_on(logging(second, TIMES))


def test_a_long_build_lets_others_in(builder, monkeypatch):
    (first, _), (second, done) = builder(), builder()
    first(TIMES)
    other = logging(second, TIMES)
    assert waits(other)
    monkeypatch.setattr(turns, "_LONGEST_TURN", 0)
    again = logging(first, TIMES)
    assert goes_on(other)
    assert waits(again)
    done()
    assert goes_on(again)


def test_a_build_of_many_turns_has_a_line_of_its_own(builder, monkeypatch, tmp_path):
    (large, end), (small, _) = builder(), builder()
    monkeypatch.setattr(turns, "_LONGEST_TURN", 0)
    for _ in range(turns._MANY_TURNS):
        large(TIMES)
    with (tmp_path / "turn.short").open("a") as line:
        fcntl.flock(line, fcntl.LOCK_EX)  # as the first in that line does
        other = logging(small, TIMES)
        assert goes_on(logging(large, TIMES))
        end()
        assert waits(other)
    assert goes_on(other)


def test_no_two_builders_time_at_once(tmp_path, monkeypatch):
    monkeypatch.setattr(turns, "_OTHERWISE", 600)  # a stalled machine must not end a turn
    monkeypatch.setattr(turns, "_LONGEST_TURN", 0)
    timing, seen = set(), []

    def build(number):
        listeners = []
        with taking_turns(tmp_path / "turn", listeners):
            for _ in range(20):
                listeners[0](TIMES)
                timing.add(number)
                listeners[0](TACTIC)
                seen.append(len(timing))
                timing.remove(number)
                listeners[0](FASTEST)
        return listeners

    with ThreadPoolExecutor(8) as threads:
        assert [*threads.map(build, range(8))] == [[]] * 8
    assert seen == [1] * 160
