"""``parity reference``, and the manual's page of commands, which is made from their help."""

from __future__ import annotations

import inspect
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Annotated, Any

import typer

_HEAD = """\
# Commands and options

`parity reference commands > docs/commands.md` writes this page from the commands' own help.

A command exits with 0 if all agree, with 1 for a mismatch, a failure or a regression, and with 2 if
it could not check.
"""
_PYTEST = "`parity run`, `upgrade`, `bisect`, `nightly` and `bundle` pass these on to pytest."
_HEADER = ("Option", "Meaning")


def reference(
    context: typer.Context, page: Annotated[str, typer.Argument(help="keys or commands.")]
) -> None:
    """Print the keys of cases and settings, or the commands and their options, as Markdown."""
    from parity.names import choose
    from parity.reports.keys_page import keys_page

    keys = choose("page", page, ("keys", "commands")) == "keys"
    print(keys_page() if keys else _commands_page(context.find_root().command), end="")


def _commands_page(group: Any) -> str:
    from parity.reports.pages import section

    parts = [_HEAD]
    for name, command in group.commands.items():
        arguments = [p for p in command.params if p.param_type_name == "argument"]
        usage = " ".join(["parity", name, *map(_argument, arguments)])
        text = f"`{usage}`\n\n{_marked(inspect.cleandoc(command.help))}"
        parts.append(section(name, _HEADER, [*_rows(command)], text))
    return "\n".join([*parts, section("pytest options", _HEADER, _pytest_rows(), _PYTEST)])


def _argument(parameter: Any) -> str:
    word = parameter.name.upper() + "..." * (parameter.nargs == -1)
    return str(word if parameter.required else f"[{word}]")


def _marked(text: str) -> str:
    """Help text, with the options that it names set as code."""
    return re.sub(r"(?<![\w`-])--[a-z][\w-]*", r"`\g<0>`", text).replace("*", "\\*")


def _rows(command: Any) -> Iterator[tuple[str, str]]:
    """Its parameters, under the titles that its help groups them by."""
    titles = ("", *getattr(command, "sections", ()))
    groups: dict[str, list[tuple[str, str]]] = defaultdict(list, {title: [] for title in titles})
    for parameter in command.params:
        if parameter.param_type_name != "argument":
            title = (parameter.rich_help_panel or "Settings") if titles[1:] else ""
            groups[title].append(_option(parameter))
        elif parameter.help:
            groups[""].append((f"`{parameter.name.upper()}`", parameter.help))
    for title, rows in groups.items():
        yield from [(f"**{title}**", "")] * bool(title and rows) + rows


def _option(parameter: Any) -> tuple[str, str]:
    first, *others = parameter.opts + parameter.secondary_opts
    switch = parameter.is_flag or parameter.count
    value = "" if switch else f" {parameter.metavar or parameter.name.upper()}"
    text = _marked(parameter.help or "") + " Required." * parameter.required
    if parameter.default is not None and not switch and "Default" not in text:
        text += f" Default: `{parameter.default}`."
    return ", ".join(f"`{word}`" for word in (first + value, *others)), text


class _PytestOptions:
    """Stands in for pytest's parser, which has no public list of its options."""

    def __init__(self) -> None:
        self.rows: list[tuple[str, str]] = []

    def getgroup(self, *_: str) -> _PytestOptions:
        return self

    def addoption(self, name: str, **more: Any) -> None:
        value = more.get("metavar") or "|".join(more.get("choices", ()))
        self.rows.append((f"`{f'{name} {value}'.strip()}`", more["help"]))


def _pytest_rows() -> Sequence[tuple[str, str]]:
    """The options that the plugin declares, when it is loaded as pytest loads it."""
    from importlib.metadata import entry_points

    options = _PytestOptions()
    entry_points(group="pytest11")["parity"].load().pytest_addoption(options)
    return options.rows
