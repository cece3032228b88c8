"""Graphs to locate faults in, faults that follow a layer into each probe, and a bench."""

from contextlib import closing
from dataclasses import dataclass

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from onnx_graphs import model, node, normal

from parity.checking.build import OnnxBuild, Recipe
from parity.checking.comparator import Comparator
from parity.checking.locating.search import locate
from parity.numerics.onnx.interpreter import Interpreter
from parity.numerics.onnx.network import Network, node_name
from parity.results.outcome import Outcome


@dataclass
class Bench:
    """Builds a graph on a real target, as the runner does."""

    target: object
    folder: object

    def build(self, proto, feeds, precision, **recipe):
        self.folder.mkdir(exist_ok=True)
        onnx.save(proto, path := self.folder / "model.onnx")
        recipe = {"profile": {n: (v.shape,) * 3 for n, v in feeds.items()}, **recipe}
        source = Interpreter(Network(proto))
        return OnnxBuild(source, path, self.target, Recipe(precision, **recipe), self.folder)

    def judge(self, build, feeds, overrides=()):
        comparator = Comparator(
            feeds, {name: name for name in build.source.network.outputs}, overrides
        )
        want = build.source.run(feeds)
        return comparator, want, build.compare(comparator, build.engine.run(feeds), want)

    def passes(self, proto, feeds, precision="fp32", overrides=(), **recipe):
        with closing(self.build(proto, feeds, precision, **recipe)) as build:
            return self.judge(build, feeds, overrides)[2].agrees

    def locate(self, proto, feeds, precision="fp32", stage="engine", overrides=(), **recipe):
        with closing(self.build(proto, feeds, precision, **recipe)) as build:
            comparator, want, found = self.judge(build, feeds, overrides)
            assert not found.agrees, "there is no mismatch to locate"
            self.steps = []
            outcome = Outcome("mismatch", stage, None, found.mismatch, found.metrics)
            return locate(build, comparator, want, outcome, self.steps.append)

    def saved(self):
        folder = self.folder / "fault"
        return onnx.load(folder / "subgraph.onnx"), dict(np.load(folder / "inputs.npz"))


def spoil(name, factor=1.5, when=lambda graph, layer: True):
    """Damage that scales one layer's result, in any graph that has it, at any precision."""

    def damage(proto):
        graph = proto.graph
        for index, layer in enumerate(graph.node):
            if _name(layer) == name and when(graph, layer):
                result = layer.output[0]
                layer.output[0] = "unspoiled"
                kind = np.float16 if result.endswith("/fp16") else np.float32
                graph.initializer.append(numpy_helper.from_array(np.array(factor, kind), "spoiler"))
                graph.node.insert(index + 1, node("Mul", "unspoiled spoiler", result))
                break
        return proto

    return damage


def _name(layer):
    return node_name(layer).removesuffix("/fp16")


def is_fused(graph, layer):
    """Whether the layer's result is read by a ReLU and is not an output."""
    result = layer.output[0]
    return result not in {entry.name for entry in graph.output} and any(
        other.op_type == "Relu" and result in other.input for other in graph.node
    )


def store_every_tensor(proto):
    """Make ONNX Runtime's CPU provider hold fp16 results in fp16, as a GPU does.

    It computes in fp32 and drops the casts between such nodes, but not around two that move data.
    """
    nodes = []
    for layer in proto.graph.node:
        nodes.append(copy := onnx.NodeProto())
        copy.CopyFrom(layer)
        if (name := layer.output[0]).endswith("/fp16"):
            copy.output[0] = f"{name}/raw"
            nodes.append(node("Unsqueeze", f"{name}/raw front", f"{name}/stored"))
            nodes.append(node("Squeeze", f"{name}/stored front", name))
    proto.graph.initializer.append(numpy_helper.from_array(np.array([0]), "front"))
    del proto.graph.node[:]
    proto.graph.node.extend(nodes)
    return proto


def _named(nodes):
    for layer in nodes:
        layer.name = layer.output[0]
    return nodes


def residual(blocks=6, channels=16):
    """Blocks of conv, relu, conv and a skip connection, then a Reshape to a computed shape."""
    nodes, weights, last = [], {"first": [0], "rest": [-1]}, "x"
    for n in range(blocks):
        for k, part in enumerate("ab"):
            weights[f"w{n}{part}"] = normal(channels, channels, 3, 3, seed=2 * n + k, scale=0.06)
        nodes += [
            node("Conv", f"{last} w{n}a", f"conv{n}a", pads=[1] * 4),
            node("Relu", f"conv{n}a", f"relu{n}"),
            node("Conv", f"relu{n} w{n}b", f"conv{n}b", pads=[1] * 4),
            node("Add", f"conv{n}b {last}", f"add{n}"),
        ]
        last = f"add{n}"
    nodes += [
        node("Shape", "add0", "shape"),
        node("Gather", "shape first", "batch"),
        node("Concat", "batch rest", "sizes", axis=0),
        node("Reshape", f"{last} sizes", "flat"),
        node("Tanh", "flat", "y"),
    ]
    proto = model(_named(nodes), {"x": ["N", channels, 8, 8]}, "y", weights)
    return proto, {"x": normal(2, channels, 8, 8, seed=99)}


def layer_norm(scale=400.0, width=64):
    """A masked product, a decomposed layer norm, and another product. Squares pass 65,504."""
    nodes = [
        node("MatMul", "x w1", "project"),
        node("ReduceMean", "project", "mean", axes=[-1]),
        node("Sub", "project mean", "centre"),
        node("Pow", "centre two", "square"),
        node("ReduceMean", "square", "variance", axes=[-1]),
        node("Add", "variance epsilon", "padded"),
        node("Sqrt", "padded", "deviation"),
        node("Div", "centre deviation", "normal"),
        node("Mul", "normal gain", "scaled"),
        node("MatMul", "scaled w2", "scores"),
        node("Add", "scores mask", "masked"),
        node("Softmax", "masked", "y"),
    ]
    weights = {
        "w1": normal(width, width, seed=1, scale=width**-0.5),
        "w2": normal(width, width, seed=2, scale=width**-0.5),
        "gain": 1 + normal(width, seed=3, scale=0.1),
        "two": np.float32(2),
        "epsilon": np.float32(1e-3),
        "mask": np.where(np.arange(width) % 4, 0, -3.4e38).astype(np.float32),
    }
    proto = model(_named(nodes), {"x": [16, width]}, "y", weights)
    proto.graph.output[0].CopyFrom(
        helper.make_tensor_value_info("y", TensorProto.FLOAT, [16, width])
    )
    return proto, {"x": normal(16, width, seed=4, scale=scale)}
