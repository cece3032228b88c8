"""A user's saved model, with the export or the engine that the user made of it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from parity.arrays import Tensors, widen
from parity.case.calibration import SEEDED_BATCHES
from parity.case.schema import Case
from parity.documents.model import located
from parity.environments.store import Store
from parity.environments.worker import CrashError, WorkerError
from parity.errors import EmulationError, InputError, UnsupportedError
from parity.frameworks.native import Export, Native
from parity.graph import vary
from parity.graph.resolve import TO_NCHW
from parity.models.base import SourceModel
from parity.models.exporting import export_once, stored
from parity.models.loaded import Loaded
from parity.models.onnx_file import declared, read_onnx
from parity.models.pairing import pair
from parity.models.shipped import ShippedEngine
from parity.numerics.onnx.interpreter import Interpreter
from parity.numerics.onnx.network import Network
from parity.results.cause import Cause
from parity.results.outcome import StageError, stage
from parity.sampling.draws import Draw


class UserModel(SourceModel):
    """One model serves every draw. There is no float64 reference, so its own result counts."""

    def __init__(
        self,
        loaded: Loaded,
        case: Case,
        folder: Path,
        opset: int | None,
        engine: ShippedEngine | None,
        store: Store | None,
    ) -> None:
        assert case.model is not None
        self.loaded, self._spec, self._opset = loaded, case.model, opset
        self.case = case
        self.engine = engine
        self._kept = stored(store, loaded.environment, folder)
        self.folder = folder
        self.threads = loaded.threads
        self.weights_hash = loaded.content_hash
        self.is_onnx = loaded.graph is not None and case.model.onnx is None

    @property
    def in_framework(self) -> Native:
        if self.loaded.native is None:
            raise UnsupportedError("an ONNX file has no framework to convert it")
        return self.loaded.native

    def feeds(self, draw: Draw) -> Tensors:
        return self.case.resolve(draw.binding).feeds(draw.seed)

    def native(self, draw: Draw, feeds: Tensors) -> Tensors:
        try:
            results = self.loaded.run(feeds)
        except (WorkerError, EmulationError) as error:
            if isinstance(error, CrashError) or draw.binding == vary.example(self.case.vary):
                raise StageError("native", Cause.of(error)) from None
            cause = str(error).partition("\n")[0]
            raise UnsupportedError(f"the model itself refuses {draw}: {cause}") from None
        return {name: widen(value) for name, value in results.items()}

    def samples(self, seeded: int = SEEDED_BATCHES) -> Sequence[Tensors]:
        return self.case.calibration.samples(self.case.resolve(), seeded)

    @cached_property
    def _own_export(self) -> Export:
        loaded = self.loaded
        if loaded.native is None:
            inputs, outputs = ({n: n for n in names} for names in (loaded.inputs, loaded.outputs))
            return Export(loaded.graph_path, inputs, outputs)

        def announced() -> Native:
            loaded.step(f"exporting {loaded.files.title} to ONNX")
            return self.in_framework

        export = export_once(self.folder, announced, self._opset, self._kept)
        return replace(export, outputs={name: export.outputs[name] for name in loaded.outputs})

    @cached_property
    def _shipped(self) -> tuple[Export, Network] | None:
        if self._spec.onnx is None:
            return None
        path, stated = located(self.case.folder, self._spec.onnx), self._spec.rename
        read = read_onnx(path, self.loaded.scratch)
        path, network = read.path, read.network
        inputs = pair("input", [*self.case.inputs], [*network.inputs], stated, path.name)
        outputs = pair("output", self.loaded.outputs, network.outputs, stated, path.name)
        described = {ours: declared(network.inputs[theirs]) for ours, theirs in inputs.items()}
        turned = {name for name, entry in described.items() if self._turned(name, entry.shape)}
        dtypes = {n: e.dtype for n, e in described.items() if e.dtype != self.case.inputs[n].dtype}
        return Export(path, inputs, outputs, frozenset(turned), dtypes), network

    def _turned(self, name: str, theirs: Sequence[int | str | None] | None) -> bool:
        """Whether the export takes this NHWC input as NCHW, as tf2onnx can be told to."""
        ours = self.case.inputs[name].shape

        def fits(shape: Sequence[int | str]) -> bool:
            return theirs is None or (
                len(shape) == len(theirs)
                and all(
                    not isinstance(b, int) or a == b for a, b in zip(shape, theirs, strict=True)
                )
            )

        if fits(ours):
            return False
        if len(ours) == 4 and fits([ours[axis] for axis in TO_NCHW]):
            return True
        sizes = ",".join(str(size) if isinstance(size, int) else "SIZE" for size in theirs or ())
        raise InputError(
            f"{self._spec.onnx} takes {name!r} as {theirs}, but the model is checked at "
            f"{list(ours)}; give a --shape that suits both, as in: --shape {name}={sizes}"
        )

    @cached_property
    def with_plugins(self) -> Export | None:
        """The user's export, if it has nodes that only a plugin computes."""
        shipped = self._shipped
        return shipped[0] if shipped and shipped[1].foreign_ops else None

    @property
    def has_shipped_export(self) -> bool:
        """Whether ``export`` is the user's own."""
        return self._shipped is not None and not self.with_plugins

    @property
    def export(self) -> Export:
        return self._shipped[0] if self._shipped and not self.with_plugins else self._own_export

    @cached_property
    def interpreter(self) -> Interpreter:
        if self._shipped and not self.with_plugins:
            with stage("export"):
                return Interpreter(self._shipped[1], threads=self.threads)
        return self.loaded.graph or super().interpreter
