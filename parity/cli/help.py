"""Help in sections, and options that take several words, as Polygraphy's do."""

from __future__ import annotations

import re
from collections import defaultdict
from typing import Any

from typer.core import TyperCommand, TyperGroup

_SHAPE = re.compile(r".+:\[[\d\s,]*\]")


def _write(formatter: Any, sections: dict[str, list[tuple[str, str]]]) -> None:
    for title, rows in sections.items():
        with formatter.section(title):
            formatter.write_dl(rows)


def _section(entry: object) -> str | None:
    title = getattr(entry, "rich_help_panel", None)
    return title if isinstance(title, str) else None


class Commands(TyperGroup):
    """Lists the commands under their ``rich_help_panel``, in the order of their adding."""

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        sections = defaultdict(list)
        for name, command in self.commands.items():
            sections[_section(command) or "Commands"].append(
                (name, command.get_short_help_str(200))
            )
        _write(formatter, sections)


class Sectioned(TyperCommand):
    """Lists the options under their ``rich_help_panel``."""

    sections = ("Arguments", "Most used", "Inputs", "Model", "Builder", "Comparing", "Output")

    def format_options(self, ctx: Any, formatter: Any) -> None:
        rows: dict[str, list[tuple[str, str]]] = defaultdict(list, {n: [] for n in self.sections})
        for parameter in self.get_params(ctx):
            if row := parameter.get_help_record(ctx):
                plain = "Arguments" if parameter.param_type_name == "argument" else "Settings"
                rows[_section(parameter) or plain].append(row)
        _write(formatter, {title: own for title, own in rows.items() if own})

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """``--trt-min-shapes a:[1] b:[1]`` is that option twice."""
        words: list[str] = []
        for word in args:
            further = words[1:] and words[-2].startswith("--") and _SHAPE.fullmatch(words[-1])
            words += [words[-2], word] if further and _SHAPE.fullmatch(word) else [word]
        return [*super().parse_args(ctx, words)]
