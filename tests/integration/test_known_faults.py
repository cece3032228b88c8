import functools
import threading

import numpy as np
import planting
import pytest
import yaml

import parity
from parity.case.conditions import Condition, NodePattern, Situation
from parity.case.known import KnownFault, listed_faults, shipped_faults
from parity.checking.execution import Run
from parity.graph import ops
from parity.plugin.options import suite_folder
from parity.reports.matrix import warnings
from parity.reports.record import Machine, Record

WRONG = {"wrong": "values"}
BRANCHES = {
    "inputs": {"x": {"shape": [2, 3, 6, 5]}},
    "graph": [
        {"op": "conv2d", "filters": 4, "kernel": 3},
        {"op": "tanh", "name": "three"},
        {"op": "conv2d", "filters": 4, "kernel": 2, "inputs": ["x"], "name": "two"},
    ],
    "outputs": ["three", "two"],
}


def flip_kernels(*sizes, axis=-1):
    def flipped(kernel):
        return np.flip(kernel, axis) if kernel.shape[-1] in sizes else kernel

    return lambda model: planting.change_kernels(model, flipped)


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


@pytest.mark.parametrize(("exporter", "verdict"), [(None, "known"), ("torchscript", "mismatch")])
def test_a_condition_sees_the_exporters_default_opset(check, monkeypatch, exporter, verdict):
    planting.in_engine(monkeypatch, planting.scale(1.01))
    known = fault(versions="torch>=2", stage="engine", when={"opset": ">=18"})
    result = check("pytorch-onnxruntime-fp32", known_faults=known, exporter=exporter, examples=0)
    assert result.verdict == verdict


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


@pytest.mark.parametrize("stage", ["engine", ["build", "engine"], ["export", "engine"]])
def test_a_faulty_kernel_says_nothing_of_its_precision(check, monkeypatch, stage):
    planting.allow_every_precision(monkeypatch)
    planting.in_engine(monkeypatch, planting.scale(1.01))
    known = fault(stage=stage, bound={"wrong": "values"})
    result = check("mxnet-onnxruntime-tf32", known_faults=known, examples=0)
    assert (result.verdict, result.evidence) == ("known", None)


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


def test_a_fault_without_a_bound_is_listed_and_excuses_nothing():
    unbounded = {entry.id for entry in listed_faults() if entry.bound is None}
    assert unbounded
    assert unbounded.isdisjoint(entry.id for entry in shipped_faults())
    with pytest.raises(ValueError, match="bound"):
        KnownFault.model_validate(fault(bound=None)[0])


def test_what_paddle2onnx_only_refuses_excuses_no_wrong_value(check):
    graph = [{"op": "conv2d", "filters": 4, "kernel": 3}, {"op": "upsample"}]
    result = check("paddle-onnxruntime-fp32", graph=graph, examples=0)
    assert result.known == ("paddle2onnx-refuses-double-attributes",), result.message
    stray = next(f for f in shipped_faults() if f.id == "paddle2onnx-double-attributes")
    assert not stray.when.may_hold({"upsample", "resize", "softplus"})


def test_a_wrong_formula_needs_a_node():
    with pytest.raises(ValueError, match=r"needs when\.node"):
        KnownFault.model_validate(fault(when={}, bound=WRONG)[0])


@pytest.mark.parametrize(("op", "verdict"), [("Conv", "known"), ("Gemm", "mismatch")])
def test_a_wrong_formula_needs_its_onnx_node_in_the_export(check, monkeypatch, op, verdict):
    planting.in_export(monkeypatch, flip_kernels(3))
    assert check(**BRANCHES, known_faults=fault(bound=WRONG, onnx=op)).verdict == verdict


def test_a_wrong_formula_is_known_in_the_outputs_of_its_node(check, monkeypatch):
    planting.in_export(monkeypatch, flip_kernels(3))
    result = check(**BRANCHES, known_faults=fault(bound=WRONG))
    assert (result.verdict, result.known) == ("known", ("planted",))


