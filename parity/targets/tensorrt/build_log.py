"""Reading each layer's types from TensorRT's verbose build log, where the inspector has none."""

from __future__ import annotations

import json
import re
from typing import Any

from parity.targets.tensorrt.inspection import listed_layers

_ENGINE = re.compile(r"Engine Layer Information:\n((?:Layer\(.*\n?)+)")
_LAYER = re.compile(r"Layer\((\w+)\): (.*), Tactic: ([-\w]+), (.*) -> (.*)")
_TACTIC = re.compile(r"Set Tactic Name: (\S+) Tactic: ([-\w]+)")
# Up to 8.4 a tensor is written as x[Half(1,3,8,8)], and from 8.5 on as x (Half[1,3:8,8,8]).
_TENSOR = re.compile(r"(?:, )?(.*?) ?[(\[]([A-Z]\w+)[(\[]([-\d,:]*)(?:\)\]|\]\))")

Entry = dict[str, Any]


class BuildLog:
    """The engines of one conversion, which may build each several times, as for calibration."""

    def __init__(self, text: str) -> None:
        tactics = {value: name for name, value in _TACTIC.findall(text)}
        self._engines: dict[tuple[str, ...], list[Entry]] = {}
        for listing in _ENGINE.findall(text):
            entries = [
                {
                    "Name": name,
                    "LayerType": kind,
                    "Inputs": _tensors(inputs),
                    "Outputs": _tensors(outputs),
                    "TacticName": tactics.get(tactic, ""),
                    "TacticValue": tactic,
                }
                for kind, name, tactic, inputs, outputs in _LAYER.findall(listing)
            ]
            self._engines[tuple(str(entry["Name"]) for entry in entries)] = entries

    def completed(self, report: str) -> str:
        """An inspector's report of names alone, with what the last build of just those logged."""
        names = listed_layers(report)
        if all(isinstance(name, str) for name in names) and tuple(names) in self._engines:
            return json.dumps({"Layers": self._engines[tuple(names)]}, indent=1)
        return report


def _tensors(text: str) -> list[Entry]:
    return [
        {
            "Name": name,
            "Format/Datatype": kind,
            "Dimensions": [int(size.partition(":")[0]) for size in sizes.split(",") if size],
        }
        for name, kind, sizes in _TENSOR.findall(text)
    ]
