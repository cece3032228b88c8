"""The fuzzer: its graphs, its shrinker, its grouping, and the command on real frameworks."""

import json
import signal
import subprocess
import sys
import time
from collections import Counter

import pytest

import parity
from parity.environments.machine import visible_gpus
from parity.fuzzing.causes import cause_of, inconclusive, symptom_of, traits
from parity.fuzzing.corpus import Corpus
from parity.fuzzing.graphs import Space, random_graphs
from parity.fuzzing.random_graph import RandomGraph
from parity.fuzzing.shrinking import shrink, simpler, smaller
from parity.fuzzing.triage import Triage
from parity.graph.ops import OPS
from parity.precisions import PRECISIONS
from parity.registry import FRAMEWORKS
from parity.sampling.exploring import explore


def drawn(space, examples, seed=0):
    found = []
    explore(random_graphs(space), found.append, examples=examples, seed=seed)
    return found


def chain(*nodes, shape=(2, 4, 6, 5), **fields):
    names = ["x", *(f"n{index}" for index in range(len(nodes)))]
    calls = [
        {"op": op, "name": name, "inputs": [before], "attributes": attributes}
        for (op, attributes), before, name in zip(nodes, names, names[1:], strict=False)
    ]
    return RandomGraph(
        **{"framework": "mxnet", **fields}, feeds={"x": {"shape": shape}}, calls=calls
    )


@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_graphs_are_valid_cases_and_vary_widely(framework):
    found = drawn(Space(framework, PRECISIONS), 300)
    valid = [graph for graph in found if graph]
    assert len(valid) > 0.9 * len(found)
    for graph in valid:
        graph.case.verify()
        assert RandomGraph.model_validate_json(graph.model_dump_json()).key == graph.key
    assert len({call.op for graph in valid for call in graph.calls}) > 35
    assert any(graph.opened for graph in valid)
    assert any(len(call.inputs) > 1 for graph in valid for call in graph.calls)
    assert "nonfinite" not in {graph.values for graph in valid}


def test_every_op_can_be_drawn():
    for op in OPS:
        found = [s for s in drawn(Space("paddle", ["fp32"], ops=[op]), 25) if s]
        assert found, op
        assert all(op in {call.op for call in graph.calls} for graph in found)


def test_one_seed_gives_the_same_graphs():
    keys = [[s and s.key for s in drawn(Space("mxnet", PRECISIONS), 20, n)] for n in (1, 1, 2)]
    assert keys[0] == keys[1] != keys[2]


def test_a_graph_shrinks_in_nodes_attributes_and_sizes():
    convolution = {"filters": 8, "kernel": 3, "stride": [1, 2], "bias": True, "padding": "same"}
    nodes = [("relu", {}), ("conv2d", convolution), ("tanh", {}), ("max_pool", {"kernel": 2})]
    start = chain(*nodes, values="ramp", opened=(0,), precision="fp16")

    def fails(graph):
        strided = any(c.op == "conv2d" and c.attributes.get("stride") for c in graph.calls)
        return strided and graph.calls[-1].op == "tanh" and graph.feeds["x"].shape[3] >= 4

    start = start.but(calls=start.calls[:3])
    end = shrink(shrink(start, simpler, fails), smaller, fails)
    assert str(end) == "conv2d(filters=1, kernel=1, stride=1) -> tanh on [1, 1, 1, 4]"


def test_failures_are_grouped_by_cause(shared_checker):
    def cause(*node, **fields):
        graph = chain(node, **fields)
        result = shared_checker.check(graph.item())
        assert result.stage == "export"
        assert not inconclusive(graph, result)
        return cause_of(symptom_of(result), graph)

    shared_checker.settings = parity.Settings(shared_checker.settings.config, known_faults=False)
    try:
        gamma = cause("batch_norm", {"fix_gamma": True})
        assert gamma == cause("batch_norm", {"fix_gamma": True, "epsilon": 0.1}, shape=(3, 2))
        assert len({gamma, cause("erf", {}), cause("sign", {})}) == 3
    finally:
        shared_checker.settings = parity.Settings(shared_checker.settings.config)


@pytest.mark.skipif(bool(visible_gpus()), reason="describes a machine without a GPU")
def test_a_build_alone_does_not_clear_a_finding_of_wrong_numbers(tmp_path):
    graph = chain(("batch_norm", {"fix_gamma": True}))
    with parity.Checker(parity.Settings(examples=0, known_faults=False)) as checker:
        triage = Triage(checker, Corpus(tmp_path), lambda s: checker.check(s.item()), lambda: False)
        finding, _ = triage.file(graph, checker.check(graph.item()))
        built = finding.model_copy(update={"specimen": graph.but(target="tensorrt")})
        assert checker.check(built.specimen.item()).verdict == "built"
        assert triage.replay(built) is None
    assert [stored.stands for stored in Corpus(tmp_path).findings()] == [True]


