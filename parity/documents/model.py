"""The base of every schema, and field types that accept the spellings people use."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from types import UnionType
from typing import Annotated, Any, ClassVar, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    WrapValidator,
    model_validator,
)

from parity import names
from parity.errors import InputError, unknown
from parity.precisions import PRECISIONS, Precision
from parity.registry import ORIGINS, TARGETS

_T = TypeVar("_T")

_MAX_NAME_BYTES = 255


class Model(BaseModel):
    """An immutable schema that refuses unknown keys and names the nearest known one."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    shorthand: ClassVar[tuple[str, type | UnionType] | None] = None
    """The field that may be written in place of the whole mapping, and as which types."""

    @model_validator(mode="before")
    @classmethod
    def _read(cls, data: Any) -> Any:
        data = cls.expand(data)
        if isinstance(data, dict) and cls.model_config["extra"] == "forbid":
            for key in data:
                if key not in cls.model_fields:
                    raise InputError(unknown("key", key, cls.model_fields), (key,))
        return data

    @classmethod
    def expand(cls, data: Any) -> Any:
        """Turn a shorthand into the full mapping."""
        if cls.shorthand and isinstance(data, cls.shorthand[1]):
            return {cls.shorthand[0]: data}
        return data


def first_error(error: ValidationError) -> InputError:
    """Reduce pydantic's report to its first cause, with the keys that lead to it."""
    detail = error.errors(include_url=False)[0]
    at = tuple(key for key in detail["loc"] if key != "[key]")
    cause = detail.get("ctx", {}).get("error")
    if isinstance(cause, InputError):
        return InputError(str(cause), at + cause.at)
    if detail["type"] == "missing":
        return InputError(f"{at[-1]!r} is required", at[:-1])
    wanted = detail["msg"].removeprefix("Input ").removeprefix("Value error, ")
    if detail["type"] in ("model_type", "dict_type"):
        wanted = "should be a mapping of keys to values"
    elif detail["type"] == "tuple_type":
        wanted = "should be a list"
    wanted = wanted.replace("Tuple", "the list").replace(" after validation", "")
    return InputError(f"{wanted}; got {detail['input']!r:.80}", at)


@contextmanager
def under(*keys: str | int) -> Iterator[None]:
    """Raise what is refused inside, by parity or by pydantic, as an InputError below these keys."""
    try:
        yield
    except (InputError, ValidationError) as error:
        cause = first_error(error) if isinstance(error, ValidationError) else error
        raise InputError(str(cause), (*keys, *cause.at)) from None


def one_of(kind: str, valid: Iterable[str]) -> BeforeValidator:
    """Accept a name from ``valid`` in any letter case."""
    return BeforeValidator(partial(names.choose, kind, valid=valid))


def _no_bool(value: Any) -> Any:
    if isinstance(value, bool):
        raise InputError(f"should be a number; got {str(value).lower()}")
    return value


def listed(value: Any) -> Any:
    """The value, in a list unless it is one."""
    return value if isinstance(value, list | tuple) else [value]


def _not_blank(text: str) -> str:
    if not text.strip():
        raise InputError("should not be empty")
    return text.strip()


def _path(text: str) -> str:
    name = os.fsdecode(text.replace("\\", "/").encode(errors="surrogateescape"))  # in any locale
    if "\0" in name or max(map(len, os.fsencode(name).split(b"/"))) > _MAX_NAME_BYTES:
        raise InputError(f"{text!r:.80} cannot be the name of a file")
    if name.startswith("~") and os.path.expanduser(name) == name:
        raise InputError(f"{text!r:.80} starts at a home folder that does not exist")
    return name


def located(folder: Path, text: str) -> Path:
    """A path as a file in ``folder`` gives it."""
    return folder / Path(text).expanduser()


def _distinct(given: Any, validate: Callable[[Any], Any]) -> Any:
    result = validate(given)
    if len(result) < len(given):
        seen: dict[Any, Any] = {}
        for key, value in given.items():
            (meant,) = validate({key: value})
            if seen.setdefault(meant, key) != key:
                raise InputError(
                    f"duplicate key: {key!r} means the same as {seen[meant]!r}", (key,)
                )
    return result


DISTINCT = WrapValidator(_distinct)
"""For a mapping whose keys have several spellings: refuses two that mean the same."""

Int = Annotated[int, BeforeValidator(_no_bool)]
Positive = Annotated[Int, Field(gt=0)]
Natural = Annotated[Int, Field(ge=0)]
Real = Annotated[float, BeforeValidator(_no_bool), Field(allow_inf_nan=False)]
NonNegative = Annotated[Real, Field(ge=0)]
Text = Annotated[str, AfterValidator(_not_blank)]
PathText = Annotated[Text, AfterValidator(_path)]
"""A path, with slashes or with the backslashes of Windows."""
Many = Annotated[tuple[_T, ...], BeforeValidator(listed)]
"""A list, or its only member written alone."""
Some = Annotated[Many[_T], Field(min_length=1)]
"""The same, where an empty list would be a mistake."""

FrameworkField = Annotated[str, one_of("framework", ORIGINS)]
TargetField = Annotated[str, one_of("target", TARGETS)]
PrecisionField = Annotated[Precision, one_of("precision", PRECISIONS)]
StageField = Annotated[names.Stage, one_of("stage", names.STAGES)]
DeviceField = Annotated[names.Device, one_of("device", ("cpu", "gpu"))]
