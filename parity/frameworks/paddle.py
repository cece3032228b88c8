"""Runs in a worker: PaddlePaddle, exported by paddle2onnx. 4-D tensors are NCHW."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import onnx
import paddle
import paddle2onnx
from paddle.nn import functional

from parity.arrays import Tensors
from parity.errors import UnsupportedError
from parity.frameworks.lowering import DEFAULT_OPSET, Lowering, Plan, evaluate, symmetric

paddle.set_device("cpu")


def versions() -> dict[str, str]:
    """The version that was imported."""
    return {"paddlepaddle": paddle.__version__}


def _padding(n: Any) -> Any:
    if n.padding == "same":
        return "SAME"
    return n.padding[::2] if symmetric(n.padding) else n.padding


def _avg_pool(n: Any, x: Any) -> Any:
    padding = _padding(n)
    if n.count_padding and padding == "SAME":
        raise UnsupportedError("Paddle's average pool does not count uneven SAME padding")
    if n.count_padding and not symmetric(n.padding):
        x, padding = functional.pad(x, [0, 0, 0, 0, *n.padding]), 0
    return functional.avg_pool2d(x, n.kernel, n.stride, padding, exclusive=not n.count_padding)


def _convolution(n: Any, x: Any, groups: int) -> Any:
    if n.padding == "same" and max(n.dilation) > 1:
        raise UnsupportedError("Paddle's convolution drops the dilation under SAME padding")
    return functional.conv2d(x, n.weight, n.bias, n.stride, _padding(n), n.dilation, groups)


def _conv2d_transpose(n: Any, x: Any) -> Any:
    pads = n.padding
    if pads == "same":  # Paddle's SAME depends on the input's size, and means something else
        high, wide = (kernel - stride for kernel, stride in zip(n.kernel, n.stride, strict=True))
        pads = [high // 2, high - high // 2, wide // 2, wide - wide // 2]
    padding = pads[::2] if symmetric(pads) else pads
    return functional.conv2d_transpose(x, n.weight, n.bias, n.stride, padding)


def _batch_norm(n: Any, x: Any) -> Any:
    return functional.batch_norm(x, n.mean, n.variance, n.gamma, n.beta, epsilon=n.epsilon)


def _pad(n: Any, x: Any) -> Any:
    if n.mode == "constant":
        # Given four amounts, paddle2onnx 2.1 fills with a value that changes from run to run.
        return functional.pad(x, [0, 0, 0, 0, *n.pads], value=n.value)
    return functional.pad(x, [*n.pads[2:], *n.pads[:2]], n.mode)


def _dense(n: Any, x: Any) -> Any:
    y = paddle.matmul(x, n.weight, transpose_y=True)
    return y if n.bias is None else y + n.bias


LOWERINGS: dict[str, Lowering] = {
    "add": lambda n, a, b: a + b,
    "argmax": lambda n, x: paddle.argmax(x, n.axis, dtype="int32"),
    "avg_pool": _avg_pool,
    "batch_norm": _batch_norm,
    "bias_add": lambda n, x: x + n.bias.reshape([1, n.channels, 1, 1][: n.rank]),
    "concat": lambda n, *xs: paddle.concat(list(xs), n.axis),
    "conv2d": lambda n, x: _convolution(n, x, n.groups),
    "conv2d_transpose": _conv2d_transpose,
    "dense": _dense,
    "depthwise_conv2d": lambda n, x: _convolution(n, x, n.channels),
    "flatten": lambda n, x: paddle.flatten(x, 1),
    "gather": lambda n, x: paddle.gather(x, paddle.to_tensor(n.indices), n.axis % n.rank),
    "global_avg_pool": lambda n, x: functional.adaptive_avg_pool2d(x, 1),
    "identity": lambda n, x: paddle.assign(x),
    "leaky_relu": lambda n, x: functional.leaky_relu(x, n.alpha),
    "matmul": lambda n, a, b: paddle.matmul(a, b),
    "max_pool": lambda n, x: functional.max_pool2d(x, n.kernel, n.stride, _padding(n)),
    "multiply": lambda n, a, b: a * b,
    "pad": _pad,
    "relu": lambda n, x: functional.relu(x),
    "reshape": lambda n, x: paddle.reshape(x, n.shape),
    "sigmoid": lambda n, x: functional.sigmoid(x),
    "softmax": lambda n, x: functional.softmax(x, n.axis),
    "squeeze": lambda n, x: paddle.squeeze(x, n.axes),
    "subtract": lambda n, a, b: a - b,
    "tanh": lambda n, x: paddle.tanh(x),
    "top_k": lambda n, x: paddle.topk(x, n.k)[1].astype("int32"),
    "transpose": lambda n, x: paddle.transpose(x, n.order),
}


class _Layer(paddle.nn.Layer):  # type: ignore[misc]
    def __init__(self, plan: Plan, weights: dict[str, Tensors]) -> None:
        super().__init__()
        keys: dict[str, dict[str, str]] = {}
        for index, (node, arrays) in enumerate(weights.items()):
            for name, value in arrays.items():
                zeros = paddle.nn.initializer.Constant()
                parameter = self.create_parameter(value.shape, default_initializer=zeros)
                parameter.set_value(value)
                keys.setdefault(node, {})[name] = f"node{index}_{name}"
                self.add_parameter(keys[node][name], parameter)

        def compute(tensors: Any) -> list[Any]:
            inputs = dict(zip(plan["inputs"], tensors, strict=True))
            parameters = {  # looked up anew, since tracing swaps them for static values
                node: {name: getattr(self, key) for name, key in own.items()}
                for node, own in keys.items()
            }
            return list(evaluate(plan, LOWERINGS, inputs, parameters).values())

        self.compute = paddle.jit.not_to_static(compute)  # traced, and not rewritten
        self.eval()

    def forward(self, tensors: Any) -> Any:
        return self.compute(tensors)


class Model:
    """A layer that runs eagerly, and is traced for export."""

    def __init__(self, plan: Plan, weights: dict[str, Tensors]) -> None:
        self._plan = plan
        self._layer = _Layer(plan, weights)

    def run(self, feeds: Tensors) -> Tensors:
        """Run the layer eagerly."""
        with paddle.no_grad():
            results = self._layer.compute(
                [paddle.to_tensor(feeds[n]) for n in self._plan["inputs"]]
            )
        return {name: r.numpy() for name, r in zip(self._plan["outputs"], results, strict=True)}

    def export(self, folder: str, opset: int | None) -> dict[str, dict[str, str]]:
        """Save the traced layer, and export those files."""
        inputs = {name: f"input_{index}" for index, name in enumerate(self._plan["inputs"])}
        signature = [
            paddle.static.InputSpec(entry["shape"], entry["dtype"], inputs[name])
            for name, entry in self._plan["inputs"].items()
        ]
        traced = paddle.jit.to_static(self._layer, input_spec=[signature], full_graph=True)
        paddle.jit.save(traced, f"{folder}/model")
        program = next(p for p in Path(folder).iterdir() if p.suffix in (".json", ".pdmodel"))
        parameters = Path(folder, "model.pdiparams")
        paddle2onnx.export(
            str(program),
            str(parameters) if parameters.exists() else "",
            f"{folder}/model.onnx",
            opset_version=opset or DEFAULT_OPSET,
            auto_upgrade_opset=opset is None,
            optimize_tool="None",  # any other choice makes the exporter run pip
        )
        exported = (output.name for output in onnx.load(f"{folder}/model.onnx").graph.output)
        return {
            "inputs": inputs,
            "outputs": dict(zip(self._plan["outputs"], exported, strict=True)),
        }
