"""How fast the fuzzer is, and how many of twelve exporter faults it finds from nothing.

    python -m benchmarks.fuzzing [--seconds 600] [--seed 1] [--corpus EMPTY_FOLDER]

The faults were found by single probes, and serve here to score a run. The fuzzer does not
read this table.
"""

from __future__ import annotations

import argparse
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from parity.case.settings import Settings
from parity.checking.checker import print_progress
from parity.environments.machine import cores
from parity.fuzzing.campaign import Campaign, fuzz
from parity.fuzzing.causes import traits
from parity.fuzzing.corpus import Finding
from parity.fuzzing.graphs import Space, random_graphs
from parity.fuzzing.random_graph import RandomGraph
from parity.fuzzing.summary import campaign_text
from parity.precisions import PRECISIONS
from parity.registry import FRAMEWORKS
from parity.sampling.exploring import explore


@dataclass(frozen=True)
class Row:
    """A fault, and how a finding of it is recognised."""

    title: str
    frameworks: str
    has: tuple[str, ...]
    """Its smallest graph has one of these traits."""
    words: tuple[str, ...]
    """Its symptom has one of these."""
    stages: tuple[str, ...] = ("export",)

    def shown_by(self, finding: Finding) -> bool:
        """Whether the finding is this fault."""
        return (
            finding.specimen.framework in self.frameworks
            and finding.symptom.stage in self.stages
            and len(finding.specimen.calls) == 1
            and not traits(finding.specimen).isdisjoint(self.has)
            and any(text in finding.symptom.words for text in self.words)
        )


_VALUES, _SHAPE = ("values:",), ("shape:",)
_CEIL = ("max_pool ceil_mode=True", "avg_pool ceil_mode=True")
_CONVOLUTIONS = ("conv2d", "depthwise_conv2d")

ROWS = (
    Row("MXNet: fix_gamma", "mxnet", ("batch_norm fix_gamma=True",), _VALUES),
    Row("MXNet: counted padding", "mxnet", ("avg_pool count_padding=None",), _VALUES),
    # Below opset 22 the export is right by the specification, so ONNX Runtime gets the blame.
    Row("MXNet, Paddle: ceil mode", "mxnet paddle", _CEIL, _SHAPE, ("export", "engine")),
    Row("Paddle: adaptive average pool", "paddle", ("adaptive_avg_pool",), _VALUES),
    Row("Paddle: transposed SAME", "paddle", ("conv2d_transpose padding=same",), _SHAPE),
    Row("Paddle: approximate GELU", "paddle", ("gelu approximate=True",), _VALUES),
    Row("TensorFlow: area resize", "tensorflow", ("resize mode=area",), _VALUES),
    Row("TensorFlow: exact GELU", "tensorflow", ("gelu",), ("Erfc",)),
    Row("TensorFlow: a floored scale", "tensorflow", ("resize",), ("Reshape", *_SHAPE)),
    Row("MXNet: no_bias unset", "mxnet", ("conv2d_transpose",), ("no_bias",)),
    Row("Paddle: a scale factor", "paddle", ("resize scale", "upsample"), ("SystemExit",)),
    Row("Paddle: NHWC, or dilated SAME", "paddle", _CONVOLUTIONS, ("NHWC", "dilation")),
)


def generation_rate(seed: int, examples: int = 1000) -> float:
    """Distinct valid graphs a second, on one core, with no framework involved."""
    drawn: list[RandomGraph | None] = []
    started = time.monotonic()
    for framework in FRAMEWORKS:
        explore(
            random_graphs(Space(framework, [*PRECISIONS])),
            drawn.append,
            examples=examples,
            seed=seed,
        )
    return len({graph.key for graph in drawn if graph}) / (time.monotonic() - started)


def score(campaign: Campaign) -> list[str]:
    """When each row was first found, and the rates."""
    lines, found = [], 0
    for row in ROWS:
        times = [campaign.first_seen[f.cause] for f in campaign.findings if row.shown_by(f)]
        found += bool(times)
        lines.append(f"{row.title:32} {f'after {min(times):.0f} s' if times else 'not found'}")
    confirmed = sum(finding.confirmed is True for finding in campaign.findings)
    return [
        *lines,
        f"{found} of {len(ROWS)} rediscovered, on {cores()} cores",
        f"{campaign.counts['graphs'] / campaign.seconds:.1f} valid graphs checked a second",
        f"{len(campaign.findings) / campaign.seconds * 60:.1f} findings a minute; "
        f"{confirmed} of {len(campaign.findings)} confirmed by their scripts",
    ]


def main() -> None:
    """Fuzz from an empty corpus, with known faults off."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--corpus", type=Path)
    options = parser.parse_args()
    corpus = options.corpus or Path(tempfile.mkdtemp(prefix="parity-fuzz-"))
    if any(corpus.glob("*")):
        parser.error(f"{corpus} is not empty")
    settings = Settings(seed=options.seed, known_faults=False)
    campaign = fuzz(settings, seconds=options.seconds, corpus=corpus, progress=print_progress)
    print(campaign_text(campaign), "", *score(campaign), sep="\n")
    print(f"{generation_rate(options.seed):.0f} valid graphs generated a second")


if __name__ == "__main__":
    main()
