"""Loading cases: what is accepted, and how each mistake is refused."""

import re
from pathlib import Path

import numpy as np
import pytest

import parity
from parity import Block, Case, Input, InputError, Node, Vary, load_case, ops
from parity.graph import vary
from parity.graph.reference import reference
from parity.graph.weights import load_weights

STRIDED = """\
description: A strided convolution, bias, ReLU and max pooling.
layout: NHWC
vary:                                  # drawn by Hypothesis; `example` always runs
  N: {min: 1, max: 100, example: 100}
  H: {min: 3, max: 48, example: 24}
  W: {min: 3, max: 48, example: 24}
inputs:
  x: {shape: [N, H, W, 2]}
graph:
  - {op: conv2d, filters: 6, kernel: 1, stride: 2, padding: same}
  - {op: bias_add}
  - {op: relu}
  - {op: max_pool, kernel: 2, stride: 2}
"""

BRANCHED = """\
inputs:
  x: {shape: [1, 3, 32, 32]}
graph:
  - {op: conv2d, filters: 6, kernel: 3}
  - {op: batch_norm, epsilon: 1e-5}
  - {op: relu, name: left}
  - {op: conv2d, filters: 6, kernel: 3, inputs: [x], name: right}
  - {op: add, inputs: [left, right]}
precisions: [fp32, fp16]
"""

BLOCKS = """\
vary: {K: [1, 3, 5]}
inputs:
  x: {shape: [2, 4, 6, 5]}
  gate: {shape: [1, 4, 1, 1]}
blocks:
  residual:
    inputs: [x, by]
    params: {kernel: null, alpha: 0.2}
    graph:
      - {op: conv2d, filters: 4, kernel: kernel, padding: same, name: conv}
      - {op: leaky_relu, alpha: alpha, name: active}
      - {op: multiply, inputs: [active, by], name: gated}
      - {op: add, inputs: [gated, x]}
graph:
  - {block: residual, kernel: K, repeat: 2, inputs: [x, gate], name: body}
  - {op: global_avg_pool, name: pooled}
outputs: [pooled, body]
"""


@pytest.fixture
def load(tmp_path):
    def write_and_load(text, encoding="utf-8"):
        (tmp_path / "a.parity.yaml").write_bytes(text.encode(encoding))
        return load_case(tmp_path / "a.parity.yaml")

    return write_and_load


def outline(case, binding=None):
    graph = case.resolve(binding)
    steps = [(step.node.label, step.node.inputs, dict(step.op)) for step in graph.steps]
    return steps, graph.tensors, graph.outputs, case.layout, case.precisions


def test_a_chain_with_varied_sizes(load):
    case = load(STRIDED)
    assert case.resolve().tensors["max_pool_3"].shape == (100, 6, 6, 6)
    assert case.resolve({"N": 1, "H": 3, "W": 48}).tensors["max_pool_3"].shape == (1, 1, 12, 6)
    assert len(vary.corners(case.vary)) == 8


def test_a_branch_and_the_defaults(load):
    case = load(BRANCHED)
    graph = case.resolve()
    assert (case.layout, case.format, case.frameworks) == ("NCHW", 1, None)
    assert case.precisions == ("fp32", "fp16")
    assert graph.steps[1].op.epsilon == 1e-5
    assert [step.node.inputs for step in graph.steps[2:]] == [
        ("batch_norm_1",),
        ("x",),
        ("left", "right"),
    ]
    assert graph.outputs == ("add_4",)
    assert graph.tensors["add_4"].shape == (1, 6, 30, 30)


def test_python_gives_the_same_graph(load):
    size = Vary(min=3, max=48, example=24)
    typed = Case(
        layout="NHWC",
        vary={"N": Vary(min=1, max=100, example=100), "H": size, "W": size},
        inputs={"x": Input(shape=("N", "H", "W", 2))},
        graph=(
            ops.Conv2d(filters=6, kernel=1, stride=2, padding="same"),
            ops.BiasAdd(),
            ops.Relu(),
            ops.MaxPool(kernel=2),
        ),
    )
    assert outline(typed) == outline(load(STRIDED))


