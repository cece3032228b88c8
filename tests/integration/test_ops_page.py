"""The generated list of ops."""

from pathlib import Path

import op_samples
import pytest
import spatial_samples

import parity
from parity.registry import FRAMEWORKS
from parity.reports.pages import ops_page


@pytest.fixture(scope="module")
def page():
    with parity.Checker() as checker:
        return ops_page(checker)


def test_the_page_is_current(page):
    kept = (Path(__file__).parents[2] / "docs/ops.md").read_text("utf-8")
    assert kept == page, "run: parity ops > docs/ops.md"


@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_the_page_says_yes_only_where_no_sample_is_refused(page, framework):
    rows = [line.strip("| ").split(" | ") for line in page.splitlines() if line.startswith("| `")]
    column = [*FRAMEWORKS].index(framework) - len(FRAMEWORKS)
    limited = {row[0].strip("`") for row in rows if row[column] != "yes"}
    refused = op_samples.UNSUPPORTED[framework] | spatial_samples.UNSUPPORTED[framework]
    refusing = {sample.rpartition("-")[0] for sample in refused}
    assert refusing <= limited
    assert limited.intersection(op_samples.SAMPLES) <= refusing