def test_traits_tell_settings_apart():
    pool = chain(("max_pool", {"kernel": 2, "stride": 1, "ceil_mode": True}), opened=(0,))
    assert traits(pool, fine=False) == {"max_pool", "max_pool ceil_mode=True"}
    assert traits(pool) - traits(pool, fine=False) == {"max_pool stride", "dynamic"}


FOCUSED = ("fuzz", "--framework=mxnet", "--target=onnxruntime", "--op=batch_norm", "--jobs=1")


def test_a_run_finds_shrinks_and_keeps_a_real_fault(command, tmp_path):
    done = command(*FOCUSED, "--seconds=15", "--seed=1", "--no-known-faults", "--json=run.json")
    assert done.returncode == 1, done.stderr
    assert "No TensorRT engine ran" in done.stdout
    results = parity.load_record(tmp_path / "run.json").results
    assert max(Counter(result.case for result in results).values()) == 1
    [found] = [r for r in results if r.description.startswith("batch_norm(fix_gamma=True) on")]
    assert (found.verdict, found.stage) == ("mismatch", "export")
    folder = tmp_path / ".parity" / found.case
    assert json.loads((folder / "finding.json").read_text())["confirmed"] is True
    assert len(parity.load_case(folder / "case.parity.yaml").graph) == 1
    assert "1.9.1" in (folder / "report.md").read_text()
    assert "parity" not in (folder / "reproduce.py").read_text()

    # Stored for a route that the next run leaves out, it is not checked again, but only met.
    path = folder / "finding.json"
    stored = path.read_text()
    path.write_text(stored.replace('"target": "onnxruntime"', '"target": "tensorrt"'))
    met = command(*FOCUSED, "--seconds=15", "--seed=1", "--no-known-faults")
    assert (met.returncode, folder.name in met.stdout) == (1, True), met.stdout
    path.write_text(stored)

    again = command(*FOCUSED, "--seconds=8", "--seed=2")
    assert f"no longer fails, or is a known fault now: {folder.name}" in again.stdout
    assert (folder / "reproduce.py").exists()


def test_an_interrupted_run_keeps_its_record(tmp_path):
    words = [sys.executable, "-m", "parity", *FOCUSED, "--no-known-faults", "--json=run.json"]
    with subprocess.Popen(words, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as process:
        assert any("found:" in line for line in process.stderr)
        started = time.monotonic()
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 1
    assert time.monotonic() - started < 10
    record = parity.load_record(tmp_path / "run.json")
    assert record.partial
    assert record.results


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--op", "rleu"], "did you mean 'relu'"),
        (["--seconds", "0"], "above 0"),
        (["--framework", "onnx"], "cannot be fuzzed"),
        (["--target", "litert"], "cannot be fuzzed"),
        (["--precision", "fp61"], "did you mean 'fp16'"),
        (["--framework=mxnet", "--target=ort", "--precision=fp16"], "can be fuzzed at fp16"),
        (["--framework=mxnet", "--target=ort", "--seconds=0.001"], "no graph was compared"),
    ],
)
def test_a_run_that_checks_nothing_is_no_pass(command, arguments, cause):
    done = command("fuzz", *arguments)
    assert (done.returncode, cause in done.stderr) == (2, True), done.stderr


def test_a_damaged_corpus_is_named_and_left_alone(command, tmp_path):
    path = tmp_path / ".parity/fuzz/old/finding.json"
    path.parent.mkdir(parents=True)
    path.write_text('{"format": 1, "cau')
    (tmp_path / "run.json").write_text("an earlier run's")
    done = command(*FOCUSED, "--json=run.json")
    assert (done.returncode, "old/finding.json:1: not a whole" in done.stderr) == (2, True)
    assert not (tmp_path / "run.json").exists()
    assert path.read_text() == '{"format": 1, "cau'


def test_overflow_from_an_empty_window_is_no_finding():
    pool = ("max_pool", {"kernel": 2, "padding": 1, "ceil_mode": True})
    graph = chain(pool, ("lrn", {"beta": 0.5}), shape=(1, 1, 1, 1))
    with parity.Checker(parity.Settings(known_faults=False)) as checker:
        result = checker.check(graph.item())
    assert (result.stage, inconclusive(graph, result)) == ("native", "too sensitive to rounding")
