"""``parity fuzz``."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Any

import typer

from parity.cli.suite import JsonOption

_Texts = list[str] | None


def _option(metavar: str, text: str, **more: Any) -> Any:
    return typer.Option(metavar=metavar, help=text, show_default=False, **more)


def fuzz(
    framework: Annotated[_Texts, _option("NAME", "Only this framework.")] = None,
    target: Annotated[_Texts, _option("NAME", "Only onnxruntime, or only tensorrt.")] = None,
    precision: Annotated[_Texts, _option("NAME", "Only this precision.")] = None,
    op: Annotated[_Texts, _option("NAME", "Only graphs that hold this op.")] = None,
    seconds: Annotated[float, typer.Option(help="The time to spend.")] = 60,
    seed: Annotated[int | None, _option("K", "The seed; by default a new one.", min=0)] = None,
    corpus: Annotated[Path, typer.Option(help="The folder for findings.")] = Path(".parity/fuzz"),
    jobs: Annotated[int | None, _option("N", "Processes; by default one for each core.")] = None,
    nonfinite: Annotated[bool, typer.Option("--nonfinite", help="Also feed NaN and inf.")] = False,
    known_faults: Annotated[bool, typer.Option(help="Whether known faults are excused.")] = True,
    env: Annotated[_Texts, _option("ROLE=ENV", "A preset, interpreter path or pins.")] = None,
    config: Annotated[Path | None, _option("PATH", "Settings; by default parity.yaml.")] = None,
    json: JsonOption = None,
) -> None:
    """Check random graphs, and write a small reproducer for each distinct fault."""
    import secrets
    import sys
    import time

    from pydantic import ValidationError

    from parity.checking.case import Routes
    from parity.checking.settings import Settings, load_config
    from parity.documents.model import first_error
    from parity.errors import ParityError
    from parity.fuzzing.campaign import fuzz
    from parity.fuzzing.summary import campaign_text
    from parity.reports.text import inert

    try:
        chosen = {"frameworks": framework, "targets": target, "precisions": precision}
        selection = Routes.model_validate(chosen)
    except ValidationError as error:
        raise first_error(error) from None
    settings = Settings(
        load_config(config).with_environments(env or ()),
        selection,
        seed=secrets.randbelow(10**6) if seed is None else seed,
        known_faults=known_faults,
    )
    started = time.monotonic()

    def say(line: str) -> None:
        print(f"[{time.monotonic() - started:4.0f} s] {inert(line)}", file=sys.stderr, flush=True)

    campaign = fuzz(
        settings,
        seconds=seconds,
        corpus=corpus,
        processes=jobs,
        ops=[name.lower() for name in op or ()],
        nonfinite=nonfinite,
        progress=say,
    )
    print(campaign_text(campaign))
    if json:
        campaign.record.save(json)
    if campaign.findings:
        raise typer.Exit(1)
    if not campaign.checked:
        raise ParityError("no graph was compared or built; give it more --seconds")
    raise typer.Exit(2 if campaign.problems or campaign.interrupted else 0)
