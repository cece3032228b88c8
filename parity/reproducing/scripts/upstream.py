"""The script for a fault of a framework or of its exporter."""

from __future__ import annotations

from parity.checking.onnx_reference import on_onnxruntime
from parity.environments.worker import WorkerError
from parity.graph.weights import load_weights
from parity.reproducing.allowance import allowed_text
from parity.reproducing.listing import listing_of
from parity.reproducing.scene import Scene
from parity.reproducing.scripts.assembly import COMPARE, Script, assemble
from parity.reproducing.scripts.frameworks import WRITERS
from parity.reproducing.scripts.literals import arrays, seeded

_NATIVE = """\
with step("run the model"):
    native = {f"output_{index}": y for index, y in enumerate(run_natively())}"""

_EXPORT = """\
with tempfile.TemporaryDirectory() as folder, step("export the model"):
    names = export(f"{folder}/model.onnx")
    exported = onnx.load(f"{folder}/model.onnx")
with step("check the exported model"):
    print("Outputs", names, "natively have shapes", [y.shape for y in native.values()])
    onnx.checker.check_model(exported)"""

_ON_ONNXRUNTIME = """\
with step("run the exported model"):
    data = exported.SerializeToString()
    session = onnxruntime.InferenceSession(data, providers=["CPUExecutionProvider"])
    results = session.run(names, INPUTS)
compare(dict(zip(native, results, strict=True)), native)"""

_ON_REFERENCE = """\
with step("run the exported model"):
    results = onnx.reference.ReferenceEvaluator(exported).run(names, INPUTS)
compare(dict(zip(native, results, strict=True)), native)"""

_INFER = '''\
def specified_shapes(model):
    """The shapes that the ONNX specification gives to the outputs, for these inputs."""
    del model.graph.value_info[:]
    for entry in model.graph.output:
        entry.type.tensor_type.ClearField("shape")
    for entry in model.graph.input:
        for axis, size in enumerate(INPUTS[entry.name].shape if entry.name in INPUTS else ()):
            entry.type.tensor_type.shape.dim[axis].dim_value = size
    outputs = onnx.shape_inference.infer_shapes(model, data_prop=True).graph.output
    return {y.name: tuple(d.dim_value for d in y.type.tensor_type.shape.dim) for y in outputs}'''

_BY_INFERENCE = """\
with step("infer the exported model's shapes"):
    shapes = specified_shapes(exported)
for name, (label, y) in zip(names, native.items(), strict=True):
    if shapes[name] and all(shapes[name]) and shapes[name] != y.shape:
        print(f"MISMATCH in {label}, shape: got {shapes[name]}, expected {y.shape}")
        sys.exit(1)"""


def upstream_script(scene: Scene) -> Script:
    """It builds the model from the framework's own calls."""
    fault, run, planner, binding = scene.fault, scene.run, scene.planner, scene.draw.binding
    plan, project = planner.plan(binding), scene.framework
    weights = load_weights(planner.profile(binding)[1])
    eager = run.comparator.inputs if fault.stage == "native" and not fault.fatal else None
    listing = listing_of(scene.environment, plan, weights, eager)
    code = WRITERS[scene.item.framework](listing, plan, scene.opset)

    names = {f"input_{index}": name for index, name in enumerate(plan["inputs"])}
    feeds = {key: run.comparator.inputs[name] for key, name in names.items()}
    drawn = {key: seeded(feeds[key], scene.draw.seed, name) for key, name in names.items()}
    data = [arrays("INPUTS", feeds, drawn), arrays("WEIGHTS", listing.arrays)]
    parts, main, imports = [code.model, code.run], [_NATIVE], [code.module]
    packages, step = [project.packages[0], "numpy"], "run the model"
    if fault.stage == "native":
        exact = run.model.reference(scene.draw, run.comparator.inputs) or {}
        expected = {scene.labels[name]: value for name, value in scene.judged(exact).items()}
        data += ["# Computed in float64, and rounded once.\n" + arrays("EXPECTED", expected)]
        data.append(allowed_text(scene, exact))
        parts.append(COMPARE)
        main.append("compare(native, EXPECTED)")
    else:
        parts.append(code.export)
        main.append(_EXPORT)
        imports += [*code.exporter, "onnx"]
        packages += [*code.exporter, "onnx"]
        step = "check the exported model" if fault.invalid else "export the model"
    if fault.by_formulas:
        parts.append(_INFER)
        main.append(_BY_INFERENCE)
    elif fault.stage == "export" and (fault.mismatch or fault.unrunnable):
        on_runtime = fault.unrunnable or _runs_on_onnxruntime(scene)
        data.append(allowed_text(scene, run.native))
        parts.append(COMPARE)
        main.append(_ON_ONNXRUNTIME if on_runtime else _ON_REFERENCE)
        imports.append("onnxruntime" if on_runtime else "onnx.reference")
        packages += ["onnxruntime"] * on_runtime
        step = "run the exported model"
    text = assemble(scene.title, imports, ["\n".join(data), *parts], main, code.preamble)
    return Script(text, step, tuple(packages), code.model, "python")


def _runs_on_onnxruntime(scene: Scene) -> bool:
    """If it does not, the reference evaluator alone has shown the export to be wrong."""
    try:
        on_onnxruntime(scene.run)
    except WorkerError:
        return False
    return True
