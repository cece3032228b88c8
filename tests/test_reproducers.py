"""Standalone scripts, against real faults of the frameworks and of TensorRT-RTX's builder."""

import ast
import importlib.util
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import planting
import pytest
from markdown_it import MarkdownIt

import parity
from parity.case.schema import load_case
from parity.checking.items import Item
from parity.documents.yaml import Document
from parity.errors import ParityError
from parity.reproducing import case_text, write_reproducer
from parity.reproducing.confirming import shows
from parity.reproducing.fault import Fault
from parity.reproducing.running import Run, run_script
from parity.reproducing.scripts import literals, tensorrt
from parity.results.cause import Cause
from parity.results.result import Failure
from parity.targets.base import Request
from parity.targets.builder import Builder

ROOT = Path(__file__).parent.parent
IMAGE = {"x": {"shape": [1, 2, 4, 5]}}
CONV = {"op": "conv2d", "filters": 4, "kernel": 3, "bias": True}
DYNAMIC = {
    "vary": {"N": {"min": 1, "max": 3}},
    "inputs": {"x": {"shape": ["N", 4, 6, 5]}},
    "graph": [CONV, {"op": "mish", "name": "lambda"}, {"op": "flatten"}, {"op": "argmax"}],
    "outputs": ["argmax_3", "lambda"],
}


@pytest.fixture(scope="module")
def checker():
    settings = parity.Settings(parity.load_config(), examples=0)
    with parity.Checker(settings) as opened:
        yield opened


def item_of(route, **fields):
    return Item("case", parity.Case(**{"inputs": IMAGE, **fields}), *route.split("-"))


def blamed(result, stage):
    """A healthy item's result, as if it had failed."""
    assert not result.failed, result.message
    failure = Failure(draw=result.draws[-1], shapes={}, first_draw=result.draws[-1])
    changes = {"verdict": "error", "stage": stage, "failure": failure, "message": "KeyError: x"}
    return result.model_copy(update=changes)


def lint(path):
    if importlib.util.find_spec("ruff"):
        words = ["-m", "ruff", "check", "--no-cache", "--config", ROOT / "pyproject.toml", path]
        done = subprocess.run([sys.executable, *words], capture_output=True, text=True)
        assert done.returncode == 0, done.stdout


def imports(written):
    lint(written.folder / "reproduce.py")
    tree = ast.parse((written.folder / "reproduce.py").read_text())
    assert not any(isinstance(node, ast.ImportFrom) for node in ast.walk(tree))
    names = {n.name for node in ast.walk(tree) if isinstance(node, ast.Import) for n in node.names}
    return names - sys.stdlib_module_names


FAULTS = {
    "leaky-relu": (
        item_of("paddle-onnxruntime-fp32", graph=[CONV, {"op": "leaky_relu", "alpha": 0.3}]),
        "Paddle2ONNX",
        {"numpy", "onnx", "onnxruntime", "paddle", "paddle2onnx"},
        "MISMATCH in output_0, values",
    ),
    "transposed-same": (
        item_of(
            "paddle-onnxruntime-fp32",
            inputs={"x": {"shape": [1, 1, 7, 7]}},
            graph=[
                {**CONV, "op": "conv2d_transpose", "stride": 2, "padding": "same", "bias": False}
            ],
        ),
        "Paddle2ONNX",
        {"numpy", "onnx", "paddle", "paddle2onnx"},
        "shape: got (1, 4, 14, 14), expected (1, 4, 13, 13)",
    ),
    "abort": (
        item_of("paddle-onnxruntime-fp32", graph=[{**CONV, "data_format": "NHWC"}]),
        "Paddle2ONNX",
        {"numpy", "onnx", "paddle", "paddle2onnx"},
        "Cannot support input with NHWC",
    ),
    "fix-gamma": (
        item_of("mxnet-onnxruntime-fp32", graph=[{"op": "batch_norm", "fix_gamma": True}]),
        "MXNet",
        {"mxnet", "numpy", "onnx", "onnxruntime"},
        "MISMATCH in output_0, values",
    ),
    "gelu": (
        item_of("tensorflow-onnxruntime-fp32", graph=[{"op": "gelu"}]),
        "tensorflow-onnx",
        {"numpy", "onnx", "tensorflow", "tf2onnx"},
        "No Op registered for Erfc",
    ),
    "strided-convolution": (
        item_of(
            "tensorflow-onnxruntime-fp32",
            layout="NHWC",
            vary={name: {"min": 7, "max": 9} for name in "HW"},
            inputs={"x": {"shape": [1, "H", "W", 2]}},
            graph=[{"op": "conv2d", "filters": 2, "kernel": 1, "stride": 4, "padding": "same"}],
        ),
        "ONNX Runtime",
        {"numpy", "onnxruntime"},
        "MISMATCH in output_0, values",
    ),
}


