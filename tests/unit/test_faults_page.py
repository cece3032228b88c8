"""The shipped faults, and the page that is generated from them."""

from pathlib import Path

import numpy as np

import parity
from parity.case.known import listed_faults
from parity.numerics.onnx.network import Network

ROOT = Path(__file__).parents[2]


def test_the_page_is_current(command):
    kept = (ROOT / "docs/faults.md").read_text("utf-8")
    assert kept == command("faults").stdout, "run: parity faults > docs/faults.md"


def test_each_fault_has_an_id_of_its_own_a_project_and_a_kind():
    faults = listed_faults()
    assert len({fault.id for fault in faults}) == len(faults)
    assert [fault.id for fault in faults if not (fault.project and fault.kind)] == []


def test_examples_and_scripts_pair_up_with_the_faults():
    shown = [fault for fault in listed_faults() if fault.example]
    cases = {path.name.removesuffix(".parity.yaml") for path in ROOT.glob("cases/faults/*")}
    assert cases == {fault.example for fault in shown}
    assert {path.stem for path in ROOT.glob("docs/faults/*.py")} == {fault.id for fault in shown}


def test_each_example_is_minimal_and_within_its_condition():
    for fault in (fault for fault in listed_faults() if fault.example):
        case = parity.load_case(ROOT / f"cases/faults/{fault.example}.parity.yaml")
        (framework,) = case.frameworks
        graph = case.within(framework).resolve()
        assert len(graph.steps) <= 4, fault.id
        assert any(fault.when.reaches(graph, output) for output in graph.outputs), fault.id


def test_each_tensorrt_reproducer_expects_what_its_model_computes():
    faults = {fault.id for fault in listed_faults() if fault.script == "tensorrt/run.py"}
    folders = [path.parent for path in ROOT.glob("docs/faults/tensorrt/*/model.onnx")]
    assert {folder.name for folder in folders} == faults
    bounds = parity.Override(rtol=1e-3, atol=1e-4, reason="The script allows as much.")
    for folder in folders:
        inputs, expected = (dict(np.load(folder / f"{n}.npz")) for n in ("inputs", "expected"))
        precision = Network.load(folder / "model.onnx").precision
        found = parity.judge(
            folder / "model.onnx", inputs, expected, precision=precision, tolerance=bounds
        )
        assert found.verdict == "pass", (folder.name, found.message)
