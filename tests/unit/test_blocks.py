"""Where a graph is cut, and what ``judge`` makes of inner tensors."""

import itertools

import ml_dtypes
import numpy as np
import pytest
from deep_graphs import residual_stream, tensors, unet
from onnx import numpy_helper
from onnx_graphs import interpreter, model, node, normal

import parity
from parity.numerics.onnx.blocks import find_cuts
from parity.numerics.onnx.network import Network
from parity.numerics.onnx.quantise import activations, quantise

DTYPES = {"fp16": np.float16, "bf16": ml_dtypes.bfloat16}


def changed(proto, name, how):
    copy = type(proto).FromString(proto.SerializeToString())
    entry = next(entry for entry in copy.graph.initializer if entry.name == name)
    entry.CopyFrom(numpy_helper.from_array(how(numpy_helper.to_array(entry)).astype("f4"), name))
    return copy


def seven_bits(weights):
    fraction, exponent = np.frexp(weights)
    return np.ldexp(np.round(fraction * 2**7), exponent - 7)


def test_a_residual_stream_is_cut_around_each_product():
    cuts = find_cuts(Network(residual_stream(2)[0]))
    assert cuts == ["norm0", "relu0", "sum0", "norm1", "relu1", "sum1"]


def test_fused_activations_stay_whole_and_a_long_skip_is_cut():
    assert find_cuts(Network(unet()[0])) == ["r1", "pooled", "r2", "c3", "joined"]


def test_a_quantised_graph_is_cut_before_its_quantisers():
    graph = interpreter(unet()[0])
    quantised = quantise(graph, "int8", dict.fromkeys(activations(graph), 4.0))
    assert find_cuts(quantised) == find_cuts(graph.network)


def test_a_shallow_graph_has_no_blocks():
    assert find_cuts(Network(residual_stream(1)[0])) == []


def test_the_squares_of_a_norm_are_never_exposed():
    nodes, last = [], "x"
    for n in range(4):
        nodes += [
            node("MatMul", f"{last} w", f"p{n}"),
            node("Mul", f"p{n} p{n}", f"square{n}"),
            node("ReduceMean", f"square{n}", f"mean{n}", axes=[1]),
            node("Div", f"p{n} mean{n}", last := f"normed{n}"),
        ]
    cuts = find_cuts(Network(model(nodes, {"x": [4, 8]}, last, {"w": normal(8, 8)})))
    assert cuts == ["normed0", "normed1", "normed2"]


@pytest.mark.parametrize("precision", DTYPES)
@pytest.mark.parametrize("graph", [residual_stream, unet])
def test_an_honest_engine_passes_and_says_what_that_is_worth(graph, precision):
    proto, feeds = graph()
    cuts = find_cuts(Network(proto))
    got = tensors(proto, feeds, cuts, DTYPES[precision])
    result = parity.judge(proto, feeds, got, precision=precision)
    assert result.verdict == "pass", result.message
    assert [block.tensor for block in result.blocks.judged] == [*cuts, "y"]
    assert all(block.error < block.allowed < 0.02 for block in result.blocks.judged)


@pytest.mark.parametrize(
    ("precision", "weight", "fault", "block"),
    [
        ("bf16", "up5", lambda w: w * np.where(np.arange(256) == 9, 1.1, 1), "relu5"),
        ("bf16", "up11", lambda w: w * np.where(np.arange(64) == 63, 0.8, 1)[:, None], "relu11"),
        ("bf16", "down8", lambda w: w * 1.02, "sum8"),  # far below the rounding of the sum
        ("fp16", "up2", seven_bits, "relu2"),
    ],
)
def test_a_fault_that_the_outputs_hide_is_named_by_its_block(precision, weight, fault, block):
    proto, feeds = residual_stream()
    cuts = find_cuts(Network(proto))
    got = tensors(changed(proto, weight, fault), feeds, cuts, DTYPES[precision])
    outputs_only = parity.judge(proto, feeds, {"y": got["y"]}, precision=precision)
    assert (outputs_only.verdict, outputs_only.blocks.unseen) == (
        "pass",
        "no inner tensor was given",
    )
    result = parity.judge(proto, feeds, got, precision=precision)
    assert (result.verdict, result.stage) == ("mismatch", "engine")
    assert result.blocks.judged[-1].tensor == result.failure.departure.output == block
    assert "(MatMul)" in result.message


def test_any_tensor_is_a_cut_and_the_first_wrong_one_is_named():
    proto, feeds = residual_stream()
    got = tensors(changed(proto, "up5", np.negative), feeds, ["wide3", "sum7", "sum9"], "f2")
    result = parity.judge(proto, feeds, got, precision="fp16")
    assert [block.tensor for block in result.blocks.judged] == ["wide3", "sum7"]
    assert "the first block that is wrong ends in 'sum7'" in result.message


def test_an_inner_tensor_of_another_shape_or_name_is_told():
    proto, feeds = unet()
    got = tensors(proto, feeds, ["r2"], "f2")
    turned = parity.judge(proto, feeds, got | {"r2": got["r2"][0]}, precision="fp16")
    assert turned.failure.departure.kind == "shape"
    with pytest.raises(parity.InputError, match="unknown output 'r7'"):
        parity.judge(proto, feeds, got | {"r7": got["r2"]}, precision="fp16")


@pytest.mark.parametrize("cores", [1, 4])
@pytest.mark.parametrize(("others_too", "verdict"), [(False, "mismatch"), (True, "pass")])
def test_a_block_has_to_sum_as_well_as_those_like_it(monkeypatch, others_too, verdict, cores):
    """An error that fp16 sums would explain is a fault where the same kernel sums in float32."""
    monkeypatch.setattr("parity.checking.judge.cores", lambda: cores)
    widths = [64] * 4 + [2048] * 5  # two kinds of kernel
    shapes = enumerate(itertools.pairwise(widths))
    weights = {f"w{n}": normal(*shape, seed=n, scale=shape[0] ** -0.5) for n, shape in shapes}
    nodes = [node("MatMul", f"t{n} w{n}", f"t{n + 1}") for n in range(8)]
    proto = wrong = model(nodes, {"t0": [8, 64]}, "t8", weights)
    for name in [*weights][4:] if others_too else ["w6"]:
        wrong = changed(wrong, name, lambda w: w * (1 + normal(*w.shape, seed=9, scale=1.8e-3)))
    feeds = {"t0": normal(8, 64, seed=15)}
    got = tensors(wrong, feeds, [f"t{n}" for n in range(1, 8)], "f2")
    result = parity.judge(proto, feeds, got, precision="fp16")
    assert (result.verdict, result.blocks.judged[-1].tensor) == (
        verdict,
        "t8" if others_too else "t7",
    )
