"""Runs beside TensorRT's bindings: what the worker's source asks of them that they lack.

Its arguments are the source files. It prints one line for each name or call that does not fit.
"""

import ast
import re
import sys
from pathlib import Path

import tensorrt_bindings as trt

RECEIVERS = {
    "builder()": "Builder",
    "config": "IBuilderConfig",
    "inspector": "EngineInspector",
    "layer": "ILayer",
    "merged": "ITimingCache",
    "network": "INetworkDefinition",
    "output": "ITensor",
    "parser": "OnnxParser",
    "profile": "IOptimizationProfile",
    "result": "ITensor",
    "self._context": "IExecutionContext",
    "self._engine": "ICudaEngine",
    "self._runtime": "Runtime",
    "tensor": "ITensor",
    "trt.get_plugin_registry()": "IPluginRegistry",
    "kinds": "NetworkDefinitionCreationFlag",
}
"""The class of each variable, by its name in the source."""


def resolved(node):
    """The class, module or member that an expression stands for, if it is TensorRT's."""
    text = ast.unparse(node)
    if text == "trt":
        return trt
    if text in RECEIVERS:
        return getattr(trt, RECEIVERS[text])
    if isinstance(node, ast.Attribute) and text.startswith("trt."):
        return getattr(resolved(node.value), node.attr, None)
    return None


def takes(function, count):
    """Whether any of the signatures that pybind11 has written takes so many arguments."""
    signatures = re.findall(r"(?m)^(?:\d+\. )?\w+\((.*)\) -> ", function.__doc__ or "")
    for text in signatures:
        names = re.findall(r"(?:^|, )(\w+): ", text)
        most = len(names) - ("self" in names)
        if most - text.count(" = ") <= count <= most:
            return True
    return not signatures


def misfits(tree):
    """With the number of uses that were looked at."""
    for_rtx = [n for n in ast.walk(tree) if isinstance(n, ast.If) and ast.unparse(n.test) == "RTX"]
    skipped = {inner for node in for_rtx for line in node.body for inner in ast.walk(line)}
    calls = {node.func: node for node in ast.walk(tree) if isinstance(node, ast.Call)}
    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute) and node not in skipped:
            owner = resolved(node.value)
            if owner is None or isinstance(owner, str):
                continue
            name = f"{getattr(owner, '__name__', '').rpartition('.')[2]}.{node.attr}"
            if not hasattr(owner, node.attr):
                yield f"lacks {name}"
            elif node in calls and node.attr != "__init__":
                member, given = getattr(owner, node.attr), calls[node].args
                member = member.__init__ if isinstance(member, type) else member
                spread = any(isinstance(argument, ast.Starred) for argument in given)
                fits = spread or takes(member, len(given) + len(calls[node].keywords))
                yield f"{'has' if fits else 'refuses the arguments of'} {name}"
            else:
                yield f"has {name}"


if __name__ == "__main__":
    trees = (ast.parse(Path(path).read_text("utf-8")) for path in sys.argv[1:])
    print(*sorted({line for tree in trees for line in misfits(tree)}), sep="\n")