def test_a_typed_pool_strides_by_its_varied_kernel():
    pool = Node.of(ops.MaxPool(kernel=2), varied={"kernel": "K"})
    case = Case(
        vary={"K": Vary(choices=(2, 3))}, inputs={"x": Input(shape=(1, 1, 9, 9))}, graph=(pool,)
    )
    assert case.resolve({"K": 3}).steps[0].op.stride == (3, 3)


def test_blocks_repeat_with_their_own_weights(load):
    graph = load(BLOCKS).resolve({"K": 5})
    weights = load_weights(graph)
    wiring = {step.node.name: step.node.inputs for step in graph.steps}
    assert wiring["body.1.conv"] == ("body.0",)
    assert wiring["body.1.gated"] == ("body.1.active", "gate")
    assert wiring["body"] == ("body.1.gated", "body.0")
    assert graph.steps[1].op.alpha == 0.2
    assert weights["body.0.conv"]["weight"].shape == (4, 4, 5, 5)
    assert not np.array_equal(weights["body.0.conv"]["weight"], weights["body.1.conv"]["weight"])
    assert list(reference(graph, weights, graph.feeds(0))) == ["pooled", "body"]


def test_the_hash_follows_everything_but_the_words(load):
    usual = load(STRIDED).content_hash
    assert load("# note\n" + STRIDED.replace("A strided", "One")).content_hash == usual
    assert load(STRIDED.replace("filters: 6", "filters: 7")).content_hash != usual
    assert load(STRIDED + "seed: 1").content_hash != usual


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_encodings_and_line_ends(load, encoding, newline):
    assert outline(load(STRIDED.replace("\n", newline), encoding)) == outline(load(STRIDED))
    with pytest.raises(InputError, match=r"yaml:12: "):
        load(STRIDED.replace("relu}", "relo}").replace("\n", newline), encoding)


@pytest.mark.parametrize(
    ("text", "old", "new"),
    [
        (BRANCHED, "fp16", "FP16"),
        (BRANCHED, "[fp32, fp16]", "[float32, half]"),
        (BRANCHED, "1e-5", "'0.00001'"),
        (BRANCHED, "op: conv2d", "op: Conv2D"),
        (BRANCHED, "kernel: 3", "kernel: ['3', 3], padding: VALID"),
        (BRANCHED, "32]", "'32']"),
        (BRANCHED, "[x]", "x"),
        (BRANCHED, "inputs:\n", "---\nformat: '1'\ninputs:\n"),
        (STRIDED, "same", "SAME"),
        (STRIDED, "NHWC", "nhwc"),
        (STRIDED, "100", '"100"'),
        (STRIDED, "{min: 1, max: 100, example: 100}", "['100', '1']"),
        (STRIDED, "W: {min: 3, max: 48,", "W: {<<: {min: 3, max: 48},"),
    ],
    ids=lambda value: value if len(value) < 40 else "",
)
def test_spellings(load, text, old, new):
    assert old in text
    assert outline(load(text.replace(old, new))) == outline(load(text))


