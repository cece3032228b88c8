"""Parsing YAML text into PyYAML's nodes, which know their lines."""

from __future__ import annotations

from typing import Any

import yaml

MAX_DEPTH = 32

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
            raise ParseError(line, f"*{event.anchor:.40} names no earlier anchor")
        if self._depth >= MAX_DEPTH and isinstance(event, yaml.CollectionStartEvent):
            raise ParseError(line, f"nested deeper than {MAX_DEPTH} levels")
        self._depth += 1
        node = super().compose_node(parent, index)
        self._depth -= 1
        return node


def parse(text: str) -> yaml.Node | None:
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
        raise ParseError(line, f"not valid YAML: {cause}") from None
    except yaml.reader.ReaderError as error:
        line = text.partition(chr(error.character))[0].count("\n") + 1
        cause = f"not valid YAML: it holds the control character U+{error.character:04X}"
        raise ParseError(line, cause) from None
    if roots[1:]:
        line = roots[1].start_mark.line + 1
        raise ParseError(line, "a second document starts here; a file holds only one")
    return roots[0] if roots else None
