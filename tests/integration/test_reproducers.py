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
from parity.numerics.compare import Mismatch
from parity.reproducing import case_text, write_reproducer
from parity.reproducing.fault import Fault, fault_of
from parity.reproducing.running import Run, run_script, shows
from parity.reproducing.scene import Scene
from parity.reproducing.scripts import literals
from parity.reproducing.scripts.pasting import paste
from parity.reproducing.scripts.upstream import listing_of
from parity.results.cause import Cause
from parity.results.result import Failure
from parity.targets.base import Request
from parity.targets.tensorrt.target import build_arguments

ROOT = Path(__file__).parents[2]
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
    return result.model_copy(update=changes | {"cause": Cause(kind="error", detail="KeyError: x")})


def lint(path):
    if importlib.util.find_spec("ruff"):
        words = ["-m", "ruff", "check", "--no-cache", "--config", ROOT / "pyproject.toml", path]
        done = subprocess.run([sys.executable, *words], capture_output=True, text=True)
        assert done.returncode == 0, done.stdout


def imports(written):
    lint(written.folder / "reproduce.py")
    text = (written.folder / "reproduce.py").read_text()
    assert "parity" not in text.lower()
    tree = ast.parse(text, feature_version=(3, 10))
    names = {n.name for node in ast.walk(tree) if isinstance(node, ast.Import) for n in node.names}
    names |= {node.module for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)}
    return {name.partition(".")[0] for name in names} - sys.stdlib_module_names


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


class Judges:
    """parity and a written script, which are both given a result in place of the engine's."""

    def __init__(self, checker, folder, item, departure=None):
        result = blamed(checker.check(item), "engine")
        failure = result.failure.model_copy(update={"departure": departure})
        result = result.model_copy(update={"failure": failure})
        imports(write_reproducer(checker, item, result, folder, confirm=False))
        self.text = (folder / "reproduce.py").read_text()
        self.scene = Scene(checker, item, fault_of(item, result), folder)
        ((self.name, self.want),) = self.scene.run.native.items()

    def verdict(self, got):
        """The departure, if any, which the script has to report in the same words."""
        run, label = self.scene.run, self.scene.labels[self.name]
        got = np.asarray(got, self.want.dtype)
        found = run.build.compare(run.comparator, {self.name: got}, run.native).mismatch
        ending = f"{literals.arrays('GOT', {label: got})}\ncheck(GOT, EXPECTED)"
        ran = run_script(self.text.partition("if __name__")[0] + ending, self.scene.environment)
        assert ran.status == int(found is not None), ran.output
        if found:  # a value that misses float32's end widens parity's limit, but never enough
            words = found.message.partition(", allowed")[0]
            assert f"MISMATCH in {label}, values: {words}" in ran.output
        return found


def changed(value, index, to):
    value = value.copy()
    value[index] = to
    return value


def test_both_see_a_small_element_behind_large_ones(checker, tmp_path):
    graph = [{"op": "tanh"}, {"op": "pad", "pads": [1, 0, 0, 0], "value": 1e9}]
    both = Judges(checker, tmp_path, item_of("mxnet-onnxruntime-fp32", graph=graph))
    assert both.verdict(both.want * np.where(both.want > 1e8, 1 + 3e-7, 1)) is None
    for index in [(0, 0, 1, 0), (0, 1, 4, 4)]:
        assert both.verdict(changed(both.want, index, both.want[index] + 0.01)).index == index


@pytest.mark.parametrize("route", ["mxnet-onnxruntime-fp32", "mxnet-tensorrt-fp16"])
def test_both_know_what_an_empty_window_may_give(checker, tmp_path, monkeypatch, route):
    pool = {"op": "max_pool", "kernel": 1, "stride": 2, "ceil_mode": True}
    item = item_of(route, graph=[{"op": "tanh"}, pool])
    healthy = checker.check(item_of("mxnet-onnxruntime-fp32", graph=[{"op": "tanh"}]))
    monkeypatch.setattr(checker, "check", lambda item: healthy)  # runtimes differ on such windows
    both = Judges(checker, tmp_path, item)
    empty = both.want < -3e38
    assert empty.any()
    assert both.verdict(np.where(empty, -np.inf, both.want)) is None
    assert (both.verdict(np.where(empty, -65504, both.want)) is None) == (item.precision == "fp16")
    assert both.verdict(both.want + np.float32(0.02)).kind == "values"


