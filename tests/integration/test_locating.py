"""Real engines are given a fault in one layer, or a precision that is too narrow for a few."""

import math
from contextlib import closing
from pathlib import Path

import locating_bench as graphs
import numpy as np
import onnx
import planting
import pytest
from locating_bench import Bench, spoil
from onnx_graphs import interpreter, model, node, normal, run

import parity
from parity.checking import build as build_module
from parity.checking.items import Item
from parity.checking.locating import probes
from parity.checking.locating.bisection import bisect, gallop
from parity.numerics.onnx import quantise
from parity.numerics.onnx.cutting import Cutter
from parity.numerics.onnx.interpreter import Interpreter
from parity.numerics.onnx.layerwise import Narrowing
from parity.numerics.onnx.network import Network, node_name
from parity.numerics.onnx.typed import retype
from parity.numerics.tolerances import Override
from parity.reports.location import location_lines
from parity.sampling.draws import Draw
from parity.sampling.planner import Planner
from parity.targets.builder import Builder

RESNET = Path(__file__).parents[2] / "cases/models/resnet18_v2.parity.yaml"
TARGETS = ["onnxruntime", pytest.param("tensorrt", marks=pytest.mark.gpu)]
on_both = pytest.mark.parametrize("bench", TARGETS, indirect=True)


@pytest.fixture
def bench(request, shared_checker, tmp_path):
    name = getattr(request, "param", "onnxruntime")
    found = Bench(shared_checker.target(name), tmp_path / "build")
    found.on_gpu = name == "tensorrt"
    return found


def text(location):
    return "\n".join(location_lines(location))


@on_both
def test_a_fault_in_resnet_is_located_in_logarithmic_builds(bench, shared_checker, monkeypatch):
    item = Item("resnet", parity.load_case(RESNET), "mxnet", "onnxruntime", "fp32")
    draw = Draw({})
    subject = shared_checker.source(item).model(Planner(item, shared_checker.settings), draw)
    network, feeds = subject.interpreter.network, subject.export.feeds(subject.feeds(draw))
    culprit = [node_name(n) for n in network.model.graph.node if n.op_type == "Conv"][6]
    planting.in_engine(monkeypatch, spoil(culprit))
    found = bench.locate(network.model, feeds, "fp16" if bench.on_gpu else "fp32")
    assert found.layer.name == culprit, text(found)
    assert [layer.name for layer in found.subgraph.layers] == [culprit]
    assert found.depth > 60
    assert found.builds <= math.ceil(math.log2(found.depth)) + 2
    assert not found.incomplete


@on_both
def test_an_overflow_in_a_layer_norm_is_named_and_mended(bench, monkeypatch):
    if not bench.on_gpu:
        planting.in_engine(monkeypatch, graphs.store_every_tensor)
    proto, feeds = graphs.layer_norm()
    found = bench.locate(proto, feeds, "fp16", "convert")
    assert found.summary == "fp16 overflows at 'square' (Pow)."
    assert found.mend.keep_fp32 == ("square", "variance", "padded", "deviation")
    assert found.mend.confirmed, text(found)
    assert found.builds == 1
    assert "masked" not in {overflow.layer.name for overflow in found.overflows}
    assert "--keep-fp32 square,variance,padded,deviation" in text(found)
    assert found.chart.source == "emulation"
    assert bench.passes(proto, feeds, "fp16", builder=Builder(keep_fp32=found.mend.keep_fp32))


