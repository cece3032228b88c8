"""TensorRT inside the frameworks. Tests that need a GPU make those presets, of several GB."""

import shutil
import struct
from types import SimpleNamespace

import pytest

import parity
from parity.checking.items import Item
from parity.environments import kernels
from parity.environments.machine import Gpu, visible_gpus
from parity.reports.html import page
from parity.reports.record import Machine, Record
from parity.reports.terminal import run_text
from parity.results.result import Result
from parity.targets.coverage import Coverage, Expectation
from parity.targets.inside import target as inside

HOPPER = Gpu(name="H100", capability="9.0", memory_mib=81000, driver="580", uuid="")
no_gpu = pytest.mark.skipif(bool(visible_gpus()), reason="shows what happens without a GPU")


def variant(**fields):
    return parity.Variant(**fields)


def test_the_stock_mxnet_is_unsupported(check):
    for precision in ("fp32", "fp16"):
        result = check(("mxnet", "mxnet-trt", precision))
        assert (result.verdict, result.examples) == ("unsupported", 0)
        assert "USE_TENSORRT=1" in result.message


@pytest.mark.parametrize(
    ("framework", "target", "cause"),
    [
        ("tensorflow", "tftrt", "removed in TensorFlow 2.18"),
        ("paddle", "paddle-trt", "no TensorRT"),
    ],
)
def test_a_release_without_the_route_names_the_preset(check, framework, target, cause):
    result = check((framework, target, "fp32"), options=variant(environments={target: framework}))
    assert result.verdict == "unsupported"
    assert cause in result.message
    assert f"--parity-env {target}={target}" in result.message


@no_gpu
def test_the_presets_are_made_only_when_they_can_be_used(
    command, small_case, tmp_path, monkeypatch
):
    small_case.write_text(small_case.read_text().replace("frameworks: mxnet", ""))
    assert "-trt" not in command("run", small_case, "--collect-only", "-q").stdout
    monkeypatch.setenv("PARITY_CACHE", str(tmp_path / "cache"))
    done = command("run", small_case, "--parity-target=tftrt,paddle-trt", "--parity-require=tftrt")
    assert "TF-TRT needs a GPU" in done.stdout
    assert done.returncode != 0
    assert not (tmp_path / "cache" / "envs").exists()


@pytest.mark.parametrize("framework", ["tensorflow", "mxnet", "paddle", "pytorch"])
def test_the_native_device_is_observed_and_a_cpu_build_says_so(check, framework):
    assert check(f"{framework}-onnxruntime-fp32").native_device == "cpu"
    result = check(f"{framework}-onnxruntime-fp32", native="gpu")
    assert (result.verdict, "CPU build" in result.message) == ("unsupported", True)


@pytest.fixture
def paddle_on_the_cpu(monkeypatch):
    """Paddle 3's real predictor and its cache, on a wheel that has no TensorRT."""
    monkeypatch.setattr(inside.Inside, "_offered", lambda self: "0")
    with parity.Checker(
        parity.Settings(parity.Config(environments={"paddle-trt": "paddle"}))
    ) as own:
        own._pool.gpu = HOPPER
        yield own


def paddle_case(seed):
    nodes = [{"op": "conv2d", "filters": 4, "kernel": 3}, {"op": "batch_norm"}, {"op": "relu"}]
    return parity.Case(inputs={"x": {"shape": [2, 3, 6, 5]}}, graph=nodes, seed=seed)


def on_paddle(checker, case):
    return checker.check(Item("case", case, "paddle", "paddle-trt", "fp32"))


def test_each_paddle_model_is_right_fresh_and_cached_but_no_engine_fails(paddle_on_the_cpu):
    for seed in (1, 2):
        case = paddle_case(seed).changed(allow_fallback={"fp32": "Covers precisions only."})
        result = on_paddle(paddle_on_the_cpu, case)
        assert (result.verdict, result.stage, result.failed) == ("fallback", "convert", True)
        assert "made no TensorRT engine" in result.message
        assert (result.examples, result.engines, "reload" in result.checks) == (5, 0, True)
        assert result.coverage.outside["conv2d"] == 1


def test_a_stale_paddle_cache_would_be_caught(paddle_on_the_cpu, monkeypatch, tmp_path):
    """Paddle answers with the first model when a second one is given its cache folder."""
    reloaded = inside.Partitioned.reloaded

    def sharing(self):
        cache, first = f"{self._arguments['folder']}/_opt_cache", tmp_path / "first"
        shutil.copytree(*((first, cache) if first.exists() else (cache, first)), dirs_exist_ok=True)
        return reloaded(self)

    monkeypatch.setattr(inside.Partitioned, "reloaded", sharing)
    assert on_paddle(paddle_on_the_cpu, paddle_case(1)).verdict == "fallback"
    stale = on_paddle(paddle_on_the_cpu, paddle_case(2))
    assert (stale.verdict, stale.stage) == ("mismatch", "engine")
    assert "from the cache; the first one was right" in stale.message


def test_a_paddle_cache_that_is_not_used_is_an_error(paddle_on_the_cpu, monkeypatch):
    reloaded = inside.Partitioned.reloaded

    def emptied(self):
        shutil.rmtree(f"{self._arguments['folder']}/_opt_cache")
        return reloaded(self)

    monkeypatch.setattr(inside.Partitioned, "reloaded", emptied)
    result = on_paddle(paddle_on_the_cpu, paddle_case(1))
    assert (result.verdict, "does not load from the cache" in result.message) == ("error", True)


