"""``parity cache``."""

from __future__ import annotations

from collections import Counter
from typing import Annotated

import typer

from parity.cli.options import ConfigOption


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
