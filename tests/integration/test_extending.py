"""Another package adds a framework and a target, and two files add a precision."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx_graphs import model, node, normal
from uv import find_uv_bin

import parity

ROOT = Path(parity.__file__).parent.parent
CASE = """\
vary:
  N: {min: 1, max: 4}
inputs:
  x: {shape: [N, 3, 5]}
graph:
  - {op: relu}
  - {op: tanh}
precisions: fp32
"""


@pytest.fixture
def site(tmp_path, monkeypatch):
    """The example package, installed where only this test's commands find it."""
    source = shutil.copytree(ROOT / "docs/examples/plugin", tmp_path / "source")
    install = [find_uv_bin(), "pip", "install", "-q", "--python", sys.executable]
    install.append("--link-mode=copy")  # tests edit the files, which must not be uv's cached ones
    subprocess.run([*install, "--target", tmp_path / "site", source], check=True)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"), prepend=os.pathsep)
    (tmp_path / "own.parity.yaml").write_text(CASE)
    return tmp_path / "site"


def results(command, tmp_path, *options):
    done = command("run", "own.parity.yaml", "--json=run.json", *options)
    record = parity.load_record(tmp_path / "run.json")
    return done.returncode, {r.route: (r.verdict, r.stage) for r in record.results}


def test_an_installed_framework_and_target_are_checked(site, command, tmp_path):
    options = ["--parity-framework=plain,mxnet", "--parity-target=evaluator,ort"]
    # Paddle's environment has onnx, but neither parity nor the example.
    status, found = results(command, tmp_path, *options, "--parity-env=evaluator=paddle")
    routes = [f"{f}-{t}-fp32" for f in ("mxnet", "plain") for t in ("evaluator", "onnxruntime")]
    assert (status, found) == (0, dict.fromkeys(routes, ("pass", None)))


def test_a_fault_of_an_installed_exporter_is_blamed_on_it(site, command, tmp_path):
    exporter = site / "parity_example/plain.py"
    exporter.write_text(exporter.read_text().replace('n["op"].title()', '"Tanh"'))
    found = results(command, tmp_path, "--parity-framework=plain", "--parity-target=evaluator")
    assert found == (1, {"plain-evaluator-fp32": ("mismatch", "export")})


def test_installing_a_package_adds_no_item_to_other_cases(site, command):
    listed = command("run", "own.parity.yaml", "--collect-only", "-q").stdout
    assert "mxnet-onnxruntime-fp32" in listed
    assert "::plain" not in listed
    assert "evaluator" not in listed


def test_an_entry_point_that_does_not_load_is_named(site, command):
    (site / "parity_example/__init__.py").write_text("import no_such_module")
    done = command("env")
    assert done.returncode == 2
    assert "parity_example:PLAIN, an entry point of parity.frameworks, does not" in done.stderr


def test_a_precision_is_added_in_two_files(command, tmp_path):
    package = shutil.copytree(ROOT / "parity", tmp_path / "parity")  # found first, from here
    table, rows = package / "precisions.py", package / "numerics/tolerances.yaml"
    entry = '    "fp13": PrecisionSpec(storage=Format(5)),\n    "int8": P'
    text = table.read_text().replace('    "int8": P', entry)
    table.write_text(text.replace('Literal["fp32"', 'Literal["fp13", "fp32"'))
    row = "precisions:\n  fp13: {noise: 3, noise_rms: 2, ceiling: {rtol: 1, atol: 1}}"
    rows.write_text(rows.read_text().replace("precisions:", row))

    x = normal(40, 30)
    mantissa, exponent = np.frexp(np.tanh(x))
    onnx.save(model([node("Tanh", "x", "y")], {"x": x.shape}), tmp_path / "model.onnx")
    np.savez(tmp_path / "in.npz", x=x)
    np.savez(tmp_path / "out.npz", y=np.ldexp(np.round(mantissa * 32) / 32, exponent))
    judge = ["judge", "model.onnx", "--inputs=in.npz", "--outputs=out.npz", "--precision"]
    assert command(*judge, "fp13").returncode == 0
    assert "asked fp16, error matches fp13" in command(*judge, "fp16").stdout
