"""Parsing YAML text into nodes that know their lines. libyaml does the parsing, for its speed."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

import yaml

MAX_DEPTH = 32

_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_HINTS = {
    "\t": "; indent with spaces, not tabs",
    "\xa0": "; replace the non-breaking space near here with a plain one",
    "```": "; remove the lines of ``` that came with the text",
}


class ParseError(Exception):
    """The text is no YAML, from this line on."""

    def __init__(self, line: int, cause: str) -> None:
        super().__init__(cause)
        self.line = line


@dataclass(slots=True)
class Node:
    """A value as it is written. An alias is the very node that it names."""

    kind: Literal["plain", "quoted", "list", "mapping"]
    line: int
    tag: str | None = None
    text: str = ""
    members: list[Node] = field(default_factory=list)
    """In a mapping, keys and values alternate."""


def parse(text: str) -> Node | None:
    """The root of the text's one document, unless it is empty."""
    try:
        return _root(yaml.parse(text, _LOADER))
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        lines = text.rstrip().split("\n")
        line = min(mark.line + 1 if mark else 1, len(lines))
        cause = ", ".join(filter(None, (error.context, error.problem)))
        nearby = "".join(lines[max(line - 2, 0) : line + 1])
        cause += "".join(hint for sign, hint in _HINTS.items() if sign in nearby)
        raise ParseError(line, f"not valid YAML: {cause}") from None
    except yaml.reader.ReaderError as error:
        line = text.partition(chr(error.character))[0].count("\n") + 1
        cause = f"not valid YAML: it holds the control character U+{error.character:04X}"
        raise ParseError(line, cause) from None


def _root(events: Iterator[Any]) -> Node | None:
    documents = Node("list", 1)
    anchors: dict[str, Node] = {}
    unclosed = [documents]
    for event in events:
        line = event.start_mark.line + 1
        if isinstance(event, yaml.CollectionEndEvent):
            unclosed.pop()
        elif isinstance(event, yaml.AliasEvent):
            if event.anchor not in anchors:
                raise ParseError(line, f"*{event.anchor:.40} names no earlier anchor")
            unclosed[-1].members.append(anchors[event.anchor])
        elif isinstance(event, yaml.NodeEvent):
            node = _node(event, line)
            unclosed[-1].members.append(node)
            if event.anchor:
                anchors[event.anchor] = node
            if node.kind in ("list", "mapping"):
                unclosed.append(node)
            if len(unclosed) > MAX_DEPTH + 1:
                raise ParseError(line, f"nested deeper than {MAX_DEPTH} levels")
    written = [node for node in documents.members if node.text or node.kind != "plain"]
    if written[1:]:
        raise ParseError(written[1].line, "a second document starts here; a file holds only one")
    return written[0] if written else None


def _node(event: Any, line: int) -> Node:
    if isinstance(event, yaml.ScalarEvent):
        return Node("quoted" if event.style else "plain", line, event.tag, event.value)
    return Node(
        "list" if isinstance(event, yaml.SequenceStartEvent) else "mapping", line, event.tag
    )