def test_both_draw_the_line_in_the_same_place(checker, tmp_path):
    inputs, fallback = {"x": {"shape": [1, 2, 16, 16]}}, {"fp16": "small"}
    item = item_of("mxnet-tensorrt-fp16", inputs=inputs, graph=[CONV], allow_fallback=fallback)
    both, index = Judges(checker, tmp_path, item), (0, 1, 1, 2)
    allowed = both.verdict(changed(both.want, index, 9)).allowed
    assert both.verdict(changed(both.want, index, both.want[index] + 0.999 * allowed)) is None
    assert both.verdict(changed(both.want, index, both.want[index] + 1.001 * allowed))
    assert both.verdict(changed(both.want, index, np.nan)).kind == "nonfinite"

    on_average = both.verdict(both.want + 0.9 * allowed)
    assert "on average" in on_average.message
    assert both.verdict(both.want + 0.999 * on_average.allowed) is None
    assert both.verdict(both.want + 1.001 * on_average.allowed)


def test_both_see_a_gain_below_the_noise_of_one_element(checker, tmp_path):
    inputs, fallback = {"x": {"shape": [1, 2, 32, 32]}}, {"fp16": "small"}
    wide = {**CONV, "filters": 64}
    item = item_of("mxnet-tensorrt-fp16", inputs=inputs, graph=[wide], allow_fallback=fallback)
    both = Judges(checker, tmp_path, item)
    assert "scaled by" in both.verdict(both.want * 1.001).message


def test_both_hold_a_result_to_a_cosine(checker, tmp_path):
    peer = {"fp32": {"peer": "torch-tensorrt-cosine", "reason": "only the direction counts"}}
    item = item_of("mxnet-onnxruntime-fp32", graph=[CONV], tolerances=peer)
    both = Judges(checker, tmp_path, item)
    assert both.verdict(both.want * 2) is None
    assert "cosine" in both.verdict(both.want + 1).message


def test_both_take_rows_in_any_order(checker, tmp_path):
    graph, rules = [{"op": "tanh", "name": "y"}], {"y": {"order": "any"}}
    both = Judges(checker, tmp_path, item_of("mxnet-onnxruntime-fp32", graph=graph, compare=rules))
    assert both.verdict(both.want[:, :, ::-1]) is None
    assert both.verdict(both.want[..., ::-1])


def test_both_take_either_position_of_a_tie(checker, tmp_path):
    pad = {"op": "pad", "pads": [2, 0, 0, 0], "value": 9}
    graph, rules = [pad, {"op": "argmax", "axis": 2, "name": "y"}], {"y": {"ties": True}}
    both = Judges(checker, tmp_path, item_of("mxnet-onnxruntime-fp32", graph=graph, compare=rules))
    assert both.verdict(both.want + 1) is None
    assert both.verdict(both.want + 2)


def test_both_want_the_same_class(checker, tmp_path):
    pad = {"op": "pad", "pads": [0, 0, 2, 0], "value": 9, "name": "y"}
    item = item_of("mxnet-onnxruntime-fp32", graph=[pad], compare={"y": {"top_1": [0]}})
    both = Judges(checker, tmp_path, item)
    assert both.verdict(both.want) is None
    assert both.verdict(changed(both.want, (0, 0, 0, 1), 9.000001)).kind == "class"


def test_both_measure_the_same_loss(checker, tmp_path):
    strict = {"int8": {"loss": 1e-4, "reason": "no quantised result is this near"}}
    item = item_of("tensorflow-tensorrt-int8", graph=[{**CONV, "name": "y"}])
    healthy = checker.check(item_of("mxnet-onnxruntime-fp32", graph=[CONV]))
    item = replace(item, case=item.case.changed(tolerances=strict))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(checker, "check", lambda item: healthy)
        both = Judges(checker, tmp_path, item, Mismatch(output="y", kind="loss", message=""))
    run = both.scene.run
    simulated = run.comparator.emulation(run.build.expected, "int8").outputs["y"]
    assert both.verdict(simulated).kind == "loss"


