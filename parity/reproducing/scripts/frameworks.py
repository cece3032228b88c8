"""For each framework, the code that holds a listing, runs it and exports it.

Each defines ``run_natively()``, which gives a list of arrays, and ``export(path)``, which gives the
ONNX graph's name for each of them. They do what the framework's ``Model`` does.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from parity.frameworks.lowering import DEFAULT_OPSET, Plan
from parity.reproducing.listing import Listing
from parity.reproducing.scripts.literals import literal, quoted, wrapped


@dataclass(frozen=True)
class Code:
    """One model in one framework."""

    module: str
    exporter: tuple[str, ...]
    """The modules that ``export`` needs."""
    preamble: str
    model: str
    run: str
    export: str


def _function(head: str, listing: Listing, indent: int = 0) -> str:
    lines = [*listing.lines, f"return [{', '.join(listing.outputs)}]"]
    return "\n".join([wrapped(head, indent), *(wrapped(quoted(n), indent + 4) for n in lines)])


def _specs(factory: str, plan: Plan) -> str:
    rows = (
        f'    {factory}({entry["shape"]}, "{entry["dtype"]}", "input_{index}"),\n'
        for index, entry in enumerate(plan["inputs"].values())
    )
    return f"SIGNATURE = [\n{''.join(rows)}]"


def _tensorflow(listing: Listing, plan: Plan, opset: int | None) -> Code:
    model = _function(f"def model({', '.join(listing.inputs)}):", listing)
    run = """\
@tf.function(input_signature=SIGNATURE, autograph=False)
def function(*inputs):
    return {f"output_{index}": y for index, y in enumerate(model(*inputs))}


def run_natively():
    with tf.device("/CPU:0"):
        results = function(*INPUTS.values())
    return [np.asarray(results[f"output_{index}"]) for index in range(len(results))]"""
    if any(n["op"] == "conv2d" and n["attributes"]["groups"] > 1 for n in plan["nodes"]):
        option = '    tf.config.optimizer.set_experimental_options({{"remapping": {}}})'
        unfused = f"{option.format(False)}  # no fused groups\n    with tf.device"
        run = run.replace("    with tf.device", unfused)
        run = run.replace("    return [np", f"{option.format(None)}\n    return [np")
    opset = opset or DEFAULT_OPSET
    export = f"""\
def export(path):
    tf2onnx.convert.from_function(function, SIGNATURE, opset={opset}, output_path=path)
    return [f"output_{{index}}" for index in range({len(listing.outputs)})]"""
    preamble = (
        'os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")\n'
        'os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")'
    )
    model = f"{_specs('tf.TensorSpec', plan)}\n\n\n{model}"
    return Code("tensorflow as tf", ("tf2onnx",), preamble, model, run, export)


def _mxnet(listing: Listing, plan: Plan, opset: int | None) -> Code:
    heads = [
        f'mx.sym.cast({head}, dtype="bool")' if plan["dtypes"][name] == "bool" else head
        for name, head in zip(plan["outputs"], listing.outputs, strict=False)
    ]
    listing = replace(listing, outputs=heads)
    model = _function(f"def model({', '.join(listing.inputs)}):", listing)
    run = """\
def symbol_and_parameters():
    with mx.name.NameManager():
        symbol = mx.sym.Group(model(*map(mx.sym.var, INPUTS)))
    return symbol, {name: mx.nd.array(w, dtype=w.dtype) for name, w in WEIGHTS.items()}


def run_natively():
    symbol, arrays = symbol_and_parameters()
    arrays.update({name: mx.nd.array(x, dtype=x.dtype) for name, x in INPUTS.items()})
    arguments = {name: arrays[name] for name in symbol.list_arguments()}
    states = {name: arrays[name] for name in symbol.list_auxiliary_states()}
    executor = symbol.bind(mx.cpu(), arguments, aux_states=states, grad_req="null")
    return [y.asnumpy() for y in executor.forward(is_train=False)]"""
    entries = {f"input_{index}": entry for index, entry in enumerate(plan["inputs"].values())}

    def table(key: str) -> str:
        shapes = {name: tuple(entry[key]) for name, entry in entries.items()}
        return wrapped(f"{key}s = {literal(shapes)}", 4)

    dynamic = any(None in entry["shape"] for entry in entries.values())
    opened = (
        "        dynamic=True,\n        dynamic_input_shapes=[shapes[name] for name in names],\n"
    )
    tables = "\n".join(map(table, ("example", "shape") if dynamic else ("example",)))
    export = f"""\
def export(path):
    symbol, parameters = symbol_and_parameters()
    names = [name for name in symbol.list_inputs() if name in INPUTS]
{tables}
    mx.onnx.export_model(
        symbol,
        parameters,
        [examples[name] for name in names],
        [INPUTS[name].dtype for name in names],
        path,
{opened * dynamic}    )
    return [re.sub(r"_output(\\d?)$", r"\\1", name) for name in symbol.list_outputs()]"""
    preamble = 'os.environ.setdefault("MXNET_ENGINE_TYPE", "NaiveEngine")'
    return Code("mxnet as mx", (), preamble, model, run, export)


def _paddle(listing: Listing, plan: Plan, opset: int | None) -> Code:
    forward = _function(f"def forward(self, {', '.join(listing.inputs)}):", listing, 4)
    start = f"""\
    def __init__(self):
        super().__init__()
{wrapped(f"names = {literal(listing.parameters)}", 8)}
        for name in names:
            self.add_parameter(name, self.create_parameter(WEIGHTS[name].shape))
            getattr(self, name).set_value(WEIGHTS[name])

"""
    model = f"class Model(paddle.nn.Layer):\n{start * bool(listing.parameters)}{forward}"
    run = """\
def run_natively():
    paddle.set_device("cpu")
    model = Model()
    model.eval()
    with paddle.no_grad():
        return [y.numpy() for y in model(*map(paddle.to_tensor, INPUTS.values()))]"""
    export = f"""\
{_specs("paddle.static.InputSpec", plan)}


def export(path):
    model = Model()
    model.eval()
    paddle.jit.save(paddle.jit.to_static(model, input_spec=SIGNATURE, full_graph=True), path)
    paddle2onnx.export(
        f"{{path}}.json" if os.path.exists(f"{{path}}.json") else f"{{path}}.pdmodel",
        f"{{path}}.pdiparams" if os.path.exists(f"{{path}}.pdiparams") else "",
        path,
        opset_version={opset or DEFAULT_OPSET},
        auto_upgrade_opset={opset is None},
        optimize_tool="None",
    )
    return [output.name for output in onnx.load(path).graph.output]"""
    return Code("paddle", ("paddle2onnx",), "", model, run, export)


WRITERS: Mapping[str, Callable[[Listing, Plan, int | None], Code]] = {
    "tensorflow": _tensorflow,
    "mxnet": _mxnet,
    "paddle": _paddle,
}
