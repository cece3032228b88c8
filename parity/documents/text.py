"""Reading text as editors save it and the JSON that parity wrote, and writing files atomically."""

from __future__ import annotations

import codecs
import json
import os
import uuid
from pathlib import Path
from typing import TypeVar

from pydantic import ValidationError

from parity.documents.model import Model, first_error
from parity.errors import InputError

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_MAX_JSON_BYTES = 2**30

_Model = TypeVar("_Model", bound=Model)


def read_text(path: Path, *, limit: int) -> str:
    """Decode UTF-8 or UTF-16, with or without a byte-order mark, and normalise line ends."""
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise InputError(f"{path}: cannot read it: {error.strerror}") from None
    if len(data) > limit:
        raise InputError(f"{path}: larger than the limit of {limit:,} bytes")
    encoding = next((name for mark, name in _MARKS if data.startswith(mark)), "utf-8-sig")
    if encoding == "utf-8-sig" and 0 in data[:2]:
        encoding = "utf-16-be" if data[0] == 0 else "utf-16-le"
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}:{line}: not UTF-8 or UTF-16 text; save it as UTF-8") from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def write_text(path: Path, text: str) -> None:
    """Replace ``path`` in one step, so that a reader never sees half a file."""
    if path.is_char_device() or path.is_fifo() or path.parent == Path("/dev"):
        path.write_text(text, encoding="utf-8")  # such as /dev/stdout, which must stay what it is
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex}")
    try:
        draft.write_text(text, encoding="utf-8")
        os.replace(draft, path)
    finally:
        draft.unlink(missing_ok=True)


def read_versioned(path: Path, schema: type[_Model], kind: str) -> _Model:
    """Read JSON with a format number. Raises InputError if damaged, of another kind, or newer."""
    try:
        data = json.loads(read_text(path, limit=_MAX_JSON_BYTES))
    except json.JSONDecodeError as error:
        raise InputError(f"{path}:{error.lineno}: not a whole {kind}: {error.msg}") from None
    except RecursionError:
        raise InputError(f"{path} is not a {kind}: it is nested too deeply") from None
    if not isinstance(data, dict) or "format" not in data:
        raise InputError(f"{path} is not a {kind}: it has no format number")
    readable = schema.model_fields["format"].default
    if data["format"] != readable:
        raise InputError(
            f"{path} has format {data['format']!r}, and this release of parity reads {readable}; "
            "a newer release may read it"
        )
    try:
        return schema.model_validate(data)
    except ValidationError as error:
        cause = first_error(error)
        where = f" at {'.'.join(map(str, cause.at))}" if cause.at else ""
        raise InputError(f"{path} is damaged or is no {kind}{where}: {cause}") from None
