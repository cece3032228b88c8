"""``parity conformance``."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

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

_FEW = 20  # tests, for which each refusal is shown too
_SECONDS_EACH = 120.0  # a test is one node, and TensorRT-RTX hangs on one of them


def conformance(
    target: Annotated[
        str, option("T", "A target that takes ONNX. Default: tensorrt.")
    ] = "tensorrt",
    op: Annotated[Texts, option("OP", "Only the tests of this ONNX op.")] = None,
    test: Annotated[Texts, option("NAME", "Only this test.")] = None,
    jobs: Annotated[int | None, option("N", "Processes; by default as many as fit.", min=1)] = None,
    keep: Annotated[Path | None, option("DIR", "Keep each failing model with its tensors.")] = None,
    markdown: Annotated[Path | None, option("PATH", "Write the table as Markdown.")] = None,
    env: EnvOption = None,
    config: ConfigOption = None,
    json: JsonOption = None,
    verbose: VerboseOption = 0,
) -> None:
    """Run ONNX's own tests of single ops on a target: which are right, wrong or refused."""
    from parity.case.settings import Settings, load_config
    from parity.documents.text import write_text
    from parity.reports.conformance import conformance_markdown, conformance_text
    from parity.workflows.conformance import run_conformance, selected

    json, markdown, keep = (path and path.expanduser() for path in (json, markdown, keep))
    discard(json)
    discard(markdown)
    stated = load_config(config).with_environments(env or ())
    if "timeout" not in stated.model_fields_set:
        stated = stated.model_copy(update={"timeout": _SECONDS_EACH})
    settings = Settings(stated, cache=False, keep=keep and keep.absolute())
    with Progress() as shown:
        shown.step("making ONNX's tests")
        tests = selected([w for text in op or () for w in text.split(",")], test or ())
        record = run_conformance(tests, target, settings, jobs, shown.step)
    print(conformance_text(record, reasons=len(tests) <= _FEW))
    if json:
        record.save(json)
    if markdown:
        write_text(markdown, conformance_markdown(record))
    compared = any(result.examples for result in record.results)
    raise typer.Exit(1 if record.failed else 0 if compared else 2)
