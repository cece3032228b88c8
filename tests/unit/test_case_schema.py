"""The JSON Schema that editors check case files against."""

import json
import re
from pathlib import Path

import jsonschema
import pytest

from parity import InputError, load_case
from parity.documents.yaml import Document
from parity.graph.ops import OPS

ROOT = Path(__file__).parents[2]
SHIPPED = (ROOT / "parity/case.schema.json").read_text("utf-8")
VALIDATOR = jsonschema.Draft7Validator(json.loads(SHIPPED))

CASE = """\
vary: {N: {min: 1, max: 4}, K: [1, 3]}
inputs:
  x: {shape: [N, 3, 8, 8]}
graph:
  - {op: conv2d, filters: 4, kernel: K, bias: true}
precisions: [fp32, fp16]
"""


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.parity.yaml"


def complaints(path):
    return [error.message for error in VALIDATOR.iter_errors(Document(path).data)]


def test_the_shipped_schema_is_current(command):
    same = command("schema", "case").stdout == SHIPPED
    assert same, "run `parity schema case > parity/case.schema.json`"
    assert json.loads(command("schema").stdout)["title"] != VALIDATOR.schema["title"]


def test_every_op_is_described():
    rules = VALIDATOR.schema["definitions"]["Node"]["allOf"]
    for rule, (_, op) in zip(rules, sorted(OPS.items()), strict=True):
        assert rule["then"]["properties"]["op"]["description"]
        assert set(op.model_fields) < set(rule["then"]["properties"])


def test_it_accepts_every_shipped_case():
    found = {path.name: complaints(path) for path in ROOT.glob("cases/**/*.parity.yaml")}
    assert len(found) > 100
    assert {name: causes for name, causes in found.items() if causes} == {}


def test_it_accepts_every_documented_case(path):
    pages = "".join(p.read_text("utf-8") for p in (ROOT / "README.md", *ROOT.glob("docs/*.md")))
    texts = re.findall(r"```yaml\n(.*?)```", pages, re.S)
    cases = [text for text in texts if re.search(r"^(graph|model):", text, re.M)]
    assert len(cases) > 6
    for text in cases:
        path.write_text(text, "utf-8")
        assert complaints(path) == [], text


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("[fp32, fp16]", "Float16"),
        ("op: conv2d", "op: Conv2D, padding: SAME"),
        ("4, kernel: K", "'4', kernel: [K, 1], padding: [1, 0, 1, 0]"),
        ("true", "'true', weights: {bias: [1, 2, 3, 4]}"),
        ("precisions", "tolerances: {fp32: exact}\nprecisions"),
        ("precisions", "variants: {v: {environments: {tf: {python: 3.11}}}}\nprecisions"),
    ],
)
def test_it_accepts_what_the_loader_accepts(path, old, new):
    path.write_text(CASE.replace(old, new))
    assert load_case(path).graph
    assert complaints(path) == []


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("precisions", "precision"),
        ("fp16", "fp61"),
        ("[fp32, fp16]", "[]"),
        ("conv2d", "conv"),
        ("op: conv2d, ", ""),
        ("filters: 4", "filters: 4, strides: 2"),
        ("filters: 4, ", ""),
        ("filters: 4", "filters: 0"),
        ("filters: 4", "filters: 4.5"),
        ("kernel: K", "kernel: [K, 1, 1]"),
        ("bias: true", "bias: [1]"),
        ("[N, 3, 8, 8]", "8"),
        ("8]}", "8], dtype: float23}"),
        ("min: 1", "minimum: 1"),
        ("inputs:\n  x: {shape: [N, 3, 8, 8]}\n", ""),
        ("precisions", "sweep: some\nprecisions"),
        ("precisions", "tolerances: {fp23: exact}\nprecisions"),
    ],
)
def test_it_rejects_what_the_loader_rejects(path, old, new):
    path.write_text(CASE.replace(old, new))
    with pytest.raises(InputError):
        load_case(path)
    assert complaints(path)
