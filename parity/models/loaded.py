"""A user's model once it is open: in its framework's worker, or here if it is ONNX."""

from __future__ import annotations

import shutil
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import ValueInfoProto

from parity.arrays import Tensors, digest
from parity.case.model_files import ModelFiles, content_hash
from parity.case.schema import Case
from parity.environments.pool import Environment
from parity.environments.scratch import lasting_folder
from parity.environments.store import has_external_data
from parity.environments.worker import WorkerError
from parity.errors import EmulationError, InputError, unknown
from parity.frameworks.native import Saved
from parity.models.axes import Declared, opened
from parity.numerics.onnx.interpreter import Interpreter
from parity.numerics.onnx.network import Network
from parity.numerics.onnx.roles import appended_axes
from parity.results.cause import Cause


def brief(error: Exception) -> str:
    """A framework's complaint on one line, without its stack trace or its log."""
    text = Cause.of(error).detail
    for start in ("Error Message Summary:", "(most recent call last):"):  # Paddle's; the others'
        text = text.rpartition(start)[2]
    lines = (line.strip() for line in text.splitlines())
    kept = (line for line in lines if line and not line.startswith(("File ", "---", "[bt]")))
    words = " ".join(line for line in kept if not line.startswith(("Traceback", "Stack trace")))
    return words if len(words) < 600 else f"{words[:600]} ..."


class Loaded:
    """Raises InputError if the files are not a whole model."""

    native: Saved | None = None
    graph: Interpreter | None = None
    graph_path: Path
    """The file that ``graph`` was read from."""
    inputs: Mapping[str, Declared]
    outputs: Sequence[str]
    wide_outputs: Sequence[str] = ()
    """Those with 64 bits, as seen in the latest run."""
    examples: Sequence[Tensors] = ()
    """The inputs that came with a module."""

    def __init__(
        self,
        case: Case,
        files: ModelFiles,
        environment: Environment | None,
        threads: int,
        step: Callable[[str], None],
        exporter: str | None = None,
    ) -> None:
        assert case.model is not None
        self.files, self.threads, self.step = files, threads, step
        self.environment = environment
        path, others, state = files.files[0], [], [files.function, exporter]
        step(f"loading {case.model.path} as {files.title}")
        try:
            if environment is None:
                read = read_onnx(path, self.scratch)
                network, self.graph_path, others = read.network, read.path, read.external
                self.graph = Interpreter(network, threads=threads)
                appended = appended_axes(network)
                self.inputs = {n: declared(e, appended.get(n)) for n, e in network.inputs.items()}
                offered = network.outputs
            else:
                self.native = Saved(
                    environment,
                    files.framework,
                    kind=files.kind,
                    files=[str(file) for file in files.files],
                    signature=case.model.signature or files.function,
                    outputs=case.outputs,
                    **({"exporter": exporter} if exporter else {}),
                )
                signature = self.native.signature()
                self.inputs = {n: Declared(**entry) for n, entry in signature["inputs"].items()}
                offered = signature["outputs"]
                if files.is_code:
                    self.examples = signature["examples"]
                    state.append(signature["weights"])
                    given = [n for n in self.inputs if {n, ""} & {*case.inputs} or not case.inputs]
                    self.inputs = opened(self.inputs, given)
        except (WorkerError, EmulationError) as error:
            advice = "\n    import torch" in str(error)  # whose lines are to be copied
            cause = str(error) if advice else brief(error)
            raise InputError(f"cannot load {path} as {files.title}: {cause}") from None
        for name in case.outputs or ():
            if name not in offered:
                raise InputError(unknown("output", name, offered))
        self.outputs = case.outputs or offered
        self.size = sum(file.stat().st_size for file in (*files.files, *others))
        self.content_hash = content_hash(*files.files, *others)
        if any(state):
            self.content_hash = digest(self.content_hash, state)

    def scratch(self) -> Path:
        """A new folder, which lasts as long as this object."""
        folder = lasting_folder()
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        return folder

    def run(self, feeds: Tensors, *, anew: bool = False) -> Tensors:
        """The native result. That of an ONNX file is ONNX Runtime's, one node at a time."""
        runner = self.native or self.graph
        assert runner is not None
        results = self.graph.plain(feeds).tensors if self.graph and not anew else runner.run(feeds)
        for name in self.outputs:
            if not isinstance(results[name], np.ndarray) or results[name].dtype.kind not in "biuf":
                raise InputError(f"the output {name!r} is not a tensor of numbers; see --output")
        self.wide_outputs = [
            name for name in self.outputs if results[name].dtype.name in ("int64", "float64")
        ]
        return {name: results[name] for name in self.outputs}

    def close(self) -> None:
        """Free the model."""
        if self.native is not None:
            self.native.close()


def declared(entry: ValueInfoProto, appended: int | None = None) -> Declared:
    """What the graph says about one of its inputs."""
    tensor = entry.type.tensor_type
    if not tensor.elem_type:
        raise InputError(f"the input {entry.name!r} is not a tensor")
    sizes = [axis.dim_value if axis.dim_value > 0 else axis.dim_param for axis in tensor.shape.dim]
    dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type).name
    return Declared(sizes if tensor.HasField("shape") else None, dtype, appended)


def links(message: Any) -> Iterator[str]:
    """Where the tensors of a model, or of any part of one, keep their external data."""
    if isinstance(message, onnx.TensorProto):
        yield from (entry.value for entry in message.external_data if entry.key == "location")
        return
    for field, value in message.ListFields():
        if field.message_type:
            for part in [value] if hasattr(value, "ListFields") else value:
                yield from links(part)


@dataclass(frozen=True)
class OnnxFile:
    """A user's ONNX model, with its weights."""

    network: Network
    path: Path
    """From where a runtime can load it."""
    external: list[Path]
    """The files that hold its external data."""


def external_files(path: Path, network: Network | None = None) -> list[Path]:
    """The files in which an ONNX model says that it keeps weights."""
    if network is None and not has_external_data(path):
        return []
    network = network or Network.load(path, weights=False)
    return [path.parent / place for place in dict.fromkeys(links(network.model))]


def read_onnx(path: Path, scratch: Callable[[], Path]) -> OnnxFile:
    """Raises InputError if the model is damaged, or its external data is missing."""
    network = Network.load(path, weights=False)
    external = external_files(path, network)
    for file in external:
        if not file.is_file():
            raise InputError(f"the weights of {path} are missing: there is no file {file}")
    if external:  # then the file itself is small
        path = _without_symlinks(path, external, scratch)
        network = Network.load(path)
    return OnnxFile(network, path, external)


def _without_symlinks(path: Path, files: list[Path], scratch: Callable[[], Path]) -> Path:
    """The model, or a copy if its data is linked, as in Hugging Face's cache. ONNX refuses links.

    A link that leaves the folder in which the model really lies stays refused.
    """
    home = path.resolve().parent
    linked = any(file.is_symlink() for file in files)
    beside = all(file.parent == path.parent and file.resolve().parent == home for file in files)
    if not (linked and beside):
        return path
    folder = scratch()
    for file in (path, *files):
        shutil.copyfile(file, folder / file.name)
    return folder / path.name
