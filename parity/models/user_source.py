"""Opening a user's saved model, and choosing inputs on which it runs."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from itertools import product
from pathlib import Path

import numpy as np

from parity.arrays import Array, digest
from parity.case.schema import Case
from parity.environments.store import Store
from parity.environments.worker import WorkerError
from parity.errors import EmulationError, InputError, UnsupportedError, unknown
from parity.frameworks.plan import described_inputs
from parity.graph import vary
from parity.graph.inputs import Input
from parity.models.completion import candidates, example_flags
from parity.models.loaded import Loaded, brief
from parity.models.shipped import ShippedEngine
from parity.models.user_model import UserModel
from parity.numerics.onnx.indices import table_sizes
from parity.precisions import Precision
from parity.results.outcome import StageError
from parity.sampling.draws import Draw
from parity.sampling.planner import Planner

_LARGE_BYTES = 32 << 20
_LIMITS = (100, 2)
"""The bounds to try for integers whose use is not known."""
_REPEATABLE = 1e-4
"""How far two native runs may be apart, relative to the largest value. GPUs sum in any order."""


class UserSource:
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
        if engine is not None:
            case = engine.with_profile(case, loaded.inputs)
        self._loaded = loaded
        for name in case.compare:
            if name not in loaded.outputs:
                raise InputError(unknown("output", name, loaded.outputs))
        assert case.model is not None
        for name in case.model.rename:
            if name not in (known := [*loaded.inputs, *loaded.outputs]):
                raise InputError(f"rename: {unknown('tensor', name, known)}")
        causes, large = [], loaded.size > _LARGE_BYTES
        for candidate, limit in product(candidates(case, loaded.inputs, large=large), _LIMITS):
            inputs = described_inputs(candidate.resolve(), vary.example(candidate.vary))
            part = (loaded.content_hash, loaded.files.kind, case.model.signature, case.outputs)
            folder = scratch / digest(part, inputs, {**versions}, opset)
            self._model = UserModel(loaded, candidate, folder, opset, engine, store)
            try:
                if loaded.native is not None:
                    loaded.native.settle(inputs)
                self.case = self._model.case = self._with_ranges(candidate, limit)
                self.case.verify_data()
                self._run_twice()
                return
            except (WorkerError, EmulationError) as error:
                shapes = candidate.resolve().tensors
                tried = ", ".join(f"{name} {list(spec.shape)}" for name, spec in shapes.items())
                causes.append(f"the model does not run on {tried}: {brief(error)}")
        guessed = f"\nSizes were guessed; state them, as in: {example_flags(loaded.inputs)}"
        raise InputError(causes[0] + guessed * (len(causes) > len(_LIMITS)))

    def _run_twice(self) -> None:
        """A model that disagrees with itself would get the exporter or the engine blamed."""
        feeds = self.case.resolve().feeds(0)
        first, again = self._loaded.run(feeds), self._loaded.run(feeds)
        for name, value in first.items():
            if not _repeats(value, again[name]):
                raise InputError(
                    f"the model's own {name!r} changes between two runs on the same inputs, so "
                    "nothing can be compared with it: the model draws random numbers or keeps "
                    "state. Save it for inference, or choose other outputs with --output"
                )

    def _with_ranges(self, case: Case, limit: int) -> Case:
        """Give inputs that are drawn, and that may be positions or masks, values that are valid."""
        drawn = {name: entry for name, entry in case.inputs.items() if not entry.has_source}
        integers = any("float" not in entry.dtype for entry in drawn.values())
        sizes = {}
        if drawn and (integers or self._loaded.files.kind == "mxnet"):  # whose positions are floats
            try:
                export, found = self._model.export, table_sizes(self._model.interpreter)
                sizes = {ours: found[name] for ours, name in export.inputs.items() if name in found}
            except (StageError, UnsupportedError):
                pass  # it is blamed when the item is checked
        inputs = dict(case.inputs)
        for name, entry in drawn.items():
            high = sizes.get(name) or _usual_limit(name, entry, limit)
            if high is not None:
                whole = {"whole": True} if "float" in entry.dtype else {}
                inputs[name] = Input(
                    **entry.model_dump(exclude_unset=True) | whole, uniform=(0, high)
                )
        return case.changed(inputs=inputs)

    @property
    def precision(self) -> Precision:
        """The precision that the exported graph is in already."""
        try:
            return self._model.interpreter.network.precision
        except (StageError, UnsupportedError):
            return "fp32"

    @property
    def summary(self) -> str:
        """Such as ``x float32 [1..4, 3, 224, 224] drawn at random``."""

        def size(written: int | str) -> str:
            ends = self.case.vary[written].ends if isinstance(written, str) else (written,)
            return "..".join(map(str, ends))

        return "; ".join(
            f"{name} {entry.dtype} [{', '.join(map(size, entry.shape))}] {entry.origin}"
            for name, entry in self.case.inputs.items()
        )

    def draws(self, planner: Planner) -> Sequence[Draw]:
        """The planner's."""
        return planner.draws()

    def has(self, draw: Draw) -> bool:
        """Any draw can be computed."""
        return True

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


def _usual_limit(name: str, entry: Input, limit: int) -> int | None:
    """The bound on a wide integer that indexes no table that was found, or on a mask."""
    flags = "mask(?!ed)" if "float" in entry.dtype else "mask|type|segment"
    if entry.dtype != "bool" and re.search(flags, name.lower()):
        return 2
    return limit if entry.dtype in ("int16", "int32", "int64") else None
