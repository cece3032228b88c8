"""Runs in a worker: a framework of two ops in NumPy, with an exporter."""

import numpy as np
import onnx
from onnx import TensorProto, helper

from parity.frameworks.lowering import DEFAULT_OPSET, evaluate

LOWERINGS = {"relu": lambda node, x: np.maximum(x, 0), "tanh": lambda node, x: np.tanh(x)}


def versions():
    return {"numpy": np.__version__}


class Model:
    def __init__(self, plan, weights):
        self.plan, self.weights = plan, weights

    def run(self, feeds):
        return evaluate(self.plan, LOWERINGS, feeds, self.weights)

    def device(self):
        return "cpu"

    def export(self, folder, opset):
        plan, described = self.plan, helper.make_tensor_value_info
        shape = next(iter(plan["inputs"].values()))["shape"]
        graph = helper.make_graph(
            [helper.make_node(n["op"].title(), n["inputs"], [n["name"]]) for n in plan["nodes"]],
            "plain",
            [described(name, TensorProto.FLOAT, shape) for name in plan["inputs"]],
            [described(name, TensorProto.FLOAT, shape) for name in plan["outputs"].values()],
        )
        opsets = [helper.make_opsetid("", opset or DEFAULT_OPSET)]
        onnx.save(
            helper.make_model(graph, opset_imports=opsets, ir_version=8), f"{folder}/model.onnx"
        )
        return {"inputs": {name: name for name in plan["inputs"]}, "outputs": plan["outputs"]}
