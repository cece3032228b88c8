"""Expanding blocks and wiring nodes into one flat list."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from parity.errors import InputError, KeyPath, unknown
from parity.graph.ops import OPS, Op
from parity.graph.schema import GraphSpec, Node, Weight
from parity.graph.vary import Binding, mentioned, substitute

MAX_NODES = 2000
MAX_NESTING = 16
MAX_VALUES = 100_000


@dataclass(frozen=True)
class FlatNode:
    """An op with its full name and inputs. Its attributes may still name variables."""

    op: type[Op]
    name: str
    """The name of the tensor that it computes. A block's last node takes the block's name."""
    label: str
    """Its own dotted name, under which its weights are seeded or stored."""
    inputs: tuple[str, ...]
    attributes: Mapping[str, Any]
    weights: Mapping[str, Weight]
    at: KeyPath

    @cached_property
    def written(self) -> Op:
        """The op, where no variable stands in its attributes. All bindings share it."""
        return self.op.model_validate(dict(self.attributes))


@dataclass(frozen=True)
class FlatGraph:
    """A graph without blocks, in the order of execution."""

    spec: GraphSpec = field(compare=False)
    nodes: tuple[FlatNode, ...]
    outputs: tuple[str, ...]
    values: int = 0
    """How many values its attributes, arguments and inline weights hold at the most."""


def flatten(spec: GraphSpec) -> FlatGraph:
    """Expand the blocks, and refuse wiring that is wrong or leaves something untested."""
    expansion = _Expansion(spec)
    scope = {name: name for name in spec.inputs}
    last = expansion.run(spec.graph, ("graph",), scope, {}, prefix="", within=())
    outputs = spec.outputs or (last,)
    computed = [node.name for node in expansion.nodes]
    for index, name in enumerate(outputs):
        if name not in computed:
            raise InputError(unknown("node", name, computed), ("outputs", index))
        if name in outputs[:index]:
            raise InputError(f"{name!r} is listed twice", ("outputs", index))
    graph = FlatGraph(spec, tuple(expansion.nodes), outputs, expansion.values)
    _refuse_unused(graph)
    return graph


def _refuse_unused(graph: FlatGraph) -> None:
    read = {*graph.outputs, *(name for node in graph.nodes for name in node.inputs)}
    for name in graph.spec.inputs:
        if name not in read:
            raise InputError(f"no node reads the input {name!r}", ("inputs", name))
    for node in graph.nodes:
        if node.name not in read:
            raise InputError(
                f"nothing reads {node.name!r}, so it would go untested; list it in outputs",
                node.at,
            )
    refuse_unknown_sizes(graph.spec)


def refuse_unknown_sizes(spec: GraphSpec) -> None:
    """Raise InputError if an input's shape names no variable."""
    for name, entry in spec.inputs.items():
        places: list[KeyPath] = [("shape", axis) for axis in range(len(entry.shape))]
        sizes = zip((*places, ("counts_from",)), (*entry.shape, entry.counts_from), strict=True)
        for at, size in sizes:
            # A sum may name a saved model's own axes, so it waits until that is loaded.
            if isinstance(size, str) and "+" not in size and size not in spec.vary:
                raise InputError(unknown("variable", size, spec.vary), ("inputs", name, *at))


def attribute_variables(graph: FlatGraph) -> set[str]:
    """The variables that stand in some node's attributes."""
    used = mentioned([list(node.attributes.values()) for node in graph.nodes])
    return used & set(graph.spec.vary)


def _count(value: Any) -> int:
    return 1 + (sum(map(_count, value)) if isinstance(value, list | tuple) else 0)


