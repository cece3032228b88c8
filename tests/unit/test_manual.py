"""The manual's reference pages, and the links between its pages."""

import re
from pathlib import Path

import pytest

from parity.case.schema import Case
from parity.case.settings import Config
from parity.documents.json_schema import Generator
from parity.graph.inputs import PATTERNS, Input
from parity.graph.values import strategies
from parity.numerics.tolerances import Override, table
from parity.reports.keys_page import SECTIONS, keys_page

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def prose(page):
    return re.sub(r"(?s)```.*?```", "", page.read_text("utf-8"))


def anchors(page):
    titles = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize("name", ["keys", "commands"])
def test_the_page_is_current(command, name):
    kept = (ROOT / f"docs/{name}.md").read_text("utf-8")
    same = kept == command("reference", name).stdout
    assert same, f"run: parity reference {name} > docs/{name}.md"


def test_each_mapping_that_a_file_can_hold_has_a_section():
    generator = Generator({})
    for model in (Case, Config):
        generator.mapping(model)
    assert {*generator.definitions, "Case", "Config"} == {model.__name__ for model in SECTIONS}


def test_each_key_has_a_meaning():
    bare = re.findall(r"(?m)^\| `(\w+)` .*\|  \|$", keys_page())
    assert bare == []


def test_the_words_that_only_a_docstring_lists_are_complete():
    assert re.findall(r"- ``(\w+)``", Input.__doc__) == [*strategies("float32"), *PATTERNS]
    peers = Generator({}).mapping(Override)["properties"]["peer"]["description"]
    assert set(re.findall(r"`(.+?)`", peers)) == set(table().peers)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_each_link_leads_somewhere(page):
    broken = []
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", prose(page)):
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(f"{path}#{anchor}")
    assert broken == []
