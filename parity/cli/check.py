"""``parity check``."""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

import typer

from parity.cli.options import (
    ConfigOption,
    EnvOption,
    JsonOption,
    Texts,
    VerboseOption,
    discard,
    option,
)
from parity.cli.progress import Progress


def _words(texts: Texts) -> list[str]:
    return [word.strip() for text in texts or () for word in text.split(",")]


def _pairs(texts: Iterable[str], option: str) -> dict[str, str]:
    from parity.errors import InputError
    from parity.models.shapes import named

    pairs = [named(text) for text in texts]
    if len(dict(pairs)) < len(pairs):
        raise InputError(f"{option} is given twice for the same name")
    return dict(pairs)


def check(
    model: Annotated[Path, typer.Argument(help="A model file, its folder, or FILE.py:FUNCTION.")],
    shape: Annotated[
        Texts, option("NAME=SIZES", "An input's shape, such as x=1..8,3,224,224.")
    ] = None,
    profile: Annotated[
        Texts, option("NAME=MIN:OPT:MAX", "The same as three shapes, such as x=1x16:4x16:8x64.")
    ] = None,
    inputs: Annotated[
        Texts,
        option("[NAME=]PATH", "Values: npy, npz or images; a folder of them; a list of images."),
    ] = None,
    image: Annotated[
        Texts, option("KEY=VALUE", "How images are prepared, such as resize=letterbox.")
    ] = None,
    output: Annotated[Texts, option("NAME", "Compare only this output.")] = None,
    precision: Annotated[
        Texts, option("P", "fp32, tf32, fp16, bf16, int8 or fp8. Default: fp32 and fp16.")
    ] = None,
    target: Annotated[
        Texts, option("T", "Default: tensorrt, and without a GPU onnxruntime too.")
    ] = None,
    calibration: Annotated[
        str | None, option("PATH", "For int8 and fp8: npz, or a folder or list of images.")
    ] = None,
    calibrator: Annotated[
        bool, typer.Option("--calibrator", help="At int8, try TensorRT's own calibrator too.")
    ] = False,
    onnx: Annotated[str | None, option("FILE", "Check this export, not a new one.")] = None,
    engine: Annotated[str | None, option("FILE", "Check this engine, not a new one.")] = None,
    rename: Annotated[
        Texts, option("OURS=THEIRS", "A tensor's name in that export or engine.")
    ] = None,
    signature: Annotated[str | None, option("NAME", "A SavedModel's signature.")] = None,
    opset: Annotated[int | None, option("N", "The opset to export at. Default: 17, or 18.")] = None,
    workspace: Annotated[int | None, option("MIB", "The builder's workspace.")] = None,
    optimization_level: Annotated[int | None, option("0-5", "The builder's effort.")] = None,
    flag: Annotated[Texts, option("NAME", "A member of tensorrt.BuilderFlag.")] = None,
    plugin: Annotated[Texts, option("FILE", "A plugin library to load.")] = None,
    keep_fp32: Annotated[
        Texts, option("NODE", "A node, tensor, module or glob to keep in float32.")
    ] = None,
    specialization: Annotated[
        str | None, option("lazy|eager|none", "Which of TensorRT-RTX's kernels you deploy.")
    ] = None,
    min_nodes: Annotated[
        int | None, option("N", "The least nodes for an engine inside a framework.")
    ] = None,
    exclude: Annotated[Texts, option("OP", "An op for the framework to keep to itself.")] = None,
    max_batch: Annotated[
        int | None, option("N", "Have the framework build for an implicit batch.")
    ] = None,
    native: Annotated[str | None, option("cpu|gpu", "Where the framework runs.")] = None,
    rtol: Annotated[float | None, option("X", "Use a plain relative bound.")] = None,
    atol: Annotated[float | None, option("X", "Use a plain absolute bound.")] = None,
    allow_fallback: Annotated[
        bool, typer.Option("--allow-fallback", help="Accept right numbers at another precision.")
    ] = False,
    examples: Annotated[int | None, option("N", "Draws beyond example and corners.")] = None,
    seed: Annotated[int, option("N", "The seed under which to draw.")] = 0,
    locate: Annotated[bool, typer.Option(help="Find the layer behind a mismatch.")] = True,
    env: EnvOption = None,
    config: ConfigOption = None,
    keep: Annotated[Path | None, option("DIR", "Keep exports, engines and subgraphs.")] = None,
    json: JsonOption = None,
    html: Annotated[Path | None, option("PATH", "Write the result as one HTML page.")] = None,
    write_case: Annotated[
        Path | None, option("FILE", "Write a *.parity.yaml file that repeats this check.")
    ] = None,
    verbose: VerboseOption = 0,
    host_code: Annotated[
        bool, typer.Option("--host-code", help="Let --engine run the code that its file holds.")
    ] = False,
    exporter: Annotated[
        str | None, option("dynamo|torchscript", "Which of PyTorch's exporters to use.")
    ] = None,
) -> None:
    """Check a saved model against TensorRT. Options that name things can be repeated."""
    from parity.case.settings import Settings, load_config
    from parity.checking.checker import Checker
    from parity.documents.text import write_text
    from parity.errors import InputError
    from parity.precisions import PRECISIONS
    from parity.reports.html import page
    from parity.reports.terminal import check_text
    from parity.reproducing.casefile import case_text
    from parity.workflows.check import check_case, model_case, shape_fields
    from parity.workflows.data import read_data

    json, html, write_case, keep = (p and p.expanduser() for p in (json, html, write_case, keep))
    discard(json, model)
    discard(html, model)
    if write_case and not write_case.name.endswith((".parity.yaml", ".parity.yml")):
        raise InputError(f"pytest collects only files named *.parity.yaml, not {write_case.name}")
    if write_case and write_case.exists():
        raise InputError(f"{write_case} exists, so it is left alone")
    preprocess = {
        k: v.split(",") if "," in v else v for k, v in _pairs(image or (), "--image").items()
    }
    data = [
        ("", text) if os.path.exists(os.path.expanduser(text)) else _split(text)
        for text in inputs or ()
    ]
    found = read_data(data, preprocess, Path())
    values = found.inputs
    if preprocess and not calibration and not any("image" in entry for entry in values.values()):
        raise InputError("--image says how to prepare images, and none are given")
    given = "given on the command line"
    bounds = _stated(rtol=rtol, atol=atol)
    precisions = _words(precision)
    case = model_case(
        shape_fields(_pairs(shape or (), "--shape"), _pairs(profile or (), "--profile")),
        values,
        model=_stated(
            path=str(model),
            onnx=onnx,
            engine=engine,
            signature=signature,
            rename=_pairs(rename or (), "--rename"),
        ),
        outputs=output,
        precisions=precisions,
        targets=_words(target),
        calibration=calibration and {**preprocess, "data": str(Path(calibration).expanduser())},
        builder=_stated(
            workspace=workspace,
            optimization_level=optimization_level,
            flags=_words(flag),
            plugins=plugin,
            keep_fp32=keep_fp32,
            specialization=specialization,
            host_code=host_code or None,
            min_nodes=min_nodes,
            exclude=_words(exclude),
            max_batch=max_batch,
        ),
        opset=opset,
        exporter=exporter,
        native=native,
        variants={"calibrator": {"calibrator": True}} if calibrator else None,
        tolerances=bounds and {p: bounds | {"reason": given} for p in precisions or PRECISIONS},
        allow_fallback=dict.fromkeys(precisions or PRECISIONS, given) if allow_fallback else None,
        examples=examples,
    )
    stated = load_config(config).with_environments(env or ())
    settings = Settings(stated, seed=seed, locate=locate, keep=keep and keep.absolute())
    with Progress() as shown, Checker(settings, progress=shown.tell, step=shown.step) as checker:
        checked = check_case(checker, case, str(model), found.passed_over, shown.tell)
    print(check_text(checked.record, checked.status, checked.notes))
    if json:
        checked.record.save(json)
    if html:
        write_text(html, page(checked.record))
    if write_case:
        write_text(write_case, case_text(checked.case, write_case.parent))
    raise typer.Exit(checked.status)


def _split(text: str) -> tuple[str, str]:
    name, equals, path = text.partition("=")
    return (name, path) if equals else ("", text)


def _stated(**fields: Any) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if value or value == 0}
