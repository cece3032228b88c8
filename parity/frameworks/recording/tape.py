"""Runs in a worker: the calls that were noted, and their form as Python statements."""

from __future__ import annotations

import ast
import builtins
import keyword
import re
from collections import Counter
from collections.abc import Sequence

from parity.arrays import Array, Tensors

_RESERVED = {*keyword.kwlist, *dir(builtins), "l", "np", "self"}
_LONGEST_INLINED = 44


def expression(text: str) -> ast.expr:
    """The tree of an expression."""
    return ast.parse(text, mode="eval").body


class Tape:
    """Assignments in the order in which they ran, each to a variable of its own."""

    def __init__(self) -> None:
        self.arrays: Tensors = {}
        """What the code reads from ``WEIGHTS``."""
        self._values: dict[str, ast.expr] = {}
        self._titles: dict[str, str] = {}
        self._taken = set(_RESERVED)

    def name(self, wanted: str) -> str:
        """An unused identifier that resembles this text."""
        stem = re.sub(r"[^a-z0-9]+", "_", wanted.lower()).strip("_")[:32]
        found = stem = stem if stem[:1].isalpha() else f"t{stem}"
        count = 1
        while found in self._taken:
            count += 1
            found = f"{stem}_{count}"
        self._taken.add(found)
        return found

    def array(self, wanted: str, value: Array) -> str:
        """Keep an array, and return its key."""
        key = self.name(wanted)
        self.arrays[key] = value
        return key

    def assign(self, value: ast.expr) -> ast.Name:
        """Note one value."""
        variable = f"_{len(self._values)}"
        self._values[variable] = value
        return ast.Name(variable)

    def entitle(self, value: ast.expr, title: str) -> ast.Name:
        """Give a value a line of its own, under this name."""
        fresh = isinstance(value, ast.Name) and value.id in self._values.keys() - self._titles
        variable = value if isinstance(value, ast.Name) and fresh else self.assign(value)
        self._titles[variable.id] = self.name(title)
        return variable

    def statements(self, results: Sequence[ast.expr]) -> tuple[list[str], list[str]]:
        """The lines that the results need, and the results. Short steps are written in place."""
        uses = Counter(name for result in results for name in _read(result))
        for variable, value in reversed(self._values.items()):
            if uses[variable]:
                uses.update(_read(value))
        known: dict[str, ast.expr] = {}

        class Substitute(ast.NodeTransformer):
            def visit_Name(self, node: ast.Name) -> ast.expr:
                return known.get(node.id, node)

        def filled(value: ast.expr) -> ast.expr:
            tree: ast.expr = Substitute().visit(expression(ast.unparse(value)))
            return tree

        lines = []
        for variable, value in self._values.items():
            if not uses[variable]:
                continue
            known[variable] = filled(value)
            text, title = ast.unparse(known[variable]), self._titles.get(variable)
            if title or uses[variable] > 1 or len(text) > _LONGEST_INLINED:
                title = title or self.name("t")
                known[variable] = ast.Name(title)
                lines.append(f"{title} = {text}")
        return lines, [ast.unparse(filled(result)) for result in results]


def _read(value: ast.expr) -> list[str]:
    return [node.id for node in ast.walk(value) if isinstance(node, ast.Name)]