@pytest.mark.parametrize(
    ("text", "old", "new", "line", "cause"),
    [
        (STRIDED, "layout", "layuot", 2, "unknown key 'layuot'; did you mean 'layout'?"),
        (STRIDED, "NHWC", "NHCW", 2, "unknown layout 'NHCW'; did you mean"),
        (STRIDED, "op: relu", "op: rleu", 12, "unknown op 'rleu'; did you mean 'relu'?"),
        (STRIDED, "filters", "filter", 10, "did you mean 'filters'?"),
        (STRIDED, "filters: 6, ", "", 10, "'filters' is required"),
        (STRIDED, "filters: 6", "filters: 0", 10, "greater than 0"),
        (STRIDED, "filters: 6", "filters: true", 10, "should be a number"),
        (STRIDED, "filters: 6", "filters: F", 10, "unknown variable 'F'"),
        (STRIDED, "kernel: 1", "kernel: [1, 1, 1]", 10, "one number or [height, width]"),
        (STRIDED, "same", "sane", 10, "did you mean 'same'?"),
        (STRIDED, "[N, H,", "[N, h,", 8, "did you mean 'H'?"),
        (STRIDED, "[N, H,", "[-1, H,", 8, "a positive integer or a name from vary"),
        (STRIDED, "[N, H,", "[1, H,", 4, "nothing uses the variable 'N'"),
        (STRIDED, "2]}", "2], dtype: float23}", 8, "did you mean 'float32'?"),
        (STRIDED, "2]}", "2], dtype: int8}", 10, "needs float32 inputs, not int8"),
        (STRIDED, "2]}", "2], uniform: [1, 1]}", 8, "the range is empty"),
        (STRIDED, "2]}", "2], scale: 1e39}", 8, "so that float32 holds it"),
        (STRIDED, "2]}", "2], image: cat.png}", 8, "1 or 3 channels"),
        (
            STRIDED,
            "H: {min: 3",
            "H: {min: 1",
            13,
            "does not fit the padded input of 1x2 (with N=1, H=1",
        ),
        (STRIDED, "H: {min: 3", "H: {min: 49", 5, "min 49 is above max 48"),
        (STRIDED, "example: 100", "example: 101", 4, "not a possible value"),
        (STRIDED, "100, example: 100", "2000000000, example: 1.5", 4, "not a possible value"),
        (STRIDED, "1, max: 100, example: 100", f"-{10**30}, max: 1", 4, "the limit"),
        (STRIDED, "max: 100,", "max: 1000000,", 8, "above the limit of 268,435,456 values"),
        (STRIDED, "  W:", "  H:", 6, "duplicate key 'H', first on line 5"),
        (STRIDED, "  x:", "\tx:", 8, "indent with spaces, not tabs"),
        (STRIDED, "description: ", "description:\xa0", 2, "non-breaking space"),
        (STRIDED, "layout: NHWC", "layout: !!python/name:os.getcwd ''", 2, "is not allowed"),
        (STRIDED, "layout: NHWC", "layout: &a [*a]", 2, "contains itself"),
        (STRIDED, "layout: NHWC", "format: 2\nnew_key: 1", 2, "reads format 1, not 2"),
        (STRIDED, "{op: relu}", "relu", 12, "should be a mapping"),
        (STRIDED, "{op: relu}", "{op: relu, repeat: 1000000000}", 12, "more than 2000 nodes"),
        (STRIDED, STRIDED, "", 1, "a case is a mapping"),
        (BRANCHED, "[left, right]", "[left, rigth]", 8, "did you mean 'right'?"),
        (BRANCHED, "[left, right]", "[left]", 8, "add takes 2 input(s), but has 1"),
        (BRANCHED, "[left, right]", "[left, left]", 7, "nothing reads 'right'"),
        (BRANCHED, "name: left", "name: left, inputs: right", 6, "not computed yet"),
        (BRANCHED, "name: right", "name: left", 7, "already in use"),
        (BRANCHED, "name: left", "name: a/b", 6, "no valid name"),
        (BRANCHED, "3, inputs", "5, inputs", 8, "do not broadcast"),
        (BRANCHED, "fp16]", "fp61]", 9, "unknown precision 'fp61'"),
        (BRANCHED, "[fp32, fp16]", "[]", 9, "at least 1 item"),
        (BRANCHED, "fp16]", "fp16]\nframeworks: padle", 10, "did you mean 'paddle'?"),
        (BRANCHED, "fp16]", "fp16]\nchecks: [reloud]", 10, "did you mean 'reload'?"),
        (BRANCHED, "fp16]", "fp16]\ntolerances: {fp16: {atol: 1}}", 10, "needs a reason"),
        (BRANCHED, "fp16]", "fp16]\nallow_fallback: {fp16: ''}", 10, "should not be empty"),
        (BRANCHED, "fp16]", "fp16]\ncompare: {add: {top_k: 1}}", 10, "did you mean 'add_4'?"),
        (BRANCHED, "fp16]", "fp16]\ncompare: {add_4: {ties: true}}", 10, "ties needs"),
        (
            BRANCHED,
            "precisions: [fp32, fp16]",
            "  - op: argmax\ncompare: {argmax_5: {top_1: 0}}",
            10,
            "top_1 needs",
        ),
        (BLOCKS, "block: residual", "block: residul", 15, "did you mean 'residual'?"),
        (BLOCKS, "kernel: K", "kernal: K", 15, "did you mean 'kernel'?"),
        (BLOCKS, "kernel: K, ", "", 15, "needs the parameter 'kernel'"),
        (BLOCKS, "[x, gate]", "[x]", 15, "takes 2 input(s), but has 1"),
        (BLOCKS, "[x, gate]", "[x, x]", 4, "no node reads the input 'gate'"),
        (BLOCKS, "[active, by]", "[active, gate]", 12, "unknown tensor 'gate'"),
        (BLOCKS, "op: add", "block: residual", 13, "residual -> residual"),
        (BLOCKS, "[pooled, body]", "[pooled, bodi]", 17, "did you mean 'body'?"),
        (BLOCKS, "[pooled, body]", "[pooled, pooled]", 17, "listed twice"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 40 else "",
)
def test_a_mistake_is_refused_with_its_line(load, text, old, new, line, cause):
    with pytest.raises(InputError, match=rf"a\.parity\.yaml:{line}: .*{re.escape(cause)}"):
        load(text.replace(old, new))


ALIASES = "a0: &a0 [1]\n" + "".join(
    f"a{i + 1}: &a{i + 1} [*a{i}, *a{i}, *a{i}]\n" for i in range(20)
)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("#" * 300_000, "larger than the limit"),
        ("[" * 600 + "]" * 600, "nested deeper"),
        (ALIASES, "more than 100,000 values"),
        ("description: café", "not UTF-8"),
        ("description: \x01", "not valid YAML"),
    ],
    ids=["size", "depth", "aliases", "encoding", "control character"],
)
def test_limits(load, text, cause):
    with pytest.raises(InputError, match=cause):
        load(text, "latin-1")


