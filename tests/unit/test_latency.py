import pytest

import parity
from parity.reports import terminal
from parity.reports.record import Machine, Record
from parity.targets.base import Runtime
from parity.targets.latency import Latency


def timed(ms, *, spread=0.02, shared=False, device="a GPU"):
    times = [ms * (1 + spread * step / 5) for step in range(-5, 6)] if ms else None
    result = parity.Result(
        case="c",
        framework="onnx",
        target="tensorrt",
        precision="fp16",
        verdict="pass",
        examples=1,
        case_hash="h",
        anchor_hash="a",
        runtime=Runtime(package="tensorrt", version="10.1", device=device, validated=False),
        latency=times and Latency.of(times, shared=shared),
    )
    return Record.of([result], Machine.here({}))


@pytest.mark.parametrize(
    ("new", "limit", "kinds"),
    [
        (timed(1.03), None, []),
        (timed(1.5), None, ["changed"]),
        (timed(0.5), None, ["changed"]),
        (timed(1.5), 20, ["newly failing"]),
        (timed(1.15), 20, ["changed"]),
        (timed(1.06), 5, ["newly failing"]),
        (timed(0.5), 20, ["changed"]),
        (timed(1.3, spread=0.4), 20, []),
        (timed(3, shared=True), None, []),
        (timed(1.1, shared=True), 20, []),
        (timed(3, device="another"), None, []),
        (timed(3, device="another"), 20, ["lost coverage"]),
        (timed(None), None, []),
        (timed(None), 20, ["lost coverage"]),
    ],
)
def test_latency_fails_a_diff_only_beyond_a_limit_and_beyond_doubt(new, limit, kinds):
    found = parity.diff(timed(1), new, limit)
    assert [change.kind for change in found.changes] == kinds
    assert found.status == int(bool({"newly failing", "lost coverage"} & {*kinds}))


@pytest.mark.parametrize(
    ("old", "new"), [(timed(1), timed(3, shared=True)), (timed(3, shared=True), timed(2))]
)
def test_a_limit_that_a_shared_gpu_leaves_open_neither_passes_nor_fails(old, new):
    found = parity.diff(old, new, 20)
    assert (found.status, found.regressed) == (2, False)
    assert found.verdict.startswith("A shared GPU hides")
    assert parity.diff(old, new).status == 0


def test_a_limit_without_an_old_latency_is_refused():
    with pytest.raises(parity.InputError, match="timed no engine"):
        parity.diff(timed(None), timed(9), 5)


def test_a_check_prints_the_median_and_the_spread():
    text = terminal.check_text(timed(2, spread=0.1, shared=True), 0)
    assert "latency 2 ms (80% of 11 runs took 1.84 to 2.16; the GPU was shared)" in text
