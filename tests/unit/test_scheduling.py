"""Which xdist worker gets which item."""

from collections import defaultdict

from parity.plugin.scheduling import Agenda
from parity.registry import FRAMEWORKS


def ids(cases, frameworks=FRAMEWORKS, precisions=("fp32", "fp16")):
    return [f"{c}::{f}-tensorrt-{p}" for c in cases for f in frameworks for p in precisions]


def deal(names, workers, slow=None, seconds=50):
    """What each worker gets if they take turns."""
    agenda, pending, dealt = Agenda.of(names), [*range(len(names))], defaultdict(list)
    for turn in range(len(names)):
        item = agenda.take(turn % workers, pending)
        pending.remove(item)
        agenda.took(item, seconds if names[item][0] == slow else 1)
        dealt[turn % workers].append(names[item])
    return [*dealt.values()]


def test_each_worker_keeps_to_one_framework_and_finishes_a_model():
    dealt = deal(ids("abcd"), len(FRAMEWORKS))
    assert [*map(sorted, dealt)] == [sorted(ids("abcd", [name])) for name in FRAMEWORKS]
    assert all(own[n][0] == own[n + 1][0] for own in dealt for n in range(0, 8, 2))


def test_every_case_is_begun_early_and_then_the_slowest_goes_first():
    (own,) = deal(ids("abc", ["mxnet", "paddle"], ["fp32"]), 1, slow="c")
    assert [name[:4] for name in own] == ["a::m", "b::m", "c::m", "c::p", "a::p", "b::p"]


def test_idle_workers_help_with_a_model_that_is_begun():
    assert [*map(len, deal(ids("a", ["mxnet"], ["fp32", "fp16", "bf16"]), 3))] == [1, 1, 1]


def test_others_help_at_once_with_a_model_that_would_outlast_the_run():
    names = ids("a", ["mxnet"], ["fp32", "fp16", "bf16"]) + ids("bcdefghi", ["mxnet"], ["fp32"])
    assert [own[0][0] for own in deal(names, 3, "a", 500)] == ["a", "a", "a"]
    assert [own[0][0] for own in deal(names, 3, "a", 50)] == ["a", "b", "c"]


def test_frameworks_begin_one_case_at_different_precisions():
    precisions = ["fp32", "tf32", "fp16", "bf16"]
    dealt = deal(ids("a", precisions=precisions), len(FRAMEWORKS))
    assert sorted(own[0][-4:] for own in dealt) == sorted(precisions)


def test_a_run_with_any_other_test_is_left_to_xdist():
    assert Agenda.of([*ids("a"), "test_other.py::test_it"]) is None
    assert Agenda.of([]) is None
