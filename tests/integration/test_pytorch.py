"""Users' PyTorch models: programs, functions and live modules."""

import os
import pickle
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import onnx
import planting
import pytest

import parity
from parity.case.known import listed_faults
from parity.environments.provision import location, provide
from parity.environments.specs import EnvironmentSpec, complete
from parity.numerics.onnx.origins import module_of

PYTHON = "{}.{}".format(*sys.version_info)
MODELS = Path(__file__).parents[1] / "support/saving/torch_models.py"


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("programs")
    subprocess.run([provide(complete("pytorch", None, None), print), MODELS, folder], check=True)
    return folder


def verdicts(checked):
    return [(result.verdict, result.message) for result in checked.results]


def test_a_program_keeps_its_ranges_and_names(check_model, programs):
    checked = check_model(programs / "nested.pt2")
    assert verdicts(checked) == [("pass", "")]
    assert sorted(variable.ends for variable in checked.case.vary.values()) == [(1, 3), (2, 9)]
    assert [*checked.case.inputs] == ["ids", "extra.mask"]
    assert [*checked.results[0].metrics] == ["logits", "states.0", "states.1"]


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


def rewritten(source, target, changes):
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w") as new:
        for name in old.namelist():
            change = next((how for end, how in changes.items() if name.endswith(end)), bytes)
            new.writestr(name, change(old.read(name)))
    return target


def test_nothing_in_a_program_is_unpickled(check_model, programs, tmp_path):
    def trap(_):
        return pickle.dumps(Trap(tmp_path / "sprung"))

    def marked(config):
        return config.replace(b'"use_pickle": false', b'"use_pickle": true', 1)

    program = programs / "nested.pt2"
    examples = rewritten(program, tmp_path / "a.pt2", {"sample_inputs/model.pt": trap})
    assert check_model(examples).status == 0
    changes = {"weights_config.json": marked, "weight_0": trap}
    with pytest.raises(parity.InputError, match=r"holds pickles.*\n.*torch.export.load.*\n.*build"):
        check_model(rewritten(program, tmp_path / "b.pt2", changes))
    assert not (tmp_path / "sprung").exists()
    with pytest.raises(parity.InputError, match=r"pickled.*\n.*export.export.*\n.*export.save"):
        check_model(programs / "weights.pt")


@pytest.mark.parametrize("exporter", ["dynamo", "torchscript"])
def test_keywords_and_nested_outputs(check_model, exporter):
    checked = check_model(f"{MODELS}:nested", exporter=exporter, shape={"ids": "1..3,2..7"})
    assert verdicts(checked) == [("pass", "")]
    assert checked.case.inputs["extra.mask"].shape == checked.case.inputs["ids"].shape
    assert [*checked.results[0].metrics] == ["logits", "states.0", "states.1"]


def test_a_module_in_bfloat16_is_built_as_that(check_model):
    (result,) = check_model(f"{MODELS}:half", target="tensorrt").results
    assert (result.precision, result.failed) == ("bf16", False)


def test_float64_is_the_reference(check_model):
    (result,) = check_model(f"{MODELS}:inexact").results
    assert (result.verdict, result.stage) == ("mismatch", "native")


@pytest.mark.parametrize(
    ("ending", "message"),
    [
        ("", r"name the function"),
        (":nestde", r"did you mean 'nested'"),
        (":without_inputs", r"return module, example_inputs"),
    ],
)
def test_a_wrong_function_is_named(check_model, ending, message):
    with pytest.raises(parity.InputError, match=message):
        check_model(f"{MODELS}{ending}")


def line_of(text):
    lines = MODELS.read_text("utf-8").splitlines()
    return f"{MODELS}:{next(n for n, line in enumerate(lines, 1) if text in line)}"


@pytest.mark.parametrize("exporter", ["dynamo", "torchscript"])
@pytest.mark.parametrize(("module", "op"), [("stages.3.mix", "Conv"), ("stages.2", "Add")])
def test_a_fault_of_the_export_is_named_by_its_module(monkeypatch, exporter, module, op):
    planting.in_export(monkeypatch, planting.in_module(module, op))
    (result,) = parity.check(f"{MODELS}:deep", target="ort", exporter=exporter).results
    line = f" ({line_of('the residual sum')})" * (exporter == "dynamo")
    assert result.stage == "export"
    assert f"the export first goes wrong in {module}{line}" in result.message.splitlines()


