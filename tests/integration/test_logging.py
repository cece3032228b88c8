"""``-v`` shows what was run and what TensorRT said."""

import onnx
from onnx_graphs import model, node


def test_check_logs_its_steps_and_tensorrts_words(command, tmp_path):
    onnx.save(model([node("Relu", "x", "y", name="first")], {"x": [2, 3]}), tmp_path / "model.onnx")
    words = ["check", "model.onnx", "--precision=fp32", "--target=tensorrt"]
    quiet, told, detailed = (command(*words, *flag) for flag in ([], ["-v"], ["-vv"]))
    assert quiet.stdout == told.stdout == detailed.stdout
    assert "started the tensorrt worker" not in quiet.stderr
    assert "seed=0: build engine" in told.stderr
    assert "tensorrt: [TensorRT info]" in told.stderr
    assert "[TensorRT verbose]" not in told.stderr
    assert "[TensorRT verbose] Parsing node: first" in detailed.stderr
    assert "tensorrt: build took" in detailed.stderr


def test_pytest_shows_the_log_beside_a_failure(command, tmp_path):
    case = "inputs: {x: {shape: [2, 3]}}\ngraph: [{op: gelu}]\nframeworks: tensorflow\n"
    (tmp_path / "gelu.parity.yaml").write_text(case)
    options = ["--parity-target=ort", "--parity-no-known-faults", "-v"]
    done = command("run", "gelu.parity.yaml", *options)
    assert done.returncode == 1
    assert "seed=0: export to onnx" in done.stdout
