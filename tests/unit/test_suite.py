"""The shipped cases as a whole."""

from pathlib import Path

import parity
from parity.graph.ops import OPS

CASES = Path(__file__).parents[2] / "cases"


def test_every_op_has_a_sweep():
    sweeps = map(parity.load_case, CASES.glob("sweeps/*.parity.yaml"))
    assert {step.op.op for case in sweeps for step in case.resolve().steps} == set(OPS)


def test_every_case_has_a_description():
    paths = CASES.glob("**/*.parity.yaml")
    assert [path.name for path in paths if not parity.load_case(path).description] == []
