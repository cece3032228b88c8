"""What is recorded about a model that was judged block by block."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Annotated

from pydantic import AfterValidator, Field

from parity.documents.model import Model

_Short = Annotated[float, AfterValidator(lambda value: float(f"{value:.3g}"))]


class Block(Model):
    """One block. It has no numbers if its output has the wrong shape."""

    tensor: str
    """Its output, by the name in the ONNX graph."""
    nodes: tuple[str, ...]
    """The first few of its nodes that compute."""
    size: int
    """How many such nodes it has."""
    error: _Short | None
    """The relative L2 distance of its output from what its inputs should give."""
    allowed: _Short | None
    """The largest such distance that passes."""
    used: _Short | None
    """The largest share of any of its limits. Above 1 is a mismatch."""
    origin: Annotated[str, Field(exclude_if=lambda text: not text)] = ""
    """The user's module and source line, where the exporter has noted them."""


class Blocks(Model):
    """The blocks of one run, up to the first that is wrong."""

    judged: tuple[Block, ...] = ()
    identical: bool | None = None
    """Whether the engine with its blocks exposed gave the plain engine's outputs, bit for bit."""
    unseen: str = ""
    """Why only the outputs could be judged, although the model is deep."""

    @property
    def used(self) -> float:
        """The largest share of its limits that any block used."""
        return max((block.used or 0.0 for block in self.judged), default=0.0)


def worst_blocks(runs: Iterable[Blocks | None]) -> Blocks | None:
    """Those of the run that came nearest to failing, with what any other run could not show."""
    found = [blocks for blocks in runs if blocks]
    if not found:
        return None
    worst = max(found, key=lambda blocks: blocks.used)
    identical = min((b.identical for b in found if b.identical is not None), default=None)
    unseen = next((blocks.unseen for blocks in found if blocks.unseen), "")
    return worst.model_copy(update={"identical": identical, "unseen": unseen})
