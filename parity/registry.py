"""The frameworks and targets that parity knows: its own, and those of installed packages.

Each is described by a spec, which names its code by module so that nothing heavy is imported
before it is needed. docs/extending.md shows how to add one.
"""

from __future__ import annotations

import pkgutil
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, TypeVar

from parity.errors import SetupError

if TYPE_CHECKING:
    from parity.precisions import Precision

_BUILT_IN = {
    "parity.frameworks": (
        "parity.frameworks.tensorflow:TENSORFLOW",
        "parity.frameworks.mxnet:MXNET",
        "parity.frameworks.paddle:PADDLE",
        "parity.frameworks.pytorch:PYTORCH",
        "parity.frameworks:ONNX",
    ),
    "parity.targets": (
        "parity.targets.onnxruntime:ONNXRUNTIME",
        "parity.targets.tensorrt:TENSORRT",
        "parity.targets.litert:LITERT",
        "parity.targets.inside:TFTRT",
        "parity.targets.inside:PADDLE_TRT",
        "parity.targets.inside:MXNET_TRT",
        "parity.targets.inside:TORCH_TENSORRT",
    ),
}
"""By the group of entry points through which other packages add theirs."""


@dataclass(frozen=True, kw_only=True)
class Spec:
    """What frameworks and targets have in common. Each has an environment: it is a *role*."""

    name: str
    """As it stands in options, cases and node ids."""
    title: str
    """As it stands in sentences."""
    aliases: tuple[str, ...] = ()
    default: bool = False
    """Whether it is checked when neither the case nor an option names any."""
    packages: tuple[str, ...] = ()
    """The distributions by which ``parity upgrade`` finds it, the main one first."""
    preset: str | None = None
    """Its environment in ``presets.yaml``, if that has another name."""
    pins: tuple[str, ...] = ()
    """What to install for it, if it has no preset."""
    python: str = "3.11"
    """The Python for ``pins``."""
    harness_python: bool = False
    """Whether it runs on parity's own interpreter, unless the user chooses another."""
    variables: Mapping[str, str] = field(default_factory=dict)
    """The environment variables that its worker needs, whichever environment that has."""


@dataclass(frozen=True)
class ModelFormat:
    """A kind of saved model."""

    title: str
    """Such as ``a SavedModel``."""
    suffixes: tuple[str, ...] = ()
    code: bool = False
    """Whether the user's code makes the model, so that no file says what it computes."""


@dataclass(frozen=True, kw_only=True)
class FrameworkSpec(Spec):
    """A framework, which computes the native result and exports to ONNX."""

    worker: str | None
    """The module that runs it, with ``versions``, ``LOWERINGS``, ``Model`` and ``load``."""
    exporter: str = ""
    """The project that gets reports of a wrong export, if that is another one."""
    formats: Mapping[str, ModelFormat] = field(default_factory=dict)
    """What its ``load`` reads, by the ``kind`` that ``load`` is given."""
    own_module: str | None = None
    """If the user's Python has this module, their models run there, and not in the preset."""
    exporters: tuple[str, ...] = ()
    """The names of its exporters, the default first, if it has several."""
    layout: str = "NCHW"
    """The layout in which it both runs and exports convolutions."""
    has_same_padding: bool = True
    adapts_to_sizes: bool = True
    """Whether its slices stop at the end of an axis, and its matmul and where broadcast."""
    chooses_opset: bool = True
    """Whether its exporter can be asked for an opset."""
    restarts_after_failed_export: bool = False
    """Whether a failed export leaves state behind that would spoil the next one."""
    kernel_libraries: tuple[str, ...] = ()
    """Within its package, the files that may hold its GPU kernels, the likeliest first."""
    script: str | None = None
    """The ``module:function`` that writes its part of a reproducer. Without one it has none."""


@dataclass(frozen=True, kw_only=True)
class TargetSpec(Spec):
    """A runtime whose result is judged."""

    factory: str
    """The ``module:class`` of its ``parity.targets.base.Target``."""
    precisions: tuple[Precision, ...] | None = None
    """What it can run, where that is fixed. Other precisions get an item only if asked for."""
    framework: str | None = None
    """The one framework that converts models for it. None if it takes ONNX."""
    tensorrt: bool = False
    """Whether it runs TensorRT engines, and so needs the GPU."""
    own_module: str | None = None
    """If the user's Python has this module, the target runs there, and not in the preset."""

    @property
    def inside(self) -> bool:
        """Whether it is TensorRT inside a framework. One environment then gives both results."""
        return self.tensorrt and self.framework is not None


_Spec = TypeVar("_Spec", bound=Spec)


class Registry(Mapping[str, _Spec]):
    """Specs by name. They are loaded when one is first asked for."""

    def __init__(self, load: Callable[[], Iterable[_Spec]]) -> None:
        self._load = load

    @cached_property
    def _specs(self) -> dict[str, _Spec]:
        found: dict[str, _Spec] = {}
        for spec in self._load():
            if found.setdefault(spec.name, spec) is not spec:
                raise SetupError(f"two frameworks or targets are installed as {spec.name!r}")
        return found

    def __getitem__(self, name: str) -> _Spec:
        return self._specs[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._specs)

    def __len__(self) -> int:
        return len(self._specs)

    def where(self, test: Callable[[_Spec], object]) -> Registry[_Spec]:
        """Those that pass a test, such as ``TARGETS.where(lambda target: target.default)``."""
        return Registry(lambda: filter(test, self.values()))


def _registered(group: str, kind: type[_Spec]) -> Iterator[_Spec]:
    from importlib.metadata import entry_points

    added = sorted({entry.value for entry in entry_points(group=group)})
    for name in (*_BUILT_IN[group], *added):
        try:
            spec = pkgutil.resolve_name(name)
        except Exception as error:
            raise SetupError(f"{name}, an entry point of {group}, does not load: {error}") from None
        if not isinstance(spec, kind):
            raise SetupError(f"{name}, an entry point of {group}, should be a {kind.__name__}")
        yield spec


ORIGINS = Registry(lambda: _registered("parity.frameworks", FrameworkSpec))
"""The frameworks, and ``onnx`` for a model that comes as an ONNX file."""
FRAMEWORKS = ORIGINS.where(lambda framework: framework.worker)
TARGETS = Registry(lambda: _registered("parity.targets", TargetSpec))
ONNX_TARGETS = TARGETS.where(lambda target: target.framework is None)
INSIDE = TARGETS.where(lambda target: target.inside)
ROLES = Registry[Spec](lambda: (*FRAMEWORKS.values(), *TARGETS.values()))
"""Everything that has an environment."""


def defaults(registry: Registry[_Spec]) -> list[str]:
    """The names that are checked when nobody chooses any."""
    return [name for name, spec in registry.items() if spec.default]