@pytest.mark.parametrize(("item", "project", "needs", "printed"), FAULTS.values(), ids=FAULTS)
def test_a_real_fault_is_confirmed(checker, tmp_path, item, project, needs, printed):
    result = checker.check(item)
    written = write_reproducer(checker, item, result, tmp_path)
    assert (written.confirmed, written.project) == (True, project), written.output
    assert printed in written.output
    assert imports(written) == needs
    report = (tmp_path / "report.md").read_text()
    assert report.startswith(f"# {written.title}\n")
    assert printed in report
    for private in ("parity", "worker", "site-packages", f"{Path.home()}/", "/tmp/"):
        assert private not in report
    (again,) = checker.check_case(load_case(tmp_path / "case.parity.yaml"))
    assert (again.route, again.stage, again.failure) == (item.route, result.stage, result.failure)


def test_a_refusal_of_the_parser_is_confirmed(checker, tmp_path):
    item = item_of(
        "tensorflow-tensorrt-fp32", graph=[{"op": "resize", "mode": "nearest", "size": 8}]
    )
    written = write_reproducer(checker, item, checker.check(item), tmp_path)
    assert written.confirmed, written.output
    assert "tf_half_pixel_for_nn" in written.output


def test_a_small_wrong_value_does_not_hide_behind_large_ones(checker, tmp_path):
    graph = [{"op": "leaky_relu", "alpha": 0.3}, {"op": "pad", "pads": [1, 0, 0, 0], "value": 1e9}]
    item = item_of("paddle-onnxruntime-fp32", graph=graph)
    written = write_reproducer(checker, item, checker.check(item), tmp_path)
    assert written.confirmed, written.output
    assert "onnxruntime" in imports(written)


def test_an_empty_window_does_not_set_the_scale_of_a_script(checker, tmp_path):
    pool = {"op": "max_pool", "kernel": 1, "stride": 2, "ceil_mode": True}
    item = item_of("mxnet-onnxruntime-fp32", graph=[{"op": "tanh"}, pool])
    result = blamed(checker.check(item), "native")
    write_reproducer(checker, item, result, tmp_path, confirm=False)
    text, call = (tmp_path / "reproduce.py").read_text(), "y.asnumpy() for"

    def status(changed):
        planted = text.replace(call, f"(lambda y: {changed})(y.asnumpy()) for")
        return run_script(planted, checker.framework("mxnet")).status

    assert status("np.where(y < -3e38, np.float32(-np.inf), y)") == 0
    assert status("y + np.float32(0.01)") == 1


def test_a_known_fault_of_the_builder_is_confirmed(checker, tmp_path):
    item = item_of("mxnet-tensorrt-int8", graph=[CONV])
    result = checker.check(item)
    if result.runtime.package != "tensorrt-rtx":
        pytest.skip("the fault is TensorRT-RTX's")
    written = write_reproducer(checker, item, result, tmp_path)
    assert (result.verdict, written.confirmed, written.project) == ("known", True, "TensorRT-RTX")
    assert imports(written) == {"tensorrt_rtx"}
    assert "QuantizeLinear" in (tmp_path / "reproduce.py").read_text()
    assert "rtx-int8" not in (tmp_path / "report.md").read_text()

    other = result.model_copy(update={"message": "TensorRT's builder fails: out of memory"})
    assert write_reproducer(checker, item, other, tmp_path).confirmed is False


@pytest.mark.parametrize(
    ("route", "stage"),
    [
        ("mxnet-onnxruntime-fp32", "export"),
        ("mxnet-onnxruntime-fp32", "engine"),
        ("mxnet-tensorrt-fp16", "build"),
        ("paddle-onnxruntime-fp32", "native"),
        pytest.param("mxnet-tensorrt-fp16", "engine", marks=pytest.mark.gpu),
    ],
)
def test_a_script_exits_with_0_for_a_healthy_graph(checker, tmp_path, route, stage):
    item = item_of(
        route, **DYNAMIC, compare={"argmax_3": {"ties": True}}, allow_fallback={"fp16": "small"}
    )
    written = write_reproducer(checker, item, blamed(checker.check(item), stage), tmp_path)
    report = (tmp_path / "report.md").read_text()
    assert written.confirmed is False
    assert "It exited with status 0" in report, written.output
    assert "did not show the fault" in report
    assert "parity" not in imports(written)


