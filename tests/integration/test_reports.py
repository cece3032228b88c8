"""The terminal, Markdown and HTML views. The page is tested in headless Chromium."""

import shutil
import time
from datetime import timedelta

import planting
import pytest
from markdown_it import MarkdownIt
from playwright.sync_api import sync_playwright

import parity
from parity.reports import html, markdown, terminal
from parity.reports.record import Machine, Record

HOSTILE = (
    '</script><img src=x onerror="window.ran=1"> **bold** [link](x) @someone | ```\n'
    "# heading \x1b[31mred\x07 <!-- $verdict"
)


@pytest.fixture
def runs(check, monkeypatch):
    """A run that passes, and one in which the engine has a wrong kernel."""
    good = check(seed=0, description=HOSTILE)
    planting.in_engine(monkeypatch)
    bad = check(seed=0, description=HOSTILE)
    replay = {"failure": bad.failure.model_copy(update={"replay": "pytest 'a b'"})}
    bad = bad.model_copy(update=replay | {"message": f"{bad.message}\n{HOSTILE}"})
    other = good.model_copy(update={"case": "other", "framework": "paddle"})
    return [
        Record.of([item.model_copy(update={"case": HOSTILE}), other], Machine.here({"a": {"b": v}}))
        for item, v in ((good, "1"), (bad, HOSTILE))
    ]


@pytest.fixture(scope="module")
def browser():
    path = next(
        filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
    )
    if path is None:
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def show(browser, tmp_path):
    troubles = []

    def open_page(text, **options):
        (tmp_path / "page.html").write_text(text, encoding="utf-8")
        page = browser.new_context(offline=True, **options).new_page()
        page.on("pageerror", troubles.append)
        page.on("console", lambda message: troubles.append(message.text))
        page.on("request", lambda r: r.url.endswith("page.html") or troubles.append(r.url))
        page.goto((tmp_path / "page.html").as_uri())
        return page

    yield open_page
    assert troubles == []


def test_the_terminal_gets_no_escapes(runs):
    for text in (terminal.run_text(runs[1]), terminal.diff_text(parity.diff(*runs))):
        assert "\\x1b[31mred\\x07" in text
        assert "\x1b" not in text


def test_markdown_keeps_text_inert(runs):
    for text in (markdown.run_markdown(runs[1]), markdown.diff_markdown(parity.diff(*runs))):
        rendered = MarkdownIt().render(text)
        assert "**bold** [link](x)" in rendered
        for markup in ("<img", "<strong", "<a ", "<h1", "</script", "\x1b", "<!--"):
            assert markup not in rendered


def many(runs, count):
    samples = [result for run in runs for result in run.results]
    return Record.of(
        [
            samples[n % 4].model_copy(update={"case": f"case{n // 4}", "variant": "abcd"[n % 4]})
            for n in range(count)
        ],
        runs[0].environment,
    )


def test_markdown_fits_in_a_comment(runs):
    large = many(runs, 2000)
    for text in (markdown.run_markdown(large), markdown.diff_markdown(parity.diff(large, runs[0]))):
        assert 500 < len(text) < 65_536
        assert text.startswith("## parity: ")


def test_the_page_leads_with_the_verdict_and_explains_the_failure(runs, show):
    page = show(html.page(runs[1]))
    assert page.inner_text("h1") == "✗ Failed: 1 pass, 1 mismatch"
    assert page.locator(".chain .bad").inner_text() == "✗ engine: blamed"
    assert page.locator(".chain .good").count() == 4
    assert page.locator("[aria-label='error histogram'] rect.plot").count() == 20
    assert page.locator("[aria-label='error heat map'] rect.over").count() > 4
    assert page.inner_text("#replay") == "pytest 'a b'"
    assert page.locator("#matrix button").all_inner_texts() == ["✗", "✓"]  # not by colour alone
    page.locator("#matrix button").nth(1).click()
    assert page.inner_text("#detail h2") == "other::paddle-onnxruntime-fp32"


def test_a_page_on_which_nothing_was_compared_has_no_tick(runs, show):
    built = runs[0].results[0].model_copy(update={"verdict": "built", "examples": 0})
    page = show(html.page(Record.of([built], runs[0].environment)))
    assert page.inner_text("h1.warn") == "! Nothing was compared: 1 built"


def test_filters(runs, show):
    page = show(html.page(runs[1]))
    page.select_option("[name=verdict]", "failing")
    assert page.locator("#matrix button").all_inner_texts() == ["✗"]
    page.fill("[name=case]", "other")
    assert "No result matches" in page.inner_text("#matrix")


def test_a_failure_that_both_runs_have_is_not_marked_as_a_difference(runs, show):
    pages = (show(html.page(runs[1], diff=parity.diff(old, runs[1]))) for old in runs)
    assert [page.locator("#matrix .changed, #legend .changed").count() for page in pages] == [2, 0]


def test_the_page_shows_text_as_text(runs, show):
    later = runs[1].model_copy(update={"created": runs[1].created + timedelta(1)})
    page = show(html.page(later, diff=parity.diff(*runs), history=[runs[0], later]))
    assert page.inner_text("h1") == "✗ Regression: 1 newly failing, 1 unchanged"
    for section in ("#changes", "#matrix", "#detail", "#trend"):
        assert '</script><img src=x onerror="window.ran=1">' in page.inner_text(section)
    assert "\\x1b[31m" in page.inner_text("#detail")
    assert (page.locator("img").count(), page.evaluate("window.ran")) == (0, None)
    assert page.locator("#trend svg").count() == 2
    assert page.locator("#trend text.over").count() == 1


def test_light_and_dark(runs, show):
    pages = [show(html.page(runs[0]), color_scheme=scheme) for scheme in ("light", "dark")]
    colours = [page.evaluate("getComputedStyle(document.body).backgroundColor") for page in pages]
    assert colours == ["rgb(255, 255, 255)", "rgb(20, 23, 28)"]


def test_ten_thousand_results_draw_one_page_of_rows(runs, show):
    text = html.page(many(runs, 10_000))
    started = time.monotonic()
    page = show(text)
    assert page.locator("#matrix tbody tr").count() == 100
    page.fill("[name=case]", "case2499")
    assert page.locator("#matrix button").count() == 4
    print(f"{len(text) / 1e6:.1f} MB; opened and filtered in {time.monotonic() - started:.2f} s")


def test_a_folder_of_runs_gives_a_trend(runs, command, tmp_path, show):
    for day, run in enumerate(runs):
        dated = run.model_copy(update={"created": run.created + timedelta(day)})
        dated.save(tmp_path / f"runs/{9 - day}.json")
    assert command("report", "runs", "--html", "trend.html").returncode == 0
    page = show((tmp_path / "trend.html").read_text(encoding="utf-8"))
    assert "Failed" in page.inner_text("h1")  # the latest by date, not by name
    assert "2 runs" in page.inner_text("#trend")
