"""Files that the real Polygraphy writes and reads, and the commands of docs/polygraphy.md."""

import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx_graphs import normal, parsed

from parity.errors import InputError
from parity.models.shapes import named_shapes
from parity.workflows.data import read_data

PAGE = (Path(__file__).parents[2] / "docs/polygraphy.md").read_text("utf-8")
LOADER = """
import numpy as np

def load_data():
    for rows in (2, 3):
        yield {"x": np.random.RandomState(rows).randn(rows, 8).astype(np.float32)}
"""


def layers(gain=1):
    body = "a = MatMul(x, u) b = Tanh(a) c = MatMul(b, v) y = Relu(c)"
    text = f"(float[N,8] x) => (float[N,8] y) {{ {body} }}"
    return parsed(text, 17, u=normal(8, 8, scale=0.3), v=normal(8, 8, seed=1) * np.float32(gain))


@pytest.fixture
def polygraphy(tmp_path):
    onnx.save(layers(), tmp_path / "model.onnx")
    (tmp_path / "loader.py").write_text(LOADER)

    def run(text):
        words = [Path(sys.executable).with_name("polygraphy"), *shlex.split(text)]
        return subprocess.run(words, cwd=tmp_path, capture_output=True, text=True)

    return run


@pytest.mark.parametrize("line", re.findall(r"(?:`|\$ )parity (\w+ model[^`\n]*)", PAGE))
def test_a_command_of_the_page_runs(command, polygraphy, line):
    assert polygraphy(re.search(r"(?m)^\$ polygraphy (.*)", PAGE)[1]).returncode == 0
    done = command(*shlex.split(line))
    unchecked = "fp16 was asked for, but not checked" in done.stdout  # where there is no GPU
    assert done.returncode == 2 * unchecked, done.stdout + done.stderr
    if "4" in line.split("max")[-1] and "min" in line:
        assert "x float32 [1..4, 8]" in done.stderr


def test_marked_tensors_are_blocks_in_every_iteration(command, polygraphy, tmp_path):
    onnx.save(layers(1.02), tmp_path / "wrong.onnx")
    saving = "--onnxrt --data-loader-script loader.py --onnx-outputs mark all --save-inputs in.json"
    for name in ("model", "wrong"):
        polygraphy(f"run {name}.onnx {saving} --save-outputs {name}.json")
    judge = ["judge", "model.onnx", "--inputs", "in.json", "--precision", "fp16", "--outputs"]
    right, wrong = command(*judge, "model.json"), command(*judge, "wrong.json")
    assert (right.returncode, wrong.returncode) == (0, 1)
    assert "Read 2 iterations of onnxrt-runner" in right.stdout
    assert "ends in 'c'" in wrong.stdout
    assert "holds Polygraphy's inputs" in command(*judge, "in.json").stderr


def test_polygraphy_reads_what_is_saved(command, polygraphy, tmp_path):
    onnx.save(layers(1.02), tmp_path / "wrong.onnx")
    saving = ["--save-inputs", "in.json", "--save-outputs", "out.json"]
    assert command("check", "model.onnx", "--target", "ort", *saving).returncode == 0
    loading = "--onnxrt --load-inputs in.json --load-outputs out.json"
    assert polygraphy(f"run model.onnx {loading}").returncode == 0
    assert polygraphy(f"run wrong.onnx {loading}").returncode == 1


def test_a_written_case_keeps_the_loaders_inputs(command, polygraphy, tmp_path):
    options = ["--target", "ort", "--inputs", "loader.py", "--write-case", "m.parity.yaml"]
    assert "Read 5 samples" in command("check", "model.onnx", *options).stdout
    (tmp_path / "loader.py").unlink()
    assert "1 passed" in command("run", "m.parity.yaml").stdout


@pytest.mark.parametrize(
    ("texts", "pairs"),
    [
        (["x:[1,3]"], [("x", "[1,3]")]),
        (["input:0:[1, 3]", "7:[2]"], [("input:0", "[1, 3]"), ("7", "[2]")]),
        (["a:1x3,'b:0':2x4"], [("a", "1x3"), ("b:0", "2x4")]),
        (["1:8x3"], [("", "1:8x3")]),
        (["x:0=1:8,3"], [("x:0", "1:8,3")]),
    ],
)
def test_spellings_of_shapes(texts, pairs):
    assert named_shapes(texts) == pairs


def test_an_option_takes_the_shapes_of_several_inputs(command, tmp_path):
    text = "(float[N,8] a, float[M,8] b) => (float[K,8] y) { y = Concat<axis=0>(a, b) }"
    onnx.save(parsed(text), tmp_path / "m.onnx")
    ends = "--trt-min-shapes a:[1,8] b:[2,8] --trt-max-shapes a:[3,8] b:[5,8] m.onnx"
    done = command("check", *ends.split(), "--target", "ort")
    assert re.search(r"a float32 \[1..3, 8\].* b float32 \[2..5, 8\]", done.stderr)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        (
            "t.json",
            json.dumps([{"x": {"tensor": "", "polygraphy_class": "torch.Tensor"}}]),
            "pickled",
        ),
        ("t.json", '[{"x": {"array": "', "cut short"),
        ("t.json", "[1, 2]", "not what Polygraphy"),
        ("t.json", '{"lst": []}', "holds Polygraphy's outputs"),
        ("t.pt", "\x80\x02", "is a pickle"),
        ("t.csv", "1,2", r"is a \.csv file. Inputs are"),
        ("t.py", "x = 1", r"no function load_data"),
        ("t.py", "def load_data(): yield [1]", "should yield a mapping"),
        ("t.py", "def load_data(): return []", "gave no inputs"),
        ("t.py", "import absent", "fails: ModuleNotFoundError"),
    ],
)
def test_a_file_of_another_kind_is_named(tmp_path, name, content, message):
    (tmp_path / name).write_text(content)
    with pytest.raises(InputError, match=message):
        read_data([("", tmp_path / name)], {}, tmp_path)
