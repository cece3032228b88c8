"""python -m benchmarks.speed [--only PART] [--tensorrt PRESET] [--models N]"""

from __future__ import annotations

import argparse
import os
import tempfile
from pathlib import Path

from benchmarks.speed import own, peers
from parity.checking.settings import Config
from parity.environments.gpu import visible_gpus


def main() -> None:
    """Print each figure as it is measured."""
    gpus = visible_gpus()
    parser = argparse.ArgumentParser(description="Time parity, alone and beside Polygraphy.")
    parser.add_argument("--only", action="append", choices=("peers", "suite", "draws", "amounts"))
    parser.add_argument("--tensorrt", default="tensorrt-8.5" if gpus else "tensorrt-rtx")
    parser.add_argument("--models", type=int, default=len(peers.MODELS))
    options = parser.parse_args()
    choice = f"tensorrt={options.tensorrt}"
    device = gpus[0].name if gpus else "no GPU"
    print(f"{options.tensorrt}, {device}, {len(os.sched_getaffinity(0))} cores", flush=True)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        parts = {
            "peers": peers.beside_polygraphy(options.tensorrt, options.models, folder),
            "suite": own.suite([f"--parity-env={choice}"], folder),
            "draws": own.draws(Config().with_environments([choice]), folder),
            "amounts": own.amounts(folder),
        }
        for part in options.only or parts:
            for row in parts[part]:
                print(row, flush=True)


if __name__ == "__main__":
    main()