def test_rows_that_a_score_cuts_off_are_refused(checker, tmp_path):
    graph, rules = [{"op": "tanh", "name": "y"}], {"y": {"order": "any", "score": 0}}
    item = item_of("mxnet-onnxruntime-fp32", graph=graph, compare=rules)
    with pytest.raises(ParityError, match="cut off by a score"):
        Judges(checker, tmp_path, item, Mismatch(output="y", kind="values", message=""))
    assert not any(tmp_path.iterdir())


def test_a_known_fault_of_the_builder_is_confirmed(checker, tmp_path):
    item = item_of("mxnet-tensorrt-int8", graph=[CONV])
    result = checker.check(item)
    if result.runtime.package != "tensorrt-rtx":
        pytest.skip("the fault is TensorRT-RTX's")
    written = write_reproducer(checker, item, result, tmp_path)
    assert (result.verdict, written.confirmed, written.project) == ("known", True, "TensorRT-RTX")
    assert imports(written) == {"tensorrt_rtx"}
    text = (tmp_path / "reproduce.py").read_text()
    assert "QuantizeLinear" in text
    for unused in ("calibrat", "timings", "listener", "plugin", "cuda", "_constrain("):
        assert unused not in text
    assert "rtx-int8" not in (tmp_path / "report.md").read_text()

    other = result.model_copy(
        update={"cause": Cause(kind=result.cause.kind, detail="out of memory")}
    )
    assert write_reproducer(checker, item, other, tmp_path).confirmed is False


