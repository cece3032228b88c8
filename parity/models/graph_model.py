"""A case's graph of ops, built in a framework."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from parity.arrays import Tensors, digest
from parity.case.calibration import SEEDED_BATCHES
from parity.case.schema import Case
from parity.environments.pool import Environment, Pool
from parity.frameworks.native import Export, Native
from parity.graph.reference import reference
from parity.graph.weights import load_weights
from parity.models.base import Inner, Source, SourceModel, export_once, stored
from parity.results.outcome import stage
from parity.sampling.draws import Draw
from parity.sampling.planner import Planner


@dataclass(eq=False)
class GraphSource(Source):
    """A case in a running framework."""

    case: Case
    environment: Environment
    scratch: Path
    pool: Pool
    gpu: bool

    def __post_init__(self) -> None:
        self.versions = self.environment.versions
        self._models: dict[str, GraphModel] = {}

    def model(self, planner: Planner, draw: Draw) -> GraphModel:
        """The build that serves this draw, which is kept until ``close``."""
        key = planner.key(draw.binding)
        if key not in self._models:
            self._models[key] = GraphModel(self, planner, draw)
        return self._models[key]

    def close(self) -> None:
        """Free the native models."""
        for model in self._models.values():
            model.close()
        self.environment.worker.flush()


class GraphModel(SourceModel):
    """A model in the framework's worker."""

    def __init__(self, source: GraphSource, planner: Planner, draw: Draw) -> None:
        self._source, self._case = source, source.case
        self._plan = planner.plan(draw.binding)
        self._opset = planner.opset(draw.binding)
        self._usual = planner.profile(draw.binding)[1]
        self._weights = load_weights(self._usual)
        self._built: Native | None = None
        self.threads = source.pool.threads
        self.weights_hash = digest(self._weights)
        name = digest(self._plan, self.weights_hash, dict(source.versions), self._opset)
        self.folder = source.scratch / name

    @property
    def in_framework(self) -> Native:
        if self._built is None:
            with stage("native"):
                self._built = Native(self._source.environment, self._plan, self._weights)
                if self._source.gpu:
                    self._built.use_gpu()
        return self._built

    def feeds(self, draw: Draw) -> Tensors:
        return self._case.resolve(draw.binding).feeds(draw.seed)

    def native(self, draw: Draw, feeds: Tensors) -> Tensors:
        with stage("native"):
            return self.in_framework.run(feeds)

    def reference(self, draw: Draw, feeds: Tensors) -> Tensors:
        graph = self._case.resolve(draw.binding)
        exact = reference(graph, self._weights, feeds)
        with np.errstate(over="ignore"):
            return {name: value.astype(graph.tensors[name].dtype) for name, value in exact.items()}

    def inner(self, draw: Draw, feeds: Tensors) -> Sequence[Inner]:
        graph = self._case.resolve(draw.binding)
        nodes = [step.node for step in graph.steps]
        values = reference(
            replace(graph, outputs=(*(n.name for n in nodes),)), self._weights, feeds
        )
        return [Inner(node.name, values[node.name], node.inputs) for node in nodes]

    def samples(self, seeded: int = SEEDED_BATCHES) -> Sequence[Tensors]:
        return self._case.calibration.samples(self._usual, seeded)

    @cached_property
    def export(self) -> Export:
        kept = stored(self._source.pool.store, self._source.environment, self.folder)
        return export_once(self.folder, lambda: self.in_framework, self._opset, kept)

    def close(self) -> None:
        """Free the native model."""
        if self._built is not None:
            self._built.close()
