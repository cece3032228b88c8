"""Reading precisions from the engine inspector, and scales from a calibration cache."""

from __future__ import annotations

import json
import math
import re
import struct
import uuid
from collections.abc import Collection
from typing import Any

from parity.arrays import digest
from parity.precisions import PRECISIONS, Precision
from parity.targets.base import Inspection, Layer

# The coarsest first, since "bfloat16" holds "float".
_TYPES = {name: spec.inspector for name, spec in reversed([*PRECISIONS.items()]) if spec.inspector}
_IDLE = re.compile(
    r"reformat|noop|shuffle|constant|shape|concat|slice|gather|padding|signal|wait|cast|copy", re.I
)
_COPY = re.compile(r"Reformat|NoOp")
_PRODUCT = re.compile(r"conv|gemm|matrix|fullyconnected|correlation", re.I)

# A tactic such as sm80_xmma_gemm_f16f16_f16f32_f32 first names the types of its two operands.
_TACTIC_TYPES: dict[str, Precision] = {"f16": "fp16", "bf16": "bf16", "i8": "int8", "e4m3": "fp8"}
_OPERANDS = re.compile(rf"(?:gemm|fprop|dgrad)(?:_[a-z]+)*_({'|'.join(_TACTIC_TYPES)})\1_")
_OPEN_SIZE = 64

# A generated kernel is named after the steps that it fuses, such as __myl_CorrMulAddRelu_myl0_1.
_STEPS = re.compile(r"__myl_([A-Za-z]+)_")
_MOVING_STEPS = {"Cast", "Conc", "Gath", "Move", "Repl", "Resh", "Slic", "Tran"}
_PRODUCT_STEPS = {"Corr", "Deco", "Fc", "Gemm"}


def listed_layers(report: str) -> list[Any]:
    """Each layer's details, or only its name. An unreadable report counts as one layer."""
    try:
        return list(json.loads(report, strict=False)["Layers"])
    except (ValueError, KeyError):
        return ["engine"]


def read_inspection(report: str, calibration_cache: str) -> Inspection:
    """What TensorRT's own words say. A report that cannot be read says nothing."""
    entries = [own if isinstance(own, dict) else {"Name": own} for own in listed_layers(report)]
    scales = _scales(calibration_cache)
    aliases = _Aliases(entries, scales)
    computing = [(entry, layer) for entry in entries if (layer := _layer(entry, aliases))]
    layers = [layer for _, layer in computing]
    # A layer that only moves values rounds them too, if the builder has picked fp16 for it.
    stored = [_type(tensor) for entry in entries for tensor in entry.get("Outputs", ())]
    kernels = digest([_kernel(entry, layer) for entry, layer in computing], stored)
    int8 = {
        name
        for entry in entries
        for name in _int8(entry, "Outputs")
        if name in scales or not _COPY.fullmatch(entry.get("LayerType", ""))
    }
    return Inspection(layers, frozenset(map(aliases.later, int8)), scales, kernels)


def _kernel(entry: dict[str, Any], layer: Layer) -> object:
    """What decides a layer's rounding. Names do not: Paddle's depend on earlier exports."""
    if layer.product is None:
        return uuid.uuid4().hex  # a subgraph does not tell its kernels, so they may always differ
    types = [_type(tensor) for side in ("Inputs", "Outputs") for tensor in entry.get(side, ())]
    return [entry.get(key) for key in ("LayerType", "TacticName", "TacticValue")], types


class _Aliases:
    """Follows copies from the builder's own tensors to those that the calibrator named."""

    def __init__(self, entries: list[dict[str, Any]], named: Collection[str]) -> None:
        self._named = named
        self._source = {
            entry["Outputs"][0]["Name"]: entry["Inputs"][0]["Name"]
            for entry in entries
            if _COPY.fullmatch(entry.get("LayerType", ""))
            and entry.get("Inputs")
            and entry.get("Outputs")
        }
        self._copy = {source: copy for copy, source in self._source.items()}

    def earlier(self, name: str) -> str:
        return self._follow(name, self._source)

    def later(self, name: str) -> str:
        return self._follow(name, self._copy)

    def _follow(self, start: str, links: dict[str, str]) -> str:
        name = start
        for _ in range(len(links) + 1):
            if name in self._named:
                return name
            name = links.get(name, name)
        return start


def _int8(entry: dict[str, Any], side: str) -> list[str]:
    return [tensor["Name"] for tensor in entry.get(side, ()) if _type(tensor) == "int8"]


def _type(tensor: dict[str, Any]) -> Precision | None:
    """The field's name differs between releases, and again for weights."""
    text = tensor.get("Datatype") or tensor.get("Format/Datatype") or tensor.get("Type") or ""
    return next((name for name, words in _TYPES.items() if re.search(words, text, re.I)), None)


def _size(tensor: dict[str, Any]) -> int:
    return math.prod(size if size >= 0 else _OPEN_SIZE for size in tensor.get("Dimensions", ()))


def _layer(entry: dict[str, Any], aliases: _Aliases) -> Layer | None:
    """None for a layer that does no arithmetic."""
    name, kind = entry.get("Name", ""), entry.get("LayerType", "")
    fused = _STEPS.match(name)
    steps = set(re.findall("[A-Z][a-z]*", fused.group(1))) if fused else set()
    if _IDLE.search(kind) or (steps and steps <= _MOVING_STEPS):
        return None
    if kind in ("Myelin", ""):  # a whole subgraph, which may cast inside
        return Layer(name, frozenset(), None)
    product = bool(_PRODUCT.search(kind) or steps & _PRODUCT_STEPS)
    # A fused layer also reads scales, biases and masks, in any order.
    read = sorted(entry.get("Inputs", ()), key=_size, reverse=True)
    inputs, outputs = ([*filter(None, map(_type, own))] for own in (read, entry.get("Outputs", ())))
    precisions: set[Precision] = set(inputs[:1])
    weights = _type(entry.get("Weights", {}))
    # The largest input may be a shortcut that is added to the product.
    if product and weights and (not inputs or (weights != "fp32" and weights in inputs)):
        precisions = {weights}
    if product and (operands := _OPERANDS.search(entry.get("TacticName", ""))):
        precisions = {_TACTIC_TYPES[operands[1]]}
    if "Cast" in steps and precisions == {"fp32"}:
        precisions = {held for held in outputs[:1] if PRECISIONS[held].narrow}
    elif product and precisions == {"fp32"}:
        tactic = entry.get("TacticName", "")
        if "tf32" in tactic:
            precisions = {"tf32"}
        elif "f32f32_f32f32" not in tactic:
            precisions = {"fp32", "tf32"}
    int8 = frozenset(map(aliases.earlier, _int8(entry, "Inputs")))
    return Layer(name, frozenset(precisions), product, int8)


def _scales(cache: str) -> dict[str, float]:
    """After a header, each line is a tensor's name and its scale as big-endian float32 in hex."""
    pairs = (line.rpartition(": ") for line in cache.splitlines()[1:])
    return {
        name: struct.unpack(">f", bytes.fromhex(bits.strip().zfill(8)))[0]
        for name, _, bits in pairs
        if name
    }
