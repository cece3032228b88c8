"""Reading precision from an engine. The reports in data/ are from real engines on an H200."""

from pathlib import Path

import pytest

from parity.checking.precision import weigh
from parity.targets.tensorrt.inspection import read_inspection

DATA = Path(__file__).parents[1] / "support/data"


@pytest.mark.parametrize(
    ("report", "asked", "ratio", "kind", "ran"),
    [
        ("rtx-fp16", "fp16", 0.6, "observed", "fp16"),
        ("rtx-fp16", "fp32", 0.6, "observed", "fp16"),
        ("rtx-fp16", "bf16", 0.1, "observed", "fp16"),
        ("rtx-fp8", "fp8", None, "observed", "fp8"),
        ("rtx-bf16-pool", "bf16", 0.9, "observed", "fp32"),
        ("rtx-fp8-deconv", "fp8", None, "observed", "fp32"),
        ("rtx-tf32", "tf32", 0.7, "inferred", "tf32"),
        ("rtx-tf32", "tf32", 0.0005, "inferred", "fp32"),
        ("rtx-tf32", "tf32", None, "unknown", None),
        ("8.5-int8", "int8", None, "observed", "int8"),
        ("8.5-int8-dynamic", "int8", None, "observed", "int8"),
        ("8.5-int8-copies-only", "int8", None, "observed", "fp32"),
        ("8.5-tf32", "tf32", 0.5, "observed", "tf32"),
    ],
)
def test_real_reports(report, asked, ratio, kind, ran):
    layers = read_inspection((DATA / f"{report}.json").read_text(), "").layers
    found = weigh(asked, layers, {"Conv"}, noise_ratio=ratio, may_use_tf32=report.startswith("rtx"))
    assert (found.kind, found.ran) == (kind, ran)
    assert (found.fallback(asked) is None) == (ran == asked)


@pytest.mark.parametrize("report", ["", "{", '{"Layers": ["a name only"]}'])
@pytest.mark.parametrize(
    ("asked", "ratio", "may_use_tf32", "kind", "ran"),
    [
        ("fp16", 0.7, False, "inferred", "fp16"),
        ("fp16", 0.7, True, "unknown", None),  # tf32 has the same mantissa
        ("fp16", 0.001, False, "inferred", "fp32"),
        ("bf16", 0.7, True, "inferred", "bf16"),
        ("int8", None, False, "unknown", None),
    ],
)
def test_the_error_speaks_where_the_inspector_does_not(
    report, asked, ratio, may_use_tf32, kind, ran
):
    layers = read_inspection(report, "").layers
    found = weigh(asked, layers, {"Conv"}, noise_ratio=ratio, may_use_tf32=may_use_tf32)
    assert (found.kind, found.ran) == (kind, ran)


@pytest.mark.parametrize(("asked", "arithmetic"), [("int8", set()), ("tf32", {"Softmax"})])
def test_not_applicable(asked, arithmetic):
    found = weigh(asked, [], arithmetic, noise_ratio=0.0, may_use_tf32=False)
    assert (found.kind, found.fallback(asked)) == ("not applicable", None)


def test_kernels_are_identified_by_tactics_and_not_by_names():
    def kernels(report):
        return read_inspection(report, "").kernels

    report = (DATA / "8.5-int8.json").read_text()
    renamed, repicked = report.replace("Conv.0", "Conv.7"), report.replace("sm80_", "sm75_")
    assert len({report, renamed, repicked}) == 3
    assert kernels(renamed) == kernels(report) != kernels(repicked)
    opaque = '{"Layers": [{"Name": "subgraph", "LayerType": "Myelin"}]}'
    assert kernels(opaque) != kernels(opaque)
