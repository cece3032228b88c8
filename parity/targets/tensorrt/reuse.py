"""Taking engines from the store, and the kernels that TensorRT-RTX compiles as it runs them."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from parity.arrays import digest
from parity.environments.machine import Gpu
from parity.environments.store import Store, code_hash, file_hash, has_external_data

ENGINE, CALIBRATION, KERNELS = "model.engine", "calibration.cache", "kernels.cache"

_PLACES = ("path", "onnx", "folder", "timings")


class Reuse:
    """The store, for one TensorRT on one GPU."""

    def __init__(self, store: Store, environment: str, gpu: Gpu | None) -> None:
        self._store = store
        device = gpu and (gpu.name, gpu.capability, gpu.memory_mib, gpu.driver)
        self._stack = digest(environment, device, code_hash("targets/tensorrt"))

    def key(self, arguments: Mapping[str, Any]) -> str | None:
        """For the arguments of a build. None if it reads files that cannot all be known."""
        model = Path(arguments["onnx"])
        if arguments["plugins"] or has_external_data(model):
            return None
        rest = {name: value for name, value in arguments.items() if name not in _PLACES}
        return f"engine-{file_hash(model)[:32]}-{digest(self._stack, rest)}"

    def get(self, key: str, folder: Path) -> bool:
        """Put the engine into ``folder``, if it is stored."""
        return self._store.get(key, folder)

    def put(self, key: str, folder: Path) -> None:
        """Store the engine in ``folder``, with what its calibrator found."""
        self._store.put(key, [p for name in (ENGINE, CALIBRATION) if (p := folder / name).exists()])

    def get_kernels(self, engine: Path) -> None:
        """Put the kernels that were compiled for this engine beside it, if they are stored."""
        self._store.get(self._kernels_key(engine), engine.parent)

    def put_kernels(self, engine: Path) -> None:
        """Store the kernels that lie beside this engine."""
        self._store.put(self._kernels_key(engine), [engine.with_name(KERNELS)])

    def _kernels_key(self, engine: Path) -> str:
        return f"kernels-{file_hash(engine)[:32]}-{self._stack}"
