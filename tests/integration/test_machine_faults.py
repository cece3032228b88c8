"""Workers that are killed, hang or run short, at each stage. None of it is the model's fault."""

import os
import resource
import signal
from pathlib import Path

import numpy as np
import onnx
import planting
import pytest
from onnx_graphs import model, node

import parity
from parity.checking.items import Item
from parity.environments.worker import Worker
from parity.errors import MachineError
from parity.shortage import raise_if_short

ORT, RTX = "onnxruntime", "tensorrt"

EXCUSE_ALL = {
    "id": "any-error",
    "reason": "It would excuse any error.",
    "versions": "mxnet>=1",
    "stage": ["native", "export", "convert", "build", "engine"],
    "bound": {"message": "."},
}


def pid_of(worker):
    return worker._running[0].process.pid


def kill(worker):
    os.kill(pid_of(worker), signal.SIGKILL)


def terminate(worker):
    os.kill(pid_of(worker), signal.SIGTERM)


def freeze(worker):
    os.kill(pid_of(worker), signal.SIGSTOP)
    worker.timeout = 0.3


def crash(worker):
    os.kill(pid_of(worker), signal.SIGSEGV)


def limit_files(worker):
    resource.prlimit(pid_of(worker), resource.RLIMIT_FSIZE, (64, 64))


def starve(worker):
    resource.prlimit(pid_of(worker), resource.RLIMIT_AS, (1 << 20, 1 << 20))


@pytest.fixture
def strike(monkeypatch):
    """Harms a worker once, just before a call. Gives a list that then holds its process id."""

    def arm(role, call, harm, when=lambda arguments: True):
        request, struck = Worker._request, []

        def harmed(self, message):
            name = message.get("method") or message["function"].partition(":")[2]
            if struck or (self.name, name) != (role, call) or not when(message["arguments"]):
                return request(self, message)
            struck.append(pid_of(self))
            timeout = self.timeout
            harm(self)
            try:
                return request(self, message)
            finally:
                self.timeout = timeout

        monkeypatch.setattr(Worker, "_request", harmed)
        return struck

    return arm


@pytest.fixture(scope="module")
def checker():
    with parity.Checker(parity.Settings(parity.load_config(), examples=0, cache=False)) as opened:
        yield opened


def item(target=ORT, shape=("N", 2, 6, 5), **fields):
    case = parity.Case(
        vary={"N": {"min": 1, "max": 3, "example": 2}},
        inputs={"x": {"shape": shape}},
        graph=[{"op": "conv2d", "filters": 3, "kernel": 3}],
        seed=int.from_bytes(os.urandom(3)),  # so that no test finds another's export
        **fields,
    )
    return Item("case", case, "mxnet", target, "fp32")


def assert_sound(result):
    assert result.verdict in ("pass", "built"), result.message


@pytest.mark.parametrize(
    ("role", "call", "harm", "stage", "cause"),
    [
        ("mxnet", "run", kill, None, "SIGKILL"),
        ("mxnet", "export", terminate, None, "SIGTERM"),
        ("mxnet", "export", freeze, None, "no answer"),
        ("mxnet", "export", limit_files, None, "SIGXFSZ"),
        (ORT, "Session", kill, None, "SIGKILL"),
        (ORT, "run", kill, None, "SIGKILL"),
        (ORT, "run", freeze, "engine", "no answer"),
        (RTX, "build", kill, None, "SIGKILL"),
        (RTX, "build", freeze, "build", "no answer"),
    ],
)
def test_it_is_not_excused_and_not_remembered(checker, strike, role, call, harm, stage, cause):
    own = item(RTX if role == RTX else ORT, known_faults=[EXCUSE_ALL])
    checker.target(own.target)
    struck = strike(role, call, harm)
    result = checker.check(own)
    assert (result.verdict, result.stage, result.known) == ("error", stage, ()), result.message
    assert cause in result.message
    assert "the machine is" in result.message
    assert result.machine_failed == (stage is None)
    assert not Path(f"/proc/{struck[0]}").exists()
    assert_sound(checker.check(own))


@pytest.mark.parametrize(("role", "call"), [("mxnet", "run"), (ORT, "run")])
def test_a_lack_of_memory_is_the_machines_fault(checker, strike, role, call):
    own = item(shape=("N", 2, 1100, 2000), known_faults=[EXCUSE_ALL])
    checker.target(ORT)
    strike(role, call, starve)
    result = checker.check(own)
    assert (result.verdict, result.stage, result.machine_failed) == ("error", None, True), result
    assert "out of memory" in result.message
    assert_sound(checker.check(item()))


@pytest.mark.parametrize(
    "words",
    [
        "MXNetError: Failed to allocate CPU Memory",
        "libpython3.10.so.1.0: failed to map segment from shared object",
        "TensorRT's parser refuses the model: INTERNAL_ERROR: std::bad_alloc",
        "cannot allocate memory for thread-local data: ABORT",
    ],
)
def test_what_starved_imports_exports_and_builds_say_is_understood(words):
    with pytest.raises(MachineError, match="out of memory"):
        raise_if_short(words)


@pytest.mark.parametrize("call", ["inventory", "run"])
def test_a_kill_during_import_or_self_test_fails_one_item(strike, call):
    with parity.Checker() as fresh:
        strike(ORT, call, kill)
        result = fresh.check(item())
        assert (result.verdict, result.machine_failed) == ("error", True)
        assert fresh.target(ORT).runtime.device == "cpu"


def test_a_killed_witness_does_not_convict_the_exporter(checker, strike, monkeypatch):
    planting.in_export(monkeypatch)
    strike("onnx", "evaluate", kill)
    result = checker.check(item())
    assert (result.verdict, result.stage, result.machine_failed) == ("error", None, True)


def test_a_kill_while_shrinking_keeps_the_mismatch(checker, strike, monkeypatch):
    planting.in_native(monkeypatch)
    struck = strike("mxnet", "run", kill, lambda arguments: len(arguments["feeds"]["x"]) == 1)
    result = checker.check(item())
    assert struck
    assert (result.verdict, result.stage) == ("mismatch", "native")


@pytest.mark.parametrize("harm", [crash, freeze, kill])
def test_a_saved_model_that_dies_on_another_size_does_not_pass(checker, strike, saved, harm):
    strike("mxnet", "run", harm, lambda given: any(len(x) == 3 for x in given["feeds"].values()))
    path = saved("mxnet/clean-symbol.json")
    checked = parity.check(path, shape="1..2..3,3,12,10", target=ORT, checker=checker)
    assert ([result.verdict for result in checked.results], checked.status) == (["error"], 2)


def test_workers_keep_temporary_files_in_the_scratch_folder():
    with parity.Checker() as fresh:
        left = Path(fresh.target(ORT).environment.worker.call("tempfile:mkdtemp"))
        assert left.exists()
    assert not left.exists()


def test_the_case_of_a_check_on_arrays_can_be_checked_again(checker, tmp_path):
    onnx.save(model([node("Relu", "x", "y")], {"x": [2, 3]}), tmp_path / "model.onnx")
    values = np.linspace(-1, 1, 6, dtype="f4").reshape(2, 3)
    case = parity.check(tmp_path / "model.onnx", inputs=values, target=ORT, checker=checker).case
    np.testing.assert_array_equal(np.load(case.inputs["x"].file), values)
    assert_sound(checker.check(Item("again", case, "onnx", ORT, "fp32")))
