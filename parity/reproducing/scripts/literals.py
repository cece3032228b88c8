"""Writing values and long lines as Python source."""

from __future__ import annotations

import base64
import re
import textwrap
import zlib
from collections.abc import Mapping

import numpy as np

from parity.arrays import Array, Tensors
from parity.graph.values import stream_key

WIDTH = 100
_MOST_SPELLED = 72
_STRING = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""


def quoted(code: str) -> str:
    """The same code, with double quotes around its simple strings."""
    return re.sub(_STRING, lambda found: re.sub(r"^'([^\"\\]*)'$", r'"\1"', found[0]), code)


def literal(value: object) -> str:
    """Strings, numbers, and lists, tuples and dicts of them."""
    return quoted(ascii(value))


def wrapped(line: str, indent: int = 0) -> str:
    """One statement, broken after commas inside its last pair of brackets if it is too long."""
    margin = " " * indent
    if indent + len(line) <= WIDTH:
        return margin + line
    masked = re.sub(_STRING, lambda found: "_" * len(found[0]), line)
    end, depth, start = len(masked.rstrip(",")) - 1, 0, 0
    for start in range(end, -1, -1):
        depth += (masked[start] in ")]}") - (masked[start] in "([{")
        if depth == 0:
            break
    if start == end or indent + start >= WIDTH:
        head, equals, value = line.partition(" = ")
        return wrapped(f"{head}{equals}({value})", indent) if equals else margin + line
    rows, begun, fits = [], start + 1, start + 1
    for gap in (*(at for at in range(start, end) if masked[at] == " "), end):
        if indent + 4 + gap - begun > WIDTH and fits > begun:
            rows.append(line[begun:fits])
            begun = fits + 1
        if masked[gap - 1] == "," or gap - fits > WIDTH // 2:
            fits = gap
    rows.append(line[begun:end])
    inner = [f"{margin}    {row}" for row in rows]
    return "\n".join([margin + line[: start + 1], *inner, margin + line[end:]])


def table(variable: str, entries: Mapping[str, object]) -> str:
    """The assignment of a dict of literals, with one entry to a line."""
    rows = (wrapped(f"{literal(key)}: {literal(value)},", 4) for key, value in entries.items())
    return "\n".join([f"{variable} = {{", *rows, "}"])


def comment(text: str) -> str:
    """Any text as lines that Python ignores."""
    lines = (ascii(line)[1:-1].replace("\\'", "'") for line in text.splitlines())
    rows = (row for line in lines for row in textwrap.wrap(line, 90, subsequent_indent="      "))
    return "\n".join(f"#   {row}" for row in rows)


def packed(data: bytes, indent: int) -> str:
    """The lines of a string that ``unpack`` turns into these bytes."""
    text, size = base64.b64encode(zlib.compress(data, 9)).decode(), WIDTH - indent - 4
    return "\n".join(f'{" " * indent}"{text[at : at + size]}"' for at in range(0, len(text), size))


def seeded(value: Array, seed: int, name: str) -> str | None:
    """The expression that draws this input, if it is standard normal."""
    key = stream_key(seed, name).tolist()
    drawn = np.random.RandomState(key).standard_normal(value.shape).astype(np.float32)
    if value.dtype != drawn.dtype or not np.array_equal(drawn, value):
        return None
    words = ", ".join(map(str, key[:4])), ", ".join(map(str, key[4:]))
    return (
        f"np.random.RandomState(\n        [{words[0]},\n         {words[1]}]\n"
        f"    ).standard_normal({value.shape}).astype(np.float32)"
    )


def arrays(variable: str, values: Tensors, drawn: Mapping[str, str | None] | None = None) -> str:
    """The assignment of a dict of arrays, bit for bit. ``drawn`` has expressions for some."""
    entries = []
    for name, value in values.items():
        key, dtype = literal(name), literal(value.dtype.name)
        if spelled := _spelled(value):
            entry = f"    {key}: np.array({spelled}, {dtype}),"
            if len(entry) > WIDTH:
                numbers = textwrap.indent(textwrap.fill(re.sub(r"[][]", "", spelled), 90), " " * 8)
                entry = f"    {key}: np.array([\n{numbers}\n    ], {dtype}).reshape({value.shape}),"
            entries.append(entry)
        elif expression := (drawn or {}).get(name):
            entries.append(f"    {key}: {expression},")
        else:
            entries.append(
                f"    {key}: np.frombuffer(unpack(\n{packed(value.tobytes(), 8)}\n"
                f"    ), {dtype}).reshape({value.shape}),"
            )
    return "\n".join([f"{variable} = {{", *entries, "}"]) if entries else f"{variable} = {{}}"


def _spelled(value: Array) -> str | None:
    if not 0 < value.size <= _MOST_SPELLED:
        return None
    if value.dtype.kind != "f":
        return str(value.tolist())
    short = np.array([float(str(number)) for number in value.flat]).reshape(value.shape)
    exact = short if short.astype(value.dtype).tobytes() == value.tobytes() else value
    return re.sub(r"inf|nan", r"np.\g<0>", str(exact.tolist()))
