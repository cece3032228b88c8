"""Opening the framework's side of an item: a graph of ops, a saved model or a bundle."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

from parity.case.item import Item
from parity.case.model_spec import ModelSpec
from parity.case.settings import Settings
from parity.documents.model import located
from parity.environments.found import installed
from parity.environments.kernels import require_gpu_build
from parity.environments.local import this_process
from parity.environments.pool import Environment, Pool
from parity.environments.provision import Progress
from parity.environments.specs import EnvironmentSpec
from parity.errors import UnsupportedError
from parity.frameworks.native import open_framework
from parity.models.base import Source
from parity.models.bundle import Bundle, RecordedSource
from parity.models.completion import in_profile
from parity.models.graph_model import GraphSource
from parity.models.loaded import Loaded, external_files
from parity.models.shipped import ShippedEngine
from parity.models.user_model import UserSource
from parity.registry import FRAMEWORKS, INSIDE
from parity.targets.tensorrt.target import TensorRT

# tf2onnx's usual path holds some 20 copies of the weights. Our lean one holds 4, as long as
# protobuf is the Python one, whose messages share their bytes.
_LEAN_FROM_BYTES = 12 << 20
_LEAN = {
    "PARITY_LARGE_MODEL": "1",
    "PROTOCOL_BUFFERS_PYTHON_IMPLEMENTATION": "python",
    "MALLOC_MMAP_THRESHOLD_": "131072",
}


def environment_of(
    settings: Settings, role: str, item: Item | None
) -> tuple[EnvironmentSpec | None, str]:
    """The role's environment, which an item's variant may replace, and its name in records."""
    if item is not None and role in item.options.environments:
        return item.options.environments[role], f"{role}-{item.variant}"
    return settings.config.environments.get(role), role


def _stamps(model: ModelSpec, folder: Path) -> list[tuple[int, int]]:
    """When each of a model's files was last changed, and how large it is."""
    saved = model.files(folder)
    given = [located(folder, text) for text in (model.onnx, model.engine) if text]
    graphs = [saved.files[0]] * (saved.framework == "onnx") + given[: bool(model.onnx)]
    weights = (path for graph in graphs for path in external_files(graph) if path.exists())
    found = (path.stat() for path in (*saved.files, *given, *weights))
    return [(stat.st_ctime_ns, stat.st_size) for stat in found]


@dataclass(eq=False)
class Sources:
    """Keeps the latest source open, and notes in ``versions`` each environment that is used."""

    settings: Settings
    pool: Pool
    scratch: Path
    versions: dict[str, Mapping[str, str]]
    step: Progress
    target: Callable[[str, Item], object]
    _latest: tuple[object, Source] | None = None

    def framework(self, name: str, item: Item | None = None, *, lean: bool = False) -> Environment:
        """The framework in its environment, which is the target's if that is inside it."""
        role = item.role if item else name
        spec, label = environment_of(self.settings, role, item)
        module = item and item.case.model and FRAMEWORKS[name].own_module
        if spec is None and module and (own := installed(module)):
            spec = EnvironmentSpec(interpreter=own)  # which has what the user's code imports
        if lean:
            spec = spec or EnvironmentSpec()
            spec = spec.model_copy(update={"env": {**_LEAN, **spec.env}})
        on_gpu = item is not None and self._native_on_gpu(item)
        environment = open_framework(self.pool, name, spec, role=role, gpu=on_gpu or role in INSIDE)
        self.versions.setdefault(label, environment.versions)
        if on_gpu:
            require_gpu_build(environment, name, self.pool.gpu)
        return environment

    def _native_on_gpu(self, item: Item) -> bool:
        return (item.options.native or item.case.native or self.settings.config.native) == "gpu"

    def get(self, item: Item, bundle: Bundle | None = None) -> Source:
        """The framework's side of an item. It is kept for as long as adjacent items share it."""
        key = (
            item.case.content_hash,
            item.case.folder,
            item.export_name,
            item.opset,
            item.exporter,
            item.role,
            (item.builder.profiles, item.builder.profile),
            self._native_on_gpu(item),
            bundle or (item.case.model and _stamps(item.case.model, item.case.folder)),
        )
        if self._latest is not None and self._latest[0] == key:
            return self._latest[1]
        source: Source
        if bundle and item.builder.profile:
            raise UnsupportedError("a bundle holds inputs for the first profile only")
        if bundle:
            source = RecordedSource(bundle, self.settings.draw, self.pool.threads)
            self.versions[item.export_name] = bundle.versions
        elif item.case.model:
            source = self._open_model(item)
        else:
            environment, gpu = self.framework(item.framework, item), self._native_on_gpu(item)
            source = GraphSource(item.case, environment, self.scratch, self.pool, gpu=gpu)
        self.close()
        self._latest = key, source
        return source

    def close(self) -> None:
        """Free the latest source."""
        if self._latest is not None:
            self._latest[1].close()
        self._latest = None

    def _open_model(self, item: Item) -> UserSource:
        case, engine, environment = in_profile(item.case, item.builder), None, None
        assert case.model is not None
        files = case.model.files(case.folder)
        if case.model.engine:
            target = self.target("tensorrt", item)
            assert isinstance(target, TensorRT)
            engine = ShippedEngine(case, target, item.builder)
        if files.framework == "onnx":
            versions = self.versions["onnx"] = {
                n: metadata.version(n) for n in ("onnx", "onnxruntime")
            }
        elif files.kind == "module":
            environment = this_process(files.framework, str(FRAMEWORKS[files.framework].worker))
            versions = self.versions[files.framework] = dict(environment.versions)
        else:
            self.step(f"starting {files.framework}")
            large = sum(file.stat().st_size for file in files.files) > _LEAN_FROM_BYTES
            lean = large and item.role == "tensorflow"
            environment = self.framework(files.framework, item, lean=lean)
            versions = dict(environment.versions)
        loaded = Loaded(case, files, environment, self.pool.threads, self.step, item.exporter)
        if self._native_on_gpu(item):
            if loaded.native is None:
                raise UnsupportedError("an ONNX file's native result is computed on the CPU only")
            loaded.native.use_gpu()
        assert not isinstance(item.opset, str)
        return UserSource(case, loaded, versions, item.opset, self.scratch, engine, self.pool.store)