@on_both
def test_a_lone_layer_is_cut_out_with_its_real_inputs(bench, monkeypatch):
    proto, feeds = graphs.residual(blocks=3)
    precision = "fp16" if bench.on_gpu else "fp32"
    planting.in_engine(monkeypatch, spoil("conv1b"))
    found = bench.locate(proto, feeds, precision)
    assert (found.layer.name, found.layer.position, found.depth) == ("conv1b", 7, 14), text(found)
    assert (found.subgraph.size, found.subgraph.vanishes_when_exposed) == (1, None)
    assert "fusion" not in text(found)
    part, inputs = bench.saved()
    onnx.checker.check_model(part, full_check=True)
    real = interpreter(proto).run(feeds, watch=["relu1"])["relu1"]
    assert list(inputs) == ["relu1"]
    np.testing.assert_array_equal(inputs["relu1"], real)
    assert not list(bench.folder.glob("probe*"))
    assert sum("(build " in step for step in bench.steps) == found.builds
    before, at = (found.chart.points[position - 1] for position in (6, 7))
    assert before.error < 4 * before.rounding
    assert at.error == pytest.approx(0.5, abs=0.01)
    assert not bench.passes(part, inputs, precision)


@pytest.mark.parametrize("precision", ["fp32", "fp16", "int8"])
@pytest.mark.parametrize("culprit", ["conv0a", "add2", "conv5b", "flat", "y"])
def test_any_layer_is_found_at_any_precision(bench, monkeypatch, culprit, precision):
    proto, feeds = graphs.residual()
    planting.in_engine(monkeypatch, spoil(culprit))
    found = bench.locate(proto, feeds, precision, samples=lambda: [feeds])
    assert (found.layer.name, found.subgraph.size, found.incomplete) == (culprit, 1, ())
    assert found.builds <= math.ceil(math.log2(found.depth)) + 3
    assert not {"Shape", "Gather"} & {layer.op_type for layer in bench.saved()[0].graph.node}


def test_a_fault_that_needs_two_layers_fused_is_called_so(bench, monkeypatch):
    planting.in_engine(monkeypatch, spoil("conv3a", when=graphs.is_fused))
    found = bench.locate(*graphs.residual())
    assert [layer.name for layer in found.subgraph.layers] == ["conv3a", "relu3"]
    assert found.subgraph.vanishes_when_exposed
    assert "fusion fault" in text(found)


def test_a_fault_of_two_layers_that_survives_exposure_is_no_fusion_fault(bench, monkeypatch):
    def follows_conv(graph, layer):
        return any(layer.input[0] in other.output for other in graph.node)

    planting.in_engine(monkeypatch, spoil("relu3", when=follows_conv))
    found = bench.locate(*graphs.residual())
    assert (found.subgraph.size, found.subgraph.vanishes_when_exposed) == (2, False)
    assert "fusion" not in text(found)


def test_a_fault_of_dynamic_engines_keeps_the_profile(bench, monkeypatch):
    def dynamic(graph, layer):
        return bool(graph.input[0].type.tensor_type.shape.dim[0].dim_param)

    planting.in_engine(monkeypatch, spoil("conv2b", when=dynamic))
    profile = {"x": tuple((n, 16, 8, 8) for n in (1, 2, 4))}
    found = bench.locate(*graphs.residual(), profile=profile)
    assert (found.layer.name, found.subgraph.static) == ("conv2b", False)
    assert list(bench.saved()[1]) == ["x"]
    assert "profile" in text(found)


def test_a_fault_of_the_conversion_is_located_too(bench, monkeypatch):
    retyped = build_module.retype
    damage = spoil("conv2a")
    monkeypatch.setattr(build_module, "retype", lambda *a: Network(damage(retyped(*a).model)))
    found = bench.locate(*graphs.residual(), "fp16", "convert")
    assert (found.layer.name, found.mend) == ("conv2a", None)


@pytest.mark.parametrize("bench", ["tensorrt"], indirect=True)
@pytest.mark.parametrize("static", [False, True])
def test_tensorrt_builds_a_part_that_has_shape_arithmetic(bench, static):
    proto, feeds = graphs.residual(blocks=1)
    part = Cutter(interpreter(proto), feeds).cut(range(4 * static, 5), static=static)
    assert part.graph.network.outputs == ["flat"]
    with closing(bench.build(part.graph.network.model, part.feeds, "fp16")) as build:
        assert build.engine
        assert (bench.folder / "model.engine").stat().st_size


