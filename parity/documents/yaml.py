"""A YAML 1.2 reader that remembers the line of every key."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, SequenceNode

from parity.documents.model import first_error
from parity.documents.text import read_text
from parity.errors import InputError, KeyPath

MAX_BYTES = 256 * 1024
MAX_DEPTH = 32
MAX_VALUES = 100_000

_TAG = "tag:yaml.org,2002:"
_HINTS = {
    "\t": "; indent with spaces, not tabs",
    "\xa0": "; replace the non-breaking space near here with a plain one",
}


class Document:
    """One parsed file: its plain ``data``, and the means to point at a line of it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._lines: dict[KeyPath, int] = {(): 1}
        self._yaml = YAML(typ="safe", pure=True)
        self._values = 0
        text = read_text(path, limit=MAX_BYTES)
        try:
            root = self._yaml.compose(text)
        except MarkedYAMLError as error:
            line = (error.problem_mark or error.context_mark).line + 1
            cause = ", ".join(filter(None, (error.context, error.problem)))
            nearby = "".join(text.split("\n")[max(line - 2, 0) : line + 1])
            cause += "".join(hint for mark, hint in _HINTS.items() if mark in nearby)
            raise InputError(f"{path}:{line}: not valid YAML: {cause}") from None
        except YAMLError as error:
            raise InputError(f"{path}: not valid YAML: {str(error).splitlines()[0]}") from None
        except RecursionError:
            raise InputError(f"{path}: nested deeper than {MAX_DEPTH} levels") from None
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
        if isinstance(node, SequenceNode):
            return [self._plain(item, (*at, index)) for index, item in enumerate(node.value)]
        if isinstance(node, MappingNode):
            return self._mapping(node, at)
        kind = str(node.tag).removeprefix(_TAG)
        if kind in ("str", "timestamp", "value"):
            return node.value
        if kind not in ("int", "float", "bool", "null"):
            raise InputError(f"the tag {node.tag} is not allowed", at)
        try:
            return self._yaml.constructor.construct_object(node)
        except (ValueError, KeyError):
            raise InputError(f"{node.value!r:.40} is not a valid {kind}", at) from None

    def _mapping(self, node: MappingNode, at: KeyPath) -> dict[str, Any]:
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        for key_node, value in node.value:
            key = key_node.value
            if not isinstance(key, str):
                raise InputError("a key should be a plain name", at)
            first = self._lines.get((*at, key))
            self._lines[(*at, key)] = key_node.start_mark.line + 1
            if key in own:
                raise InputError(f"duplicate key {key!r}, first on line {first}", (*at, key))
            content = self._plain(value, (*at, key))
            if str(key_node.tag) != f"{_TAG}merge":
                own[key] = content
                continue
            for base in content if isinstance(content, list) else [content]:
                if not isinstance(base, dict):
                    raise InputError("only mappings can be merged with <<", (*at, key))
                merged = base | merged
        return merged | own
