"""A Hypothesis strategy for valid graphs, which favours what builders fuse.

A third of a graph's parts are sequences such as convolution, norm and activation. The others are
single ops, in which half of the optional attributes stay unset, since an exporter may assume
another default. Ops whose result jumps, such as floor and argmax, read only values without rounding
error.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any

from parity.arrays import Shape
from parity.fuzzing.attributes import Pick, draw_attributes, drawn_fields
from parity.fuzzing.random_graph import Call, Feed, RandomGraph
from parity.graph.ops import OPS
from parity.graph.resolve import TO_NCHW, TO_NHWC
from parity.graph.values import strategies as value_strategies
from parity.precisions import QUANTISED, Precision

if TYPE_CHECKING:
    from hypothesis.strategies import SearchStrategy

_ATTEMPTS = 6
_MAX_NODES = 12

_CONVOLUTION = "conv2d conv2d depthwise_conv2d conv2d_transpose"
_ACTIVATION = "relu relu relu6 leaky_relu prelu sigmoid tanh silu gelu mish clip elu hard_swish"
_POOL = "max_pool avg_pool global_avg_pool"
_ARITHMETIC = "add add multiply subtract maximum"
_NORM = "layer_norm instance_norm group_norm l2_normalize"
_PRODUCTS = frozenset({*_CONVOLUTION.split(), "dense", "matmul"})

# Each is a chain, whose links list the ops that may stand there.
_FUSABLE: Sequence[Sequence[str]] = (
    (_CONVOLUTION, "batch_norm bias_add affine", _ACTIVATION),
    (_CONVOLUTION, _ACTIVATION, _POOL),
    (_CONVOLUTION, _ARITHMETIC, _ACTIVATION),
    (_CONVOLUTION, _CONVOLUTION),
    ("pad", f"{_CONVOLUTION} max_pool avg_pool"),
    ("batch_norm affine resize", _CONVOLUTION),
    ("concat", "slice split", _ARITHMETIC),
    ("slice split concat", f"{_CONVOLUTION} dense"),
    ("dense", f"{_ACTIVATION} {_ARITHMETIC}", "dense layer_norm"),
    ("transpose", "matmul", "softmax", "matmul"),
    ("matmul", "affine add", "softmax", "matmul"),
    ("transpose reshape", "transpose reshape dense", "transpose reshape reduce_sum reduce_max"),
    (_ARITHMETIC, _NORM, _ACTIVATION),
    ("reduce_mean global_avg_pool", "sigmoid square", "multiply subtract"),
    (_ARITHMETIC, _ACTIVATION, _ARITHMETIC),
)

_OPENED = {"NCHW": (2, 3), "NHWC": (1, 2)}
_OPSETS = (None,) * 12 + (11, 13, 15, 18, 19, 21)
_STEADY = ("signed", "ramp", "ties")  # those that a cast to a narrow integer is defined on
_SIDES = (*range(1, 13), *range(3, 10), 16, 17)


@dataclass(frozen=True)
class Space:
    """What graphs are drawn from."""

    framework: str
    precisions: Sequence[Precision]
    ops: Sequence[str] = ()
    """If there are any, every graph holds one of these."""
    nonfinite: bool = False
    seeds: Sequence[RandomGraph] = ()
    """Graphs to grow further."""


def random_graphs(space: Space) -> SearchStrategy[RandomGraph | None]:
    """Valid graphs, and None where the choices led to none."""
    from hypothesis import strategies

    positions = cache(lambda count: strategies.integers(0, count - 1))

    @strategies.composite
    def drawn(draw: strategies.DrawFn) -> RandomGraph | None:
        def pick(options: Sequence[Any], /) -> Any:
            return options[draw(positions(len(options)))]

        return _draw(pick, space)

    return drawn()


@cache
def _weighted(framework: str) -> list[str]:
    """The ops' names, repeated so that an op with more attributes is picked more often."""
    return [n for n, op in OPS.items() for _ in range(1 + 2 * len(drawn_fields(op, framework)))]


def _draw(pick: Pick, space: Space) -> RandomGraph | None:
    names = [pick(space.ops)] if space.ops else []
    for _ in range(pick((1, 1, 1, 2, 2, 3)) - len(names)):
        single = pick((1, 1, 0))
        chain = [_weighted(space.framework)] if single else map(str.split, pick(_FUSABLE))
        at = pick((0, len(names)))
        names[at:at] = [pick(link) for link in chain]
    found = pick(space.seeds) if space.seeds and not pick(range(8)) else None
    for name in names:
        for op in ("greater", name) if name == "where" else (name,):
            tries = (_grown(pick, space, found, op) for _ in range(_ATTEMPTS))
            found = next(filter(None, tries), found)
    if found is None or len(found.calls) > _MAX_NODES:
        return None
    if space.ops and not any(call.op in space.ops for call in found.calls):
        return None
    return _configured(pick, space, found)


