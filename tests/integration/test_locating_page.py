"""A location on the HTML page, in headless Chromium, and in the terminal."""

import locating_bench as graphs
import planting
import pytest
from test_reports import HOSTILE, browser, show  # noqa: F401

from parity.reports import html
from parity.reports.location import location_lines
from parity.reports.record import Machine, Record


@pytest.fixture
def page_of(check, show, monkeypatch):  # noqa: F811
    with monkeypatch.context() as patch:
        planting.in_engine(patch)
        result = check()

    def open_page(location):
        failure = result.failure.model_copy(update={"location": location})
        shown = result.model_copy(update={"failure": failure})
        return show(html.page(Record.of([shown], Machine.here({}))))

    return open_page


@pytest.fixture
def bench(shared_checker, tmp_path):
    return graphs.Bench(shared_checker.target("onnxruntime"), tmp_path / "build")


def test_a_fault_is_charted_and_its_name_stays_text(page_of, bench, monkeypatch):
    proto, feeds = graphs.residual()
    proto.graph.node[10].name = HOSTILE
    planting.in_engine(monkeypatch, graphs.spoil(HOSTILE))
    found = bench.locate(proto, feeds)
    assert found.layer.name == HOSTILE
    assert "\x1b" not in "".join(location_lines(found))
    page = page_of(found)
    assert "<img src=x" in page.inner_text("#location")
    assert page.locator("#location img").count() == 0
    assert page.locator("#layers g").count() == found.depth
    faulty, sound = (
        page.locator(f"#layers rect.{c}").first.bounding_box() for c in ("over", "plot")
    )
    assert faulty["height"] > 3 * sound["height"]
    assert "measured in one more engine" in page.inner_text("#layers")


def test_an_overflow_is_shown_with_its_mend(page_of, bench, monkeypatch):
    planting.in_engine(monkeypatch, graphs.store_every_tensor)
    page = page_of(bench.locate(*graphs.layer_norm(), "fp16", "convert"))
    assert "--keep-fp32 square,variance,padded,deviation" in page.inner_text("#location")
    assert "from emulation" in page.inner_text("#layers")
    assert "▲" in page.text_content("#layers svg")
