"""``parity env``, ``doctor`` and ``cache``."""

from __future__ import annotations

from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from parity.cli.options import ConfigOption, VerboseOption


def env(
    names: Annotated[
        list[str] | None,
        typer.Argument(help="Roles or presets to make; `all` for those of a usual run."),
    ] = None,
    config: ConfigOption = None,
    download: Annotated[
        Path | None, typer.Option(help="Do not make them; save their wheels in this folder.")
    ] = None,
    wheels: Annotated[
        Path | None, typer.Option(help="Make them from this folder alone, with no network.")
    ] = None,
) -> None:
    """List the environments, after making those that are named."""
    from parity.case.settings import load_config
    from parity.checking.checker import print_progress
    from parity.environments.machine import visible_gpus
    from parity.environments.provision import cache_folder, download_wheels, is_ready, provide
    from parity.environments.specs import complete, presets
    from parity.names import choose
    from parity.registry import INSIDE, ROLES
    from parity.reports.text import table

    stated = load_config(config)
    source = str(wheels.absolute()) if wheels else stated.wheels
    chosen, gpu = stated.environments, next(iter(visible_gpus()), None)
    specs = {str(role): complete(role, chosen.get(role), gpu) for role in ROLES}
    for name, preset in presets().items():
        specs.setdefault(name, preset.model_copy(update={"preset": name}))
    wanted = [choose("environment", name, [*specs, "all"]) for name in names or ()]
    if (download or wheels) and not wanted:
        raise typer.BadParameter("name the environments, or say all")
    usual = [role for role in ROLES if role not in INSIDE]
    for name in (each for word in wanted for each in (usual if word == "all" else [word])):
        if download is None:
            provide(specs[name], print_progress, source)
        elif not specs[name].interpreter:
            download_wheels(specs[name], download, print_progress)
    rows = [["name", "state", "contents"]]
    for name, spec in specs.items():
        contents = spec.interpreter or f"Python {spec.python}: {' '.join(spec.packages)}"
        absent = "missing" if spec.interpreter else "not made"
        rows.append([name, "ready" if is_ready(spec) else absent, contents])
    print(*table(rows), f"\nEnvironments are kept in {cache_folder() / 'envs'}", sep="\n")


def doctor(config: ConfigOption = None, verbose: VerboseOption = 0) -> None:
    """Say what can run on this machine, and how to get the rest. Installs nothing."""
    from parity.case.settings import load_config
    from parity.reports.text import table
    from parity.workflows.doctor import examine

    findings = list(examine(load_config(config)))
    print(*table([(f.subject, f.state, f.detail) for f in findings]), sep="\n")
    raise typer.Exit(2 if any(finding.state == "broken" for finding in findings) else 0)


def cache(
    prune: Annotated[
        float | None,
        typer.Option(metavar="GIB", min=0, help="Keep this much, of what was used last; 0 clears."),
    ] = None,
    config: ConfigOption = None,
) -> None:
    """Show or prune the stored exports and engines."""
    import math

    from parity.case.settings import load_config
    from parity.environments.store import GIB, Store
    from parity.errors import InputError
    from parity.reports.text import inert, table

    limit = load_config(config).cache_limit
    if prune is not None and not math.isfinite(prune):
        raise InputError(f"--prune should be a number of GiB; got {prune}")
    if prune is not None:
        print(f"Freed {Store(prune).prune() / 2**20:,.1f} MiB")
    store, counts, sizes = Store(limit), Counter[str](), Counter[str]()
    for path, stat in store.entries():
        counts[kind := path.name.partition("-")[0]] += 1
        sizes[kind] += stat.st_size
    rows = [[kind, f"{counts[kind]:,}", f"{sizes[kind] / 2**20:,.1f}"] for kind in sorted(counts)]
    print(*table([["kind", "entries", "MiB"], *rows]) if rows else ["Nothing is stored."], sep="\n")
    print(inert(f"{sizes.total() / GIB:.2f} of {limit:g} GiB, in {store.folder}"))
