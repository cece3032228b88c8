"""JSON Schema for models as people write them.

pydantic's own describes the parsed values, and so knows none of the spellings and shorthands.
"""

from __future__ import annotations

import ast
import inspect
import itertools
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import BaseModel, BeforeValidator
from pydantic.fields import FieldInfo

from parity import names
from parity.documents.model import Model, listed

Schema = dict[str, Any]

_NAME = "[A-Za-z][A-Za-z0-9_.]*"
_SCALARS = {
    int: ("integer", "[-+]?[0-9]+"),
    float: ("number", "[-+]?[0-9.]+([eE][-+]?[0-9]+)?"),
    bool: ("boolean", "[Tt]rue|TRUE|[Ff]alse|FALSE|[Yy]es|[Nn]o|[Oo]n|[Oo]ff"),
}
"""Each type's name, and how it is spelled in quotes."""
_BOUNDS = {"gt": "exclusiveMinimum", "ge": "minimum", "lt": "exclusiveMaximum", "le": "maximum"}
_LENGTHS = {"min_length": "minItems", "max_length": "maxItems"}


def any_case(words: Iterable[str]) -> str:
    """A pattern for these words in any letter case, for which JSON Schema has no flag."""
    either = (re.sub("[a-z]", lambda m: f"[{m[0]}{m[0].upper()}]", w.lower()) for w in words)
    return f"^({'|'.join(either)})$"


def one_word_of(words: Sequence[str]) -> Schema:
    """The list is for completion, and the pattern for the other spellings."""
    pattern = any_case(names.spellings(words))
    return {"anyOf": [{"enum": list(words)}, {"type": "string", "pattern": pattern}]}


def summary(text: str | None) -> str:
    """A docstring on one line."""
    return " ".join((text or "").replace("``", "`").split())


@cache
def _notes(model: type[BaseModel]) -> dict[str, str]:
    """The docstrings under a model's fields, inherited ones included."""
    notes = {}
    for base in reversed(model.__mro__[: model.__mro__.index(BaseModel)]):
        (definition,) = ast.parse(inspect.getsource(base)).body
        assert isinstance(definition, ast.ClassDef)
        for field, after in itertools.pairwise(definition.body):
            if isinstance(field, ast.AnnAssign) and isinstance(after, ast.Expr):
                notes[ast.unparse(field.target)] = summary(ast.literal_eval(after.value))
    return notes


class Generator:
    """Describes types, and gathers the models among them in ``definitions``.

    ``shorthands`` describes what may be written in a model's place, if that is not just a field.
    """

    def __init__(self, shorthands: Mapping[type[Model], Schema]) -> None:
        self._shorthands = shorthands
        self.definitions: dict[str, Schema] = {}

    def mapping(self, model: type[BaseModel], *, varied: bool = False) -> Schema:
        """A model in its full form. If ``varied``, a name may stand for any value."""
        fields = {key: field for key, field in model.model_fields.items() if not field.exclude}
        schema = {
            "description": summary(model.__doc__),
            "type": "object",
            "properties": {key: self._field(model, key, varied) for key in fields},
            "additionalProperties": model.model_config.get("extra") == "allow",
        }
        required = [key for key, field in fields.items() if field.is_required()]
        return schema | ({"required": required} if required else {})

    def _field(self, model: type[BaseModel], key: str, varied: bool) -> Schema:
        field = model.model_fields[key]
        schema = self._type(field.annotation, field.metadata, varied)
        if note := _notes(model).get(key):
            schema = {"description": note, **schema}
        if isinstance(field.default, str | int | float):
            schema = {**schema, "default": field.default}
        return schema

    def _reference(self, model: type[Model]) -> Schema:
        name = model.__name__
        if name not in self.definitions:
            self.definitions[name] = {}  # a model may hold itself
            self.definitions[name] = self.mapping(model)
            field = model.shorthand and self._field(model, model.shorthand[0], False)
            if short := self._shorthands.get(model, field):
                full = self.definitions[name]
                self.definitions[name] = {"if": {"type": "object"}, "then": full, "else": short}
        return {"allOf": [{"$ref": f"#/definitions/{name}"}]}  # a bare $ref hides its siblings

    def _type(self, kind: Any, marks: Sequence[Any], varied: bool) -> Schema:
        origin, members = get_origin(kind), get_args(kind)
        if origin is Annotated:
            own = (m.metadata if isinstance(m, FieldInfo) else [m] for m in members[1:])
            return self._type(members[0], [*itertools.chain(*own), *marks], varied)
        if origin in (Union, UnionType):
            return {"anyOf": [self._type(member, marks, varied) for member in members]}
        if kind in _SCALARS:
            name, quoted = _SCALARS[kind]
            pattern = f"^({quoted}|{_NAME})$" if varied else f"^({quoted})$"
            return {"type": [name, "string"], "pattern": pattern, **_stated(marks, _BOUNDS)}
        if kind is NoneType:
            return {"type": "null"}
        schema = self._compound(kind, marks, varied)
        return (
            {"anyOf": [schema, {"type": "string", "pattern": f"^{_NAME}$"}]} if varied else schema
        )

    def _compound(self, kind: Any, marks: Sequence[Any], varied: bool) -> Schema:
        origin, members = get_origin(kind), get_args(kind)
        validators = [mark.func for mark in marks if hasattr(mark, "func")]
        for validator in validators:
            if getattr(validator, "func", None) is names.choose:
                return one_word_of([*validator.keywords["valid"]])
        if origin is Literal:
            return one_word_of(members)
        if origin is tuple:
            item = self._type(members[0], (), varied)
            fixed = dict.fromkeys(_LENGTHS.values(), len(members))
            lengths = _stated(marks, _LENGTHS) if members[-1] is ... else fixed
            schema = {"type": "array", "items": item, **lengths}
            return {"anyOf": [schema, item]} if listed in validators else schema
        if origin is Mapping:
            key, value = (self._type(member, (), varied) for member in members)
            return {"type": "object", "propertyNames": key, "additionalProperties": value}
        if kind is str:  # a validator that runs first may turn a number into text
            converts = any(isinstance(mark, BeforeValidator) for mark in marks)
            return {"type": ["string", "number"] if converts else "string"}
        return {} if kind is Any else self._reference(kind)


def _stated(marks: Sequence[Any], keywords: Mapping[str, str]) -> Schema:
    found = ((keywords[key], getattr(mark, key, None)) for mark in marks for key in keywords)
    return {keyword: value for keyword, value in found if value is not None}
