"""Sweeps and steered draws, with a real framework."""

import onnx

import parity
from parity import Case


def test_each_opset_gets_its_own_export_and_strategies_share_it(tmp_path):
    case = Case(
        vary={"OPSET": [13, 15, 17], "V": ["signed", "ties", "ramp"]},
        sweep="all",
        opset="OPSET",
        inputs={"x": {"shape": [2, 3], "values": "V"}},
        graph=[{"op": "relu"}],
        frameworks="paddle",
        targets="onnxruntime",
    )
    with parity.Checker(parity.Settings(examples=0, keep=tmp_path)) as checker:
        [result] = checker.check_case(case)
    assert (result.verdict, result.examples, result.builds) == ("pass", 9, 3)
    kept = (onnx.load(path) for path in tmp_path.rglob("model.onnx"))
    assert sorted(model.opset_import[0].version for model in kept) == [13, 15, 17]


def test_an_item_with_many_examples_is_steered(check):
    result = check(examples=25)
    assert result.verdict == "pass"
    assert result.examples == len(set(result.draws)) >= 28
    assert result.builds == 1
