"""Reading the JSON files that parity wrote, which carry a format number."""

from __future__ import annotations

import json
from pathlib import Path
from typing import TypeVar

from pydantic import ValidationError

from parity.documents.model import Model, first_error
from parity.documents.text import read_text
from parity.errors import InputError

_MAX_BYTES = 2**30

_Model = TypeVar("_Model", bound=Model)


def read_versioned(path: Path, schema: type[_Model], kind: str) -> _Model:
    """Raises InputError if the file is damaged, of another kind, or from a newer release."""
    try:
        data = json.loads(read_text(path, limit=_MAX_BYTES))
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
