"""What TensorRT's implicit quantisation computes, as an explicit graph.

With a calibrator, the builder decides which layers run in int8 and which tensors are written as
int8. The engine inspector tells both, and the calibration cache holds the scales.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping

from parity.numerics.onnx.interpreter import Interpreter
from parity.numerics.onnx.network import Network, layer_name
from parity.numerics.onnx.quantise import Writer, products


def simulate_implicit(
    source: Interpreter,
    scales: Mapping[str, float],
    *,
    int8_layers: Collection[str],
    int8_inputs: Mapping[str, Collection[str]],
    int8_tensors: Collection[str],
) -> Network:
    """Quantise the products in int8 layers, and what each layer reads or writes as int8."""
    network = source.network
    # A matrix product that is run as a convolution writes a tensor that is named after its node.
    renamed = {f"{layer_name(node)}_out_tensor": node.output[0] for node in network.nodes}
    stored = {renamed.get(name, name) for name in int8_tensors}
    candidates = {node.output[0] for node in products(network)}
    writer = Writer(source, "int8", scales)
    for node in network.nodes:
        # A fused layer is named like "conv + relu", "PWN(mul, add)" or "conv1 || conv2".
        within = re.compile(rf"(^|[+|,] |\(){re.escape(layer_name(node))}($| [+|]|[,)])").search
        writer.add(
            node,
            product=node.output[0] in candidates and any(map(within, int8_layers)),
            inputs={name for layer in filter(within, int8_inputs) for name in int8_inputs[layer]},
            outputs=stored,
        )
    return writer.finish()
