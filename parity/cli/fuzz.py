"""``parity fuzz``."""

from __future__ import annotations

from functools import partial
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
    routes,
)
from parity.cli.progress import tell


def fuzz(
    framework: Annotated[Texts, option("NAME", "Only this framework.")] = None,
    target: Annotated[Texts, option("NAME", "Only onnxruntime, or only tensorrt.")] = None,
    precision: Annotated[Texts, option("NAME", "Only this precision.")] = None,
    op: Annotated[Texts, option("NAME", "Only graphs that hold this op.")] = None,
    seconds: Annotated[float, typer.Option(help="The time to spend.")] = 60,
    seed: Annotated[int | None, option("K", "The seed; by default a new one.", min=0)] = None,
    corpus: Annotated[Path, typer.Option(help="The folder for findings.")] = Path(".parity/fuzz"),
    jobs: Annotated[
        int | None, option("N", "Processes; by default one for each core and 3 GiB.")
    ] = None,
    nonfinite: Annotated[bool, typer.Option("--nonfinite", help="Also feed NaN and inf.")] = False,
    known_faults: Annotated[bool, typer.Option(help="Whether known faults are excused.")] = True,
    env: EnvOption = None,
    config: ConfigOption = None,
    json: JsonOption = None,
    verbose: VerboseOption = 0,
) -> None:
    """Check random graphs, and write a small reproducer for each distinct fault.

    It exits with 1 if it has a finding, and with 2 if it checked nothing or was cut short without
    one. Ctrl-C keeps what has been found. The time starts when the environments are ready, and a
    step that is under way is finished. A seed fixes the order of the graphs, but how far a run gets
    depends on the clock, so replay a finding by its case.
    """
    import secrets
    import time

    from parity.case.settings import Settings, load_config
    from parity.errors import ParityError
    from parity.fuzzing.campaign import fuzz
    from parity.fuzzing.summary import campaign_text

    discard(json)
    selection = routes(framework, target, precision)
    settings = Settings(
        load_config(config).with_environments(env or ()),
        selection,
        seed=secrets.randbelow(10**6) if seed is None else seed,
        known_faults=known_faults,
    )
    campaign = fuzz(
        settings,
        seconds=seconds,
        corpus=corpus,
        processes=jobs,
        ops=[name.lower() for name in op or ()],
        nonfinite=nonfinite,
        progress=partial(tell, time.monotonic()),
    )
    print(campaign_text(campaign))
    if json:
        campaign.record.save(json)
    if campaign.findings:
        raise typer.Exit(1)
    if not campaign.checked:
        raise ParityError("no graph was compared or built; give it more --seconds")
    raise typer.Exit(2 if campaign.problems or campaign.interrupted else 0)
