"""The manual's generated pages: the ops with their lowerings, and the shipped faults."""

from __future__ import annotations

import inspect
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby
from typing import Any, Literal, get_args, get_origin

from parity.case.known import Fault, FaultKind
from parity.checking.checker import Checker
from parity.graph.ops import OPS, Op
from parity.graph.ops.base import Spec
from parity.registry import FRAMEWORKS

_OPS = """\
# Ops

`parity ops > docs/ops.md` writes this page. See also the [notes on ops](cases.md#ops).

An attribute is followed by its default, and by its other choices in parentheses. Without a default
it is required. A weight's axes are in brackets. Inputs are float32 unless dtypes are listed. Under
each framework, "some" stands for some combinations of attributes, shapes and dtypes; for the
others, as for "no", the items are `unsupported`.
"""
_COLUMNS = ("Op", "Result", "Inputs", "Attributes", "Weights")
_SUPPORT = {True: "yes", False: "some", None: "no"}
_STAND_IN = 1009
"""A size that is no default, so that it shows where one attribute follows another."""

_FAULTS = """\
# The faults that stand in current releases

`parity faults` writes this page from [the data](../parity/case/known_faults) by which the suite
expects each fault; [Known faults](known-faults.md) says how to add one. The versions are those in
which a fault was seen, and older ones may have it too. A *script* shows the fault without parity,
and a *case* is its smallest graph. A fault that is *not excused* fails any item that meets it.

Faults of TensorRT-RTX that need a GPU were seen on Hopper, which is outside its support matrix.
"""

_KINDS: Mapping[FaultKind | None, str] = {
    "wrong": "wrong result",
    "error": "crash or error",
    "fallback": "precision fallback",
    "lack": "stated lack",
    None: "",
}


def ops_page(checker: Checker) -> str:
    """Markdown with a table for each module of ops. It starts each framework's worker."""
    support: dict[str, dict[str, bool]] = {
        name: checker.framework(name).worker.call(
            "parity.frameworks.lowering:lowered", worker=spec.worker
        )
        for name, spec in FRAMEWORKS.items()
    }
    header = [*_COLUMNS, *(f"`{name}`" for name in support)]
    parts = [_OPS]
    for module in sorted({op.__module__ for op in OPS.values()}):
        rows = [_op_row(op, support) for _, op in sorted(OPS.items()) if op.__module__ == module]
        parts.append(section(module.rpartition(".")[2].capitalize(), header, rows))
    return "\n".join(parts)


def section(
    title: str, header: Sequence[str], rows: Iterable[Sequence[str]], text: str = ""
) -> str:
    """A heading, some text, and a table if there are any rows."""
    lines = [*map(_line, rows)]
    table = lines and [_line(header), "|---" * len(header) + "|", *lines]
    return "\n\n".join(filter(None, [f"## {title}", text, "\n".join(table)])) + "\n"


def _line(cells: Sequence[str]) -> str:
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def _op_row(op: type[Op], support: Mapping[str, Mapping[str, bool]]) -> list[str]:
    summary = " ".join(inspect.cleandoc(op.__doc__ or "").partition("\n\n")[0].split())
    dtypes = f": {', '.join(op.dtypes)}" if op.dtypes != Op.dtypes else ""
    return [
        f"`{op.op}`",
        re.sub(r"(?<=\S)\*|\*(?=\S)", r"\\*", summary.replace("``", "`")),
        f"{op.arity or '2 or more'}{dtypes}",
        ", ".join(_attribute(op, name) for name in op.model_fields),
        _weights(op),
        *(_SUPPORT[table.get(op.op)] for table in support.values()),
    ]


def _attribute(op: type[Op], name: str) -> str:
    field = op.model_fields[name]
    words = [f"`{name}`"]
    if not field.is_required():
        given = [key for key, value in _example(op) if value == _STAND_IN]
        words.append(f"as `{given[0]}`" if name in given else _written(field.default))
    if get_origin(field.annotation) is Literal:
        others = (choice for choice in get_args(field.annotation) if choice != field.default)
        words.append(f"({', '.join(map(_written, others))})")
    if name in op.own:
        words.append(f"(`{op.own[name]}` only)")
    return " ".join(words)


def _written(value: Any) -> str:
    """A value as a case would give it, in its shortest spelling."""
    if isinstance(value, tuple):
        return _written(value[0]) if len(set(value)) == 1 else str(list(value))
    if value is None:
        return "null"
    if isinstance(value, bool):
        return str(value).lower()
    return f"{value:g}" if isinstance(value, float) else str(value)


def _example(op: type[Op]) -> Op:
    """An instance with its required attributes filled in, and a bias if it can have one."""
    required = [name for name, field in op.model_fields.items() if field.is_required()]
    values: dict[str, Any] = dict.fromkeys(required, _STAND_IN) | {"bias": True}
    return op.model_construct(**values)


def _weights(op: type[Op]) -> str:
    specs = _example(op).weights([Spec((_STAND_IN,) * 4)] * (op.arity or 2))
    return ", ".join(f"`{name}` [{spec.axes}]" for name, spec in specs.items())


def faults_page(faults: Iterable[Fault]) -> str:
    """Markdown with a table for each project, in which the gravest faults come first."""
    ordered = sorted(faults, key=lambda f: (_project(f).lower(), list(_KINDS).index(f.kind), f.id))
    header = ("Fault", "Kind", "Versions", "What happens", "See")
    projects = groupby(ordered, _project)
    sections = (section(name, header, map(_fault_row, own)) for name, own in projects)
    shown = Counter(fault.kind for fault in ordered if fault.example or fault.script)
    total = (
        f"Counted by cause, a script shows {shown['wrong']} faults that give a wrong result, "
        f"and {shown['error']} that give a crash or an error.\n"
    )
    return "\n".join([_FAULTS, total, *sections])


def _project(fault: Fault) -> str:
    return fault.project or "Others"


def _fault_row(fault: Fault) -> Sequence[str]:
    links = [f"[report]({fault.link})"] if fault.link else []
    links += [f"[script](faults/{fault.script})"] * bool(fault.script)
    if fault.example:
        links += [
            f"[script](faults/{fault.id}.py)",
            f"[case](../cases/faults/{fault.example}.parity.yaml)",
        ]
    return (
        f"`{fault.id}`",
        _KINDS[fault.kind] + ("" if fault.bound else ", not excused"),
        ", ".join(f"`{text}`" for text in fault.versions),
        fault.reason,
        ", ".join(links),
    )
