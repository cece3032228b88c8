"""The manual's page of keys, from the docstrings and types of the models that read them."""

from __future__ import annotations

import inspect
import json
from collections.abc import Iterator, Mapping
from fractions import Fraction
from typing import Any

from pydantic.fields import FieldInfo

from parity.case.calibration import Calibration
from parity.case.conditions import Condition, NodePattern
from parity.case.known import Bound, KnownFault, OnnxPattern
from parity.case.model_spec import ModelSpec
from parity.case.schema import Case, Variant
from parity.case.settings import Config
from parity.documents.json_schema import Generator, Schema
from parity.documents.model import Model
from parity.environments.specs import EnvironmentSpec
from parity.graph.inputs import Input, Picture
from parity.graph.schema import Block, Node, Weight, WeightFile
from parity.graph.vary import Vary
from parity.numerics.discrete import OutputRule
from parity.numerics.tasks import TaskMetric
from parity.numerics.tolerances import Bounds, Override
from parity.reports.pages import section
from parity.targets.builder import Builder
from parity.targets.coverage import Expectation

_HEAD = """\
# Keys of cases and settings

`parity reference keys > docs/keys.md` writes this page. [Writing cases](cases.md) has examples.

Files are YAML 1.2 in UTF-8 or UTF-16. Fixed words may be in any letter case, `float16` and `half`
mean `fp16`, and numbers and booleans may be quoted. Paths start at the file's folder, and may have
backslashes.
"""

SECTIONS: Mapping[type[Model], str] = {
    Case: "Case",
    Config: "Settings",
    ModelSpec: "Saved model",
    Input: "Input",
    Picture: "Image",
    Vary: "Variable",
    Node: "Node",
    Block: "Block",
    Weight: "Weight",
    WeightFile: "File of weights",
    Builder: "Builder",
    Calibration: "Calibration",
    OutputRule: "Output rule",
    TaskMetric: "Metric",
    Override: "Tolerance",
    Bounds: "Ceiling",
    Variant: "Variant",
    EnvironmentSpec: "Environment",
    Expectation: "Coverage",
    KnownFault: "Known fault",
    Condition: "Condition",
    NodePattern: "Node pattern",
    Bound: "Bound",
    OnnxPattern: "ONNX pattern",
}
"""Each model that a file can hold, with the title of its section."""

_TITLES = {model.__name__: title for model, title in SECTIONS.items()}


def keys_page() -> str:
    """Markdown with a table for each kind of mapping in a case or in the settings."""
    return "\n".join([_HEAD, *(_section(model, title) for model, title in SECTIONS.items())])


def _section(model: type[Model], title: str) -> str:
    text = inspect.cleandoc(model.__doc__ or "").replace("``", "`")
    if model.shorthand:
        text += f"\n\nThe value of `{model.shorthand[0]}` may stand for the whole mapping."
    described = Generator({}).mapping(model)["properties"]
    # A model's own keys come before those that it inherits.
    declared = (key for base in model.__mro__ for key in inspect.get_annotations(base))
    rows = []
    for key in filter(described.__contains__, dict.fromkeys(declared)):
        schema, values = described[key], ", ".join(dict.fromkeys(_values(described[key])))
        default = _default(model.model_fields[key])
        rows.append((f"`{key}`", default, values, schema.get("description", "")))
    return section(title, ("Key", "Default", "Values", "Meaning"), rows, text)


def _values(schema: Schema) -> Iterator[str]:
    """The fixed words and the range that a key takes, and links to the mappings that it holds."""
    if "$ref" in schema:
        title = _TITLES[schema["$ref"].rpartition("/")[2]]
        yield f"[{title}](#{title.lower().replace(' ', '-')})"
    if {"minimum", "maximum"} <= {*schema}:
        yield f"{schema['minimum']:,} to {schema['maximum']:,}"
    yield from (f"`{word}`" for word in schema.get("enum", ()))
    members = (schema.get("items"), schema.get("additionalProperties"))
    for inner in (*schema.get("anyOf", ()), *schema.get("allOf", ()), *members):
        if isinstance(inner, dict):
            yield from _values(inner)


def _default(field: FieldInfo) -> str:
    value: Any = field.default
    if field.is_required():
        return "required"
    if isinstance(value, tuple) and len(value) == 1:
        (value,) = value
    if isinstance(value, float):
        short = f"{value:g}"
        return short if float(short) == value else str(Fraction(value).limit_denominator())
    if isinstance(value, str):
        return value and f"`{value}`"
    return json.dumps(value) if isinstance(value, int) else ""