def test_a_fault_that_only_the_harness_has_is_not_confirmed(checker, tmp_path, monkeypatch):
    planting.in_export(monkeypatch)
    item = item_of("mxnet-onnxruntime-fp32", graph=[CONV], seed=71)
    result = checker.check(item)
    written = write_reproducer(checker, item, result, tmp_path)
    assert (result.verdict, result.stage, written.confirmed) == ("mismatch", "export", False)
    assert written.output.endswith("OK: the fault does not show.")


def test_a_native_mismatch_holds_the_expected_values(checker, tmp_path):
    strict = {"fp32": {"atol": 1e-12, "reason": "no float32 kernel is this exact"}}
    item = item_of("mxnet-onnxruntime-fp32", graph=[CONV], tolerances=strict)
    written = write_reproducer(checker, item, checker.check(item), tmp_path)
    assert (written.confirmed, written.project) == (True, "MXNet"), written.output
    assert imports(written) == {"mxnet", "numpy"}


@pytest.mark.gpu
def test_an_engine_mismatch_is_confirmed(checker, tmp_path):
    item = item_of("mxnet-tensorrt-fp16", **DYNAMIC, tolerances={"fp16": "exact"})
    written = write_reproducer(checker, item, checker.check(item), tmp_path)
    assert written.confirmed, written.output
    assert imports(written) - {"tensorrt", "tensorrt_rtx"} == {"numpy"}


def test_a_script_that_needs_a_gpu_blames_nothing_without_one(checker, tmp_path):
    if checker.has_gpu:
        pytest.skip("there is a GPU")
    item = item_of("mxnet-tensorrt-fp16", **DYNAMIC)
    written = write_reproducer(checker, item, blamed(checker.check(item), "engine"), tmp_path)
    assert written.confirmed is False
    assert written.output.startswith("This needs an NVIDIA GPU")
    assert imports(written) == {"numpy", "tensorrt_rtx"}


def test_a_build_by_flags_asks_each_layer_for_its_precision(tmp_path):
    profile = {"x": ((1, 2), (2, 2), (3, 2))}
    request = Request(tmp_path, tmp_path, "fp16", profile, builder=Builder(), kept=['a"\n'])
    code = tensorrt.build_code(request, typed=False, rtx=False)
    (tmp_path / "build.py").write_text(f'import tensorrt as trt\n\nMODEL = b""\n{code}\n')
    lint(tmp_path / "build.py")
    for call in ("clear_flag(trt.BuilderFlag.TF32)", "BuilderFlag.FP16", "set_tactic_sources"):
        assert call in code
    assert "DataType.HALF" in code
    loose = tensorrt.build_code(replace(request, constrain=False), typed=False, rtx=False)
    assert "DataType.HALF" not in loose


def test_the_users_text_stays_text(checker, tmp_path):
    text = '"""\nraise SystemExit(7)\n```\n# Heading <b>\x1b[31m: {a} \u2028 \U0001f600\\'
    names = ["import", "np", "l", "WEIGHTS", "a.b", "a_b"]
    graph = [{"op": "bias_add", "name": name} for name in names]
    item = item_of("mxnet-onnxruntime-fp32", graph=graph, description=text)
    written = write_reproducer(checker, item, blamed(checker.check(item), "native"), tmp_path)
    assert written.output.endswith("OK: the fault does not show.")
    assert imports(written) == {"mxnet", "numpy"}
    assert load_case(tmp_path / "case.parity.yaml").description == text
    page = MarkdownIt().render((tmp_path / "report.md").read_text())
    assert page.count("<h1>") == 1
    assert "<b>" not in page
    assert "\x1b" not in page


def test_a_script_cannot_import_parity(checker):
    run = run_script("import parity", checker.target("onnxruntime").environment)
    assert run.status == 1
    assert "ModuleNotFoundError" in run.output


def error(detail, **fields):
    return Fault("export", "seed=0", Cause(kind="error", detail=detail, **fields))


ERROR = error("ValueError: op_12 has a bad axis")
ABORT = error("the paddle worker was killed by SIGABRT", log="[ERROR] No NHWC", exit_status=-6)