class _Expansion:
    def __init__(self, spec: GraphSpec) -> None:
        self._spec = spec
        self._taken = set(spec.inputs)
        self.nodes: list[FlatNode] = []
        self.values = 0
        self._widths = {
            name: max(map(_count, variable.choices or [0])) for name, variable in spec.vary.items()
        }

    def run(
        self,
        nodes: Sequence[Node],
        path: KeyPath,
        scope: dict[str, str],
        params: Binding,
        *,
        prefix: str,
        within: tuple[str, ...],
        result: str | None = None,
    ) -> str:
        """Add the nodes and return the last one's name, which is ``result`` if that is given."""
        previous = next(iter(scope.values()))
        for index, node in enumerate(nodes):
            at = (*path, index)
            local = node.name or f"{node.op.lower() if node.op else node.block}_{index}"
            if local in scope:
                raise InputError(f"the name {local!r} is already in use", (*at, "name"))
            inputs = self._inputs(node, nodes[index:], scope, at) or (previous,)
            attributes = {key: substitute(v, params) for key, v in node.attributes.items()}
            for turn in range(node.repeat):
                self._spend([*attributes.values(), *(w.values for w in node.weights.values())], at)
                final = turn == node.repeat - 1
                stem = prefix + local + (f".{turn}" if node.repeat > 1 else "")
                name = prefix + local if final else stem
                tensor = result if result and final and index == len(nodes) - 1 else name
                if node.block is None:
                    self._op(node, stem, tensor, inputs, attributes, at)
                else:
                    self._block(node.block, stem, tensor, inputs, attributes, at, within)
                inputs = (tensor, *inputs[1:])
            previous = scope[local] = inputs[0]
        return previous

    def _spend(self, value: Any, at: KeyPath, depth: int = 0) -> None:
        """Count the value and its members towards ``MAX_VALUES``, and raise InputError beyond it.

        Blocks that pass their arguments on in lists multiply them at each level of nesting. So
        the count is checked during the expansion, which might otherwise never end.
        """
        if depth > MAX_NESTING:
            raise InputError(f"lists are nested deeper than {MAX_NESTING} levels", at)
        if isinstance(value, list | tuple):
            for member in value:
                self._spend(member, at, depth + 1)
        self.values += self._widths.get(value, 1) if isinstance(value, str) else 1
        if self.values > MAX_VALUES:
            cause = f"the attributes and weights expand to more than {MAX_VALUES:,} values"
            raise InputError(cause, at)

    @staticmethod
    def _inputs(
        node: Node, later: Sequence[Node], scope: Mapping[str, str], at: KeyPath
    ) -> tuple[str, ...]:
        for index, name in enumerate(node.inputs or ()):
            if name in scope:
                continue
            if any(other.name == name for other in later):
                cause = f"{name!r} is not computed yet: a node reads only earlier ones (no cycles)"
            else:
                cause = unknown("tensor", name, scope)
            raise InputError(cause, (*at, "inputs", index))
        return tuple(scope[name] for name in node.inputs or ())

    def _op(
        self,
        node: Node,
        stem: str,
        name: str,
        inputs: tuple[str, ...],
        attributes: Mapping[str, Any],
        at: KeyPath,
    ) -> None:
        op = OPS.get(str(node.op).lower())
        if op is None:
            raise InputError(unknown("op", node.op, OPS), (*at, "op"))
        for key in attributes:
            if key not in op.model_fields:
                valid = [*op.model_fields, "name", "inputs", "weights", "repeat"]
                raise InputError(unknown(f"{op.op} attribute", key, valid), (*at, key))
        if len(inputs) != (op.arity or max(len(inputs), 2)):
            wanted = op.arity or "2 or more"
            raise InputError(f"{op.op} takes {wanted} input(s), but has {len(inputs)}", at)
        if name in self._taken:
            raise InputError(f"the name {name!r} is already in use", at)
        if len(self.nodes) == MAX_NODES:
            raise InputError(f"the graph expands to more than {MAX_NODES} nodes", at)
        self._spend(inputs, at)
        self._taken.add(name)
        self.nodes.append(FlatNode(op, name, stem, inputs, attributes, node.weights, at))

    def _block(
        self,
        kind: str,
        stem: str,
        name: str,
        inputs: tuple[str, ...],
        arguments: Mapping[str, Any],
        at: KeyPath,
        within: tuple[str, ...],
    ) -> None:
        block = self._spec.blocks.get(kind)
        if block is None:
            raise InputError(unknown("block", kind, self._spec.blocks), (*at, "block"))
        if kind in within:
            raise InputError(f"blocks form a cycle: {' -> '.join((*within, kind))}", at)
        if len(within) == MAX_NESTING:
            raise InputError(f"blocks are nested deeper than {MAX_NESTING} levels", at)
        for key in arguments:
            if key not in block.params:
                raise InputError(unknown(f"{kind} parameter", key, block.params), (*at, key))
        params = {**block.params, **arguments}
        self._spend([*block.params, *inputs], at)
        for key, value in params.items():
            if value is None:
                raise InputError(f"the block {kind!r} needs the parameter {key!r}", at)
        if len(inputs) != len(block.inputs):
            raise InputError(
                f"the block {kind!r} takes {len(block.inputs)} input(s), but has {len(inputs)}", at
            )
        scope = dict(zip(block.inputs, inputs, strict=True))
        path = ("blocks", kind, "graph")
        self.run(
            block.graph, path, scope, params, prefix=f"{stem}.", within=(*within, kind), result=name
        )
