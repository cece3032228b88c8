"""A case as one framework builds it: the native model, and its export."""

from __future__ import annotations

import json
from functools import cached_property
from pathlib import Path

import numpy as np
import onnx
from filelock import FileLock

from parity.arrays import Tensors, digest
from parity.checking.case import Case
from parity.checking.outcome import StageError, stage
from parity.documents.text import write_text
from parity.environments.pool import Environment
from parity.environments.worker import WorkerError
from parity.errors import InputError
from parity.frameworks.lowering import Plan
from parity.frameworks.native import Export, Native
from parity.frameworks.plan import make_plan
from parity.graph import vary
from parity.graph.flatten import attribute_variables
from parity.graph.reference import reference
from parity.graph.resolve import Graph
from parity.graph.weights import load_weights
from parity.names import FrameworkName
from parity.numerics.onnx.interpreter import Interpreter
from parity.numerics.onnx.network import Network

_PROBES = 8


def open_variables(case: Case, framework: FrameworkName) -> vary.Binding:
    """The sizes that one dynamic model can serve, each with its example.

    The others change an attribute or a weight, or in MXNet the padding, and so need a new build.
    """
    example = vary.example(case.vary)
    fixed = attribute_variables(case.flat)
    sizes = {n: example[n] for n, v in case.vary.items() if n not in fixed and len(v.values) > 1}
    usual = make_plan(case.resolve(), framework, sizes) if sizes else None

    def changes_plan(name: str, value: int) -> bool:
        try:
            return make_plan(case.resolve({**example, name: value}), framework, sizes) != usual
        except InputError:
            return True  # a profile would hold shapes that cannot run

    def is_open(name: str) -> bool:
        probes = (*case.vary[name].values[:_PROBES], *case.vary[name].ends)
        return not any(changes_plan(name, value) for value in probes)

    return {name: value for name, value in sizes.items() if is_open(name)}


class Subject:
    """One plan in one framework environment. Every precision and target shares it."""

    def __init__(
        self,
        graph: Graph,
        plan: Plan,
        environment: Environment,
        *,
        opset: int | None,
        scratch: Path,
        threads: int,
    ) -> None:
        self._plan = plan
        self._environment = environment
        self._opset = opset
        self._threads = threads
        self.weights = load_weights(graph)
        self.weights_hash = digest(self.weights)
        self.folder = scratch / digest(plan, self.weights_hash, dict(environment.versions), opset)
        self._native: Native | None = None

    @property
    def native(self) -> Native:
        """The framework's own model."""
        if self._native is None:
            with stage("native"):
                self._native = Native(self._environment, self._plan, self.weights)
        return self._native

    def reference(self, graph: Graph, feeds: Tensors) -> Tensors:
        """The float64 result, rounded once to the dtype that the outputs have."""
        exact = reference(graph, self.weights, feeds)
        with np.errstate(over="ignore"):
            return {name: value.astype(graph.tensors[name].dtype) for name, value in exact.items()}

    @cached_property
    def export(self) -> Export:
        """The ONNX file. Of the processes in one run, the first to need it exports it."""
        self.folder.mkdir(parents=True, exist_ok=True)
        note = self.folder / "export.json"
        with FileLock(f"{self.folder}.lock"):
            if not note.exists():
                write_text(note, json.dumps(self._export()))
        found = json.loads(note.read_text(encoding="utf-8"))
        if "error" in found:
            raise StageError("export", found["error"])
        return Export(self.folder / "model.onnx", found["inputs"], found["outputs"])

    def _export(self) -> dict[str, object]:
        try:
            export = self.native.export(self.folder, self._opset)
            onnx.checker.check_model(export.path)  # tf2onnx does not raise on an op it lacks
        except WorkerError as error:
            return {"error": str(error)}
        except onnx.checker.ValidationError as error:
            return {"error": f"the exporter wrote invalid ONNX: {error}"}
        return {"inputs": export.inputs, "outputs": export.outputs}

    @cached_property
    def interpreter(self) -> Interpreter:
        """The exported graph, ready to run on the CPU."""
        with stage("export"):
            network = Network.load(self.export.path)
            missing = {*self.export.inputs.values()}.symmetric_difference(network.inputs)
            missing |= {*self.export.outputs.values()}.difference(network.outputs)
            if missing:
                cause = f"the export's inputs and outputs differ in {', '.join(sorted(missing))}"
                raise StageError("export", cause)
            return Interpreter(network, threads=self._threads)

    def close(self) -> None:
        """Free the native model."""
        if self._native is not None:
            self._native.close()
