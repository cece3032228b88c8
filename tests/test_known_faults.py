import planting
import pytest

from parity.checking.known import KnownFault, NodePattern, shipped_faults
from parity.graph import ops
from parity.reports.matrix import warnings
from parity.reports.record import Machine, Record


def fault(**changes):
    fields = {
        "id": "planted",
        "reason": "It was planted.",
        "versions": "mxnet>=1.9,<2",
        "stage": "export",
        "when": {"frameworks": "mxnet", "node": {"op": "conv2d", "has": {"kernel": 3}}},
        "bound": {"max_abs": 0.1},
    }
    return [fields | changes]


def test_a_fault_within_its_bound_is_known_and_every_draw_still_runs(check, monkeypatch):
    planting.in_export(monkeypatch, planting.scale(1.01))
    result = check(known_faults=fault())
    assert (result.verdict, result.stage, result.known) == ("known", "export", ("planted",))
    assert (result.failed, result.examples) == (False, 9)


@pytest.mark.parametrize(
    "changes",
    [
        {"bound": {"max_abs": 1e-4}},
        {"bound": {"message": "differs"}},
        {"stage": "engine"},
        {"versions": "mxnet>=2"},
        {"versions": "tensorflow>=1"},
        {"when": {"frameworks": "paddle"}},
        {"when": {"precisions": "fp16"}},
        {"when": {"node": "max_pool"}},
        {"when": {"node": {"op": "conv2d", "lacks": {"padding": 1}}}},
        {"when": {"vary": {"H": {"min": 4, "max": 12}}}},
    ],
)
def test_a_fault_outside_its_condition_or_bound_fails(check, monkeypatch, changes):
    planting.in_export(monkeypatch, planting.scale(1.01))
    assert check(known_faults=fault(**changes)).verdict == "mismatch"


def test_a_known_export_fault_hides_no_smaller_engine_fault(check, monkeypatch):
    planting.in_export(monkeypatch, planting.scale(1.01))
    planting.in_engine(monkeypatch, planting.scale(1.001))
    result = check(known_faults=fault())
    assert (result.verdict, result.stage) == ("mismatch", "engine")
    assert "beyond the known fault planted" in result.message


@pytest.mark.parametrize(("factor", "verdict"), [(1.0003, "known"), (1.02, "mismatch")])
def test_a_bound_by_precision_holds_the_result_to_that_row(check, monkeypatch, factor, verdict):
    planting.in_engine(monkeypatch, planting.scale(factor))
    result = check(known_faults=fault(stage="engine", bound={"precision": "tf32"}))
    assert result.verdict == verdict
    assert result.tolerance.ceiling.rtol == 1e-4  # the fp32 row is not loosened


def test_a_fault_that_stops_showing_is_reported(check):
    result = check(known_faults=fault())
    assert (result.verdict, result.dormant) == ("pass", ("planted",))
    record = Record.of([result], Machine.here({}))
    assert any("planted did not show" in line for line in warnings(record))


def test_the_real_builder_fault_of_rtx_is_known(check):
    result = check("mxnet-tensorrt-int8")
    if not (result.runtime.package == "tensorrt-rtx" and result.runtime.version.startswith("1.6.")):
        pytest.skip("the fault is in TensorRT-RTX 1.6")
    assert (result.verdict, result.stage) == ("known", "build")
    assert "[TensorRT error]" in result.message


def test_patterns_compare_attributes_through_the_schema():
    op = ops.Conv2d(filters=2, kernel=3, stride=(2, 2))
    assert NodePattern(op="conv2d", has={"stride": 2, "padding": "valid"}).matches(op)
    assert not NodePattern(op="conv2d", has={"stride": 1}).matches(op)


@pytest.mark.parametrize("changes", [{"versions": "mxnet"}, {"bound": {}}, {"reason": " "}])
def test_a_fault_needs_a_range_a_bound_and_a_reason(changes):
    with pytest.raises(ValueError, match=r"range|exactly one|empty"):
        KnownFault.model_validate(fault(**changes)[0])


def test_the_first_shipped_fault_is_held_to_tf32():
    first = shipped_faults()[0]
    assert (first.id, first.bound.precision) == ("rtx-fp32-is-tf32", "tf32")
