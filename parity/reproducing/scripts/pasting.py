"""Making code that imports from parity stand alone, by pasting in the source of what it uses.

The source is read and never imported, since it may need TensorRT or a framework.

A script is first written as a short program that imports from parity. Each such import is then
replaced by that definition and all that it needs, so a script cannot drift from the harness. Code
that is pasted has to run on Python 3.10, import definitions rather than parity's modules, and give
each a name that no other pasted module has.
"""

from __future__ import annotations

import ast
import re
import symtable
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from parity.environments.worker import package_file


class _Import(NamedTuple):
    origin: str  # empty for a plain `import`
    clause: str


def source_of(module: str) -> str:
    """The text of a module that may not be importable here."""
    return (Path(package_file(module)).parents[1] / f"{module.replace('.', '/')}.py").read_text(
        "utf-8"
    )


def paste(head: str, blocks: Sequence[str], omit: tuple[str, ...] = ()) -> str:
    """The ``blocks``, each after those definitions that it needs from parity.

    ``head`` imports the blocks' free names. Imports from other packages stay if they are used, and
    its other lines run before those outside the standard library. A name that the blocks or a plain
    ``import`` there define replaces parity's own, and parity's errors become RuntimeError.
    Statements and parameters that start with one of ``omit``, such as ``"if kept:"``, are left out.
    """
    scopes = {"": _definitions(head, ())}
    preamble = re.sub(r"(?m)^(import|from) .*\n?", "", head).strip()
    own = {name for block in blocks for name in _definitions(block, ())}
    hoisted, pasted, code = {_Import("__future__", "annotations")}, dict[str, str](), []

    def provide(name: str, module: str) -> None:
        if module not in scopes:
            scopes[module] = _definitions(source_of(module), omit)
        found = scopes[module].get(name)
        if found is None or name in own:  # None for a builtin
            return
        if isinstance(found, _Import) and found.origin.startswith("parity."):
            provide(name, found.origin)
        elif isinstance(found, _Import):
            hoisted.add(found)
        elif isinstance(given := scopes[""].get(name), _Import) and not given.origin:
            hoisted.add(given)
        elif name not in pasted:
            pasted[name] = module
            add(found, module)
        elif pasted[name] != module:
            raise NameError(f"both {pasted[name]} and {module} define {name}")

    def add(text: str, module: str) -> None:
        for name in sorted(_free_names(symtable.symtable(text, module, "exec"))):
            provide(name, module)
        code.append(text)

    for block in (preamble, *blocks):
        add(block, "")
    code.remove(preamble)
    sections: list[list[str]] = [[], [], [preamble], []]
    for module, line in _import_lines(hoisted):
        standard = module.partition(".")[0] in sys.stdlib_module_names
        sections[0 if module == "__future__" else 1 if standard else 3].append(line)
    head = "\n\n".join(filter(None, map("\n".join, sections)))
    gap = "\n\n\n" if code[0].startswith(("def ", "class ", "@")) else "\n\n"
    return head + gap + "\n\n\n".join(code)


def _definitions(source: str, omit: tuple[str, ...]) -> dict[str, str | _Import]:
    """What binds each global name: an import, or the text of a statement."""
    for names in re.findall(r"(?m)^from parity\.errors import (.*)", source):
        source = re.sub(rf"\b({names.replace(', ', '|')})\b", "RuntimeError", source)
    lines, tree = re.sub(r"  # type: ignore.*", "", source).split("\n"), ast.parse(source)
    rows = [line.lstrip() for line in lines]

    def span(node: ast.stmt | ast.arg) -> range:
        start = node.lineno - 1
        while start and rows[start - 1].startswith(("#", "@")):
            start -= 1
        return range(start, node.end_lineno or node.lineno)

    omitted = set[int]()
    for node in ast.walk(tree):
        if isinstance(node, ast.stmt | ast.arg) and rows[node.lineno - 1].startswith(omit):
            omitted.update(span(node))
    found: dict[str, str | _Import] = {}
    for node in (n for top in tree.body for n in (top.body if isinstance(top, ast.If) else [top])):
        text = "\n".join(lines[row] for row in span(node) if row not in omitted)
        text = re.sub(r"\n{3,}", "\n\n", text).rstrip()
        match node:
            case ast.Import() | ast.ImportFrom():
                for alias in node.names:
                    origin = getattr(node, "module", "")
                    if origin != "parity.errors":
                        found[alias.asname or alias.name] = _Import(origin, ast.unparse(alias))
            case ast.FunctionDef(name=name) | ast.ClassDef(name=name):
                found[name] = text
            case ast.Assign(targets=[ast.Name(name)]) | ast.AnnAssign(target=ast.Name(name)):
                found[name] = text
    return found


def _free_names(table: symtable.SymbolTable) -> set[str]:
    """The global names that a scope, or one inside it, reads."""
    read = {s.get_name() for s in table.get_symbols() if s.is_referenced() and s.is_global()}
    return read.union(*map(_free_names, table.get_children()))


def _import_lines(imports: set[_Import]) -> Iterator[tuple[str, str]]:
    """Each module with its statement, in isort's order."""
    for clause in sorted(entry.clause for entry in imports if not entry.origin):
        yield clause.split()[0], f"import {clause}"
    for origin in sorted({entry.origin for entry in imports} - {""}):
        names = sorted(entry.clause for entry in imports if entry.origin == origin)
        yield origin, f"from {origin} import {', '.join(names)}"