@pytest.mark.parametrize("precision", ["fp16", "int8"])
def test_a_graph_that_is_converted_already_is_cut_as_it_is(bench, monkeypatch, precision):
    proto, feeds = graphs.residual(blocks=3)
    converted = bench.build(proto, feeds, precision, samples=lambda: [feeds]).converted
    planting.in_engine(monkeypatch, spoil("conv1b"))
    found = bench.locate(converted.network.model, feeds, precision)
    assert (found.layer.name, found.subgraph.size, found.incomplete) == ("conv1b", 1, ())


def test_a_mask_that_overflows_is_not_taken_for_the_fault(bench, monkeypatch):
    planting.in_engine(monkeypatch, lambda m: graphs.store_every_tensor(spoil("y")(m)))
    found = bench.locate(*graphs.layer_norm(scale=1), "fp16")
    assert (found.layer.name, found.subgraph.size) == ("y", 1)


def test_probes_that_do_not_build_leave_a_range_and_the_cause(bench, monkeypatch):
    def only_whole_graphs(proto):
        if proto.graph.output[-1].name != "y" or proto.graph.input[0].name != "x":
            proto.graph.node[0].op_type = "Unheard"
        return spoil("conv3a")(proto)

    planting.in_engine(monkeypatch, only_whole_graphs)
    found = bench.locate(*graphs.residual())
    assert found.layer is None
    assert "layers 1 to 26" in found.summary
    assert "Unheard" in found.incomplete[0]
    assert "The search is incomplete" in text(found)
    assert not list(bench.folder.glob("probe*"))


def test_the_cap_on_builds_holds_and_is_told(bench, monkeypatch):
    monkeypatch.setattr(probes, "most_builds", lambda depth: 4)
    planting.in_engine(monkeypatch, spoil("conv1a"))
    found = bench.locate(*graphs.residual())
    assert found.builds <= 4
    assert found.layer is None
    assert "the cap of 4 builds was reached" in found.incomplete


def test_a_fault_that_no_new_engine_has_is_not_pinned_on_a_layer(bench, monkeypatch):
    planting.in_engine(monkeypatch, spoil("conv3a"), only_in="build")
    found = bench.locate(*graphs.residual())
    assert (found.layer, found.subgraph) == (None, None)
    assert "not located" in found.summary
    assert not (bench.folder / "fault").exists()


def test_a_limit_below_rounding_is_not_pinned_on_a_layer(bench, monkeypatch):
    planting.in_engine(monkeypatch, spoil("y", 1 + 2**-22))  # a few steps of float32
    tight = {"fp32": Override(rtol=1e-9, atol=1e-12, reason="None is met.")}
    found = bench.locate(*graphs.residual(), overrides=(tight,))
    assert (found.layer, found.builds) == (None, 0)
    assert "No layer is at fault" in found.summary


def test_a_mend_that_an_engine_does_not_bear_out_says_so(bench, monkeypatch):
    planting.in_engine(monkeypatch, lambda m: graphs.store_every_tensor(spoil("scaled")(m)))
    found = bench.locate(*graphs.layer_norm(), "fp16", "convert")
    assert not found.mend.confirmed
    assert "no engine confirmed it" in text(found)
    assert "still fails" in text(found)


def test_keeping_every_layer_in_fp32_is_not_suggested(bench, monkeypatch):
    planting.in_engine(monkeypatch, graphs.store_every_tensor)
    proto = model([node("Mul", "x x", "square"), node("Relu", "square", "y")], {"x": [8]})
    found = bench.locate(proto, {"x": normal(8, scale=1000)}, "fp16", "convert")
    assert (found.overflows[0].tensor, found.mend, found.builds) == ("square", None, 0)
    assert "No small set" in text(found)


