"""python -m benchmarks.speed --help"""

from __future__ import annotations

import argparse
import os
import sys
import tempfile
from pathlib import Path

from benchmarks.speed import judging, models, own, peers
from parity.case.settings import Config
from parity.environments.machine import cores, visible_gpus

_ON_THE_ZOO = {
    "models": models.one_model,
    "shapes": models.many_shapes,
    "zoo": models.without_options,
}


def main() -> None:
    """Print each figure as it is measured."""
    gpus = visible_gpus()
    parser = argparse.ArgumentParser(description="Time parity, alone and beside Polygraphy.")
    parser.add_argument(
        "--only",
        action="append",
        choices=("peers", "suite", "draws", "amounts", "judge", *_ON_THE_ZOO),
    )
    parser.add_argument("--tensorrt", default="tensorrt-8.5" if gpus else "tensorrt-rtx")
    parser.add_argument("--models", type=int, default=len(peers.MODELS))
    parser.add_argument("--examples", type=int, default=1000, help="for the part draws")
    parser.add_argument(
        "--zoo", type=Path, help="the folder of benchmarks.zoo, for the last three parts"
    )
    parser.add_argument("-k", default="", help="which of the suite's items, as for pytest")
    parser.add_argument("--model", action="append", help="which of the zoo's models")
    parser.add_argument("--keep", type=Path, help="a new folder for the records and the caches")
    options = parser.parse_args()
    choice = f"tensorrt={options.tensorrt}"
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # else every process compiles what it imports
    print(f"{options.tensorrt}, {gpus[0].name if gpus else 'no GPU'}, {cores()} cores")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(options.keep or name).absolute()
        folder.mkdir(parents=True, exist_ok=not options.keep)
        parts = {
            "peers": peers.beside_polygraphy(options.tensorrt, options.models, folder),
            "suite": own.suite([f"--parity-env={choice}", "-k", options.k], folder),
            "draws": own.draws(Config().with_environments([choice]), options.examples, folder),
            "amounts": own.amounts(folder),
            "judge": judging.judging(folder),
        }
        files = sorted(options.zoo.absolute().glob("*/model.onnx")) if options.zoo else []
        zoo = {path.parent.name: path for path in files}
        zoo = {name: path for name, path in zoo.items() if name in (options.model or zoo)}
        for part, rows in _ON_THE_ZOO.items():
            if part in (options.only or ()) and not zoo:
                parser.error(f"the part {part} needs --zoo, with the models")
            parts[part] = rows(options.tensorrt, zoo, folder) if zoo else iter(())
        for part in options.only or parts:
            for row in parts[part]:
                print(row)


if __name__ == "__main__":
    main()
