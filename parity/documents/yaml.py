"""A YAML reader that remembers the line of every key.

It reads YAML 1.2, where ``1e-5`` is a number and ``no`` is a word.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError
from yaml import MappingNode, Node, ScalarNode, SequenceNode

from parity.documents.model import first_error, under
from parity.documents.text import read_text
from parity.errors import InputError, KeyPath

MAX_BYTES = 256 * 1024
MAX_DEPTH = 32
MAX_VALUES = 100_000

_TAG = "tag:yaml.org,2002:"
_TAGS = {"str": str, "int": int, "float": float, "bool": bool, "null": type(None)}
_HINTS = {
    "\t": "; indent with spaces, not tabs",
    "\xa0": "; replace the non-breaking space near here with a plain one",
    "```": "; remove the lines of ``` that came with the text",
}

Scalar = str | int | float | bool | None

_MAX_DIGITS = 100
_WORDS: dict[str, Scalar] = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
}
_NUMBER = re.compile(
    r"""[-+]?(?:
        (?P<decimal>\d[\d_]*)
      | (?P<based>0x[\da-fA-F]+ | 0o[0-7]+ | 0b[01]+)
      | (?P<real>(?:\d[\d_]*(?:\.[\d_]*)? | \.\d[\d_]*)(?:[eE][-+]?\d+)?)
      | \.(?:inf|Inf|INF|nan|NaN|NAN)
    )""",
    re.ASCII | re.VERBOSE,
)


class Document:
    """One parsed file: its plain ``data``, and the means to point at a line of it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._lines: dict[KeyPath, int] = {(): 1}
        self._values = 0
        try:
            root = _parse(read_text(path, limit=MAX_BYTES))
        except _ParseError as error:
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
        with under(*at):
            return _value(node)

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


class _ParseError(Exception):
    """The text is no YAML, from this line on."""

    def __init__(self, line: int, cause: str) -> None:
        super().__init__(cause)
        self.line = line


class _Composer(yaml.composer.Composer, yaml.CBaseLoader):  # type: ignore[misc]
    """libyaml's parser, for its speed, under the Python composer, whose depth can be limited."""

    def __init__(self, text: str) -> None:
        yaml.CBaseLoader.__init__(self, text)
        yaml.composer.Composer.__init__(self)
        self._depth = 0

    def resolve(self, *_: object) -> None:
        """Leave untagged nodes so: PyYAML would read them by YAML 1.1."""

    def compose_node(self, parent: Any, index: Any) -> Any:
        event = self.peek_event()
        line = event.start_mark.line + 1
        if not isinstance(event, yaml.AliasEvent):
            self.anchors.pop(event.anchor, None)  # an anchor may be given again
        elif event.anchor not in self.anchors:
            raise _ParseError(line, f"*{event.anchor:.40} names no earlier anchor")
        if self._depth >= MAX_DEPTH and isinstance(event, yaml.CollectionStartEvent):
            raise _ParseError(line, f"nested deeper than {MAX_DEPTH} levels")
        self._depth += 1
        node = super().compose_node(parent, index)
        self._depth -= 1
        return node


def _parse(text: str) -> yaml.Node | None:
    """The root of the text's one document, unless it is empty."""
    try:
        roots = [root for root in yaml.compose_all(text, _Composer) if root.value != ""]
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        lines = text.rstrip().split("\n")
        line = min(mark.line + 1 if mark else 1, len(lines))
        cause = ", ".join(filter(None, (error.context, error.problem)))
        nearby = "".join(lines[max(line - 2, 0) : line + 1])
        cause += "".join(hint for sign, hint in _HINTS.items() if sign in nearby)
        raise _ParseError(line, f"not valid YAML: {cause}") from None
    except yaml.reader.ReaderError as error:
        line = text.partition(chr(error.character))[0].count("\n") + 1
        cause = f"not valid YAML: it holds the control character U+{error.character:04X}"
        raise _ParseError(line, cause) from None
    if roots[1:]:
        line = roots[1].start_mark.line + 1
        raise _ParseError(line, "a second document starts here; a file holds only one")
    return roots[0] if roots else None


def is_text(word: str) -> bool:
    """Whether the word means itself, so that it needs no quotes."""
    return word not in _WORDS and not _NUMBER.fullmatch(word)


def scalar(text: str) -> Scalar:
    """The null, boolean or number that the text spells, or else the text."""
    number = _NUMBER.fullmatch(text)
    if number is None:
        return _WORDS.get(text, text)
    digits = text.replace("_", "")
    if number["decimal"] or number["based"]:
        if len(digits) > _MAX_DIGITS:
            raise InputError(f"an integer may have at most {_MAX_DIGITS} digits")
        return int(digits, 10 if number["decimal"] else 0)
    return float(digits if number["real"] else digits.replace(".", ""))