@pytest.mark.parametrize("outputs", [["three", "two"], ["two", "three"]])
@pytest.mark.parametrize("bound", [WRONG, {"max_abs": 1000}])
def test_a_known_fault_hides_no_export_fault_in_another_output(check, monkeypatch, outputs, bound):
    planting.in_export(monkeypatch, flip_kernels(2, 3))
    result = check(**BRANCHES | {"outputs": outputs}, known_faults=fault(bound=bound))
    assert (result.verdict, result.stage) == ("mismatch", "export")
    assert result.failure.departure.output == "two"


@pytest.mark.parametrize(("size", "output"), [(3, "three"), (2, "two")])
def test_an_export_with_wrong_values_hides_no_engine_fault(check, monkeypatch, size, output):
    planting.in_export(monkeypatch, flip_kernels(3))
    planting.in_engine(monkeypatch, flip_kernels(size, axis=-2))
    result = check(**BRANCHES, known_faults=fault(bound=WRONG))
    assert (result.verdict, result.stage) == ("mismatch", "engine")
    assert result.failure.departure.output == output


def test_a_known_engine_fault_hides_none_in_another_output(check, monkeypatch):
    planting.in_engine(monkeypatch, flip_kernels(2, 3))
    result = check(**BRANCHES, known_faults=fault(stage="engine", bound=WRONG))
    assert (result.verdict, result.failure.departure.output) == ("mismatch", "two")


def test_a_known_export_fault_may_make_values_too_large_for_fp16(check, monkeypatch):
    planting.allow_every_precision(monkeypatch)
    planting.in_export(monkeypatch, planting.scale(1e6))
    known = fault(bound={"wrong": ["values", "nonfinite"], "limit": 1e39})
    result = check("mxnet-onnxruntime-fp16", known_faults=known)
    assert (result.verdict, result.stage) == ("known", "export"), result.message


def test_a_known_export_fault_hides_no_builder_fault(check, monkeypatch):
    def unknown_op(model):
        model.graph.node[0].op_type = "Unheard"
        return model

    planting.in_export(monkeypatch)
    planting.in_engine(monkeypatch, unknown_op)
    result = check("mxnet-tensorrt-fp32", known_faults=fault(bound=WRONG))
    assert (result.verdict, result.stage) == ("error", "build")


def pooled(framework="mxnet", **changes):
    graph = [{"op": "max_pool", "kernel": 3, "padding": 1, "ceil_mode": True}]
    graph += [{"op": "batch_norm", "fix_gamma": True}]
    case = parity.Case(inputs={"x": {"shape": [1, 2, 6, 5], "values": "ties"}}, graph=graph)
    resolved = case.within(framework).resolve()
    return Situation(framework, "onnxruntime", "fp32", "", {}, resolved, {}, **changes)


@pytest.mark.parametrize(
    ("holding", "failing"),
    [
        ({"opset": ">=17"}, {"opset": "<17"}),
        (
            {"node": {"op": "max_pool", "before": "batch_norm"}},
            {"node": {"op": "batch_norm", "before": "max_pool"}},
        ),
        ({"dynamic": False}, {"dynamic": True}),
        ({"values": "ties"}, {"values": ["signed", "large"]}),
        (
            {"node": ["relu", {"op": "max_pool", "rank": 4}]},
            {"node": {"op": "max_pool", "rank": 2}},
        ),
        *(
            ({"node": {"op": "max_pool", key: yes}}, {"node": {"op": "max_pool", key: no}})
            for key, yes, no in [
                ("dtype", "float32", "int8"),
                ("geometry", "overhang", "unread_cells"),
                ("geometry", "empty_window", "uneven_parts"),
                ("geometry", "overhang", "uneven_padding"),
                ("shared", False, True),
            ]
        ),
    ],
)
def test_a_condition_tells_situations_apart(holding, failing):
    assert Condition(**holding).holds(pooled())
    assert not Condition(**failing).holds(pooled())


