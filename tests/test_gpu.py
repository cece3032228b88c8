"""What only a running TensorRT engine can show. test_blame.py and test_diff.py have more."""

import numpy as np
import pytest

from parity.checking.selftest import self_test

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
