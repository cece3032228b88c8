"""Runs in a worker: loading a .pt2 file so that nothing in it is unpickled.

``torch.export.load`` would unpickle the example inputs, and needs the classes of nested outputs. So
it is given a copy that holds only the graph and raw tensors, with flat inputs and outputs.
"""

from __future__ import annotations

import json
import re
import shutil
import tempfile
import zipfile
from collections.abc import Iterator
from typing import Any

import torch

from parity.errors import RefusalError

_PLAIN = re.compile(
    r"archive_(format|version)|byteorder|\.data/\w+"
    r"|data/(weights|constants)/(weight_\d+|tensor_\d+|model_\w+_config\.json)"
)
_GRAPH = "models/model.json"
_LEAF: dict[str, Any] = {"type": None, "context": None, "children_spec": []}
_PICKLED = """\
it holds pickles, which can run any code. If you trust it, write load.py and check load.py:build
    import torch; program = torch.export.load({path!r})
    def build(): return program.module(), program.example_inputs[0]"""


def load_program(path: str) -> tuple[Any, list[str], list[str]]:
    """The program, and the path of each of its inputs and outputs in their nested forms."""
    with zipfile.ZipFile(path) as archive, tempfile.TemporaryDirectory() as folder:
        entries = {name.partition("/")[2]: name for name in archive.namelist()}
        configs = [entries.get(f"data/{k}/model_{k}_config.json") for k in ("weights", "constants")]
        if not (_GRAPH in entries or "serialized_exported_program.json" in archive.namelist()):
            raise RefusalError("it holds no program that torch.export.save has written")
        if not all(configs) or any(_pickles(archive.read(str(name))) for name in configs):
            raise RefusalError(_PICKLED.format(path=path))
        program = json.loads(archive.read(entries[_GRAPH]))
        inputs, outputs = _flatten(program)
        with zipfile.ZipFile(f"{folder}/plain.pt2", "w") as plain:
            plain.writestr(f"plain/{_GRAPH}", json.dumps(program))
            plain.writestr("plain/data/sample_inputs/model.pt", b"")
            for name in filter(_PLAIN.fullmatch, entries):
                with plain.open(f"plain/{name}", "w", force_zip64=True) as target:
                    shutil.copyfileobj(archive.open(entries[name]), target)
        return torch.export.load(f"{folder}/plain.pt2"), inputs, outputs


def _pickles(config: bytes) -> bool:
    return any(
        entry["use_pickle"] or not re.fullmatch(r"(weight|tensor)_\d+", entry["path_name"])
        for entry in json.loads(config)["config"].values()
    )


def _flatten(program: dict[str, Any]) -> tuple[list[str], list[str]]:
    """Change the program in place, and return the paths that its inputs and outputs had."""
    signature = program["graph_module"]["module_call_graph"][0]["signature"]
    version, given = json.loads(signature["in_spec"])
    positional, keywords = given["children_spec"]
    names = signature.get("forward_arg_names") or []
    names = [*names, *(f"input_{i}" for i in range(len(names), len(positional["children_spec"])))]
    inputs = [*_paths(positional | {"context": json.dumps(names)}), *_paths(keywords)]
    outputs = [*_paths(json.loads(signature["out_spec"])[1])]

    def listed(children: list[Any], kind: str = "tuple", context: str = "null") -> dict[str, Any]:
        return {"type": f"builtins.{kind}", "context": context, "children_spec": children}

    flat = listed([listed([_LEAF] * len(inputs)), listed([], "dict", "[]")])
    signature["in_spec"] = json.dumps([version, flat])
    signature["out_spec"] = json.dumps([version, listed([_LEAF] * len(outputs))])
    signature["forward_arg_names"] = [f"input_{index}" for index in range(len(inputs))]
    program["guards_code"] = []  # which is Python, and names the nested inputs
    return inputs, outputs


def _paths(spec: dict[str, Any], path: str = "") -> Iterator[str]:
    if spec["type"] is None:
        yield path
        return
    context, children = str(spec["context"]), spec["children_spec"]
    keys = json.loads(context) if context.startswith("[") else []
    keys = keys[0] if keys and isinstance(keys[0], list) else keys  # a dataclass's fields
    keys = keys if len(keys) >= len(children) else range(len(children))
    for key, child in zip(keys, children, strict=False):
        yield from _paths(child, f"{path}.{key}" if path else str(key))
