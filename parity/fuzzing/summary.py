"""A campaign as plain text."""

from __future__ import annotations

from parity.fuzzing.campaign import Campaign
from parity.fuzzing.causes import complaint
from parity.fuzzing.corpus import Finding
from parity.reports.text import count, inert

_SCRIPTS = {True: "its script shows it", False: "its script does NOT show it", None: "no script"}
_WIDTH = 200


def _finding_lines(finding: Finding, campaign: Campaign) -> list[str]:
    result = finding.result
    assert result.cause is not None
    mismatch = result.failure.departure if result.failure else None
    what = f"the output {mismatch.message}" if mismatch else complaint(result.cause)
    if mismatch and mismatch.index is not None:
        what = mismatch.message
    facts = [f"seen {count(campaign.hits[finding.cause], 'time')}", _SCRIPTS[finding.confirmed]]
    facts += [finding.note] * bool(finding.note)
    facts += ["not shrunk to the end; the next run goes on"] * (not finding.finished)
    return [
        f"{campaign.corpus / finding.name}",
        f"  {result.framework}: {finding.specimen}",
        f"  {result.verdict} at {result.stage or 'no stage'}: {what}"[:_WIDTH],
        f"  {'; '.join(facts)}"[:_WIDTH],
    ]


def campaign_text(campaign: Campaign) -> str:
    """Each finding, what was covered, and the verdict."""
    lines = [line for found in campaign.findings for line in _finding_lines(found, campaign)]
    gone = sorted(finding.name for finding in campaign.found.values() if not finding.stands)
    lines += [f"no longer fails, or is a known fault now: {name}" for name in gone]
    lines += [""] * bool(lines)
    counts = dict(campaign.counts)
    graphs = counts.pop("graphs", 0)
    lines.append(
        f"{count(graphs, 'graph')} in {campaign.seconds:.0f} s, with seed {campaign.seed} and "
        f"{campaign.processes} at a time"
    )
    lines += [f"{number:>9,} {name}" for name, number in sorted(counts.items())]
    if campaign.known:
        met = f"met {count(len(campaign.known), 'known fault')}"
        lines.append(f"{campaign.known.total():>9,} {met}")
    if not counts.get("tensorrt comparisons"):
        lines.append("No TensorRT engine ran, so TensorRT's numbers were not checked.")
    lines += [f"FAILED: {problem}" for problem in campaign.problems]
    found = count(len(campaign.findings), "finding") if campaign.findings else "No finding"
    lines.append(found + ", and the run was interrupted" * campaign.interrupted)
    return inert("\n".join(lines))