def test_subgraphs_of_an_mxnet_symbol_are_counted(shared_checker, saved, tmp_path):
    """The stock wheel's MKLDNN backend partitions a symbol as the TensorRT one does."""
    (tmp_path / "cut.py").write_text(f"""
import mxnet as mx
symbol = mx.sym.load({str(saved("mxnet/clean-symbol.json"))!r})
symbol.get_backend_symbol("MKLDNN").save({str(tmp_path / "cut.json")!r})
globals().clear()
""")
    worker = shared_checker.framework("mxnet").worker
    worker.call("runpy:run_path", path_name=str(tmp_path / "cut.py"))
    symbol = (tmp_path / "cut.json").read_text()
    found = worker.call(
        "parity.targets.inside.mxnet:partition", symbol=symbol, engine="_sg_mkldnn_conv"
    )
    assert found[:2] == [1, 3]
    assert "Pooling" in found[2]


@pytest.mark.parametrize(
    ("demand", "cause"),
    [
        ({}, None),
        ({"engines": 2, "nodes": 5, "outside": ["Add", "Erf"]}, None),
        ({"engines": 1}, "expects 1 engine"),
        ({"nodes": 6}, "at least 6 nodes"),
        ({"outside": []}, "does not allow Add"),
    ],
)
def test_a_case_can_demand_coverage(demand, cause):
    found = Expectation(**demand).unmet(Coverage(engines=2, nodes=5, outside={"Add": 1}))
    assert found is None if cause is None else cause in found


def record(**coverage):
    route = {"framework": "tensorflow", "target": "tftrt", "precision": "fp32"}
    result = Result(case="c", **route, verdict="pass", examples=1, case_hash="h", coverage=coverage)
    return Record.of([result], Machine.here({}))


def test_a_drop_in_coverage_is_a_regression():
    whole, cut = record(engines=1, nodes=5), record(engines=1, nodes=4, outside={"Relu": 1})
    assert [(c.kind, parity.diff(whole, cut).status) for c in parity.diff(whole, cut).changes] == [
        ("lost coverage", 1)
    ]
    assert (
        parity.diff(cut, whole).status == parity.diff(whole, record(engines=1, nodes=3)).status == 0
    )
    for report in (run_text, page):
        assert "1 engine holds 4 of 5 nodes; outside: 1 Relu" in report(cut)


@pytest.mark.parametrize(
    ("target", "capability", "runs"),
    [
        ("sm_86", "9.0", False),
        ("sm_80", "8.9", True),
        ("sm_86", "8.0", False),
        ("compute_80", "12.0", True),
    ],
)
def test_machine_code_runs_within_its_major_version(target, capability, runs):
    assert kernels.runs_on(target, capability) == runs


def fatbin_library(units):
    """An ELF file with nothing but a .nv_fatbin section and the names of its sections."""
    body = b""
    for unit in units:
        entries = b"".join(
            struct.pack("<HHIQ12xI32x", k, 0, 64, 8, a) + b"code...." for k, a in unit
        )
        body += struct.pack("<IHHQ", 0xBA55ED50, 1, 16, len(entries)) + entries
    names = b"\0.nv_fatbin\0"
    table = 64 + len(body) + len(names)
    header = b"\x7fELF\x02".ljust(0x28, b"\0") + struct.pack("<Q10xHHH", table, 64, 2, 1)
    sections = [(1, 64, len(body)), (0, 64 + len(body), len(names))]
    return header + body + names + b"".join(struct.pack("<I20xQQ24x", *s) for s in sections)


def test_a_wheel_without_kernels_for_the_gpu_is_named(tmp_path):
    (tmp_path / "libmxnet.so").write_bytes(fatbin_library([[(2, 80), (2, 86)]] * 2 + [[(1, 90)]]))
    environment = SimpleNamespace(worker=SimpleNamespace(call=lambda *a, **k: str(tmp_path)))
    assert "sm_80, sm_86, and none for the H100" in kernels.missing_kernels(
        environment, "mxnet", HOPPER
    )
    (tmp_path / "libmxnet.so").write_bytes(fatbin_library([[(2, 80), (1, 80)]]))
    assert kernels.missing_kernels(environment, "mxnet", HOPPER) is None


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("framework", "target"), [("tensorflow", "tftrt"), ("paddle", "paddle-trt")]
)
def test_a_forced_fallback_fails(check, framework, target):
    result = check((framework, target, "fp32"), builder={"min_nodes": 100}, examples=0, checks=[])
    assert result.failed
    assert result.engines == 0
    if target == "tftrt":  # Paddle's own kernels may be missing, and then the numbers are wrong too
        assert (result.verdict, result.stage) == ("fallback", "convert")


@pytest.mark.gpu
def test_an_engine_op_does_not_fall_back_to_native_code(check):
    broken = variant(environments={"tftrt": {"env": {"TF_TRT_ABORT_CUDA_ENGINE_BUILD": "True"}}})
    assert check(("tensorflow", "tftrt", "fp32"), options=broken).verdict == "error"


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("framework", "target"), [("tensorflow", "tftrt"), ("paddle", "paddle-trt")]
)
def test_an_implicit_batch_serves_smaller_ones(check, framework, target):
    result = check(
        (framework, target, "fp32"),
        vary={"N": {"min": 1, "max": 4}},
        inputs={"x": {"shape": ["N", 16, 6, 5]}},
        builder={"max_batch": 4, "min_nodes": 1},
        examples=0,
    )
    assert (result.verdict, result.engines > 0, result.examples) == ("pass", True, 3), (
        result.message
    )


def test_a_fallback_can_be_allowed_on_one_target():
    case = paddle_case(0).changed(allow_fallback={"paddle-trt-FP16": "Too small."})
    assert case.fallback_reason("fp16", "any", "paddle-trt") == "Too small."
    assert case.fallback_reason("fp16", "", "tensorrt") is None
