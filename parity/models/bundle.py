"""Bundles: what a framework computed and exported, to replay where it is not installed.

A bundle is a folder with a manifest, ``bundle.parity.json``, and files that are named after their
content's hash. The paths in the manifest's case only tell where its data came from: a replay reads
nothing outside the folder, and a case that would make it do so is refused.
"""

from __future__ import annotations

import hashlib
import io
import json
import shutil
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime, timezone
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import numpy as np
from packaging.requirements import Requirement
from pydantic import Field, StringConstraints, ValidationError

import parity
from parity.arrays import Tensors
from parity.case.calibration import SEEDED_BATCHES
from parity.case.schema import Case
from parity.documents.model import FrameworkField, Model, first_error
from parity.documents.text import read_versioned, write_text
from parity.errors import InputError, UnavailableError, UnsupportedError
from parity.frameworks.native import Export
from parity.graph.files import read_tensors
from parity.models.base import Source, SourceModel
from parity.models.loaded import links
from parity.models.user_model import UserModel
from parity.names import Stage
from parity.numerics.onnx.network import Network
from parity.registry import ONNX_TARGETS
from parity.results.outcome import StageError
from parity.sampling.draws import Draw
from parity.sampling.planner import Planner

MANIFEST = "bundle.parity.json"

_Hash = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{64}$")]
_T = TypeVar("_T")


class _Refusal(Model):
    """What was raised in place of a result. Without a stage, it was declared unsupported."""

    stage: Stage | None
    message: str


class _Export(Model):
    onnx: _Hash
    inputs: Mapping[str, str]
    outputs: Mapping[str, str]
    turned: frozenset[str] = frozenset()
    dtypes: Mapping[str, str] = {}


class _Build(Model):
    weights_hash: str
    export: _Export | _Refusal
    samples: tuple[_Hash, ...] | _Refusal
    is_onnx: bool = False


class _Example(Model):
    build: str
    inputs: _Hash
    reference: _Hash | None
    native: _Hash | _Refusal


class Manifest(Model):
    """One case in one framework, with its provenance."""

    format: Literal[1] = 1
    parity: str
    created: datetime
    case_id: str
    case_hash: str
    case: Mapping[str, Any]
    framework: FrameworkField
    variant: str
    """The variant whose own export this is; empty for all that share the usual one."""
    versions: Mapping[str, str]
    seed: int
    builds: Mapping[str, _Build]
    draws: Annotated[Mapping[str, _Example], Field(min_length=1)]


def _attempt(action: Callable[[], _T]) -> _T | _Refusal:
    try:
        return action()
    except StageError as error:
        return _Refusal(stage=error.stage, message=str(error))
    except UnsupportedError as error:
        return _Refusal(stage=None, message=str(error))


def _given(value: _T | _Refusal) -> _T:
    if not isinstance(value, _Refusal):
        return value
    if value.stage is None:
        raise UnsupportedError(value.message)
    raise StageError(value.stage, value.message)


def _refuse_outside(case: Case) -> None:
    """Refuse what a replay would have to load or run from outside the bundle."""
    named = {"builder.plugins": bool(case.builder.plugins)}
    for name, variant in case.variants.items():
        named[f"variants.{name}.builder.plugins"] = bool(variant.builder.plugins)
        for role, spec in variant.environments.items():
            own = spec.interpreter or spec.env or any(Requirement(p).url for p in spec.packages)
            named[f"variants.{name}.environments.{role}"] = role in ONNX_TARGETS and bool(own)
    for key in filter(named.get, named):
        raise InputError(
            f"{key} leads out of the bundle; give it as a variant in the parity.yaml of the replay"
        )
    if case.model and not case.frameworks:
        raise InputError("its case does not name the model's framework")


def _names_files(path: Path) -> bool:
    return next(links(Network.load(path, weights=False).model), None) is not None


class _Writer:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def _store(self, content: bytes, suffix: str) -> str:
        name = hashlib.sha256(content).hexdigest()
        (self._folder / f"{name}{suffix}").write_bytes(content)
        return name

    def _tensors(self, tensors: Tensors) -> str:
        buffer = io.BytesIO()
        named: dict[str, Any] = {f"_{name}": value for name, value in tensors.items()}
        np.savez(buffer, **named)  # the prefix keeps names apart from savez's own arguments
        return self._store(buffer.getvalue(), ".npz")

    def build(self, model: SourceModel) -> _Build:
        def export() -> _Export:
            found = model.export
            content = found.path.read_bytes()
            if isinstance(model, UserModel) and _names_files(found.path):
                content = model.interpreter.network.model.SerializeToString()
            names = {key: value for key, value in vars(found).items() if key != "path"}
            return _Export(onnx=self._store(content, ".onnx"), **names)

        if isinstance(model, UserModel) and (model.engine or model.with_plugins):
            raise InputError("a bundle cannot hold an engine, nor an export that needs plugins")
        samples = _attempt(lambda: tuple(map(self._tensors, model.samples())))
        return _Build(
            weights_hash=model.weights_hash,
            export=_attempt(export),
            samples=samples,
            is_onnx=model.is_onnx,
        )

    def example(self, key: str, model: SourceModel, draw: Draw) -> _Example:
        feeds = model.feeds(draw)
        reference = model.reference(draw, feeds)
        return _Example(
            build=key,
            inputs=self._tensors(feeds),
            reference=None if reference is None else self._tensors(reference),
            native=_attempt(lambda: self._tensors(model.native(draw, feeds))),
        )