@pytest.mark.parametrize(
    ("route", "stage"),
    [
        ("mxnet-onnxruntime-fp32", "export"),
        ("mxnet-onnxruntime-fp32", "engine"),
        ("mxnet-tensorrt-fp16", "build"),
        ("paddle-onnxruntime-fp32", "native"),
        ("paddle-onnxruntime-fp32", "export"),
        ("tensorflow-onnxruntime-fp32", "export"),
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


def test_a_native_mismatch_holds_the_expected_values(checker, tmp_path, monkeypatch):
    planting.in_native(monkeypatch)
    item = item_of("mxnet-onnxruntime-fp32", graph=[CONV], seed=72)
    result = checker.check(item)
    assert write_reproducer(checker, item, result, tmp_path).confirmed is False

    def flipped(environment, plan, weights, feeds):
        listing = listing_of(environment, plan, weights, feeds)
        arrays = {k: w[..., ::-1] if w.ndim == 4 else w for k, w in listing.arrays.items()}
        return replace(listing, arrays=arrays)

    monkeypatch.setattr("parity.reproducing.scripts.upstream.listing_of", flipped)
    written = write_reproducer(checker, item, result, tmp_path)
    assert (written.confirmed, written.project) == (True, "MXNet"), written.output
    assert result.failure.departure.message.partition("; ")[0] in written.output
    assert imports(written) == {"mxnet", "numpy"}


def test_tensorflow_runs_groups_unfused(checker, tmp_path):
    item = item_of("tensorflow-onnxruntime-fp32", graph=[{**CONV, "groups": 2}])
    written = write_reproducer(checker, item, blamed(checker.check(item), "native"), tmp_path)
    assert written.output.endswith("OK: the fault does not show.")
    assert imports(written) == {"numpy", "tensorflow"}


@pytest.mark.gpu
@pytest.mark.parametrize("fields", [{"graph": [CONV]}, DYNAMIC], ids=["static", "dynamic"])
def test_a_script_runs_a_real_engine(checker, tmp_path, fields):
    rules = {name: {"ties": True} for name in fields.get("outputs", [])[:1]}
    item = item_of("mxnet-tensorrt-fp16", **fields, compare=rules, allow_fallback={"fp16": "small"})
    written = write_reproducer(checker, item, blamed(checker.check(item), "engine"), tmp_path)
    assert "It exited with status 0" in (tmp_path / "report.md").read_text(), written.output
    both_kinds = "tensorrt_rtx" in imports(written) and fields is DYNAMIC
    assert written.output.count("Step: run the engine") == 1 + both_kinds

    item = item_of("mxnet-tensorrt-fp16", **fields, tolerances={"fp16": "exact"})
    written = write_reproducer(checker, item, checker.check(item), tmp_path)
    assert written.confirmed, written.output
    assert imports(written) - {"tensorrt", "tensorrt_rtx"} == {"cuda", "numpy"}


def test_a_script_that_needs_a_gpu_blames_nothing_without_one(checker, tmp_path):
    if checker.has_gpu:
        pytest.skip("there is a GPU")
    item = item_of("mxnet-tensorrt-fp16", **DYNAMIC)
    written = write_reproducer(checker, item, blamed(checker.check(item), "engine"), tmp_path)
    assert written.confirmed is False
    assert written.output.startswith("This needs an NVIDIA GPU")
    assert imports(written) == {"cuda", "numpy", "tensorrt_rtx"}
    assert " cuda-bindings==" in (tmp_path / "report.md").read_text()


def test_a_script_for_a_release_with_flags_has_their_code(checker, tmp_path, monkeypatch):
    item = item_of("mxnet-tensorrt-fp16", **DYNAMIC)
    result = blamed(checker.check(replace(item, target="onnxruntime", precision="fp32")), "engine")
    target = checker.target("tensorrt", item)
    monkeypatch.setattr(target, "needs_types", lambda precision: False)
    monkeypatch.setattr(
        target, "runtime", target.runtime.model_copy(update={"package": "tensorrt"})
    )
    written = write_reproducer(checker, item, result, tmp_path, confirm=False)
    assert imports(written) == {"cuda", "numpy", "tensorrt"}
    text = (tmp_path / "reproduce.py").read_text()
    for used in ('"flag": "FP16"', '"dtype": "HALF"', "def _constrain(", "set_tactic_sources"):
        assert used in text
    for unused in ("calibrat", "timings", "listener", "_keep_fp32", "create_runtime_config"):
        assert unused not in text


@pytest.mark.parametrize(
    ("precision", "changes", "typed", "flag", "dtype"),
    [
        ("tf32", {}, False, None, None),
        ("fp16", {}, False, "FP16", "HALF"),
        ("fp16", {}, True, None, None),
        ("bf16", {"constrain": False}, False, "BF16", None),
        ("int8", {}, False, "INT8", None),
        ("int8", {"calibration": [{}]}, False, "INT8", "INT8"),
    ],
)
def test_layers_are_asked_for_a_precision(tmp_path, precision, changes, typed, flag, dtype):
    found = build_arguments(Request(tmp_path, tmp_path, precision, {}, **changes), typed=typed)
    assert (found["flag"], found["dtype"], found["tf32"]) == (flag, dtype, precision == "tf32")


def test_only_what_is_used_is_pasted():
    head = "import sys\nfrom parity.numerics.metrics import measure, ratio"
    text = paste(head, ["half = ratio(1, 2)"])
    scope = {}
    exec(text, scope)
    assert scope.keys() - {"__builtins__"} == {"annotations", "INFINITE", "ratio", "half"}
    assert scope["half"] == 0.5


def test_two_definitions_of_one_name_are_not_pasted():
    head = "from parity.frameworks.tensorflow.lowerings import LOWERINGS"
    head += "\nfrom parity.frameworks.mxnet.lowerings import _dense"
    with pytest.raises(NameError, match="define _dense"):
        paste(head, ["both = _dense, LOWERINGS"])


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
    fallback = {"verdict": "fallback", "cause": Cause(kind="other precision")}
    for own, result, cause in [
        (item, passed, "its verdict is pass"),
        (saved, blamed(passed, "export"), "of a saved model, only a fault of the target"),
        (replace(item, target="litert"), failed, "onnxruntime and tensorrt only"),
        (item, failed.model_copy(update=fallback), "a fallback"),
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
