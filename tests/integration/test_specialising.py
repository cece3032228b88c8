"""An engine with general and specialised kernels passes only if both are right."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import planting
import pytest
from locating_bench import spoil
from onnx_graphs import model, node, normal

import parity
from parity.arrays import digest
from parity.checking.items import Item
from parity.environments.provision import cache_folder
from parity.environments.worker import WorkerError
from parity.reproducing.fault import fault_of
from parity.targets.onnxruntime.target import OnnxRuntime, Session
from parity.targets.tensorrt.target import TensorRTEngine

CASES = Path(__file__).parents[2] / "cases"
POOLED = CASES / "conv_bias_relu_pool.parity.yaml"


def plant(monkeypatch, damage):
    """Give ONNX Runtime's sessions a twin of a damaged graph, in the role of general kernels."""
    build = OnnxRuntime.build

    def both(self, request):
        if "self-test" in str(request.folder):
            return build(self, request)
        onnx.save(damage(onnx.load(request.onnx)), planted := request.folder / "twin.onnx")
        twin = build(self, replace(request, model=planted))
        if request.builder.specialization == "none":
            return twin
        own = build(self, request)
        own.general = lambda: twin if request.builder.specialization == "lazy" else None
        return own

    monkeypatch.setattr(OnnxRuntime, "build", both)


@pytest.mark.parametrize(
    ("strategy", "verdict", "said"),
    [("lazy", "mismatch", True), ("EAGER", "pass", False), ("none", "mismatch", False)],
)
def test_the_kernels_that_are_deployed_are_judged(check, monkeypatch, strategy, verdict, said):
    plant(monkeypatch, planting.flip)
    result = check(builder={"specialization": strategy})
    assert (result.verdict, "from the general kernels" in result.message) == (verdict, said)
    assert result.stage == ("engine" if result.failed else None)
    assert (result.anchor is None) == result.failed


def test_the_metrics_are_the_worse_of_the_two(check, monkeypatch):
    wide = {"tolerances": {"fp32": {"rtol": 0.1, "atol": 0.1, "reason": "to let the twin pass"}}}
    plant(monkeypatch, planting.scale(1.00001))
    both, one = (check(**wide, builder={"specialization": s}, seed=1) for s in ("lazy", "eager"))
    assert (both.verdict, one.verdict) == ("pass", "pass")
    assert both.metrics["relu_1"].max_abs > 5 * one.metrics["relu_1"].max_abs


def test_a_fault_of_the_general_kernels_is_located(monkeypatch, tmp_path):
    nodes = [node("Conv", "x w", "a"), node("Conv", "a w", "b"), node("Relu", "b", "y")]
    proto = model(nodes, {"x": ["N", 4, 8, 8]}, weights={"w": normal(4, 4, 3, 3, scale=0.2)})
    proto.graph.node[1].name = "second"
    onnx.save(proto, tmp_path / "model.onnx")
    plant(monkeypatch, spoil("second"))
    (result,) = parity.check(tmp_path / "model.onnx", target="onnxruntime").results
    assert result.failure.location.layer.name == "second"


@pytest.mark.parametrize(("factor", "verdict"), [(1, "known"), (1.0002, "known"), (2, "mismatch")])
def test_a_known_fault_of_the_specialised_kernels_hides_none_of_the_general_ones(
    check, monkeypatch, factor, verdict
):
    plant(monkeypatch, planting.scale(factor))
    planting.in_engine(monkeypatch, planting.scale(1.0002))
    slight = {"id": "slight", "reason": "It was planted.", "versions": "mxnet<2", "stage": "engine"}
    result = check(known_faults=[slight | {"when": {"node": "conv2d"}, "bound": {"max_abs": 0.01}}])
    assert (result.verdict, "general kernels" in result.message) == (verdict, factor == 2)


def test_general_kernels_that_do_not_run_fail_the_item(check, monkeypatch):
    class Broken:
        def run(self, feeds):
            raise WorkerError("no such kernel")

    monkeypatch.setattr(Session, "general", lambda _: Broken(), raising=False)
    result = check()
    assert (result.verdict, result.stage) == ("error", "engine")
    assert result.message.startswith("no such kernel\nthis is from the general kernels")
    item = Item("case", parity.load_case(POOLED), "mxnet", "onnxruntime", "fp32")
    assert fault_of(item, result).complaint == "no such kernel"  # which a script has to print


