"""A user's saved model, with the export or engine made of it, and inputs on which it runs."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from parity.arrays import Array, Tensors, digest, widen
from parity.case.calibration import SEEDED_BATCHES
from parity.case.schema import Case
from parity.documents.model import located
from parity.environments.scratch import is_lasting
from parity.environments.store import Store
from parity.environments.worker import CrashError, WorkerError
from parity.errors import EmulationError, InputError, UnsupportedError, unknown
from parity.frameworks.native import Export, Native
from parity.frameworks.plan import described_inputs
from parity.graph import vary
from parity.graph.resolve import TO_NCHW
from parity.models.base import Inner, Source, SourceModel, export_once, stored
from parity.models.completion import candidates, spare_inputs, with_examples
from parity.models.drawing import with_values
from parity.models.loaded import Loaded, brief, declared, read_onnx
from parity.models.shipped import ShippedEngine, pair
from parity.models.sizing import example_flags, spelled
from parity.numerics.onnx.interpreter import Interpreter
from parity.numerics.onnx.kinds import MULTIPLYING
from parity.numerics.onnx.network import Network
from parity.numerics.onnx.roles import shape_inputs, table_sizes
from parity.precisions import Precision
from parity.results.cause import Cause
from parity.results.outcome import StageError, stage
from parity.sampling.draws import Draw
from parity.sampling.planner import Planner

_LARGE_BYTES = 32 << 20
_INPUTS_SHOWN = 4
_LIMITS = (100, 2)
"""The bounds to try for integers whose use is not known."""
_REPEATABLE = 1e-4
"""How far two native runs may be apart, relative to the largest value. GPUs sum in any order."""


@dataclass(eq=False)
class UserModel(SourceModel):
    """One model serves every draw. Only a PyTorch module has a float64 reference."""

    loaded: Loaded
    case: Case
    folder: Path
    opset: int | None
    engine: ShippedEngine | None
    store: Store | None

    def __post_init__(self) -> None:
        assert self.case.model is not None
        self._spec = self.case.model
        self.threads = self.loaded.threads
        self.weights_hash = self.loaded.content_hash
        self.is_onnx = self.loaded.graph is not None and self._spec.onnx is None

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
            if isinstance(error, CrashError) or draw.binding == self.case.example:
                raise StageError("native", Cause.of(error)) from None
            cause = str(error).partition("\n")[0]
            raise UnsupportedError(f"the model itself refuses {draw}: {cause}") from None
        return {name: widen(value) for name, value in results.items()}

    def reference(self, draw: Draw, feeds: Tensors) -> Tensors | None:
        exact = self.loaded.files.is_code and self.in_framework.call("reference", feeds=feeds)
        if not exact:
            return None
        with np.errstate(over="ignore"):
            found = {name: exact[name] for name in self.loaded.outputs}
            return {n: y.astype("float32") if y.dtype.kind == "f" else y for n, y in found.items()}

    def inner(self, draw: Draw, feeds: Tensors) -> Sequence[Inner]:
        found = self.loaded.native.call("inner", feeds=feeds) if self.loaded.native else ()
        return [Inner(*entry) for entry in found]

    def samples(self, seeded: int = SEEDED_BATCHES) -> Sequence[Tensors]:
        return self.case.calibration.samples(self.case.resolve(), seeded)

    @cached_property
    def _own_export(self) -> Export:
        loaded = self.loaded
        if loaded.native is None:
            inputs, outputs = ({n: n for n in names} for names in (loaded.inputs, loaded.outputs))
            return Export(loaded.graph_path, inputs, outputs)

        def announced() -> Native:
            loaded.step("exporting the model to ONNX")
            return self.in_framework

        kept = stored(None if loaded.files.is_code else self.store, loaded.environment, self.folder)
        export = export_once(self.folder, announced, self.opset, kept)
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


class UserSource(Source):
    """``case`` is the given one, completed from the model. Raises InputError if it cannot run."""

    def __init__(
        self,
        case: Case,
        loaded: Loaded,
        versions: Mapping[str, str],
        opset: int | None,
        scratch: Path,
        engine: ShippedEngine | None,
        store: Store | None,
    ) -> None:
        self.versions = versions
        self.engine = engine
        if engine is not None:
            case = engine.with_profile(case, loaded.inputs)
        self._loaded = loaded
        self.has_own_inputs = bool(loaded.examples) and not case.inputs
        """Whether the inputs are the examples that came with the model."""
        if self.has_own_inputs:
            case = with_examples(case, loaded.examples, loaded.scratch())
        for name in case.compare:
            if name not in loaded.outputs:
                raise InputError(unknown("output", name, loaded.outputs))
        assert case.model is not None
        for name in case.model.rename:
            if name not in (known := [*loaded.inputs, *loaded.outputs]):
                raise InputError(f"rename: {unknown('tensor', name, known)}")
        self.spare = spare_inputs(case, loaded.inputs)
        """The stored tensors that were passed over, since the model lacks them."""
        causes: list[str] = []
        large = loaded.size > _LARGE_BYTES
        for candidate in candidates(case, loaded.inputs, large=large):
            inputs = described_inputs(
                candidate.resolve(vary.example(candidate.vary)), vary.example(candidate.vary)
            )
            part = (loaded.content_hash, loaded.files.kind, case.model.signature, case.outputs)
            folder = scratch / digest(part, inputs, {**versions}, opset)
            self._model = UserModel(loaded, candidate, folder, opset, engine, store)
            if (
                cause := self._refusal(
                    candidate, inputs, guessed=candidate.vary.keys() - case.vary.keys()
                )
            ) is None:
                return
            causes.append(cause)
        raise InputError(causes[0] + self._advice(guessed=len(causes) > 1))

    def _refusal(
        self, case: Case, inputs: Mapping[str, Any], *, guessed: Collection[str]
    ) -> str | None:
        """Why the model does not run on this case. If it does, ``self.case`` is set."""
        try:
            case.verify_data()
        except InputError as error:
            return str(error)
        causes, loaded = [], self._loaded
        least = {name: 0 for name in guessed if case.vary[name].ends[0] == 0}
        for limit in _LIMITS:
            try:
                if loaded.native is not None:
                    loaded.native.settle(inputs)
                self._model.case = case
                self.case = self._model.case = with_values(
                    case, loaded.inputs, self._tables(case), limit
                )
                self._run_twice()
                if least and (empty := self.case.resolve({**case.example, **least})).fillable:
                    loaded.run(empty.feeds(0))
                return None
            except (WorkerError, EmulationError) as error:
                shapes = case.resolve().tensors
                tried = [f"{name} {list(spec.shape)}" for name, spec in shapes.items()]
                shown = ", ".join(tried[:_INPUTS_SHOWN]) + ", ..." * bool(tried[_INPUTS_SHOWN:])
                causes.append(f"the model does not run on {shown}: {brief(error)}")
        return causes[0]

    def _advice(self, *, guessed: bool) -> str:
        graph = self._loaded.graph
        for name in shape_inputs(graph.network) if graph else ():
            if not self._model.case.inputs[name].file:
                return f"\n{name!r} is a shape, so give its values with --inputs"
        flags = example_flags(self._loaded.inputs)
        return f"\nSizes were guessed; state them, as in: {flags}" * guessed

    def _run_twice(self) -> None:
        """A model that disagrees with itself would get the exporter or the engine blamed."""
        feeds = self.case.resolve().feeds(0)
        first, again = self._loaded.run(feeds), self._loaded.run(feeds, anew=True)
        for name, value in first.items():
            if not _repeats(value, again[name]):
                raise InputError(
                    f"the model's own {name!r} changes between two runs on the same inputs, so "
                    "nothing can be compared with it: the model draws random numbers or keeps "
                    "state. Save it for inference, or choose other outputs with --output"
                )

    def _tables(self, case: Case) -> dict[str, int]:
        """The size of the table in which an input picks rows, for those that are drawn."""
        drawn = [entry for entry in case.inputs.values() if not entry.has_source]
        integers = any("float" not in entry.dtype for entry in drawn)
        if not (integers or (drawn and self._loaded.files.kind == "mxnet")):  # its are floats
            return {}
        try:
            export, found = self._model.export, table_sizes(self._model.interpreter.network)
        except (StageError, UnsupportedError):
            return {}  # it is blamed when the item is checked
        return {ours: found[name] for ours, name in export.inputs.items() if name in found}

    @property
    def precision(self) -> Precision:
        """The precision that the exported graph is in already."""
        try:
            return self._model.interpreter.network.precision
        except (StageError, UnsupportedError):
            return "fp32"

    @property
    def multiplies(self) -> bool:
        """Whether the exported graph has a convolution or a matrix product, or may have."""
        try:
            return not MULTIPLYING.isdisjoint(self._model.interpreter.network.arithmetic)
        except (StageError, UnsupportedError):
            return True

    @property
    def summary(self) -> str:
        """Such as ``x float32 [1..4, 3, 224, 224] drawn at random``."""
        groups = defaultdict(list)
        for name, entry in self.case.inputs.items():
            sizes = ", ".join(spelled(size, self.case.vary) for size in entry.shape)
            origin = "as given" if any(map(is_lasting, entry.files)) else entry.origin
            origin = "from the example" if self.has_own_inputs else origin
            groups[f"{entry.dtype} [{sizes}] {origin}"].append(name)
        return "; ".join(
            f"{names[0]} and {len(names) - 1} more, each {text}"
            if names[_INPUTS_SHOWN:]
            else f"{', '.join(names)} {text}"
            for text, names in groups.items()
        )

    def model(self, planner: Planner, draw: Draw) -> UserModel:
        """The model."""
        return self._model

    def close(self) -> None:
        """Free the model."""
        self._loaded.close()


def _repeats(first: Array, again: Array) -> bool:
    if first.shape != again.shape or first.dtype.kind != "f":
        return np.array_equal(first, again)
    largest = float(np.abs(first[np.isfinite(first)]).max(initial=0))
    return np.allclose(first, again, rtol=0, atol=_REPEATABLE * largest, equal_nan=True)