def outlier_mlp():
    """One unit of the second layer is huge and unused, so int8 rounds all others to nothing."""
    weights = {f"w{n}": normal(32, 32, seed=n, scale=0.2) for n in range(5)}
    for weight in weights.values():
        weight[1::2] = 0  # without VNNI, ONNX Runtime's sum of two neighbouring products saturates
    weights["w1"][:, 0] *= 300
    weights["w2"][0] = 0
    names = ["x", "h0", "h1", "h2", "h3", "y"]
    nodes = [node("MatMul", f"{names[n]} w{n}", names[n + 1], name=f"dense{n}") for n in range(5)]
    return model(nodes, {"x": [64, 32]}, "y", weights), {"x": normal(64, 32, seed=9)}


def test_the_layer_that_int8_ruins_is_named_and_mended(bench):
    proto, feeds = outlier_mlp()
    found = bench.locate(proto, feeds, "int8", "convert", samples=lambda: [feeds])
    assert found.noisiest[0].layer.name == "dense2"
    assert (found.mend.keep_fp32, found.mend.confirmed) == (("dense2",), True), text(found)


@pytest.mark.parametrize("precision", ["fp16", "bf16", "int8", "fp8"])
def test_the_layerwise_emulation_is_that_of_the_converted_graph(precision):
    proto, feeds = outlier_mlp()
    source, keep = interpreter(proto), ["dense2"]
    ranges = {
        n: float(abs(v).max())
        for n, v in source.run(feeds, watch=quantise.activations(source)).items()
    }
    got = Narrowing(source, precision, ranges).run(feeds, keep)["y"]
    if precision in ("int8", "fp8"):
        want = Interpreter(quantise.quantise(source, precision, ranges, keep)).run(feeds)["y"]
    else:  # the interpreter rounds at casts alone, so it is told to after each narrow node
        narrow = onnx.helper.tensor_dtype_to_np_dtype(10 if precision == "fp16" else 16)

        def stored(layer, operands, compute):
            typed = layer.output[0].endswith(precision)
            return [r.astype(narrow).astype("f4") if typed else r for r in compute(operands)]

        want = Interpreter(retype(source, precision, keep)).run(feeds, stored)["y"]
    lost = np.linalg.norm(want - source.run(feeds)["y"])
    assert np.linalg.norm(got - want) < lost / 20


def test_a_cut_exposes_a_skip_connection():
    proto, feeds = graphs.residual()
    part = Cutter(interpreter(proto), feeds).cut(range(6), static=False)
    got = run(part.graph.network.model, part.feeds)
    assert list(got) == ["add0", "relu1"]
    want = interpreter(proto).run(feeds, watch=got)
    np.testing.assert_allclose(got["relu1"], want["relu1"], atol=1e-5)


@pytest.mark.parametrize("change", [1, 2, 37, 99, 100])
def test_searches_find_a_change_and_step_around_what_cannot_be_told(change):
    assert bisect(0, 100, lambda n: None if n == 50 else n >= change) == (change - 1, change)
    assert gallop(100, lambda n: None if n == 8 else n >= change) == change
    assert gallop(change - 1, lambda n: n >= change) is None


def test_a_check_records_the_location_and_keeps_its_verdict(monkeypatch):
    planting.in_engine(monkeypatch)
    conv = {"op": "conv2d", "filters": 4, "kernel": 3, "name": "flipped"}
    graph = [{"op": "relu"}, conv, {"op": "relu"}]
    case = parity.Case(inputs={"x": {"shape": [1, 2, 6, 6]}}, graph=graph)
    with parity.Checker(parity.Settings(parity.load_config(), locate=True)) as checker:
        result = checker.check(Item("case", case, "mxnet", "onnxruntime", "fp32"))
    assert (result.verdict, result.stage) == ("mismatch", "engine")
    assert result.failure.location.layer.op == "Conv"
    assert type(result).model_validate_json(result.model_dump_json()) == result