def _first(pick: Pick, space: Space, op: str) -> RandomGraph:
    """A graph with no nodes yet, and one input that is likely to suit the op."""
    layout = pick(("NCHW", "NHWC") if space.framework == "tensorflow" else ("NCHW",))
    rank = 4 if OPS[op].layout == "channels" and pick(range(8)) else pick((2, 3, 4, 4, 4, 1, 5))
    shape = [pick((1, 2, 2, 3)), *(pick(_SIDES) for _ in range(rank - 1))]
    if rank == 4:
        shape[1] = pick((1, 2, 3, 4, 4, 6, 8, 8, 16, 32, 64))
        shape = [shape[axis] for axis in TO_NHWC] if layout == "NHWC" else shape
    elif pick((0, 0, 1)):
        shape[-1] = pick((8, 16, 32, 64, 128))
    dtypes = [dtype for dtype in OPS[op].dtypes if dtype in ("int8", "int32")]
    feed = Feed(shape=tuple(shape), dtype=pick(["float32"] * 6 + dtypes))
    return RandomGraph(framework=space.framework, layout=layout, feeds={"x": feed}, calls=())


def _grown(pick: Pick, space: Space, base: RandomGraph | None, name: str) -> RandomGraph | None:
    """The graph with one more node, if the choices fit."""
    op = OPS[name]
    base = base or _first(pick, space, name)
    tensors = base.tensors if base.calls else dict(base.feeds)
    usable = _exact(base) if op.jumps else list(tensors)
    if name == "top_k":  # frameworks do not say how they order ties, which copies would make
        usable = list(base.feeds)
    first = usable[-1] if pick((1, 1, 1, 1, 1, 0)) else pick(usable)
    shape, calls, feeds = tensors[first].shape, list(base.calls), dict(base.feeds)
    if op.domain[0] != "any" and calls:
        calls.append(Call(op="sigmoid", name=f"n{len(calls)}", inputs=(first,)))
        first = calls[-1].name
    turned = op.layout == "channels" and base.layout == "NHWC" and len(shape) == 4
    seen = tuple(shape[axis] for axis in TO_NCHW) if turned else shape
    attributes = draw_attributes(pick, op, seen, space.framework)
    inputs, dtype = [first], tensors.get(first, Feed(shape=shape)).dtype
    for position in range(1, op.arity or pick((2, 2, 3))):
        free = op.domain[min(position, len(op.domain) - 1)] == "any"
        if free and pick((0, 1)):
            inputs.append(pick(usable))
        else:
            inputs.append(f"x{len(feeds)}")
            partner = _partner(pick, name, shape, attributes)
            feeds[inputs[-1]] = Feed(shape=partner, dtype="float32" if dtype == "bool" else dtype)
    calls.append(Call(op=name, name=f"n{len(calls)}", inputs=tuple(inputs), attributes=attributes))
    grown = base.but(calls=tuple(calls), feeds=feeds, values="signed", opened=())
    return grown if grown.graph else None


def _exact(graph: RandomGraph) -> list[str]:
    """The tensors that hold no rounding error: inputs, copies of their values, and integers.

    Only these are fed to an op such as floor or argmax, whose result the least error can change.
    """
    exact = list(graph.feeds)
    for call in graph.calls:
        copies = "int8" in OPS[call.op].dtypes and set(call.inputs) <= set(exact)
        exact += [call.name] * (copies or graph.tensors[call.name].dtype != "float32")
    return exact


def _partner(pick: Pick, op: str, shape: Shape, attributes: dict[str, Any]) -> Shape:
    """A shape for a further operand."""
    if op == "concat":
        axis = attributes["axis"] % len(shape)
        return (*shape[:axis], pick((1, 2, shape[axis], 8)), *shape[axis + 1 :])
    if op == "matmul" and len(shape) > 1:
        matrix = (shape[-2 if attributes.get("transpose_a") else -1], pick((1, 3, 5, 8, 16, 64)))
        lead = shape[:-2] if pick((1, 1, 0)) else tuple(pick((n, 1)) for n in shape[1:-2])
        return (*lead, *(matrix[::-1] if attributes.get("transpose_b") else matrix))
    if pick((1, 0)):
        return shape
    return tuple(pick((size, 1)) for size in shape[pick(range(len(shape))) :])


def _configured(pick: Pick, space: Space, bare: RandomGraph) -> RandomGraph | None:
    """Choose the values, the precision, the opset, the open sizes and further outputs."""
    ops = {call.op for call in bare.calls}
    jumps = any(
        OPS[call.op].jumps and bare.tensors[call.inputs[0]].dtype == "float32"
        for call in bare.calls
    )
    kinds = [
        kind
        for kind in value_strategies("float32")
        if all(kind in value_strategies(feed.dtype) for feed in bare.feeds.values())
        and (kind in _STEADY or not jumps)
        and (kind != "nonfinite" or space.nonfinite)
        and (kind != "ties" or "top_k" not in ops)
    ]
    values = pick(["signed"] * len(kinds) + kinds)
    precisions = [
        precision
        for precision in space.precisions
        for _ in range(3 if precision in ("fp32", "fp16") else 1)
        if (precision not in (*QUANTISED, "tf32") or ops & _PRODUCTS)
        and (precision == "fp32" or not jumps or (values == "ties" and precision not in QUANTISED))
    ]
    spatial = _OPENED[bare.layout] if len(next(iter(bare.feeds.values())).shape) == 4 else (1,)
    full = bare.but(
        values=values,
        precision=pick(precisions or ["fp32"]),
        opset=pick(_OPSETS) if space.framework != "mxnet" else None,  # it has only one
        also=(pick(bare.calls).name,) if not pick(range(8)) else (),
        opened=pick(((), (), (), (), (0,), spatial, (0, spatial[0]))),
    )
    plainer = (full, full.but(opened=()), full.but(opened=(), values="signed"))
    return next((graph for graph in plainer if graph.valid), None)