@pytest.mark.parametrize(
    ("fault", "status", "output", "same"),
    [
        (ERROR, 1, "Step: export\nFAILED: ValueError: op_3 has a bad axis", True),
        (ERROR, 1, "Step: export\nFAILED: ValueError: op_3 has a bad size", False),
        (ERROR, 1, "Step: export\nValueError: has a bad axis\nFAILED: NameError: x", False),
        (ERROR, 1, "Step: run\nFAILED: ValueError: op_3 has a bad axis", False),
        (ERROR, 1, "Step: export\nValueError: op_3 has a bad axis", False),
        (error("ImportError: x"), 1, "Step: export\nFAILED: ImportError: x", False),
        (ABORT, -6, "Step: export\n[ERROR] No NHWC", True),
        (ABORT, -6, "Step: export\n[ERROR] No dilation", False),
        (ABORT, -11, "Step: export\n[ERROR] No NHWC", False),
        (ABORT, -6, "[ERROR] No NHWC", False),
        (ABORT, None, "Step: export\n[ERROR] No NHWC", False),
    ],
)
def test_only_the_same_error_in_the_same_step_counts(fault, status, output, same):
    assert shows(Run(status, output), fault, "export", None) is same


@pytest.mark.parametrize("size", [0, 5, 40, 500])
@pytest.mark.parametrize("dtype", ["float32", "int8", "int64", "bool"])
def test_arrays_are_written_bit_for_bit(size, dtype):
    value = (np.random.RandomState(0).standard_normal((size, 1)) * 30).astype(dtype)
    if dtype == "float32" and size:
        value[:4, 0] = np.nan, -np.inf, -0.0, 1e-42
    scope = {"np": np}
    exec("import base64, zlib\nunpack = lambda t: zlib.decompress(base64.b64decode(t))", scope)
    exec(literals.arrays("A", {'"\n': value}), scope)
    (read,) = scope["A"].values()
    assert (read.shape, read.dtype, read.tobytes()) == (value.shape, value.dtype, value.tobytes())


@pytest.mark.parametrize("path", sorted(ROOT.glob("cases/**/*.parity.yaml")), ids=lambda p: p.stem)
def test_a_case_is_read_back_from_its_text(path, tmp_path):
    case = load_case(path)
    (tmp_path / "case.yaml").write_text(case_text(case))
    again = parity.Case(**Document(tmp_path / "case.yaml").data)
    assert (again.content_hash, again.description) == (case.content_hash, case.description)


def test_a_case_has_one_line_for_each_node():
    case = parity.Case(graph=[{"name": "y", **CONV}], inputs=IMAGE, vary={"K": [1, 3]})
    assert case_text(case) == (
        "vary:\n  K: [1, 3]\ninputs:\n  x: {shape: [1, 2, 4, 5]}\n"
        "graph:\n  - {op: conv2d, filters: 4, kernel: 3, bias: true, name: y}\n"
    )


def test_what_no_script_can_show_is_refused(checker, tmp_path):
    item = item_of("mxnet-onnxruntime-fp32", graph=[CONV])
    passed = checker.check(item)
    failed = blamed(passed, "engine")
    saved = replace(item, case=parity.Case(model="model.onnx"))
    for own, result, cause in [
        (item, passed, "its verdict is pass"),
        (saved, failed, "a saved model"),
        (replace(item, target="litert"), failed, "onnxruntime and tensorrt only"),
        (item, failed.model_copy(update={"verdict": "fallback"}), "a fallback"),
    ]:
        with pytest.raises(ParityError, match=cause):
            write_reproducer(checker, own, result, tmp_path)
    assert not any(tmp_path.iterdir())
    assert write_reproducer(checker, item, failed, tmp_path, confirm=False).confirmed is None


def test_the_command_writes_each_distinct_failure_once(command, tmp_path):
    case = item_of("paddle-tensorrt-fp32", graph=[{"op": "upsample"}]).case
    (tmp_path / "up.parity.yaml").write_text(case_text(case))
    done = command("reproduce", "up.parity.yaml", "out", "--framework=paddle", "--precision=fp32")
    assert done.returncode == 1, done.stderr
    (folder,) = (tmp_path / "out").iterdir()
    assert f"for Paddle2ONNX, confirmed: out/{folder.name}" in done.stdout
    assert f"the same failure as {folder.name}" in done.stdout


def test_the_command_writes_nothing_for_a_healthy_case(command, small_case, tmp_path):
    assert command("reproduce", small_case, "out", "--target=onnxruntime").returncode == 0
    for option, cause in [
        ("--target=onxruntime", "did you mean"),
        ("--framework=paddle", "no item"),
    ]:
        done = command("reproduce", small_case, "out", option)
        assert done.returncode == 2
        assert cause in done.stderr
    assert not (tmp_path / "out").exists()


def test_the_command_takes_a_case_of_any_profile(command, small_case):
    small_case.write_text(small_case.read_text() + "profiles: nightly\n")
    done = command("reproduce", small_case, "out", "--target=onnxruntime")
    assert (done.returncode, done.stdout) == (0, "mxnet-onnxruntime-fp32: pass\n")
