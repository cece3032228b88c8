"""Recognising a model from its file or folder, without loading any framework."""

from __future__ import annotations

import glob
import json
import re
import zipfile
from dataclasses import dataclass
from pathlib import Path

from parity.arrays import digest
from parity.environments.store import file_hash
from parity.errors import InputError
from parity.registry import ORIGINS, ModelFormat

_SNIFFED = ("onnx", "keras", "graphdef", "tflite", "paddle")
"""The kinds that are told by their content. Any other goes by its suffix alone."""
_FORMATS = (
    "parity reads ONNX, PyTorch's .pt2 and FILE.py:FUNCTION, SavedModel, Keras, frozen .pb, "
    ".tflite, MXNet's -symbol.json with .params, and Paddle's .json or .pdmodel with .pdiparams"
)
_PICKLED = """it is pickled, and so can run any code. Where you have the module, save it again:
    program = torch.export.export(module.eval(), example_inputs)
    torch.export.save(program, "model.pt2")"""
_ADVICE = {
    ".engine": "it is an engine: name the model, and give this file as --engine",
    ".plan": "it is an engine: name the model, and give this file as --engine",
    ".trt": "it is an engine: name the model, and give this file as --engine",
    ".pt": _PICKLED,
    ".pth": _PICKLED,
    ".py": "name the function that returns a module and its example inputs, as in FILE.py:build",
    ".pdparams": "it holds weights only; write the model with paddle.jit.save",
}
_MAX_JSON_BYTES = 2**28


def _formats() -> dict[str, tuple[str, ModelFormat]]:
    """Each kind of model, with its framework."""
    return {kind: (name, f) for name, spec in ORIGINS.items() for kind, f in spec.formats.items()}


def _by_suffix(path: Path) -> str | None:
    suffix = path.suffix.lower()
    return next((kind for kind, (_, own) in _formats().items() if suffix in own.suffixes), None)


@dataclass(frozen=True)
class ModelFiles:
    """A model's kind, and its files with the graph's first."""

    kind: str
    files: tuple[Path, ...]
    function: str | None = None
    """What makes the model, if the file is Python."""

    @property
    def is_code(self) -> bool:
        """Whether the user's code makes the model."""
        return _formats()[self.kind][1].code

    @property
    def framework(self) -> str:
        """What runs it natively."""
        return _formats()[self.kind][0]

    @property
    def title(self) -> str:
        """Such as ``a SavedModel``."""
        return _formats()[self.kind][1].title


def content_hash(*paths: Path) -> str:
    """A hash of what the files hold."""
    return digest([file_hash(path) for path in paths])


def recognise(path: Path) -> ModelFiles:
    """Raises InputError, with the cause, for anything that is not one whole model."""
    if (called := re.fullmatch(r"(.+\.py):(\w+)", path.name)) and not path.exists():
        if not (path := path.with_name(called[1])).is_file():
            raise InputError(f"there is no file {path}")
        return ModelFiles("function", (path.absolute(),), called[2])
    if path.is_dir():
        path = _in_folder(path)
    elif not path.exists():
        raise InputError(f"there is no file {path}")
    elif path.suffix.lower() in (".params", ".pdiparams"):
        return _from_weights(path)
    kind = _kind(path)
    weights: list[Path] = []
    if kind == "savedmodel":
        weights = sorted((path.parent / "variables").glob("variables.*"))
    elif kind == "mxnet":  # the last epoch
        stem = re.sub(r"(?i)(-symbol)?\.json$", "", path.name)
        named = path.parent.glob(f"{glob.escape(stem)}*.params")
        own = re.compile(r"(-\d+)?\.params").fullmatch
        epochs = (p for p in named if own(p.name[len(stem) :]))
        weights = sorted(epochs, key=lambda p: (len(p.name), p.name))[-1:]
    elif kind == "paddle" and path.with_suffix(".pdiparams").exists():
        weights = [path.with_suffix(".pdiparams")]
    return _whole(ModelFiles(kind, (path, *weights)))


