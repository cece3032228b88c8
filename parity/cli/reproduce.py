"""``parity reproduce``."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from parity.cli.options import ConfigOption, EnvOption, Texts, VerboseOption, routes


def reproduce(
    case: Annotated[Path, typer.Argument(help="A *.parity.yaml file, or a saved model.")],
    folder: Annotated[Path, typer.Argument(help="Gets a subfolder for each distinct failure.")],
    framework: Annotated[Texts, typer.Option(metavar="NAME", help="Only this framework.")] = None,
    target: Annotated[Texts, typer.Option(metavar="NAME", help="Only this target.")] = None,
    precision: Annotated[Texts, typer.Option(metavar="NAME", help="Only this precision.")] = None,
    env: EnvOption = None,
    config: ConfigOption = None,
    verbose: VerboseOption = 0,
    inputs: Annotated[Texts, typer.Option(metavar="[NAME=]PATH", help="A model's data.")] = None,
    shape: Annotated[Texts, typer.Option(metavar="[NAME=]SIZES", help="A model's shape.")] = None,
) -> None:
    """Write a standalone script and a draft bug report for each failure.

    Of a saved model, they hold the smallest part that fails, with random weights if those will do.
    """
    from parity.case.schema import load_case
    from parity.case.settings import Settings, load_config
    from parity.checking.checker import Checker
    from parity.cli.fix import check_options
    from parity.cli.model_options import stated_case
    from parity.errors import InputError
    from parity.reports.text import inert
    from parity.workflows.reproduce import reproduce_case, status_of

    selection = routes(framework, target, precision)
    folder = folder.expanduser()
    if case.suffix.lower() not in (".yaml", ".yml"):
        chosen = {"target": target or ["tensorrt"], "precision": precision}
        loaded, _ = stated_case(check_options(model=case, inputs=inputs, shape=shape, **chosen))
    elif inputs or shape:
        raise InputError("--inputs and --shape are for a saved model; a case states its own")
    else:
        loaded = load_case(case.expanduser())
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is not a folder")
    stated = load_config(config).with_environments(env or ())
    results = []
    with Checker(Settings(stated, selection, known_faults=False)) as checker:
        for attempt in reproduce_case(checker, loaded, str(case), folder):
            result, written = attempt.result, attempt.reproducer
            results.append(result)
            lines = [
                f"{result.route}: {result.verdict}" + f" ({result.stage})" * bool(result.stage)
            ]
            if written:
                shown = "confirmed" if written.confirmed else "the script did NOT show the fault"
                lines += [written.title, f"for {written.project}, {shown}: {written.folder}"]
                lines += filter(None, [written.contents])
            elif note := attempt.note or result.message.partition("\n")[0]:
                lines.append(note)
            print(inert("\n  ".join(lines)), flush=True)
    raise typer.Exit(status_of(results))
