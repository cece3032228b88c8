"""Where in the user's own model an ONNX node came from, as far as its exporter has noted."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Sequence
from fnmatch import fnmatchcase

from onnx import NodeProto

from parity.errors import InputError, unknown
from parity.numerics.onnx.network import Network, node_name

_FRAME = re.compile(r'File "(.+?)", line (\d+)')
_NOT_THE_USERS = re.compile(r"-packages/torch/|/torch/(nn|_\w+)/|/parity/frameworks/|^<")


def _noted(node: NodeProto, key: str) -> str:
    return next((e.value for e in node.metadata_props if e.key == f"pkg.torch.onnx.{key}"), "")


def module_of(node: NodeProto) -> str | None:
    """Such as ``encoder.layer.3.attention``. It is empty for the outermost module."""
    if scopes := re.findall(r"'(.*?)'", _noted(node, "name_scopes")):
        return str(["", *scopes][-2])  # the last is the op
    if not node.name.startswith("/"):
        return None
    path: list[str] = []  # TorchScript writes /layer1/layer1.0/conv1/Conv
    for part in node.name.split("/")[1:-1]:
        own = part.split(".")
        path += own[1:] if own[1:] and own[:1] == path[-1:] else own
    return ".".join(path)


def within(module: str | None, outer: str) -> bool:
    """Whether a module is that one, or a part of it."""
    return module is not None and (not outer or f"{module}.".startswith(f"{outer}."))


def source_of(node: NodeProto) -> str:
    """The innermost line of the model's own code, as ``file:line``, or nothing."""
    return users_line(_noted(node, "stack_trace"))


def users_line(trace: str) -> str:
    """The same for a stack trace that PyTorch has noted."""
    frames = _FRAME.findall(trace)
    own = [f"{file}:{line}" for file, line in frames if not _NOT_THE_USERS.search(file)]
    return own[-1] if own else ""


def origin(nodes: Sequence[NodeProto]) -> str:
    """Such as ``layer1.0 (model.py:40)``: the innermost module that holds all of these nodes."""
    paths = [module.split(".") for node in nodes if (module := module_of(node)) is not None]
    if not paths:
        return ""
    same = [len(set(parts)) == 1 for parts in zip(*paths, strict=False)]
    module = ".".join(paths[0][: [*same, False].index(False)])
    if not module and len(own := [*dict.fromkeys(filter(None, map(".".join, paths)))]) > 0:
        module = " to ".join(dict.fromkeys((own[0], own[-1])))
    lines = Counter(filter(None, map(source_of, nodes))).most_common(1)
    return (module or "the outermost module") + "".join(f" ({line})" for line, _ in lines)


def kept_nodes(network: Network, listed: Collection[str]) -> tuple[str, ...]:
    """The nodes that users mean: by their name, a tensor they write, their module, or a glob."""
    found: list[str] = []
    known = {node_name(node) for node in network.nodes}
    # A node's own name may hold a comma.
    for text in (part for own in listed for part in ([own] if own in known else own.split(","))):
        matched = [text] if text in known else [node_name(n) for n in network.nodes if _is(n, text)]
        if not matched:
            names = dict.fromkeys([*filter(None, map(module_of, network.nodes)), *sorted(known)])
            raise InputError(f"keep_fp32: {unknown('ONNX node', text, [*names][:2000])}"[:400])
        found += matched
    return (*dict.fromkeys(found),)


def _is(node: NodeProto, text: str) -> bool:
    parts = (module_of(node) or "").split(".")
    modules = (".".join(parts[: depth + 1]) for depth in range(len(parts)))
    names = filter(None, (node.name, *node.output, *modules))
    return any(name == text or fnmatchcase(name, text) for name in names)
