"""A second engine from the same graph, in which the ends of its blocks are outputs too."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from parity.arrays import Shape, Tensors, widen
from parity.numerics.onnx.blocks import exposing
from parity.numerics.onnx.interpreter import Interpreter
from parity.numerics.onnx.network import Network
from parity.results.outcome import StageError, stage
from parity.targets.base import Engine, Request, Target

_MOST_EXPOSED = 1 << 28  # elements, which are 1 GiB
_SUFFIX = "/exposed"


def affordable(
    cuts: Sequence[str], graph: Interpreter, feeds: Tensors, profile: Mapping[str, Sequence[Shape]]
) -> Sequence[str]:
    """The cuts, or every other one and so on until they fit in memory at the largest shapes."""
    sizes = graph.plain(feeds).sizes
    largest = (math.prod(profile[n][2]) / max(v.size, 1) for n, v in feeds.items())
    total = sum(sizes[name] for name in cuts) * max(largest, default=1)
    return cuts[:: math.ceil(max(total, 1) / _MOST_EXPOSED)]


class Exposed:
    """The engine for the first choice of cuts that the target can build.

    ``network`` and ``request`` are the plain engine's. The cuts have the names from before the
    graph was converted.
    """

    def __init__(
        self, target: Target, network: Network, request: Request, choices: Iterable[Sequence[str]]
    ) -> None:
        folder, narrow = request.folder / "exposed", f"/{request.precision}"
        folder.mkdir(exist_ok=True)
        request = replace(request, model=folder / "model.onnx", folder=folder)
        self._built: Engine | StageError
        for self.cuts in choices:
            held = {n + narrow if n + narrow in network.producers else n: n for n in self.cuts}
            held = {own: name for own, name in held.items() if own in network.producers}
            self._names = {own + _SUFFIX: name for own, name in held.items()}
            exposing(network, [*held], _SUFFIX).save(request.onnx)
            try:
                with stage("build"):
                    self._built = target.build(request)
                return
            except StageError as error:
                self._built = StageError("build", f"the engine that exposes them fails: {error}")

    def run(self, feeds: Tensors, *, general: bool) -> Tensors:
        """The cuts and the outputs. Raises StageError if no engine could be built."""
        if isinstance(self._built, StageError):
            raise self._built.with_traceback(None)
        with stage("engine"):
            results = ((general and self._built.general()) or self._built).run(feeds)
        return {self._names.get(name, name): widen(value) for name, value in results.items()}

    def close(self) -> None:
        """Free the engine."""
        if isinstance(self._built, Engine):
            self._built.close()
