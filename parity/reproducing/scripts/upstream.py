"""The script for a fault of a framework or of its exporter, made from the recorded calls."""

from __future__ import annotations

import pkgutil
import re
from dataclasses import dataclass
from textwrap import indent

from parity.arrays import Tensors
from parity.checking.onnx_reference import on_onnxruntime
from parity.environments.pool import Environment
from parity.environments.worker import WorkerError
from parity.errors import ParityError
from parity.frameworks.lowering import Plan
from parity.graph.weights import Weights, load_weights
from parity.reproducing.scene import Scene
from parity.reproducing.scripts.allowance import check_text
from parity.reproducing.scripts.assembly import Script, assemble
from parity.reproducing.scripts.literals import arrays, quoted, seeded, table, wrapped
from parity.reproducing.scripts.pasting import source_of

_IMPORTS = """\
from onnx.reference import ReferenceEvaluator
from parity.numerics.onnx.network import inferred_shapes"""

_EXPORT = """\
with tempfile.TemporaryDirectory() as folder, step("export the model"):
{}
    exported = onnx.load(folder + "/model.onnx")
with step("check the exported model"):
    print("Natively, the shapes are", [(names[label], y.shape) for label, y in native.items()])
    onnx.checker.check_model(exported)"""

_ON_ONNXRUNTIME = """\
with step("run the exported model"):
    results = Session(exported.SerializeToString()).run(INPUTS)
check({label: results[name] for label, name in names.items()}, native)"""

_ON_REFERENCE = """\
with step("run the exported model"):
    results = ReferenceEvaluator(exported).run([*names.values()], INPUTS)
check(dict(zip(names, results, strict=True)), native)"""

_BY_INFERENCE = """\
with step("infer the exported model's shapes"):
    shapes = inferred_shapes(exported, {name: list(x.shape) for name, x in INPUTS.items()})
for label, y in native.items():
    if (shape := tuple(shapes.get(names[label], y.shape))) != y.shape:
        report(label, {"kind": "shape", "message": f"got {shape}, expected {y.shape}"})"""


@dataclass(frozen=True)
class Listing:
    """Statements that compute ``outputs``, which are expressions, from the variables ``inputs``."""

    inputs: list[str]
    lines: list[str]
    outputs: list[str]
    arrays: Tensors
    """The content of ``WEIGHTS``."""

    def function(self, name: str, *, method: bool = False, keyed: bool = False) -> str:
        """A definition that returns the outputs as a list, or ``keyed`` by their labels."""
        indent, head = 4 * method, f"def {name}({', '.join(['self'] * method + self.inputs)}):"
        labelled = ", ".join(f'"output_{index}": {y}' for index, y in enumerate(self.outputs))
        results = f"{{{labelled}}}" if keyed else f"[{', '.join(self.outputs)}]"
        lines = [*self.lines, f"return {results}"]
        return "\n".join([wrapped(head, indent), *(wrapped(quoted(n), indent + 4) for n in lines)])


@dataclass(frozen=True)
class Code:
    """A framework's part of a script. It may read ``SIGNATURE``, ``INPUTS`` and ``WEIGHTS``."""

    imports: str
    model: str
    run: str
    """Statements that set ``native`` to the results: ``output_0``, ``output_1`` and so on."""
    export: str
    """Statements that write ``model.onnx`` in ``folder``, and map each result to its ``names``."""
    exporter: tuple[str, ...] = ()
    """The packages that ``export`` needs."""
    omit: tuple[str, ...] = ()
    """The starts of statements that need not be pasted."""


def listing_of(
    environment: Environment, plan: Plan, weights: Weights, feeds: Tensors | None = None
) -> Listing:
    """Run the real lowerings, and note their calls. With ``feeds`` Paddle runs them eagerly."""
    function = "parity.frameworks.recording.record:record"
    try:
        worker = environment.worker
        return Listing(
            **worker.call(function, worker=worker.module, plan=plan, weights=weights, feeds=feeds)
        )
    except WorkerError as error:
        raise ParityError(f"the graph cannot be written as framework code: {error}") from None


def upstream_script(scene: Scene) -> Script:
    """It builds the model from the framework's own calls."""
    fault, run, planner, binding = scene.fault, scene.run, scene.planner, scene.draw.binding
    plan, project = planner.plan(binding), scene.framework
    weights = load_weights(planner.profile(binding)[1])
    eager = run.comparator.inputs if fault.stage == "native" and not fault.fatal else None
    listing = listing_of(scene.environment, plan, weights, eager)
    write = pkgutil.resolve_name(str(scene.framework.script))
    code: Code = write(listing, plan, scene.opset)

    names = {f"input_{index}": name for index, name in enumerate(plan["inputs"])}
    feeds = {key: run.comparator.inputs[name] for key, name in names.items()}
    drawn = {key: seeded(feeds[key], scene.draw.seed, name) for key, name in names.items()}
    data = [arrays("INPUTS", feeds, drawn), arrays("WEIGHTS", listing.arrays)]
    signature = table("SIGNATURE", {key: plan["inputs"][name] for key, name in names.items()})
    model = f"{signature}\n\n\n{code.model}"
    parts, main = [model], ['with step("run the model"):', indent(code.run, "    ")]
    packages, step, omit = [project.packages[0], "numpy"], "run the model", code.omit
    if fault.stage == "native":
        exact = run.model.reference(scene.draw, run.comparator.inputs) or {}
        expected = {scene.labels[name]: value for name, value in scene.judged(exact).items()}
        data += ["# Computed in float64, and rounded once.\n" + arrays("EXPECTED", expected)]
        parts.append(check_text(scene, exact))
        main.append("check(native, EXPECTED)")
        omit += ("def save(", "def export(", "def to_onnx(")
    else:
        main.append(_EXPORT.format(indent(code.export, "    ")))
        packages += [*code.exporter, "onnx"]
        step = "check the exported model" if fault.invalid else "export the model"
    if fault.by_formulas:
        main.append(_BY_INFERENCE)
    elif fault.stage == "export" and (fault.mismatch or fault.unrunnable):
        on_runtime = fault.unrunnable or _runs_on_onnxruntime(scene)
        parts.append(check_text(scene, run.native))
        main.append(_ON_ONNXRUNTIME if on_runtime else _ON_REFERENCE)
        packages += ["onnxruntime"] * on_runtime
        step = "run the exported model"
    start = source_of(str(scene.framework.worker))
    variables = re.findall(r"(?m)^os\.environ\.setdefault\(.*?\)", start)
    head = "\n".join([*variables, code.imports, _IMPORTS])
    text = assemble(scene.title, head, ["\n".join(data), *parts], main, omit)
    return Script(text, step, tuple(packages), model, "python")


def _runs_on_onnxruntime(scene: Scene) -> bool:
    """If it does not, the reference evaluator alone has shown the export to be wrong."""
    try:
        on_onnxruntime(scene.run)
    except WorkerError:
        return False
    return True
