"""Establishing which precision an engine really ran in."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import Literal

from parity.documents.model import Model
from parity.names import QUANTISED, Precision
from parity.numerics.onnx.kinds import PRODUCTS
from parity.targets.base import Layer

# Float32's error is some 4,000 times smaller than that of fp16 or tf32.
_AS_GOOD_AS_FP32 = 0.02
# Tf32 and fp16 have an eighth of the error of bf16.
_COARSER_THAN_FP16 = 0.3


class Evidence(Model):
    """How it is known which precision ran."""

    kind: Literal["observed", "inferred", "unknown", "not applicable"]
    ran: Precision | None = None
    layers: Mapping[str, int] = {}
    """How many computing layers the runtime reported at each precision."""

    def fallback(self, asked: Precision) -> str | None:
        """Why this is no pass at the precision that was asked for, if it is none."""
        if self.kind == "unknown":
            return f"asked {asked}, but neither the inspector nor the error shows that it ran"
        if self.ran in (None, asked):
            return None
        if self.kind == "inferred":
            return f"asked {asked}, error matches {self.ran}"
        counts = ", ".join(f"{count} {name}" for name, count in self.layers.items())
        return f"asked {asked}, but the engine's layers ran in {self.ran} ({counts})"


def weigh(
    asked: Precision,
    layers: Sequence[Layer],
    arithmetic: Collection[str],
    *,
    noise_ratio: float | None,
    may_use_tf32: bool,
) -> Evidence:
    """Combine the inspector's word with the size of the error, for results that agreed.

    ``arithmetic`` are the kinds of op in the graph that compute, and ``noise_ratio`` is the largest
    error seen, over the emulated error of the precision that was asked for.
    """
    if not arithmetic or (asked == "tf32" and PRODUCTS.isdisjoint(arithmetic)):
        return Evidence(kind="not applicable")
    if asked != "fp32" and any(layer.product for layer in layers):
        # A copy or an activation in fp16 does not make an fp16 engine of fp32 convolutions.
        deciding = [layer for layer in layers if layer.product is not False]
    else:
        deciding = list(layers)
    counts = dict(Counter("/".join(sorted(e.precisions)) or "unknown" for e in layers))
    certain = [next(iter(e.precisions)) for e in deciding if len(e.precisions) == 1]

    if asked == "fp32":
        coarser = [precision for precision in certain if precision != "fp32"]
        if coarser or (certain and len(certain) == len(deciding)):
            return Evidence(kind="observed", ran=[*coarser, asked][0], layers=counts)
        return Evidence(kind="inferred", ran=asked, layers=counts)  # it passed the fp32 row
    if asked in certain:
        return Evidence(kind="observed", ran=asked, layers=counts)
    if deciding and all(e.precisions and asked not in e.precisions for e in deciding):
        others = Counter(min(layer.precisions) for layer in deciding)
        return Evidence(kind="observed", ran=others.most_common(1)[0][0], layers=counts)

    # Q/DQ nodes give the same numbers whether or not the kernels between them are quantised.
    if noise_ratio is not None and asked not in QUANTISED:
        if noise_ratio < _AS_GOOD_AS_FP32:
            return Evidence(kind="inferred", ran="fp32", layers=counts)
        confusable = may_use_tf32 and not PRODUCTS.isdisjoint(arithmetic)
        if (
            asked == "tf32"
            or not confusable
            or (asked == "bf16" and noise_ratio > _COARSER_THAN_FP16)
        ):
            return Evidence(kind="inferred", ran=asked, layers=counts)
    return Evidence(kind="unknown", layers=counts)
