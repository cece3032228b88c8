"""One worker for each environment that a process uses."""

from __future__ import annotations

import os
import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from parity.arrays import digest
from parity.environments.found import contents
from parity.environments.gate import Gate
from parity.environments.machine import Gpu
from parity.environments.provision import Progress, location, provide
from parity.environments.specs import EnvironmentSpec, complete
from parity.environments.store import Store
from parity.environments.worker import Worker, WorkerError
from parity.errors import ParityError, SetupError, UnavailableError
from parity.registry import ROLES

_TUNING = ("TF_", "TF2ONNX", "MXNET_", "FLAGS_", "P2O", "NVIDIA_TF32", "TRT_", "__LUNOWUD")
"""How the variables start that change what frameworks and TensorRT do."""


@dataclass(frozen=True)
class Environment:
    """A running environment, and the versions that were observed in it."""

    worker: Worker
    versions: Mapping[str, str]
    identity: str | None = None
    """A hash of all that its results depend on. None if it runs code that is not pinned."""


@dataclass(eq=False, kw_only=True)
class Pool:
    """Starts workers on demand. A broken environment is not tried again, unlike a killed one."""

    gpu: Gpu | None
    threads: int
    timeout: float
    cache: Path
    """Where runtimes may keep what speeds up later builds."""
    temporary: Path
    wheels: str | None
    progress: Progress
    store: Store | None = None
    _known: dict[str, Environment | ParityError] = field(default_factory=dict)

    def get(
        self, role: str, given: EnvironmentSpec | None, module: str, *, gpu: bool = False
    ) -> Environment:
        """The role's environment, with ``module`` imported. It sees the GPU only if ``gpu``."""
        spec, gpu = complete(role, given, self.gpu), gpu and self.gpu is not None
        if role in ROLES:
            spec = spec.model_copy(update={"env": {**ROLES[role].variables, **spec.env}})
        key = digest(module, spec.model_dump(mode="json"), gpu)
        if key not in self._known:
            if role == "tensorrt" and given is None and spec.interpreter:
                self.progress(f"using the TensorRT that is installed for {spec.interpreter}")
            try:
                self._known[key] = self._open(role, spec, module, gpu)
            except (SetupError, UnavailableError) as error:
                self._known[key] = error
        found = self._known[key]
        if isinstance(found, ParityError):
            raise found.with_traceback(None)
        return found

    @cached_property
    def gate(self) -> Gate:
        """The one that the run's processes on this GPU share."""
        return Gate(self.temporary / f"gate-{digest(self.gpu and self.gpu.uuid)}.lock")

    def another(self) -> Pool:
        """A pool with the same settings, and workers of its own."""
        return replace(self, progress=lambda _: None, _known={})

    def close(self) -> None:
        """Stop every worker."""
        for found in [*self._known.values()]:
            if isinstance(found, Environment):
                found.worker.stop()

    def _open(self, role: str, spec: EnvironmentSpec, module: str, gpu: bool) -> Environment:
        python = provide(spec, self.progress, self.wheels)
        variables = self._variables(spec, python, gpu)
        if role == "tensorrt" and spec.interpreter:
            variables |= self._with_cuda_bindings(spec.interpreter, variables)
        worker = Worker(role, python, variables, timeout=self.timeout, module=module)
        try:
            versions = worker.call("parity.environments.inventory:inventory", module=module)
        except (WorkerError, OSError) as error:
            worker.stop()
            raise SetupError(f"the {role} environment does not import: {error}") from None
        tuning = {name: value for name, value in worker.env.items() if name.startswith(_TUNING)}
        identity = digest(versions, sorted(spec.packages), tuning, dict(spec.env))
        editable = spec.interpreter or not module.startswith("parity.")
        return Environment(worker, versions, None if editable else identity)

    def _with_cuda_bindings(self, interpreter: str, variables: Mapping[str, str]) -> dict[str, str]:
        """A user's TensorRT may come without them. They are added without changing it."""
        found = contents(interpreter)
        if "cuda.bindings" in found.modules or found.modules.isdisjoint(
            {"tensorrt", "tensorrt_rtx"}
        ):
            return {}
        python = "{}.{}".format(*found.python)
        extra = EnvironmentSpec(python=python, packages=("cuda-bindings==12.*",))
        provide(
            extra := extra.model_copy(update={"preset": "cuda-bindings"}),
            self.progress,
            self.wheels,
        )
        folder = location(extra) / f"lib/python{python}/site-packages"
        return {
            "PYTHONPATH": os.pathsep.join(filter(None, (variables.get("PYTHONPATH"), str(folder))))
        }

    def _variables(self, spec: EnvironmentSpec, python: Path, gpu: bool) -> dict[str, str]:
        env = dict(os.environ)
        if spec.interpreter != sys.executable:  # the harness's packages must not leak in
            env.pop("PYTHONPATH", None)
            env.pop("PYTHONHOME", None)
        for name in ("OMP", "OPENBLAS", "MKL"):
            env[f"{name}_NUM_THREADS"] = str(self.threads)
        env["TMPDIR"] = str(self.temporary)
        env.setdefault("CUDA_MODULE_LOADING", "LAZY")
        env["CUDA_VISIBLE_DEVICES"] = self.gpu.uuid if self.gpu and gpu else ""
        if libraries := _library_folders(python.parent.parent, self.cache):
            paths = [*map(str, libraries), env.get("LD_LIBRARY_PATH", "")]
            env["LD_LIBRARY_PATH"] = os.pathsep.join(filter(None, paths))
        return env | dict(spec.env)


def _library_folders(prefix: Path, cache: Path) -> list[Path]:
    """Where a worker finds the NVIDIA libraries that were installed as wheels.

    Paddle asks for ``libcudnn.so``, which the wheels lack, so the last folder holds such links.
    """
    packages = "lib/python*/site-packages"
    folders = [
        *sorted(prefix.glob(f"{packages}/nvidia/*/lib")),
        *prefix.glob(f"{packages}/tensorrt"),
        *prefix.glob(f"{packages}/tensorrt_rtx_libs"),  # for Torch-TensorRT's runtime
    ]
    if not folders:
        return []
    links = cache / "links" / digest(str(prefix))
    links.mkdir(parents=True, exist_ok=True)
    for library in (path for folder in folders for path in folder.glob("lib*.so.*")):
        link = links / f"{library.name.partition('.so.')[0]}.so"
        if not link.exists():
            link.unlink(missing_ok=True)  # one whose library has been replaced
            with suppress(FileExistsError):
                link.symlink_to(library)
    return [*folders, links]
