"""The script for a fault of TensorRT or ONNX Runtime. It holds the ONNX model."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterator

import onnx

from parity.checking.build import OnnxBuild
from parity.numerics.onnx.network import Network
from parity.reproducing.scene import Scene
from parity.reproducing.scripts.allowance import check_text
from parity.reproducing.scripts.assembly import Script, assemble
from parity.reproducing.scripts.literals import arrays, comment, literal, packed, seeded, table
from parity.targets.base import Request
from parity.targets.tensorrt.target import build_arguments

_MOST_LINES = 200

_ON_ONNXRUNTIME = """\
with step("load the model"):
    session = Session(MODEL)
with step("run the model"):
    results = session.run(INPUTS)
check(results, EXPECTED)"""

_IMPORTS = """\
import {} as trt
from parity.targets.tensorrt.building import build
from parity.targets.tensorrt.cuda import device
from parity.targets.tensorrt.running import Executor, widened"""

_OPEN_GPU = """\
try:
    device()
except (OSError, RuntimeError) as error:
    print(f"This needs an NVIDIA GPU: {error}")
    sys.exit(2)"""

_BUILD = """\
with tempfile.NamedTemporaryFile(suffix=".onnx") as file, step("build the engine"):
    file.write(MODEL)
    file.flush()
    plan = build(onnx=file.name, **BUILD)
print(f"The engine has {plan.nbytes} bytes.")"""

# The statements and parameters of the TensorRT modules that no script uses.
_UNUSED = (
    *("folder:", "calibration:", "entropy:", "if calibration", "timings:", "if timings:"),
    *("def dynamic(", "def general(", "def kernels(", "def tensors(", "def describe("),
    *("self.listeners:", "for listener in"),
)


def runtime_script(scene: Scene) -> Script:
    """For a fault of TensorRT's parser or builder it stops after building, and needs no GPU."""
    build = scene.build
    request, package = build.request, build.target.runtime.package
    network = Network.load(request.onnx)
    graph = _readable(network)
    model = f"MODEL = bytes(unpack(\n{packed(network.model.SerializeToString(), 4)}\n))"
    parts = [f"# The ONNX model; large weights are shown as inputs.\n{comment(graph)}\n{model}"]
    building = scene.fault.stage == "build"
    packages: tuple[str, ...] = (package, "numpy")
    if package == "onnxruntime":
        text = assemble(scene.title, "", parts + _data(scene, build), [_ON_ONNXRUNTIME])
        return Script(text, f"{'load' if building else 'run'} the model", packages, graph, "")
    typed, rtx = build.target.needs_types(request.precision), package == "tensorrt-rtx"
    arguments, main = build_arguments(request, typed=typed), [_BUILD]
    omit = [*_UNUSED, *(f"if {name}:" for name in ("dtype", "kept") if not arguments[name])]
    omit += ["if not typed:"] * typed
    omit += ["plugin_nodes:", "if not plugin_nodes:", "_load_own()"] if rtx else ["if RTX:"]
    parts.append(table("BUILD", arguments))
    if not building:
        parts += [f"RTX = {rtx}", *_data(scene, build)]
        main, packages = [_OPEN_GPU, _BUILD, *_runs(request, rtx)], (*packages, "cuda-bindings")
    text = assemble(scene.title, _IMPORTS.format(package.replace("-", "_")), parts, main, omit)
    return Script(text, f"{'build' if building else 'run'} the engine", packages, graph, "")


def _runs(request: Request, rtx: bool) -> Iterator[str]:
    """Statements that run the engine with each kind of kernel that parity judges."""
    chosen = request.builder.specialization
    two_kinds = rtx and any(low != high for low, _, high in request.profile.values())
    for specialise in (True, False) if two_kinds and chosen == "lazy" else (chosen != "none",):
        if two_kinds:
            yield f'print("With the {"specialised" if specialise else "general"} kernels")'
        yield 'with step("run the engine"):'
        yield f"    results = Executor(plan, {specialise=}).run(INPUTS)"
        if request.wide:
            yield f"results = widened(results, {literal(list(request.wide))})"
        yield "check(results, EXPECTED)"


def _data(scene: Scene, build: OnnxBuild) -> list[str]:
    """``INPUTS`` and ``EXPECTED``, and ``check``."""
    run, precision = scene.run, scene.item.precision
    want, origin = run.native, "The framework's own result, before the export."
    if scene.item.case.model:
        origin = "The result of the graph on the CPU."
    if build.quantised and not scene.fault.loss:
        want = run.comparator.emulation(build.expected, precision).outputs
        origin = "The result of the quantised graph on the CPU."
    feeds, names = run.comparator.feeds, run.model.export.inputs
    drawn = {key: seeded(feeds[key], scene.draw.seed, name) for name, key in names.items()}
    expected = {scene.labels[name]: value for name, value in scene.judged(want).items()}
    lines = [arrays("INPUTS", feeds, drawn), f"# {origin}", arrays("EXPECTED", expected)]
    return ["\n".join(lines), check_text(scene, want)]


def _readable(network: Network) -> str:
    text = onnx.printer.to_text(network.outline())
    lines = re.sub(r"\{[-+.,\w]{120,}\}", "{...}", text).splitlines()
    cut = [line if len(line) < 1500 else textwrap.shorten(line, 1500) for line in lines]
    return "\n".join(cut[:_MOST_LINES] + ["..."] * (len(cut) > _MOST_LINES))