def test_nested_blocks_cannot_expand_without_bound():
    blocks = {f"b{i}": Block(graph=[Node(block=f"b{i + 1}")]) for i in range(20)}
    case = Case(inputs={"x": Input(shape=(1,))}, blocks=blocks, graph=[Node(block="b0")])
    with pytest.raises(InputError, match="deeper than 16"):
        case.verify()


ROOT = Path(__file__).parents[2]


def documented(language):
    return re.findall(
        rf"```{language}\n(.*?)```", (ROOT / "docs/cases.md").read_text("utf-8"), re.S
    )


@pytest.mark.parametrize("text", documented("yaml"), ids=lambda text: text.split("\n")[0][13:])
def test_the_documented_cases_run(load, tmp_path, text):
    (tmp_path / "images").symlink_to(ROOT / "cases/images")
    np.savez(tmp_path / "weights.npz", kernel=np.ones((3, 3, 3, 4)))
    case = load(text)
    graph = case.resolve()
    outputs = reference(graph, load_weights(graph), graph.feeds(0))
    assert all(np.isfinite(value).all() for value in outputs.values())
    assert case.calibration.samples(graph)


def test_the_documented_python_case_is_the_first_case_file(load):
    names = {}
    exec(documented("python")[0], names)
    assert outline(names["case_residual"]) == outline(load(documented("yaml")[0]))


def test_every_op_and_field_is_documented():
    page = "".join(
        (ROOT / "docs" / name).read_text("utf-8") for name in ("cases.md", "keys.md", "ops.md")
    )
    models = [Case, Input, Vary, Node, Block, parity.Picture, parity.Weight, parity.WeightFile]
    models += [parity.Calibration, parity.OutputRule, parity.Variant, *ops.OPS.values()]
    names = {*ops.OPS, *(field for model in models for field in model.model_fields)}
    assert {name for name in names if f"`{name}`" not in page} == {"dialect"}  # not for files


def test_a_changed_copy_of_a_case_computes_its_own_graph():
    case = parity.Case(inputs={"x": {"shape": [2]}}, graph=[{"op": "relu"}])
    same = parity.Case(**dict(case))
    assert case.resolve().outputs == same.resolve().outputs == ("relu_0",)
    assert case == same
    changed = case.model_copy(update={"graph": (parity.Node(op="tanh"),)})
    assert changed.resolve().outputs == ("tanh_0",)
    assert changed.content_hash != case.content_hash