def test_a_fault_of_the_engine_is_named_by_its_module(check_model, monkeypatch):
    planting.in_engine(monkeypatch, planting.in_module("stages.3.mix", "Conv"))
    (result,) = check_model(f"{MODELS}:deep").results
    assert result.stage == "engine"
    assert "is in stages.3" in result.message
    assert line_of("the residual sum") in result.message


@pytest.mark.parametrize(
    ("named", "modules"),
    [("stages.1", {"stages.1"}), ("stages.[24].mix", {"stages.2", "stages.4"})],
)
def test_nodes_are_kept_by_module_and_by_glob(command, tmp_path, named, modules):
    options = ["--target", "trt", "--precision", "fp16", "--keep", "kept", "--keep-fp32", named]
    command("check", f"{MODELS}:deep", *options)
    graphs = [onnx.shape_inference.infer_shapes(onnx.load(p)) for p in tmp_path.rglob("*.onnx")]
    graph = max(graphs, key=lambda model: len(model.graph.node)).graph
    wide = {
        e.name for e in graph.value_info if e.type.tensor_type.elem_type == onnx.TensorProto.FLOAT
    }
    kept = [n for n in graph.node if n.op_type == "Conv" and n.output[0] in wide]
    assert {module_of(node)[:8] for node in kept} == modules


@pytest.mark.parametrize("framework", ["tensorflow", "mxnet", "paddle", "pytorch"])
def test_a_fault_of_any_exporter_is_named_by_the_node_of_the_case(check, monkeypatch, framework):
    def bent(model):
        next(node for node in model.graph.node if node.op_type == "Tanh").op_type = "Sigmoid"
        return model

    planting.in_export(monkeypatch, bent)
    graph = [
        {"op": "conv2d", "filters": 4, "kernel": 3},
        {"op": "batch_norm"},
        {"op": "tanh", "name": "bent"},
        {"op": "conv2d", "filters": 4, "kernel": 2},
    ]
    result = check(
        f"{framework}-onnxruntime-fp32", inputs={"x": {"shape": [2, 4, 7, 7]}}, graph=graph
    )
    assert "the export first goes wrong at the node 'bent'" in result.message


@pytest.mark.parametrize(
    ("model", "place"),
    [
        ("tensorflow/clean.keras", r"at the node '.*/Relu' \(Relu\)"),
        ("tensorflow/clean_saved", r"at the node 'functional/re_lu/Relu' \(Relu\)"),
        ("tensorflow/clean.pb", r"at the node '.*/Relu' \(Relu\)"),
        ("mxnet/clean-symbol.json", r"at the node 'relu0_fwd' \(Activation\)"),
        ("paddle/clean.json", "at the op relu in or after 'batch_norm2d_0'"),
        ("paddle/clean_old.pdmodel", r"at the op relu for 'relu_0.tmp_0'"),
    ],
)
def test_a_fault_of_a_saved_models_export_is_located(check_model, saved, monkeypatch, model, place):
    def bent(graph):
        next(node for node in graph.graph.node if node.op_type == "Relu").op_type = "Abs"
        return graph

    planting.in_export(monkeypatch, bent)
    shape = "7,12,10,3" if "tensorflow" in model else "2,3,9,7"  # so, an export of its own
    (result,) = check_model(saved(model), shape=shape).results
    assert re.search(f"(?m)^the export first goes wrong {place}$", result.message), result.message


def test_a_fault_of_a_programs_export_is_named_by_its_module(check_model, programs, monkeypatch):
    planting.in_export(monkeypatch, planting.in_module("stages.3.mix", "Conv"))
    (result,) = check_model(programs / "deep.pt2").results
    place = f"in stages.3.mix ({line_of('the residual sum')})"
    assert f"the export first goes wrong {place}" in result.message.splitlines()


def test_a_module_is_copied_to_float64_once(check_model):
    (result,) = check_model(f"{MODELS}:copied_once", shape="1..4,4").results
    assert (result.verdict, result.examples > 2) == ("pass", True), result.message


