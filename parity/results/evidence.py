"""What is recorded about the precision that an engine really ran in."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Literal

from parity.documents.model import Model
from parity.precisions import Precision


class Evidence(Model):
    """How it is known which precision ran."""

    kind: Literal["observed", "inferred", "unknown", "not applicable"]
    ran: Precision | None = None
    layers: Mapping[str, int] = {}
    """How many computing layers the runtime reported at each precision."""

    def fallback(self, asked: Precision) -> str | None:
        """Why this is no pass at the precision that was asked for, if it is none."""
        if self.kind == "unknown":
            return f"asked {asked}, but neither the inspector nor the error shows that it ran"
        if self.ran in (None, asked):
            return None
        if self.kind == "inferred":
            return f"asked {asked}, error matches {self.ran}"
        counts = ", ".join(f"{count} {name}" for name, count in self.layers.items())
        return f"asked {asked}, but the engine's layers ran in {self.ran} ({counts})"
