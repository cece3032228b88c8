"""A YAML 1.2 reader that remembers the line of every key."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from yaml import MappingNode, Node, ScalarNode, SequenceNode

from parity.documents.model import first_error
from parity.documents.scalars import Scalar, scalar
from parity.documents.text import read_text
from parity.documents.tree import MAX_DEPTH, ParseError, parse
from parity.errors import InputError, KeyPath

MAX_BYTES = 256 * 1024
MAX_VALUES = 100_000

_TAG = "tag:yaml.org,2002:"
_TAGS = {"str": str, "int": int, "float": float, "bool": bool, "null": type(None)}


class Document:
    """One parsed file: its plain ``data``, and the means to point at a line of it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._lines: dict[KeyPath, int] = {(): 1}
        self._values = 0
        try:
            root = parse(read_text(path, limit=MAX_BYTES))
        except ParseError as error:
            raise InputError(f"{path}:{error.line}: {error}") from None
        with self.located():
            self.data: Any = None if root is None else self._plain(root, ())

    @contextmanager
    def located(self) -> Iterator[None]:
        """Give any input error raised inside this file's name and the line it concerns."""
        try:
            yield
        except ValidationError as error:
            raise self._locate(first_error(error)) from None
        except InputError as error:
            raise self._locate(error) from None
        except OSError as error:  # such as a folder that may not be entered
            cause = f"cannot read {error.filename}: {error.strerror}"
            raise self._locate(InputError(cause)) from None

    def _locate(self, error: InputError) -> InputError:
        found: KeyPath = ()
        for key in error.at:  # shorthands and unions add keys that the file does not have
            if (*found, key) in self._lines:
                found = (*found, key)
        where = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in found)
        prefix = f"{where.lstrip('.')[:80]}: " if where else ""
        return InputError(f"{self.path}:{self._lines[found]}: {prefix}{error}")

    def _plain(self, node: Node, at: KeyPath) -> Any:
        self._lines.setdefault(at, node.start_mark.line + 1)
        self._values += 1
        if len(at) > MAX_DEPTH:
            raise InputError(f"nested deeper than {MAX_DEPTH} levels, or contains itself", at)
        if self._values > MAX_VALUES:
            raise InputError(f"expands to more than {MAX_VALUES:,} values", at)
        if node.tag and (not isinstance(node, ScalarNode) or _tagged(node) is None):
            raise InputError(f"the tag {node.tag:.80} is not allowed", at)
        if isinstance(node, SequenceNode):
            return [self._plain(item, (*at, index)) for index, item in enumerate(node.value)]
        if isinstance(node, MappingNode):
            return self._mapping(node, at)
        try:
            return _value(node)
        except InputError as error:
            raise InputError(str(error), at) from None

    def _mapping(self, node: Node, at: KeyPath) -> dict[str, Any]:
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        for key_node, value in node.value:
            key = key_node.value
            if not isinstance(key_node, ScalarNode):
                raise InputError("a key should be a plain name", at)
            first = self._lines.get((*at, key))
            self._lines[(*at, key)] = key_node.start_mark.line + 1
            if key in own:
                raise InputError(f"duplicate key {key!r}, first on line {first}", (*at, key))
            content = self._plain(value, (*at, key))
            if key != "<<" or key_node.style:
                own[key] = content
                continue
            for base in content if isinstance(content, list) else [content]:
                if not isinstance(base, dict):
                    raise InputError("only mappings can be merged with <<", (*at, key))
                for name, inherited in base.items():
                    merged.setdefault(name, inherited)
        return merged | own


def _tagged(node: Node) -> type | None:
    return _TAGS.get(str(node.tag).removeprefix(_TAG))


def _value(node: Node) -> Scalar:
    if node.tag is None:
        return str(node.value) if node.style else scalar(node.value)
    kind = _tagged(node)
    value = str(node.value) if kind is str else scalar(node.value)
    if kind is float and type(value) is int:
        return float(value)
    if type(value) is not kind:
        raise InputError(f"{node.value!r:.40} is not a valid {node.tag.removeprefix(_TAG)}")
    return value
