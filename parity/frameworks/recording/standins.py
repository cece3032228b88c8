"""Runs in a worker: stand-ins for modules and tensors, and the tape on which they note each use."""

from __future__ import annotations

import ast
import builtins
import keyword
import math
import operator
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from parity.arrays import Array, Tensors
from parity.errors import RefusalError

_RESERVED = {*keyword.kwlist, *dir(builtins), "l", "np", "self"}
_LONGEST_INLINED = 44

_BINARY = {
    "add": ast.Add,
    "sub": ast.Sub,
    "mul": ast.Mult,
    "truediv": ast.Div,
    "floordiv": ast.FloorDiv,
    "mod": ast.Mod,
    "pow": ast.Pow,
    "matmul": ast.MatMult,
    "and": ast.BitAnd,
    "or": ast.BitOr,
    "xor": ast.BitXor,
}
_COMPARISONS = {
    "lt": ast.Lt,
    "le": ast.LtE,
    "gt": ast.Gt,
    "ge": ast.GtE,
    "eq": ast.Eq,
    "ne": ast.NotEq,
}
_UNARY = {"neg": ast.USub, "pos": ast.UAdd, "invert": ast.Invert}
_PLAIN = (type(None), bool, int, float, str, np.generic, np.ndarray)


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


class CallError(Exception):
    """The framework raised in the call ``value``."""

    def __init__(self, value: ast.expr) -> None:
        self.value = value


class Recorder:
    """Writes what is done to its stand-ins on a tape."""

    def __init__(self) -> None:
        self.tape = Tape()
        self.name_of: Callable[[Array], str] = lambda _: "constant"
        """Suggests a name for an array that is handed to the framework."""

    def apply(self, text: ast.expr, function: Any, /, *arguments: Any, **keywords: Any) -> Any:
        """Make the real call. A result that is no object of the framework needs no note."""
        try:
            result = function(*real(arguments), **real(keywords))
        except Exception as error:
            raise CallError(text) from error
        return result if _plain(result) else StandIn(self, result, self.tape.assign(text))

    def spell(self, value: Any) -> ast.expr:
        """An expression that gives this value."""
        if isinstance(value, StandIn):
            return value._text
        if isinstance(value, np.ndarray):
            return expression(f"WEIGHTS[{self.tape.array(self.name_of(value), value)!r}]")
        if isinstance(value, np.generic):
            return ast.Call(
                expression(f"np.{type(value).__name__}"), [self.spell(value.item())], []
            )
        if isinstance(value, np.dtype) or (
            isinstance(value, type) and issubclass(value, np.generic)
        ):
            return expression(f"np.{np.dtype(value).type.__name__}")
        if isinstance(value, float) and not math.isfinite(value):
            return expression(str(value).replace("inf", "np.inf").replace("nan", "np.nan"))
        if value is Ellipsis:
            return ast.Constant(value)
        if isinstance(value, _PLAIN):
            return expression(ascii(value))
        if isinstance(value, tuple):
            return ast.Tuple([*map(self.spell, value)])
        if isinstance(value, slice):
            return ast.Call(ast.Name("slice"), [*map(self.spell, _ends(value))], [])
        if isinstance(value, dict):
            return ast.Dict([*map(self.spell, value)], [*map(self.spell, value.values())])
        if hasattr(value, "__len__"):  # also a range, or a framework's own type for shapes
            return ast.List([*map(self.spell, value)])
        raise RefusalError(f"a {type(value).__name__} cannot be written as straight-line code")

    def index(self, key: Any) -> ast.expr:
        """What stands between square brackets."""
        if isinstance(key, tuple) and key:
            return ast.Tuple([*map(self.index, key)])
        if isinstance(key, slice):
            low, high, step = (None if end is None else self.spell(end) for end in _ends(key))
            return ast.Slice(low, high, step)
        return self.spell(key)


class StandIn:
    """A module, function or tensor, with the expression that stands for it."""

    __array_ufunc__ = None  # so that an array on the left of an operator leaves it to this class

    def __init__(self, recorder: Recorder, value: Any, text: ast.expr) -> None:
        self._recorder, self._value, self._text = recorder, value, text

    def __getattr__(self, name: str) -> Any:
        found = getattr(self._value, name)
        if name == "shape" and not callable(found):
            return found
        if name.startswith("__") or _plain(found):
            return found
        return StandIn(self._recorder, found, ast.Attribute(self._text, name))

    def __call__(self, /, *arguments: Any, **keywords: Any) -> Any:
        spell = self._recorder.spell
        named = [ast.keyword(key, spell(value)) for key, value in keywords.items()]
        text = ast.Call(self._text, [*map(spell, arguments)], named)
        return self._recorder.apply(text, self._value, *arguments, **keywords)

    def __getitem__(self, key: Any) -> Any:
        text = ast.Subscript(self._text, self._recorder.index(key))
        return self._recorder.apply(text, operator.getitem, self, key)

    def __iter__(self) -> Iterator[Any]:
        return (self[index] for index, _ in enumerate(self._value))

    def __abs__(self) -> Any:
        return self._recorder.apply(ast.Call(ast.Name("abs"), [self._text], []), abs, self)

    def __len__(self) -> int:
        return len(self._value)

    def __bool__(self) -> bool:
        return bool(self._value)

    def __hash__(self) -> int:
        return hash(self._value)

    def __instancecheck__(self, instance: Any) -> bool:
        return isinstance(real(instance), self._value)


def real(value: Any) -> Any:
    """The value with each stand-in replaced by what it stands for."""
    if isinstance(value, StandIn):
        return value._value
    if type(value) in (list, tuple):
        return type(value)(map(real, value))
    if isinstance(value, slice):
        return slice(*map(real, _ends(value)))
    if isinstance(value, dict):
        return {key: real(item) for key, item in value.items()}
    return value


def _ends(part: slice) -> tuple[Any, Any, Any]:
    return part.start, part.stop, part.step


def _plain(value: Any) -> bool:
    return all(map(_plain, value)) if isinstance(value, list | tuple) else isinstance(value, _PLAIN)


def _forward(name: str, text: Callable[..., ast.expr], *, reflected: bool = False) -> None:
    def method(*operands: Any) -> Any:
        recorder = operands[0]._recorder
        operands = operands[::-1] if reflected else operands
        function = getattr(operator, f"__{name}__")
        return recorder.apply(text(*map(recorder.spell, operands)), function, *operands)

    setattr(StandIn, f"__{'r' * reflected}{name}__", method)


for _name, _binary in _BINARY.items():
    for _reflected in (False, True):
        _forward(_name, lambda a, b, op=_binary: ast.BinOp(a, op(), b), reflected=_reflected)
for _name, _comparison in _COMPARISONS.items():
    _forward(_name, lambda a, b, op=_comparison: ast.Compare(a, [op()], [b]))
for _name, _unary in _UNARY.items():
    _forward(_name, lambda a, op=_unary: ast.UnaryOp(op(), a))
