"""The shipped cases as a whole."""

from pathlib import Path

from onnx_graphs import mlp, normal

import parity
from benchmarks.speed.steps import timing_steps
from parity.graph.ops import OPS

CASES = Path(__file__).parents[2] / "cases"


def test_every_op_has_a_sweep():
    sweeps = map(parity.load_case, CASES.glob("sweeps/*.parity.yaml"))
    assert {step.op.op for case in sweeps for step in case.resolve().steps} == set(OPS)


def test_every_case_has_a_description():
    paths = CASES.glob("**/*.parity.yaml")
    assert [path.name for path in paths if not parity.load_case(path).description] == []


def test_the_speed_benchmark_finds_the_steps_that_it_times():
    with timing_steps() as seconds:
        parity.judge(mlp(), {"x": normal(2, 32)}, {"y": normal(2, 10)}, precision="fp32")
    assert {"emulation", "comparing"} <= set(seconds)
