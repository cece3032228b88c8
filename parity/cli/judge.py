"""``parity judge``."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from parity.cli.options import JsonOption, MetricOption, Texts, VerboseOption, discard


def judge(
    model: Annotated[Path, typer.Argument(help="The ONNX model that the engine was built from.")],
    inputs: Annotated[Path, typer.Option(help="The inputs: npz, or Polygraphy's JSON.")],
    outputs: Annotated[
        Path, typer.Option(help="The outputs, and any inner tensors, in the same form.")
    ],
    precision: Annotated[str, typer.Option(help="fp32, tf32, fp16, bf16, int8 or fp8.")],
    rtol: Annotated[float | None, typer.Option(help="Use a plain relative bound.")] = None,
    atol: Annotated[float | None, typer.Option(help="Use a plain absolute bound.")] = None,
    peer: Annotated[str | None, typer.Option(help="Use another project's rule.")] = None,
    ties: Annotated[Texts, typer.Option(help="An argmax or top-k output that may tie.")] = None,
    any_order: Annotated[
        Texts, typer.Option(help="An output in any order; NAME:COLUMN also names its score.")
    ] = None,
    json: JsonOption = None,
    loss: Annotated[
        float | None, typer.Option(help="How far quantisation may move an output, as relative L2.")
    ] = None,
    verbose: VerboseOption = 0,
    metric: MetricOption = None,
) -> None:
    """Say whether outputs produced elsewhere are as close as their precision explains.

    The keys of an npz file are tensor names. Inner tensors among the outputs let it judge block by
    block. A Q/DQ model's loss is measured against the graph without those nodes. It exits with 2 if
    it cannot tell, as for an op that it cannot run, or int8 without Q/DQ nodes.
    """
    from pydantic import ValidationError

    from parity.checking.judge import judge_runs
    from parity.documents.model import first_error
    from parity.numerics.discrete import OutputRule
    from parity.numerics.tolerances import Override
    from parity.reports.blocks import block_lines
    from parity.reports.record import Machine, Record
    from parity.reports.terminal import metrics_lines
    from parity.reports.text import inert
    from parity.workflows.given import given_runs

    discard(json, model, inputs, outputs)
    runs, notes = given_runs(model, inputs, outputs)
    got = runs[0][1]
    rules = {name: OutputRule(ties=True) for name in ties or ()}
    chosen = {"rtol": rtol, "atol": atol, "peer": peer, "loss": loss}
    try:
        for text in any_order or ():
            name, column = (text, None) if text in got or ":" not in text else text.rsplit(":", 1)
            rules[name] = OutputRule.model_validate(
                {"ties": name in (ties or ()), "order": "any", "score": column}
            )
        tolerance = None
        if any(value is not None for value in chosen.values()):
            tolerance = Override.model_validate({**chosen, "reason": "given on the command line"})
    except ValidationError as error:
        raise first_error(error) from None
    result = judge_runs(model, runs, precision, tolerance, rules, metric or ())
    print(
        inert(f"{result.verdict}: {result.message}"),
        *metrics_lines(result),
        *result.scores,
        *map(inert, notes),
        *block_lines(result),
        *["The tolerance is overridden on the command line."] * (tolerance is not None),
        sep="\n",
    )
    if json:
        Record.of([result], Machine.here({})).save(json)
    raise typer.Exit(int(result.failed))
