"""The files that a user ships, under the names of the model that they came from."""

from __future__ import annotations

import re
import shlex
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from parity.arrays import Tensors
from parity.case.schema import Case
from parity.documents.model import located
from parity.environments.worker import WorkerError
from parity.errors import InputError, UnavailableError, unknown
from parity.frameworks.native import Export
from parity.models.axes import Declared
from parity.models.completion import with_profiles
from parity.models.loaded import Loaded, brief
from parity.targets.base import Engine, Inspection
from parity.targets.builder import Builder
from parity.targets.latency import Latency
from parity.targets.tensorrt.target import TensorRT


class Renamed(Engine):
    """An engine under the model's own names."""

    def __init__(self, engine: Engine, names: Export) -> None:
        self._engine, self._names = engine, names

    def run(self, feeds: Tensors) -> Tensors:
        return self._names.results(self._engine.run(self._names.feeds(feeds)))

    def latency(self, feeds: Tensors) -> Latency | None:
        return self._engine.latency(self._names.feeds(feeds))

    def general(self) -> Engine | None:
        other = self._engine.general()
        return other and Renamed(other, self._names)

    def reloaded(self) -> Engine | None:
        other = self._engine.reloaded()
        return other and Renamed(other, self._names)

    def inspect(self) -> Inspection:
        return self._engine.inspect()

    def close(self) -> None:
        self._engine.close()


class ShippedEngine:
    """The user's engine file. Raises InputError if it does not load."""

    def __init__(self, case: Case, target: TensorRT, builder: Builder) -> None:
        assert case.model is not None
        assert case.model.engine is not None
        self._target, self._rename = target, case.model.rename
        self.path = located(case.folder, case.model.engine)
        if target.runtime.device is None:
            raise UnavailableError("an engine runs only on a GPU, and there is none")
        try:
            self._tensors = target.describe_engine(self.path, builder)
        except WorkerError as error:
            title = f"{target.runtime.package} {target.runtime.version}"
            raise InputError(
                f"{title} cannot load {self.path}: {brief(error)}\nAn engine loads only in the "
                "release that built it; choose that with --env tensorrt=... A version-compatible "
                "one runs code from its file, so if you trust that, give --host-code"
            ) from None

    @property
    def profiles(self) -> int:
        """How many optimization profiles it has."""
        return len(self._tensors["profiles"])

    def _inputs(self, ours: Mapping[str, Declared]) -> dict[str, str]:
        return pair("input", [*ours], [*self._tensors["inputs"]], self._rename, self.path.name)

    def with_profile(self, case: Case, declared: Mapping[str, Declared]) -> Case:
        """The case, with the engine's profiles unless it states shapes of its own."""
        if any("shape" in e.model_fields_set or e.file for e in case.inputs.values()):
            return case
        names, profiles = self._inputs(declared), self._tensors["profiles"]
        first, *further = ({ours: own[names[ours]] for ours in names} for own in profiles)
        if further:
            case = case.changed(builder=case.builder.under(Builder(profiles=(first, *further))))
        return with_profiles(case, first)

    def open(self, loaded: Loaded, folder: Path, builder: Builder) -> Engine:
        """The engine, under the model's names."""
        inputs = self._inputs(loaded.inputs)
        outputs = pair(
            "output", loaded.outputs, self._tensors["outputs"], self._rename, self.path.name
        )
        taken = {ours: self._tensors["inputs"][theirs]["dtype"] for ours, theirs in inputs.items()}
        dtypes = {name: dtype for name, dtype in taken.items() if "float" in dtype}
        wide = [outputs[name] for name in loaded.wide_outputs]
        engine = self._target.load(self.path, folder, builder, wide)
        return Renamed(engine, Export(self.path, inputs, outputs, dtypes=dtypes))


def _bare(name: str) -> str:
    """Without what converters add."""
    return re.sub(r"^serving_default_|:0$", "", name)


def pair(
    kind: str, ours: Sequence[str], theirs: Sequence[str], stated: Mapping[str, str], file: str
) -> dict[str, str]:
    """Their name for each of ours: as stated, else by name, else the only one that is left."""
    found = {name: stated[name] for name in ours if name in stated}
    for name in found.values():
        if name not in theirs:
            raise InputError(f"{file}: {unknown(kind, name, theirs)}")
    spellings: tuple[Callable[[str], str], ...] = (str, _bare)
    for spelled in spellings:
        free = {spelled(name): name for name in theirs if name not in found.values()}
        for name in ours:
            if name not in found and spelled(name) in free:
                found[name] = free.pop(spelled(name))
    left = [name for name in ours if name not in found]
    spare = [name for name in theirs if name not in found.values()]
    if len(left) != len(spare) and (left or kind == "input"):
        raise InputError(
            f"the model's {kind}s are {', '.join(ours)}, but those of {file} are "
            f"{', '.join(theirs)}; pair them with --rename OURS=THEIRS"
            + (", or choose some with --output" if kind == "output" else "")
        )
    if len(left) > 1:  # converters reorder them, and a wrong guess would look like a mismatch
        guess = " ".join(
            shlex.join(["--rename", f"{a}={b}"]) for a, b in zip(left, spare, strict=True)
        )
        raise InputError(
            f"{file} has other names for the {kind}s {', '.join(left)}; say which is which. "
            f"If they are in the same order: {guess}"
        )
    found |= dict(zip(left, spare, strict=False))
    return {name: found[name] for name in ours}