def test_patterns_see_an_op_as_its_framework_defines_it():
    fixed = Condition(node={"op": "batch_norm", "has": {"fix_gamma": True}})
    assert (fixed.holds(pooled("mxnet")), fixed.holds(pooled("paddle"))) == (True, False)
    assert Condition(node={"op": "max_pool", "has": {"stride": 3}}).holds(pooled("paddle"))


@pytest.mark.parametrize(("kernels", "verdict"), [([1, 3], "known"), ([1], "fallback")])
def test_a_known_fallback_hides_none_in_another_build(check, monkeypatch, kernels, verdict):
    planting.allow_every_precision(monkeypatch)  # ONNX Runtime then runs tf32 as fp32
    known = fault(
        stage="engine", when={"vary": {"K": kernels}}, bound={"message": "error matches fp32"}
    )
    graph = [{"op": "conv2d", "filters": 4, "kernel": "K"}]
    case = {"vary": {"K": [1, 3]}, "inputs": {"x": {"shape": [2, 16, 6, 5]}}, "graph": graph}
    assert check("mxnet-onnxruntime-tf32", **case, known_faults=known).verdict == verdict


@pytest.mark.parametrize(("limit", "verdict"), [({}, "mismatch"), ({"limit": 1e7}, "known")])
def test_wrong_values_have_a_limit(check, monkeypatch, limit, verdict):
    planting.in_export(monkeypatch, planting.scale(1e6))
    assert check(known_faults=fault(bound=WRONG | limit)).verdict == verdict


def test_an_adopted_failure_is_known_within_its_size_and_its_case(
    check, monkeypatch, command, tmp_path
):
    with monkeypatch.context() as patch:
        planting.in_engine(patch, planting.scale(1.01))
        failed = check(seed=1, inputs=BRANCHES["inputs"])
        Record.of([failed], Machine.here({})).save(tmp_path / "run.json")
        adopted = yaml.safe_load(command("adopt", "run.json").stdout)["known_faults"]
        again = functools.partial(check, seed=1, inputs=BRANCHES["inputs"])
        assert again(known_faults=adopted).verdict == "known"
        elsewhere = [adopted[0] | {"when": adopted[0]["when"] | {"cases": "another"}}]
        assert again(known_faults=elsewhere).verdict == "mismatch"
    planting.in_engine(monkeypatch, planting.scale(1.2))
    assert again(known_faults=adopted).verdict == "mismatch"


def test_a_run_that_passed_has_nothing_to_adopt(check, command, tmp_path):
    Record.of([check()], Machine.here({})).save(tmp_path / "run.json")
    done = command("adopt", "run.json")
    assert (done.returncode, "has no failure" in done.stderr) == (2, True)


RACE = fault(stage="engine", when={}, bound={"race": True})


@pytest.mark.parametrize("spoilt", [{0}, {0, 1, 2, 3}, {1}, {9}])
def test_a_race_is_known_if_the_engine_passes_when_it_runs_again(check, monkeypatch, spoilt):
    planting.in_some_runs(monkeypatch, spoilt)
    result = check(known_faults=RACE)
    assert (result.verdict, result.known, result.examples) == ("known", ("planted",), 9)


def test_other_workers_wait_while_an_engine_that_raced_runs_again(
    check, shared_checker, monkeypatch
):
    planting.in_some_runs(monkeypatch, {0})
    passed, again = [], Run.again

    def watched(run):
        gate = shared_checker.pool.another().gate
        other = threading.Thread(target=lambda: passed.append(gate.wait()))
        other.start()
        other.join(0.3)
        waiting.append((other, other.is_alive()))
        return again(run)

    waiting = []
    monkeypatch.setattr(Run, "again", watched)
    assert check(known_faults=RACE).verdict == "known"
    ((other, waited),) = waiting
    other.join(30)
    assert (waited, len(passed)) == (True, 1)


