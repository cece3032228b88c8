"""Reading precision from an engine. The reports in data/ are from real engines on Hopper."""

import json
from pathlib import Path

import numpy as np
import pytest
from onnx_graphs import parsed

from parity.checking.precision import weigh
from parity.numerics.onnx.network import Network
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


def test_a_larger_shortcut_is_not_taken_for_a_products_operand():
    layers = read_inspection((DATA / "8.5-int8-float-shortcut.json").read_text(), "").layers
    assert [layer.precisions for layer in layers] == [{"int8"}, {"int8"}]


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


@pytest.mark.parametrize(
    ("report", "arithmetic", "passes"),
    [
        ('{"Layers": [{"Name": "x * 1", "LayerType": "Reformat"}]}', "Mul", True),
        ('{"Layers": [{"Name": "x @ w", "LayerType": "Reformat"}]}', "MatMul", False),
        ('{"Layers": [{"Name": "x @ w", "LayerType": "Reformat"}]}', "Einsum", False),
        ('{"Layers": [{"Name": "x * 1", "LayerType": "Myelin"}]}', "Mul", False),
        ("", "Mul", False),
    ],
)
def test_arithmetic_that_the_builder_has_dropped_is_no_fallback(report, arithmetic, passes):
    layers = read_inspection(report, "").layers
    found = weigh("fp16", layers, {arithmetic}, noise_ratio=0.0, may_use_tf32=False)
    assert (found.fallback("fp16") is None) == passes


@pytest.mark.parametrize("body", ["DepthToSpace<blocksize=2>(x)", "GatherND(x, at)"])
def test_rearranging_values_is_no_arithmetic(body):
    text = f"(float[1,4,2,2] x) => (float[?,?,?,?] y) {{ y = {body} }}"
    assert Network(parsed(text, 17, at=np.zeros((1, 1), np.int64))).arithmetic == set()


def test_kernels_are_identified_by_tactics_and_not_by_names():
    def kernels(report):
        return read_inspection(report, "").kernels

    report = (DATA / "8.5-int8.json").read_text()
    renamed, repicked = report.replace("Conv.0", "Conv.7"), report.replace("sm80_", "sm75_")
    assert len({report, renamed, repicked}) == 3
    assert kernels(renamed) == kernels(report) != kernels(repicked)
    opaque = '{"Layers": [{"Name": "subgraph", "LayerType": "Myelin"}]}'
    assert kernels(opaque) != kernels(opaque)


def report_of(kind, tactic, *inputs, output="Half"):
    def tensor(shape, dtype):
        return {"Name": f"t{shape}", "Dimensions": shape, "Format/Datatype": dtype}

    ends = {"Inputs": [tensor(*given) for given in inputs], "Outputs": [tensor([1, 40], output)]}
    return json.dumps({"Layers": [{"Name": "l", "LayerType": kind, "TacticName": tactic, **ends}]})


GEMM = "sm80_xmma_gemm_{}_tn_n_tilesize32x32x64_stage6_warpsize2x2x1_tensor16x8x16"
HEAD, MASK, WIDE = ([4, 40, 64], "Half"), ([1, 1, 40, 40], "Half"), [1, 40, 256]


@pytest.mark.parametrize(
    ("report", "ran"),
    [
        # Two layers of TensorRT 10, with the types and tactics of NVIDIA/TensorRT issue 4397.
        (report_of("gemm", GEMM.format("f16f16_f16f32_f32"), (WIDE, "Half")), "fp16"),
        (report_of("kgen", "_gemm_mha_v2_0x957a2fe283f77dcf", HEAD, HEAD, MASK, HEAD), "fp16"),
        # Variations of them.
        (report_of("gemm", "", ([1], "Float"), (WIDE, "Int8")), "int8"),
        (report_of("gemm", GEMM.format("i8i8_i8i32_f32"), (WIDE, "Half")), "int8"),
        (report_of("kgen", "", (WIDE, "UInt8"), ([1], "Float"), output="Float"), "fp32"),
    ],
)
def test_the_operand_of_a_layer_is_found_in_the_form_of_tensorrt_10(report, ran):
    assert [layer.precisions for layer in read_inspection(report, "").layers] == [{ran}]


def test_a_copy_that_rounds_makes_other_kernels():
    half, full = (report_of("Padding", "", (WIDE, t), output=t) for t in ("Half", "Float"))
    assert read_inspection(half, "").kernels != read_inspection(full, "").kernels
