"""The script for a fault of a framework or of its exporter."""

from __future__ import annotations

import pkgutil
import re
from textwrap import indent

from parity.checking.onnx_reference import on_onnxruntime
from parity.environments.worker import WorkerError
from parity.graph.weights import load_weights
from parity.reproducing.allowance import check_text
from parity.reproducing.listing import Code, listing_of
from parity.reproducing.scene import Scene
from parity.reproducing.scripts.assembly import Script, assemble
from parity.reproducing.scripts.literals import arrays, seeded, table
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