def test_a_race_that_shows_in_one_run_of_two_is_no_change(check, monkeypatch):
    calm = check(known_faults=RACE, seed=1)
    planting.in_some_runs(monkeypatch, {0})
    raced = check(known_faults=RACE, seed=1)
    assert [calm.verdict, raced.verdict] == ["pass", "known"]
    assert kinds(calm, raced) == kinds(raced, calm) == []


def kinds(old, new):
    runs = (Record.of([result], Machine.here({})) for result in (old, new))
    return [change.kind for change in parity.diff(*runs).changes]


def test_stray_memory_that_shows_in_one_run_of_two_is_no_change(check, monkeypatch):
    stray, steady = (fault(stage="engine", bound=WRONG | limit) for limit in ({"limit": 1e39}, {}))
    calm = [check(known_faults=known, seed=1) for known in (stray, steady)]
    planting.in_engine(monkeypatch, planting.scale(1.5))
    shown = [check(known_faults=known, seed=1) for known in (stray, steady)]
    assert [result.verdict for result in calm + shown] == ["pass", "pass", "known", "known"]
    assert kinds(calm[0], shown[0]) == kinds(shown[0], calm[0]) == []
    assert kinds(calm[1], shown[1]) == ["newly failing"]
    assert kinds(shown[1], calm[1]) == ["newly fixed"]


def test_a_race_hides_no_fault_that_stays(check, monkeypatch):
    planting.in_engine(monkeypatch, planting.scale(1.01))
    steady = check(known_faults=RACE)
    assert (steady.verdict, "planted" in steady.message) == ("mismatch", False)
    assert "runs the same inputs again" not in steady.message
    planting.in_some_runs(monkeypatch, {0})
    assert check(known_faults=RACE).verdict == "mismatch"


def test_a_mismatch_that_comes_and_goes_fails_and_says_so(check, monkeypatch):
    planting.in_some_runs(monkeypatch, {0})
    result = check()
    assert (result.verdict, result.stage) == ("mismatch", "engine")
    assert "gives other results when it runs the same inputs again" in result.message


@pytest.mark.parametrize(("limit", "kinds"), [(10, ["drifted"]), (1e39, [])])
def test_an_export_that_holds_stray_memory_does_not_drift(monkeypatch, limit, kinds):
    known = fault(when={"node": "conv2d"}, bound={"wrong": "values", "limit": limit})
    graph = {"inputs": BRANCHES["inputs"], "graph": BRANCHES["graph"][:2]}
    case = parity.Case(**graph, known_faults=known, frameworks="mxnet", targets="onnxruntime")
    runs = []
    for factor in (1.5, 2):
        with monkeypatch.context() as patch, parity.Checker(parity.Settings(cache=False)) as own:
            planting.in_export(patch, planting.scale(factor))
            runs.append(Record.of(own.check_case(case), Machine.here({})))
    assert [change.kind for change in parity.diff(*runs).changes] == kinds


@pytest.mark.parametrize(
    ("name", "batch", "excused"), [("dense", 26, True), ("dense", 1, False), ("classify", 2, False)]
)
def test_the_first_row_fault_excuses_one_case_only(name, batch, excused):
    (known,) = (own for own in shipped_faults() if own.id == "torch-tensorrt-dense-later-rows")
    case = parity.load_case(suite_folder() / f"ops/{name}.parity.yaml")
    binding, versions = {**case.example, "N": batch}, {"tensorrt-rtx": "1.4.0.76"}
    route = ("pytorch", "torch-tensorrt", "fp16", "", versions, case.resolve(binding), binding)
    now = Situation(*route, "9.0", dynamic=True, case=f"cases/ops/{name}.parity.yaml")
    assert known.triggered(now) == excused