def _whole(model: ModelFiles) -> ModelFiles:
    if model.kind != "savedmodel":  # whose data file is empty if it has no variables
        for path in model.files:
            _head(path)
    return model


def _from_weights(path: Path) -> ModelFiles:
    if path.suffix.lower() == ".params":
        prefix = re.sub(r"-\d+$", "", path.stem)
        graphs = [path.with_name(f"{prefix}-symbol.json")]
    else:
        graphs = [path.with_suffix(".json"), path.with_suffix(".pdmodel")]
    graph = next((candidate for candidate in graphs if candidate.is_file()), None)
    if graph is None:
        names = " or ".join(candidate.name for candidate in graphs)
        raise InputError(f"{path} holds weights only, and there is no {names} beside it")
    return _whole(ModelFiles(_kind(graph), (graph, path)))


def _in_folder(folder: Path) -> Path:
    if (folder / "saved_model.pb").is_file():
        return folder / "saved_model.pb"
    files = sorted(p for p in folder.iterdir() if p.is_file() and not p.name.startswith("."))
    found = [path for path in files if _by_suffix(path) or _is_graph_json(path)]
    # A Paddle model may come in both formats, with one file of weights.
    found = [p for p in found if p.suffix != ".pdmodel" or p.with_suffix(".json") not in found]
    if len(found) > 1:
        names = ", ".join(path.name for path in found)
        raise InputError(f"{folder} holds several models, so name one: {names}")
    weights = [path for path in files if path.suffix.lower() in (".params", ".pdiparams")]
    if not found and weights:
        return _from_weights(weights[0]).files[0]
    if not found:
        raise InputError(f"{folder} holds no model; {_FORMATS}")
    return found[0]


def _is_graph_json(path: Path) -> bool:
    if path.suffix.lower() != ".json":
        return False
    with path.open("rb") as file:
        start = file.read(200)
    return path.name.endswith("-symbol.json") or b'"base_code"' in start


def _head(path: Path) -> bytes:
    with path.open("rb") as file:
        head = file.read(64)
    if not head:
        raise InputError(f"{path} is empty")
    if head.startswith(b"version https://git-lfs"):
        raise InputError(f"{path} is a Git LFS pointer, not the file itself; run git lfs pull")
    return head


def _kind(path: Path) -> str:
    suffix, head = path.suffix.lower(), _head(path)
    stated = _by_suffix(path)
    if stated and stated not in _SNIFFED:
        return stated
    if suffix in _ADVICE:
        raise InputError(f"{path} cannot be checked: {_ADVICE[suffix]}")
    if suffix == ".json":
        return _json_kind(path)
    if head[4:8] == b"TFL3":
        return "tflite"
    if head.startswith(b"\x89HDF"):
        return "keras"
    if head.startswith(b"PK\x03\x04"):
        try:
            with zipfile.ZipFile(path) as archive:
                if "config.json" in archive.namelist():
                    return "keras"
        except zipfile.BadZipFile:
            raise InputError(f"{path} is an archive that is cut short") from None
    # The first field of a protobuf message: a version number, or a node or block.
    if head[0] == 0x08 and head[2:3] == b"\x12" and path.name == "saved_model.pb":
        return "savedmodel"
    if head[0] == 0x08 and stated in ("onnx", "graphdef", None):
        return "onnx"
    if head[0] == 0x0A and stated in ("graphdef", "paddle"):
        return stated
    wanted = _formats()[stated][1].title if stated else "a model that can be checked"
    raise InputError(f"{path} is not {wanted}; {_FORMATS}")


def _json_kind(path: Path) -> str:
    if path.stat().st_size > _MAX_JSON_BYTES:
        raise InputError(f"{path}: larger than the limit of {_MAX_JSON_BYTES:,} bytes")
    try:
        data = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is cut short or is not JSON: {error}") from None
    if isinstance(data, dict) and {"nodes", "heads"} <= set(data):
        return "mxnet"
    if isinstance(data, dict) and "program" in data:
        return "paddle"
    raise InputError(f"{path} is neither an MXNet symbol nor a Paddle program; {_FORMATS}")