LIVE = """
import torch
from torch_models import deep, nested

def test_deep(parity_check):
    module, x = deep()
    before = {name: value.clone() for name, value in module.state_dict().items()}
    assert parity_check(module, inputs=x, target="ort").results[0].blocks.judged
    assert all(part.training and not part._forward_hooks for part in module.modules())
    assert all(torch.equal(value, before[name]) for name, value in module.state_dict().items())
    module.stages[0].mix.weight.data *= 2  # no earlier export may be used
    ranged = parity_check(module, inputs=(x,), shape="1..4,8,6,6", target="ort")
    assert ranged.results[0].examples > 2

def test_batches(parity_check):
    module, given = nested()
    longer = given | {"ids": torch.arange(7)[None], "extra": {"mask": torch.ones(1, 7)}}
    assert parity_check(module, inputs=[given, longer], target="ort").results[0].examples > 1

def test_no_inputs(parity_check):
    parity_check(deep()[0])
"""


def test_a_live_module_in_the_users_own_interpreter(tmp_path):
    provide(spec := complete("pytorch", EnvironmentSpec(python=PYTHON), None), print)
    # After the harness's own packages, as if they had been installed together.
    extra = [str(location(spec) / f"lib/python{PYTHON}/site-packages"), str(MODELS.parent)]
    (tmp_path / "conftest.py").write_text(f"import sys\nsys.path += {extra}")
    (tmp_path / "test_live.py").write_text(LIVE)
    command = [sys.executable, "-m", "pytest", "-q"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert "1 failed, 2 passed" in done.stdout, done.stdout
    assert "a module needs inputs" in done.stdout


def test_a_case_that_names_no_frameworks_keeps_its_items(command, small_case):
    small_case.write_text("inputs: {x: {shape: [2]}}\ngraph: [{op: relu}]\n")
    assert "pytorch" not in command("run", "--collect-only", "-q").stdout
    settings = '[tool.parity]\nframeworks = ["torch"]\nvariants.old.exporter = "torchscript"\n'
    (small_case.parent / "pyproject.toml").write_text(settings)
    listed = command("run", "--collect-only", "-q").stdout
    assert "::pytorch-onnxruntime-fp32-old" in listed
    assert "mxnet" not in listed


def test_the_script_shows_each_fault_of_the_exporter():
    faults = {
        fault.id: fault.kind for fault in listed_faults() if fault.script == "pytorch/export.py"
    }
    python = provide(complete("pytorch", EnvironmentSpec(python=PYTHON), None), print)
    script = MODELS.parents[3] / "docs/faults/pytorch/export.py"
    runtime = str(Path(onnx.__file__).parents[1])  # for ONNX Runtime, after its own packages
    start = f"import runpy, sys; sys.path += [{runtime!r}]\n"
    start += f"runpy.run_path({str(script)!r}, run_name='__main__')"
    done = subprocess.run([python, "-c", start], capture_output=True, text=True)
    assert dict(re.findall(r"(?m)^(torch-\S+): (\w+)", done.stdout)) == faults, done.stderr[-2000:]


@pytest.mark.parametrize("exporter", ["dynamo", "torchscript"])
def test_a_real_fault_of_the_exporter_gets_a_script(command, tmp_path, exporter):
    (tmp_path / "c.parity.yaml").write_text(f"""
vary: {{N: {{min: 1, max: 3}}}}
inputs: {{x: {{shape: [N, 5]}}}}
graph:
  - {{op: dense, units: 4}}
  - {{op: reshape, shape: [0, 2, 2], name: d}}
  - {{op: affine, factor: 0, offset: 1, name: a}}
  - {{op: affine, factor: 0, offset: 0.1, name: b}}
  - {{op: floor_divide, inputs: [a, b]}}
frameworks: pytorch
targets: ort
exporter: {exporter}
""")
    done = command("reproduce", "c.parity.yaml", "found")
    assert "for PyTorch, confirmed" in done.stdout, done.stdout
    (script,) = tmp_path.rglob("reproduce.py")
    assert "parity" not in script.read_text().lower()
