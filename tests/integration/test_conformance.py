"""ONNX's node tests on a target."""

import numpy as np
import planting
import pytest
from onnx import helper

import parity
from parity.checking.conformance import WITH_CONSTANTS, conform
from parity.models.node_tests import node_tests


def test_the_table_counts_by_op(command, tmp_path):
    options = ("--op=relu,Conv", "--test=test_add_int16", "--json=r.json", "--markdown=t.md")
    done = command("conformance", "--target=onnxruntime", *options)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "| Conv | 6 |" in (tmp_path / "t.md").read_text()
    record = parity.load_record(tmp_path / "r.json")
    assert {(r.verdict, r.examples) for r in record.results} == {("pass", 1)}
    assert command("diff", "r.json", "r.json").returncode == 0


@pytest.mark.parametrize(
    ("option", "cause"),
    [("--op=Rellu", "did you mean 'Relu'"), ("--test=bernoulli", "its result is random")],
)
def test_a_bad_choice_is_named(command, option, cause):
    done = command("conformance", option)
    assert (done.returncode, cause in done.stderr) == (2, True), done.stderr


@pytest.mark.parametrize(
    ("name", "verdict", "words"),
    [
        ("reshape_reduced_dims", ("built", "pass"), ""),
        ("hannwindow", ("built", "pass"), ""),
        ("reduce_sum_keepdims_example", ("built", "pass"), WITH_CONSTANTS),
        ("dft", ("unsupported",), "DFT is not supported"),
    ],
)
def test_tensorrt_takes_or_refuses(shared_checker, tmp_path, name, verdict, words):
    result = conform(node_tests()[name], shared_checker.target("tensorrt"), tmp_path)
    assert (result.verdict in verdict, words in result.message) == (True, True), result.message


def test_a_wrong_result_fails_with_its_command(shared_checker, monkeypatch, tmp_path):
    target, double = (
        shared_checker.target("onnxruntime"),
        helper.make_node("Mul", ["before", "two"], ["after"]),
    )
    planting.in_engine(monkeypatch, lambda m: planting.append(m, double, two=np.float32(2)))
    result = conform(node_tests()["relu"], target, tmp_path)
    assert (result.verdict, result.stage) == ("mismatch", "engine")
    assert result.failure.replay == "parity conformance --target onnxruntime --test relu"
