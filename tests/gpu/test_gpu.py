"""What only a running TensorRT engine can show. test_blame.py and test_diff.py have more."""

import numpy as np
import onnx
import planting
import pytest
from onnx_graphs import model, node, normal

from parity.checking.selftest import self_test
from parity.targets.tensorrt.target import TensorRTEngine

pytestmark = pytest.mark.gpu


def test_an_output_that_no_kernel_writes_holds_poison(shared_checker, tmp_path):
    target = shared_checker.target("tensorrt")
    self_test(target, tmp_path)
    script = f"""
import numpy as np
from parity.targets.tensorrt.running import Executor
executor = Executor(open({str(tmp_path / "right/model.engine")!r}, "rb").read())
feeds = {{"x": np.ones((2, 1, 3, 4), "f4")}}
results = [executor.run(feeds)["y"]]
class Idle:
    def __init__(self, context): self.context = context
    def __getattr__(self, name): return getattr(self.context, name)
    def execute_async_v3(self, stream): return True
executor._context = Idle(executor._context)
results += [executor.run(feeds)["y"] for _ in range(2)]
np.save({str(tmp_path / "results.npy")!r}, results)
"""
    target._worker.call(
        "runpy:run_path", path_name=str(write(tmp_path, script + "globals().clear()"))
    )
    real, *unwritten = np.load(tmp_path / "results.npy")
    assert (real == 2).all()
    assert not (np.abs(unwritten) < 1e30).any()


def write(folder, text):
    (folder / "script.py").write_text(text)
    return folder / "script.py"


def test_the_precision_that_ran_is_observed(check):
    result = check("mxnet-tensorrt-fp16", checks=["reload", "static"])
    assert (result.verdict, result.evidence.kind) == ("pass", "observed")
    assert (result.checks, result.engines) == (("reload", "static"), 1)


@pytest.fixture
def conv_model(tmp_path):
    nodes = [node("Conv", "x w", "c"), node("Relu", "c", "y")]
    proto = model(nodes, {"x": ["N", 16, 8, 8]}, weights={"w": normal(16, 16, 3, 3, scale=0.1)})
    onnx.save(proto, tmp_path / "model.onnx")
    onnx.save(planting.scale(1.02)(proto), tmp_path / "other.onnx")
    return tmp_path / "model.onnx"


def test_more_work_takes_longer(check_model, tmp_path):
    def latency(size):
        weights = {"w": normal(size, size, scale=size**-0.5)}
        proto = model([node("MatMul", "x w", "y")], {"x": [size, size]}, weights=weights)
        onnx.save(proto, tmp_path / "m.onnx")
        options = {"target": "tensorrt", "precision": "tf32", "examples": 0, "latency": True}
        return check_model(tmp_path / "m.onnx", **options).results[0].latency

    small, large = latency(64), latency(2048)
    assert 0 < small.low <= small.median <= small.high
    assert large.low > small.low or small.shared


def test_a_shipped_engine_is_checked_over_its_own_profile(command, conv_model, tmp_path):
    options = ["--precision=fp16", "--json=run.json"]
    assert (
        command("check", conv_model, "--shape=2..5,16,8,8", "--keep=kept", *options).returncode == 0
    )
    engine = next(tmp_path.rglob("model.engine"))
    done = command("check", conv_model, f"--engine={engine}", *options)
    assert done.returncode == 0, done.stdout
    assert "[2..5, 16, 8, 8]" in done.stderr
    done = command("check", "other.onnx", f"--engine={engine}", *options)
    assert (done.returncode, "mismatch at stage engine" in done.stdout) == (1, True)
    engine.write_bytes(engine.read_bytes()[:1000])
    done = command("check", conv_model, f"--engine={engine}", *options)
    assert (done.returncode, "cannot load" in done.stderr) == (2, True)


def test_outputs_may_be_int64_and_have_shapes_that_depend_on_the_data(check_model, tmp_path):
    nodes = [node("Greater", "x zero", "positive"), node("NonZero", "positive", "y")]
    proto = model(nodes, {"x": [3, 7]}, weights={"zero": np.float32(0)}, integers="y")
    onnx.save(proto, tmp_path / "model.onnx")
    (result,) = check_model(tmp_path / "model.onnx", target="tensorrt", precision="fp32").results
    if result.runtime.package == "tensorrt-rtx":
        pytest.skip("TensorRT-RTX has no NonZero")
    assert (result.verdict, result.examples) == ("pass", 5), result.message


def test_a_poisoned_context_fails_one_item_and_its_worker_is_replaced(
    check, shared_checker, monkeypatch, tmp_path
):
    """The kernel traps, as a failed assertion does, which harms only its own context."""
    script = '''
from cuda.bindings import driver
from parity.targets.tensorrt import cuda
import numpy as np

PTX = b"""
.version 6.0
.target sm_50
.address_size 64
.visible .entry stray()
{
    trap;
    ret;
}
"""
cuda.device()
image = np.frombuffer(PTX + bytes(1), np.uint8).copy()
module = cuda._checked(driver.cuModuleLoadData(image.ctypes.data))
kernel = cuda._checked(driver.cuModuleGetFunction(module, b"stray"))
cuda._checked(driver.cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, driver.CUstream(0), 0, 0))
assert not cuda.healthy(), "the kernel did not poison the context"
globals().clear()
'''
    worker, run, poisoned = shared_checker.target("tensorrt")._worker, TensorRTEngine.run, []

    def poisoning(self, feeds):
        run(self, feeds)
        worker.call("runpy:run_path", path_name=str(write(tmp_path, script)))
        poisoned.append(worker.call("os:getpid"))
        return run(self, feeds)

    with monkeypatch.context() as patch:
        patch.setattr(TensorRTEngine, "run", poisoning)
        result = check("mxnet-tensorrt-fp32")
    assert len(poisoned) == 1, result.message
    assert (result.verdict, result.stage) == ("error", "engine"), result.message
    assert worker.call("os:getpid") != poisoned[0]
    after = check("mxnet-tensorrt-fp32")
    assert after.examples, after.message
    assert not after.failed, after.message