def write_bundle(
    folder: Path, source: Source, planner: Planner, case: Case, **provenance: object
) -> None:
    """Record every draw. An earlier bundle in ``folder`` is replaced once the new one is whole."""
    if folder.exists() and not (folder / MANIFEST).exists():
        raise InputError(f"{folder} exists and is no bundle, so it is left alone")
    _refuse_outside(case)
    draft = folder.with_name(f".{folder.name}.draft")
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir(parents=True)
    try:
        writer = _Writer(draft)
        builds: dict[str, _Build] = {}
        draws: dict[str, _Example] = {}
        for draw in source.draws(planner):
            key, model = planner.key(draw.binding), source.model(planner, draw)
            builds[key] = builds.get(key) or writer.build(model)
            draws[str(draw)] = writer.example(key, model, draw)
        stated = {
            "parity": parity.__version__,
            "created": datetime.now(timezone.utc).replace(microsecond=0),
            "case_hash": case.content_hash,
            "case": json.loads(case.model_dump_json(exclude_unset=True, warnings=False)),
            "versions": source.versions,
        }
        manifest = Manifest.model_validate(stated | provenance | {"builds": builds, "draws": draws})
        write_text(draft / MANIFEST, manifest.model_dump_json(indent=1))
        shutil.rmtree(folder, ignore_errors=True)
        draft.rename(folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


class Bundle:
    """A recorded bundle, as a source of models. Raises InputError if the manifest is damaged."""

    def __init__(self, path: Path) -> None:
        self.folder = path.parent
        self.manifest = read_versioned(path, Manifest, "bundle")
        self.versions = self.manifest.versions
        self.framework: str = self.manifest.framework
        try:
            self.case = Case.model_validate(self.manifest.case).within(self.framework)
            _refuse_outside(self.case)
            for link in filter(Path.is_symlink, self.folder.rglob("*")):
                raise InputError(f"{link} is missing, or is a link")
            for text, example in self.manifest.draws.items():
                self.case.resolve(Draw.parse(text, self.case.vary).binding)
                if example.build not in self.manifest.builds:
                    raise InputError(f"the draw {text} has no build")
        except (ValidationError, InputError) as error:
            cause = first_error(error) if isinstance(error, ValidationError) else error
            raise InputError(f"{path} is damaged: {cause}") from None

    def file(self, name: str, suffix: str) -> Path:
        """One of the bundle's files, after checking that it is whole."""
        path = self.folder / f"{name}{suffix}"
        if path.is_symlink() or not path.is_file():
            raise InputError(f"the bundle is damaged: {path} is missing, or is a link")
        if hashlib.sha256(path.read_bytes()).hexdigest() != name:
            raise InputError(f"the bundle is damaged: {path} has changed")
        return path

    def tensors(self, name: str) -> Tensors:
        """A stored set of tensors."""
        return {key[1:]: value for key, value in read_tensors(self.file(name, ".npz")).items()}


class RecordedSource(Source):
    """A bundle while it is being replayed."""

    def __init__(self, bundle: Bundle, replay: str | None, threads: int) -> None:
        self._bundle = bundle
        self._replay = replay
        self._threads = threads
        self._models: dict[str, SourceModel] = {}
        self.case = bundle.case
        self.versions = bundle.versions

    def draws(self, planner: Planner) -> Sequence[Draw]:
        """The recorded draws, or the one that is to be replayed."""
        texts = [self._replay] if self._replay else self._bundle.manifest.draws
        found = [Draw.parse(text, self._bundle.case.vary) for text in texts]
        if not self.has(found[0]):
            raise UnavailableError(f"the bundle does not hold the draw {found[0]}")
        return found

    def has(self, draw: Draw) -> bool:
        """Whether it was recorded."""
        return str(draw) in self._bundle.manifest.draws

    def model(self, planner: Planner, draw: Draw) -> SourceModel:
        """The recorded build of this draw."""
        key = self._bundle.manifest.draws[str(draw)].build
        if key not in self._models:
            self._models[key] = _RecordedModel(self._bundle, key, self._threads)
        return self._models[key]


class _RecordedModel(SourceModel):
    def __init__(self, bundle: Bundle, key: str, threads: int) -> None:
        self._bundle = bundle
        self._build = bundle.manifest.builds[key]
        self._draws = bundle.manifest.draws
        self.folder = bundle.folder
        self.weights_hash = self._build.weights_hash
        self.threads = threads
        self.is_onnx = self._build.is_onnx

    def feeds(self, draw: Draw) -> Tensors:
        return self._bundle.tensors(self._draws[str(draw)].inputs)

    def native(self, draw: Draw, feeds: Tensors) -> Tensors:
        return self._bundle.tensors(_given(self._draws[str(draw)].native))

    def reference(self, draw: Draw, feeds: Tensors) -> Tensors | None:
        name = self._draws[str(draw)].reference
        return None if name is None else self._bundle.tensors(name)

    def samples(self, seeded: int = SEEDED_BATCHES) -> Sequence[Tensors]:
        return [self._bundle.tensors(name) for name in _given(self._build.samples)]

    @cached_property
    def export(self) -> Export:
        found = _given(self._build.export)
        path = self._bundle.file(found.onnx, ".onnx")
        if _names_files(path):
            raise InputError(f"the bundle is damaged: {path} names other files")
        return Export(path, found.inputs, found.outputs, found.turned, found.dtypes)