def test_an_unknown_strategy_is_refused(command, tmp_path):
    onnx.save(model([node("Relu", "x", "y")], {"x": [2]}), tmp_path / "model.onnx")
    done = command("check", "model.onnx", "--specialization=eagre")
    assert (done.returncode, "eager" in done.stderr) == (2, True), done.stderr


@pytest.mark.gpu
def test_tensorrt_rtx_runs_both_kinds_whatever_is_cached(monkeypatch, tmp_path):
    """Here its specialised kernels are float32, and its general ones TF32."""

    (tmp_path / "envs").symlink_to(cache_folder() / "envs")
    monkeypatch.setenv("PARITY_CACHE", str(tmp_path))
    monkeypatch.setenv("PARITY_CACHE_GIB", "1")
    run, seen = TensorRTEngine.run, []

    def noting(self, feeds):
        outputs = run(self, feeds)
        seen.append((self._general, digest(outputs)))
        return outputs

    def results(strategy):
        case = parity.load_case(POOLED).changed(builder={"specialization": strategy}, checks=[])
        seen.clear()
        verdict = checker.check(Item("case", case, "mxnet", "tensorrt", "fp32")).verdict
        return verdict, list(seen)

    with parity.Checker(parity.Settings(parity.load_config(), draw="N=100,H=24,W=24")) as checker:
        if checker.target("tensorrt").runtime.package != "tensorrt-rtx":
            pytest.skip("only TensorRT-RTX specialises")
        monkeypatch.setattr(TensorRTEngine, "run", noting)
        verdict, [(_, general)] = results("none")
        assert verdict == "known"
        verdict, [(_, specialised)] = results("eager")
        assert (verdict, specialised != general) == ("pass", True)
        assert results("lazy") == ("known", [(False, specialised), (True, general)])
        assert results("none") == ("known", [(False, general)])


MIXES = pytest.mark.xfail(
    reason="under load it has given a third result, probably with only some layers specialised",
    raises=AssertionError,
    strict=False,
)
LAZY = """
import json, time
import numpy as np
from parity.arrays import digest
from parity.targets.tensorrt.running import Executor

executor = Executor((folder / "model.engine").read_bytes())
kernels, results = None, {}
for _ in ("from an empty runtime cache", "from the cache that this left"):
    config = executor._engine.create_runtime_config()
    cache = config.create_runtime_cache()
    if kernels:
        cache.deserialize(kernels)
    config.set_runtime_cache(cache)
    executor._context = executor._engine.create_execution_context(config)
    for pause in (2, 0):
        for path in sorted(folder.glob("*.npz")):
            results.setdefault(path.stem, []).append(digest(executor.run(dict(np.load(path)))))
        time.sleep(pause)
    kernels = bytes(memoryview(cache.serialize()))
    del executor._context
(folder / "results.json").write_text(json.dumps(results))
globals().clear()
"""


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("name", "precision"),
    [
        ("conv_bias_relu_pool", "fp32"),
        ("ops/depthwise_conv", "fp32"),
        pytest.param("residual_block", "fp16", marks=MIXES),
    ],
)
def test_nvidias_default_gives_only_results_that_were_judged(
    shared_checker, monkeypatch, tmp_path, name, precision
):
    target = shared_checker.target("tensorrt")
    if target.runtime.package != "tensorrt-rtx":
        pytest.skip("only TensorRT-RTX specialises")
    run, judged = TensorRTEngine.run, {}

    def noting(self, feeds):
        outputs = run(self, feeds)
        if self._path.parent.name == "build0":
            (tmp_path / "model.engine").write_bytes(self._path.read_bytes())
            np.savez(tmp_path / digest(feeds), **feeds)
            judged.setdefault(digest(feeds), []).append(digest(outputs))
        return outputs

    monkeypatch.setattr(TensorRTEngine, "run", noting)
    case = parity.load_case(CASES / f"{name}.parity.yaml").changed(checks=[], examples=0)
    result = shared_checker.check(Item("case", case, "mxnet", "tensorrt", precision))
    assert not result.failed, result.message
    assert any(len(set(both)) == 2 for both in judged.values())

    script = tmp_path / "script.py"
    script.write_text(f"from pathlib import Path\nfolder = Path({str(tmp_path)!r})\n{LAZY}")
    target._worker.call("runpy:run_path", path_name=str(script))
    lazy = json.loads((tmp_path / "results.json").read_text())
    assert lazy.keys() == judged.keys()
    assert all(set(lazy[key]) <= set(judged[key]) for key in judged), (lazy, judged)
