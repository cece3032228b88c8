"""Ways to plant a fault at each stage. The real framework and runtime then run the damage."""

import itertools
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

from parity.checking import build
from parity.frameworks.native import Native
from parity.models import graph_model
from parity.numerics.onnx.network import Network
from parity.numerics.onnx.origins import module_of
from parity.targets.onnxruntime.target import OnnxRuntime
from parity.targets.tensorrt.target import TensorRT


def change_kernels(model, how):
    for entry in model.graph.initializer:
        if len(entry.dims) == 4:
            old = numpy_helper.to_array(entry)
            entry.CopyFrom(numpy_helper.from_array(how(old).astype(old.dtype), entry.name))
    return model


def flip(model):
    return change_kernels(model, lambda w: w[..., ::-1])


def scale(factor):
    return lambda model: change_kernels(model, lambda w: w.astype("f4") * factor)


def append(model, *nodes, **constants):
    """Pass the output, as ``before``, through nodes that end in ``after``."""
    name = model.graph.output[0].name
    for node in model.graph.node:
        node.output[:] = ["before" if output == name else output for output in node.output]
    model.graph.node.extend([*nodes, helper.make_node("Identity", ["after"], [name])])
    for key, value in constants.items():
        model.graph.initializer.append(numpy_helper.from_array(np.asarray(value), key))
    return model


def in_native(monkeypatch):
    class Wrong(Native):
        def __init__(self, environment, plan, weights):
            flipped = {
                node: {k: w[..., ::-1] if w.ndim == 4 else w for k, w in own.items()}
                for node, own in weights.items()
            }
            super().__init__(environment, plan, flipped)

    monkeypatch.setattr(graph_model, "Native", Wrong)


def in_export(monkeypatch, damage=flip):
    export = Native.export

    def wrong(self, folder, opset):
        found = export(self, folder, opset)
        onnx.save(damage(onnx.load(found.path)), found.path)
        return found

    monkeypatch.setattr(Native, "export", wrong)


def in_convert(monkeypatch):
    quantise, retype = build.quantise.quantise, build.retype
    monkeypatch.setattr(build, "retype", lambda *a: Network(flip(retype(*a).model)))
    monkeypatch.setattr(build.quantise, "quantise", lambda *a: Network(flip(quantise(*a).model)))


def in_engine(monkeypatch, damage=flip, only_in=None):
    """Build from a damaged copy of the graph; with ``only_in``, just in folders of that name."""
    for target in (OnnxRuntime, TensorRT):

        def wrong(self, request, build=target.build):
            planted = request.folder / "planted.onnx"
            if only_in not in (None, request.folder.name) or "self-test" in str(planted):
                return build(self, request)
            onnx.save(damage(onnx.load(request.onnx)), planted)
            return build(self, replace(request, model=planted))

        monkeypatch.setattr(target, "build", wrong)


def in_some_runs(monkeypatch, spoilt):
    """Have ONNX Runtime's engine give a wrong result in the runs with these numbers."""
    numbers = itertools.count()

    def racing(self, request, build=OnnxRuntime.build):
        engine = build(self, request)

        def run(feeds, run=engine.run):
            number = next(numbers)
            return {name: y + (number + 1) * (number in spoilt) for name, y in run(feeds).items()}

        if "self-test" not in str(request.folder):
            engine.run = run
        return engine

    monkeypatch.setattr(OnnxRuntime, "build", racing)


def in_module(module, op):
    """Damage for the nodes of one kind in one of a PyTorch model's modules."""

    def damage(model):
        own = [n for n in model.graph.node if (module_of(n), n.op_type) == (module, op)]
        for node in own:
            if op == "Add":
                node.op_type = "Sub"
            for entry in model.graph.initializer:
                if entry.name == node.input[1]:
                    value = numpy_helper.to_array(entry) * 1.02
                    entry.CopyFrom(numpy_helper.from_array(value, entry.name))
        return model

    return damage


def in_torch_worker(target, function, **arguments):
    """Call a function of ``saving/torch_planting.py`` in Torch-TensorRT's worker."""
    target.environment.worker.call("site:addsitedir", sitedir=str(Path(__file__).parent / "saving"))
    target.environment.worker.call(f"torch_planting:{function}", **arguments)


_CONFTEST = """\
import sys

import pytest

sys.path.append({tests!r})
import planting


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    with pytest.MonkeyPatch.context() as monkeypatch:
        if {named!r} in item.path.name:
            planting.in_engine(monkeypatch)
        return (yield)
"""


def in_project(folder, named=""):
    """``in_engine`` for runs in other processes, in the case files whose name holds ``named``.

    It lasts until the file that is returned is removed.
    """
    path = folder / "conftest.py"
    path.write_text(_CONFTEST.format(tests=str(Path(__file__).parent), named=named))
    return path


def allow_every_precision(monkeypatch):
    """ONNX Runtime does run converted graphs, so that link can be tested without a GPU."""
    monkeypatch.setattr(OnnxRuntime, "check", lambda *a, **k: None)
