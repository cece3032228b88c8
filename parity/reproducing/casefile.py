"""Writing a case as people write one."""

from __future__ import annotations

import os
import shlex
from pathlib import Path
from typing import Any

import yaml

from parity.case.item import Item
from parity.case.schema import Case
from parity.case.settings import Config
from parity.documents.model import located
from parity.documents.yaml import is_text
from parity.graph.schema import Node
from parity.numerics.tasks.metric import FUNCTION
from parity.results.result import Failure
from parity.sampling.draws import Draw, fixed_draws

_FIRST = ("description", "model", "layout", "vary", "inputs", "blocks", "graph", "outputs")


def case_text(case: Case, folder: Path | None = None) -> str:
    """YAML with the stated fields alone, one line for each node, and paths from ``folder``."""
    data = _stated(case)
    if folder is not None:
        _move_paths(data, case.folder, folder)
    return _text(data)


def failing_case_text(item: Item, failure: Failure, config: Config, folder: Path) -> str:
    """The case on this item's route alone, for a file in ``folder``."""
    case = item.case
    fields: dict[str, Any] = {
        "frameworks": [item.framework],
        "targets": [item.target],
        "precisions": [item.precision],
        "variants": {item.variant: item.options} if item.variant else {},
        "tolerances": {**config.tolerances, **case.tolerances},
    }
    if failure.first_draw not in map(str, fixed_draws(case.vary)):  # it may not be drawn again
        binding = Draw.parse(failure.draw, case.vary).binding
        examples = case.vary.items()
        fields["vary"] = {n: v.model_copy(update={"example": binding[n]}) for n, v in examples}
    data = _stated(case.changed(**fields))
    for key in ("known_faults", "profiles", "coverage"):
        data.pop(key, None)
    _move_paths(data, case.folder, folder)
    draw = shlex.quote(ascii(failure.draw)[1:-1])
    return f"# pytest case.parity.yaml --parity-no-known-faults --parity-draw {draw}\n{_text(data)}"


def _stated(case: Case) -> dict[str, Any]:
    data = case.model_dump(mode="json", exclude_unset=True, warnings=False)
    for node in _nodes(data):
        for key in Node.model_fields.keys() & node.keys():
            if not node[key]:
                del node[key]
        for key in ("inputs", "name", "weights"):
            if key in node:
                node[key] = node.pop(key)
    for name, variable in data.get("vary", {}).items():
        if variable.keys() == {"choices"}:
            data["vary"][name] = variable["choices"]
    empty = [key for key, value in data.items() if value in (None, {}, "")]
    return {key: data[key] for key in (*_FIRST, *data) if key in data and key not in empty}


def _nodes(data: dict[str, Any]) -> list[dict[str, Any]]:
    holders = (data, *data.get("blocks", {}).values())
    return [node for holder in holders for node in holder.get("graph", ())]


def _move_paths(data: dict[str, Any], old: Path, new: Path) -> None:
    def moved(text: str) -> str:
        path = located(old, text)  # a link keeps its name, which tells the format
        return os.path.relpath(path.parent.resolve() / path.name, new.resolve())

    places = [(data.get("calibration", {}), "data"), (data.get("builder", {}), "plugins")]
    places += [(data.get("model", {}), key) for key in ("path", "onnx", "engine")]
    if not data.get("weights", {}).get("huggingface"):
        places.append((data.get("weights", {}), "file"))
    places += [(own, "file") for node in _nodes(data) for own in node.get("weights", {}).values()]
    for metric in data.get("metrics", ()):
        places.append((metric, "labels"))
        if own := FUNCTION.fullmatch(metric["name"]):
            metric["name"] = f"{moved(own[1])}:{own[2]}"
    for entry in data.get("inputs", {}).values():
        places += [(entry, "file"), (entry.get("image") or {}, "path")]
    for holder, key in places:
        if given := holder.get(key):
            holder[key] = moved(given) if isinstance(given, str) else [*map(moved, given)]


class _Dumper(yaml.SafeDumper):  # type: ignore[misc]
    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)  # a list is indented under its key


def _node(value: Any, levels: int) -> yaml.Node:
    """Block style for this many levels, and flow style within and for lists of plain values."""
    if isinstance(value, dict):
        inner = {key: {"blocks": 3, "graph": 1}.get(key, levels - 1) for key in value}
        pairs = [(_node(k, 0), _node(v, inner[k] * (levels > 0))) for k, v in value.items()]
        return yaml.MappingNode(_Dumper.DEFAULT_MAPPING_TAG, pairs, flow_style=levels <= 0)
    if isinstance(value, list):
        flow = levels <= 0 or not any(isinstance(entry, dict) for entry in value)
        entries = [_node(entry, 0 if flow else levels - 1) for entry in value]
        return yaml.SequenceNode(_Dumper.DEFAULT_SEQUENCE_TAG, entries, flow_style=flow)
    node = yaml.representer.SafeRepresenter().represent_data(value)
    if isinstance(value, str) and not value.isprintable():
        node.style = '"'
    elif isinstance(value, str) and not is_text(value):  # such as 1e-5, which YAML 1.1 leaves bare
        node.style = "'"
    return node


def _text(data: dict[str, Any]) -> str:
    unicode = "model" in data  # its paths are the user's own; reproducers stay ASCII
    return str(yaml.serialize(_node(data, 2), Dumper=_Dumper, width=1 << 30, allow_unicode=unicode))
