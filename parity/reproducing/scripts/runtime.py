"""The script for a fault of TensorRT or ONNX Runtime. It holds the ONNX model."""

from __future__ import annotations

import re
import textwrap

import onnx

from parity.checking.build import OnnxBuild
from parity.numerics.onnx.network import Network
from parity.reproducing.allowance import allowed_text
from parity.reproducing.scene import Scene
from parity.reproducing.scripts import tensorrt
from parity.reproducing.scripts.assembly import COMPARE, Script, assemble
from parity.reproducing.scripts.literals import arrays, comment, packed, seeded

_MOST_LINES = 200

_LOAD = """\
with step("load the model"):
    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.disable_quant_qdq", "1")
    session = onnxruntime.InferenceSession(MODEL, options, providers=["CPUExecutionProvider"])
    names = [output.name for output in session.get_outputs()]"""

_INFER = """\
with step("run the model"):
    results = session.run(names, INPUTS)
compare(dict(zip(names, results, strict=True)), EXPECTED)"""

_BUILD = """\
with step("build the engine"):
    plan = build()"""


def runtime_script(scene: Scene) -> Script:
    """For a fault of TensorRT's parser or builder it stops after building, and needs no GPU."""
    build = scene.build
    request, package = build.request, build.target.runtime.package
    network = Network.load(request.onnx)
    graph = _readable(network)
    model = f"MODEL = bytes(unpack(\n{packed(network.model.SerializeToString(), 4)}\n))"
    parts = [f"# The ONNX model; large weights are shown as inputs.\n{comment(graph)}\n{model}"]
    building = scene.fault.stage == "build"
    if package == "onnxruntime":
        module, step = package, "load the model" if building else "run the model"
        parts += [_tensors(scene, build), COMPARE]
        main = [_LOAD, _INFER]
    else:
        module = f"{package.replace('-', '_')} as trt"
        step = "build the engine" if building else "run the engine"
        typed = build.target.needs_types(request.precision)
        rtx = package == "tensorrt-rtx"
        code = tensorrt.build_code(request, typed=typed, rtx=rtx)
        run, execute = tensorrt.run_code(request, rtx=rtx)
        parts += [code] if building else [_tensors(scene, build), code, run, COMPARE]
        running = [tensorrt.OPEN_GPU, _BUILD, execute]
        main = [f'with step("{step}"):\n    build()'] if building else running
    return Script(assemble(scene.title, [module], parts, main), step, (package, "numpy"), graph, "")


def _tensors(scene: Scene, build: OnnxBuild) -> str:
    run, precision = scene.run, scene.item.precision
    want, origin = run.native, "The framework's own result, before the export."
    if build.quantised and not scene.fault.loss:
        want = run.comparator.emulation(build.expected, precision).outputs
        origin = "The result of the quantised graph on the CPU."
    feeds, names = run.comparator.feeds, run.model.export.inputs
    drawn = {key: seeded(feeds[key], scene.draw.seed, name) for name, key in names.items()}
    expected = {scene.labels[name]: value for name, value in scene.judged(want).items()}
    lines = [arrays("INPUTS", feeds, drawn), f"# {origin}", arrays("EXPECTED", expected)]
    return "\n".join([*lines, allowed_text(scene, want)])


def _readable(network: Network) -> str:
    text = onnx.printer.to_text(network.outline())
    lines = re.sub(r"\{[-+.,\w]{120,}\}", "{...}", text).splitlines()
    cut = [line if len(line) < 1500 else textwrap.shorten(line, 1500) for line in lines]
    return "\n".join(cut[:_MOST_LINES] + ["..."] * (len(cut) > _MOST_LINES))
