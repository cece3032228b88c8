"""``parity check``."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Annotated

import typer

from parity.cli.options import (
    ConfigOption,
    EnvOption,
    JsonOption,
    MetricOption,
    Texts,
    VerboseOption,
    discard,
    option,
)
from parity.cli.progress import Progress

_used = partial(option, rich_help_panel="Most used")
_input = partial(option, rich_help_panel="Inputs")
_model = partial(option, rich_help_panel="Model")
_builder = partial(option, rich_help_panel="Builder")
_comparing = partial(option, rich_help_panel="Comparing")
_output = partial(option, rich_help_panel="Output")


def check(
    model: Annotated[Path, typer.Argument(help="A model file, its folder, or FILE.py:FUNCTION.")],
    shape: Annotated[
        Texts,
        _used(
            "NAME=SIZES",
            "An input's shape, such as x=1..8,3,224,224.",
            "--shape",
            "--input-shapes",
            "--shapes",
        ),
    ] = None,
    profile: Annotated[
        Texts, _input("NAME=MIN:OPT:MAX", "The same as three shapes, such as x=1x16:4x16:8x64.")
    ] = None,
    inputs: Annotated[
        Texts,
        _used(
            "[NAME=]PATH",
            "npy, npz, images, a folder or list; Polygraphy's JSON or loader.",
            "--inputs",
            "--load-inputs",
            "--data-loader-script",
        ),
    ] = None,
    image: Annotated[
        Texts, _input("KEY=VALUE", "How images are prepared, such as resize=letterbox.")
    ] = None,
    output: Annotated[Texts, _model("NAME", "Compare only this output.")] = None,
    precision: Annotated[
        Texts, _used("P", "fp32, tf32, fp16, bf16, int8 or fp8. Default: fp32 and fp16.")
    ] = None,
    target: Annotated[
        Texts, _builder("T", "Default: tensorrt, and without a GPU onnxruntime too.")
    ] = None,
    calibration: Annotated[
        str | None, _input("PATH", "For int8 and fp8: arrays or images, or a folder of them.")
    ] = None,
    calibrator: Annotated[
        bool, _builder("", "At int8, try TensorRT's own calibrator too.", "--calibrator")
    ] = False,
    onnx: Annotated[str | None, _model("FILE", "Check this export, not a new one.")] = None,
    engine: Annotated[str | None, _model("FILE", "Check this engine, not a new one.")] = None,
    rename: Annotated[
        Texts, _model("OURS=THEIRS", "A tensor's name in that export or engine.")
    ] = None,
    signature: Annotated[str | None, _model("NAME", "A SavedModel's signature.")] = None,
    opset: Annotated[int | None, _model("N", "The opset to export at. Default: 17, or 18.")] = None,
    workspace: Annotated[
        int | None, _builder("MIB", "The builder's workspace. Default: 4096.")
    ] = None,
    optimization_level: Annotated[int | None, _builder("0-5", "The builder's effort.")] = None,
    flag: Annotated[Texts, _builder("NAME", "A member of tensorrt.BuilderFlag.")] = None,
    plugin: Annotated[Texts, _builder("FILE", "A plugin library to load.")] = None,
    keep_fp32: Annotated[
        Texts, _builder("NODE", "A node, tensor, module or glob to keep in float32.")
    ] = None,
    specialization: Annotated[
        str | None, _builder("lazy|eager|none", "Which of TensorRT-RTX's kernels you deploy.")
    ] = None,
    min_nodes: Annotated[
        int | None, _builder("N", "The least nodes for an engine inside a framework.")
    ] = None,
    exclude: Annotated[Texts, _builder("OP", "An op for the framework to keep to itself.")] = None,
    max_batch: Annotated[
        int | None, _builder("N", "Have the framework build for an implicit batch.")
    ] = None,
    native: Annotated[str | None, _model("cpu|gpu", "Where the framework runs.")] = None,
    rtol: Annotated[float | None, _comparing("X", "Use a plain relative bound.")] = None,
    atol: Annotated[float | None, _comparing("X", "Use a plain absolute bound.")] = None,
    allow_fallback: Annotated[
        bool, _comparing("", "Accept right numbers at another precision.", "--allow-fallback")
    ] = False,
    examples: Annotated[int | None, _input("N", "Random draws, beyond the ranges' ends.")] = None,
    seed: Annotated[int, _input("N", "The seed under which to draw.")] = 0,
    locate: Annotated[bool, _comparing("", "Find the layer behind a mismatch.")] = True,
    env: EnvOption = None,
    config: ConfigOption = None,
    keep: Annotated[Path | None, _output("DIR", "Keep exports, engines and subgraphs.")] = None,
    json: JsonOption = None,
    html: Annotated[Path | None, _output("PATH", "Write the result as one HTML page.")] = None,
    write_case: Annotated[
        Path | None, _output("FILE", "Write a *.parity.yaml file that repeats this check.")
    ] = None,
    verbose: VerboseOption = 0,
    host_code: Annotated[
        bool, _model("", "Let --engine run the code that its file holds.", "--host-code")
    ] = False,
    metric: MetricOption = None,
    min_shapes: Annotated[
        Texts,
        _input(
            "SHAPES",
            "The least shapes, as Polygraphy or trtexec has them.",
            "--trt-min-shapes",
            "--minShapes",
        ),
    ] = None,
    opt_shapes: Annotated[
        Texts, _input("SHAPES", "The usual ones.", "--trt-opt-shapes", "--optShapes")
    ] = None,
    max_shapes: Annotated[
        Texts, _input("SHAPES", "The largest ones.", "--trt-max-shapes", "--maxShapes")
    ] = None,
    save_inputs: Annotated[
        Path | None, _output("FILE", "Write the failing inputs, or the first, as Polygraphy does.")
    ] = None,
    save_outputs: Annotated[Path | None, _output("FILE", "Write the outputs for them.")] = None,
    exporter: Annotated[
        str | None, _model("dynamo|torchscript", "Which of PyTorch's exporters to use.")
    ] = None,
    latency: Annotated[bool, _comparing("", "Time each engine too.", "--latency")] = False,
) -> None:
    """Check a model against TensorRT.

    Options that name things can be repeated.
    """
    given = SimpleNamespace(**locals())
    from parity.checking.checker import Checker
    from parity.cli.model_options import stated_case, stated_settings
    from parity.documents.text import write_text
    from parity.errors import InputError
    from parity.reports.html import page
    from parity.reports.terminal import check_text
    from parity.reproducing.casefile import case_text
    from parity.workflows.check import check_case
    from parity.workflows.saving import Witness

    paths = (json, html, write_case, save_inputs, save_outputs)
    json, html, write_case, save_inputs, save_outputs = (p and p.expanduser() for p in paths)
    for report in (json, html, save_inputs, save_outputs):
        discard(report, model, *(Path(text.rpartition("=")[2]) for text in inputs or ()))
    if write_case and not write_case.name.endswith((".parity.yaml", ".parity.yml")):
        raise InputError(f"pytest collects only files named *.parity.yaml, not {write_case.name}")
    if write_case and write_case.exists():
        raise InputError(f"{write_case} exists, so it is left alone")
    case, passed_over = stated_case(given, write_case and write_case.with_suffix(".inputs"))
    witness = Witness()
    settings = stated_settings(given, watch=witness.watch if save_inputs or save_outputs else None)
    with Progress() as shown, Checker(settings, progress=shown.tell, step=shown.step) as checker:
        checked = check_case(checker, case, str(model), passed_over, shown.tell)
    print(check_text(checked.record, checked.status, checked.notes))
    if json:
        checked.record.save(json)
    if html:
        write_text(html, page(checked.record))
    if write_case:
        write_text(write_case, case_text(checked.for_pytest, write_case.parent))
    witness.save(save_inputs, save_outputs)
    raise typer.Exit(checked.status)
