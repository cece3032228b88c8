"""MXNet's part of a script. The function after ``write`` runs only where it is pasted."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from parity.arrays import Tensors
from parity.frameworks.lowering import Plan
from parity.reproducing.scripts.upstream import Code, Listing

if TYPE_CHECKING:
    import mxnet as mx

    from parity.frameworks.mxnet.model import Checkpoint


def write(listing: Listing, plan: Plan, opset: int | None) -> Code:
    """The model is a function of symbols. ``Checkpoint`` runs and exports it."""
    heads = [
        f'mx.sym.cast({head}, dtype="bool")' if plan["dtypes"][name] == "bool" else head
        for name, head in zip(plan["outputs"], listing.outputs, strict=False)
    ]
    return Code(
        imports=f"from {__name__} import checkpoint, mx",
        model=replace(listing, outputs=heads).function("model", keyed=True),
        run="built = checkpoint(model, SIGNATURE, WEIGHTS)\nnative = built.run(INPUTS)",
        export=f'names = built.export(folder, {opset})["outputs"]',
        omit=("def signature(", "def use_gpu(", "def device(", "if labels :="),
    )


def checkpoint(model: Any, signature: dict[str, Any], weights: Tensors) -> Checkpoint:
    with mx.name.NameManager():
        heads = model(*map(mx.sym.var, signature))
    parameters = {name: mx.nd.array(w, dtype=w.dtype) for name, w in weights.items()}
    symbol = mx.sym.Group([*heads.values()])
    made = Checkpoint(symbol, parameters, {name: name for name in signature}, [*heads])
    made.settle(signature)
    return made
