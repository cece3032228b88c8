"""Ops whose meaning depends on the framework."""

from __future__ import annotations

from pydantic import PrivateAttr

from parity.graph.ops.base import Op


class Dialectal(Op):
    """An op that keeps its attributes in every framework, and reads them as that one does."""

    _dialect: str | None = PrivateAttr(default=None)

    def within(self, framework: str) -> Op:
        return super().within(framework).redefined(_dialect=framework)
