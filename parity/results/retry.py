"""A list of draws to check again, by item."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Literal

from parity.documents.model import Model
from parity.documents.text import read_versioned, write_text
from parity.results.result import Result

_KEPT = 20


class Retry(Model):
    """The file that ``--parity-retry`` reads."""

    format: Literal[1] = 1
    draws: Mapping[str, tuple[str, ...]] = {}
    only: bool = False
    """Whether items that are not listed are left out."""

    @classmethod
    def load(cls, path: Path) -> Retry:
        """Read the file."""
        return read_versioned(path, cls, "list of draws")

    def save(self, path: Path) -> None:
        """Write the file."""
        write_text(path, self.model_dump_json(indent=1) + "\n")

    def with_failures(self, results: Iterable[Result]) -> Retry:
        """This list, and the draws at which these results failed. The latest few are kept."""
        draws = dict(self.draws)
        for result in results:
            if result.failed and result.failure:
                new = (result.failure.first_draw, result.failure.draw)
                older = (draw for draw in draws.get(result.name, ()) if draw not in new)
                draws[result.name] = tuple(dict.fromkeys((*older, *new)))[-_KEPT:]
        return self.model_copy(update={"draws": draws})
