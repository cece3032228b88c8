"""Finding the inputs that a graph uses as positions in a table, such as token numbers."""

from __future__ import annotations

from parity.numerics.onnx.interpreter import Interpreter
from parity.numerics.onnx.kinds import MOVEMENT
from parity.numerics.onnx.network import attribute

# Keras wraps negative positions around before it looks them up.
_PASSING = MOVEMENT | {"Add", "Clip", "Less", "Max", "Min", "Mul", "Not", "Where"}


def table_sizes(graph: Interpreter) -> dict[str, int]:
    """For each input whose values pick rows of a stored table, the size of the smallest one."""
    origins = {name: name for name in graph.network.inputs}
    sizes: dict[str, int] = {}
    for node in graph.network.nodes:
        if node.op_type == "Gather" and node.input[1] in origins:
            if (table := graph.constants.get(node.input[0])) is not None:
                name, size = origins[node.input[1]], table.shape[attribute(node, "axis", 0)]
                sizes[name] = min(size, sizes.get(name, size))
        elif node.op_type in _PASSING:
            sources = {origins.get(name) for name in node.input if name in graph.network.live}
            if len(sources) == 1 and (source := sources.pop()):
                origins |= dict.fromkeys(node.output, source)
    return sizes
