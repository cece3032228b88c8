"""The JSON Schema of case files, for editors."""

from __future__ import annotations

import json

from parity.case.schema import Case
from parity.documents.json_schema import Generator, Schema, any_case, one_word_of, summary
from parity.environments.specs import EnvironmentSpec
from parity.graph.inputs import PATTERNS
from parity.graph.ops import OPS, Op
from parity.graph.schema import Node, Weight
from parity.graph.values import strategies
from parity.numerics.tolerances import Override


def case_schema() -> str:
    """Draft 7, which editors support best."""
    generator = Generator(
        {
            EnvironmentSpec: {"type": "string"},
            Override: one_word_of(["exact"]),
            Weight: {"type": "array"},
        }
    )
    case, definitions = generator.mapping(Case), generator.definitions
    case["properties"]["description"]["type"] = ["string", "number", "boolean", "null"]
    definitions["Input"]["properties"]["values"]["examples"] = [*strategies("float32"), *PATTERNS]
    node = definitions["Node"]
    node["properties"]["op"] = {"description": "What the node computes."} | one_word_of(sorted(OPS))
    node["oneOf"] = [{"required": ["op"]}, {"required": ["block"]}]
    node["allOf"] = [_attributes(generator, op) for _, op in sorted(OPS.items())]
    schema = {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "A parity case",
        **case,
        "if": {"required": ["model"]},
        "else": {"required": ["inputs", "graph"]},
        "definitions": dict(sorted(definitions.items())),
    }
    return json.dumps(schema, indent=1) + "\n"


def _attributes(generator: Generator, op: type[Op]) -> Schema:
    own = generator.mapping(op, varied=True)
    own["properties"] |= {key: {} for key in Node.model_fields}
    own["properties"]["op"] = {"description": summary(op.__doc__)}
    named = {"properties": {"op": {"pattern": any_case([op.op])}}, "required": ["op"]}
    return {"if": named, "then": own}
