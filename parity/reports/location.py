"""Where a mismatch comes from, as plain text."""

from __future__ import annotations

import shlex

from parity.reports.text import count, inert, table
from parity.results.location import Location

_OVERFLOWS_SHOWN = 5


def location_lines(location: Location) -> list[str]:
    """A summary, and under it what was found and what could not be."""
    lines = []
    if subgraph := location.subgraph:
        names = ", ".join(map(str, subgraph.layers))
        names = f"..., {names}" if subgraph.size > len(subgraph.layers) else names
        lines.append(
            f"The smallest subgraph found to fail on its real inputs has "
            f"{count(subgraph.size, 'layer')}: {names}."
        )
        lines.append(f"Its output {subgraph.departure}")
    for found in location.overflows[:_OVERFLOWS_SHOWN]:
        lines.append(
            f"At {found.layer}, {found.tensor!r} reaches {found.magnitude:.3g}; "
            f"the format ends at {found.largest:g}."
        )
    if len(location.overflows) > _OVERFLOWS_SHOWN:
        lines.append("More tensors overflow; the HTML page shows them.")
    if location.noisiest:
        lines.append("The error that each layer adds to its own output (relative L2, emulated):")
        lines += table([(f"  {p.layer}", f"{p.error:.2g}") for p in location.noisiest])
    if mend := location.mend:
        layers = count(len(mend.keep_fp32), "layer")
        lines.append(
            f"With {layers} kept in fp32, a new engine passes on these inputs:"
            if mend.confirmed
            else f"With {layers} kept in fp32 the emulation passes, but no engine confirmed it:"
        )
        lines.append(f"  --keep-fp32 {shlex.quote(','.join(mend.keep_fp32))}")
    lines += location.notes
    lines += [f"The search is incomplete: {cause}" for cause in location.incomplete]
    if location.builds:
        lines.append(f"The search took {count(location.builds, 'build')}.")
    return [inert(line) for line in (location.summary, *(f"  {line}" for line in lines))]
