"""How much of a graph a framework gave to TensorRT, and what a case may demand of that."""

from __future__ import annotations

from collections.abc import Mapping

from parity.documents.model import Many, Model, Natural, Positive, Text


class Coverage(Model):
    """Counts of the framework's own nodes, after its optimisations. Constants are no nodes."""

    engines: int
    nodes: int
    """How many nodes the engines hold."""
    outside: Mapping[str, int] = {}
    """How many nodes of each op the framework runs itself."""

    @property
    def left_out(self) -> int:
        """How many nodes are in no engine."""
        return sum(self.outside.values())

    def __str__(self) -> str:
        engines = "1 engine holds" if self.engines == 1 else f"{self.engines} engines hold"
        ops = ", ".join(f"{count} {op}" for op, count in sorted(self.outside.items()))
        return f"{engines} {self.nodes} of {self.nodes + self.left_out} nodes" + (
            f"; outside: {ops}" if ops else ""
        )

    def dropped_from(self, old: Coverage) -> bool:
        """Whether more is left outside. Fewer nodes inside may only mean better fusion."""
        return self.left_out > old.left_out or not set(self.outside) <= set(old.outside)


class Expectation(Model):
    """What a case demands of a framework's engines. What is left out is not demanded."""

    engines: Positive | None = None
    """Exactly so many engines."""
    nodes: Natural | None = None
    """The least number of nodes inside engines."""
    outside: Many[Text] | None = None
    """The only ops that may stay outside."""

    def unmet(self, found: Coverage) -> str | None:
        """Why this coverage will not do, if so. No engine never does."""
        strays = [] if self.outside is None else sorted({*found.outside} - {*self.outside})
        if not found.engines:
            cause = "the framework made no TensorRT engine, and ran the graph itself"
        elif self.engines not in (None, found.engines):
            cause = f"the case expects {self.engines} engine{'s' * (self.engines != 1)}"
        elif found.nodes < (self.nodes or 0):
            cause = f"the case expects at least {self.nodes} nodes inside engines"
        elif strays:
            cause = f"the case does not allow {', '.join(strays)} outside the engines"
        else:
            return None
        return f"{cause}\n{found}"
