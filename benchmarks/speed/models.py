"""Real models, through ``parity check`` and through ``polygraphy run``."""

from __future__ import annotations

import re
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from subprocess import PIPE

from benchmarks.speed.peers import SHAPES, Model, Race, polygraphy_environment
from benchmarks.speed.timing import Row, cold_cache, timed
from benchmarks.zoo.models import RACED
from parity.case.settings import Settings
from parity.checking.checker import Checker
from parity.environments.machine import cores
from parity.numerics.onnx.interpreter import Interpreter
from parity.numerics.onnx.network import Network
from parity.numerics.onnx.typed import retype

_CHECK = (sys.executable, "-m", "parity", "check")
_VERDICT = re.compile(r"\] (.+) \(\d+ of \d+\)$")


def one_model(preset: str, zoo: Mapping[str, Path], folder: Path) -> Iterator[Row]:
    """Without a GPU, both sides run ONNX Runtime in TensorRT's place, which only tries this out."""
    with Checker(Settings()) as checker:
        gpu, theirs = checker.has_gpu, polygraphy_environment(checker, preset).worker
    check = [*_CHECK, f"--env=tensorrt={preset}"]
    for name in filter(zoo.__contains__, RACED):
        model = built = zoo[name]
        words = ["--onnxrt", "--rtol=1e9", "--atol=1e9", *["--trt"] * gpu]
        if gpu and "rtx" in preset:  # it has no flag for fp16, and Polygraphy does not convert
            retype(Interpreter(Network.load(model)), "fp16").save(built := folder / "fp16.onnx")
        elif gpu:
            words.append("--fp16")
        env = {**theirs.env, "CUDA_CACHE_PATH": cold_cache(folder)["CUDA_CACHE_PATH"]}
        other = timed([theirs.python.with_name("polygraphy"), "run", built, *words], folder, env)
        route = "--precision=fp16" if gpu else "--target=onnxruntime"
        ours = timed([*check, model, route, "--examples=0"], folder, cold_cache(folder))
        basis = f"{ours:.1f} s against {other:.1f} s, on {cores()} cores"
        bound = (1 if cores() >= 16 else 1.5) if gpu else None
        yield Row(f"{name}: the time over polygraphy run's", ours / other, basis, at_most=bound)


def many_shapes(preset: str, zoo: Mapping[str, Path], folder: Path) -> Iterator[Row]:
    """Each model at every batch from 1 to SHAPES, with all of parity's checks."""
    for name in filter(zoo.__contains__, RACED):
        (own := folder / name).mkdir()
        network = Network.load(path := zoo[name].with_name("batched.onnx"))
        retype(Interpreter(network), "fp16").save(own / "fp16.onnx")
        axes = {key: entry.type.tensor_type.shape.dim for key, entry in network.inputs.items()}
        inputs = {key: [axis.dim_value or "N" for axis in shape] for key, shape in axes.items()}
        race = Race(preset, [Model(path, own / "fp16.onnx", inputs)], own, deep=True)
        ours = race.parity("0", plain=False)
        for title, theirs, bound in (
            ("polygraphy run", race.command_lines(), 5),
            ("the API script", race.script(), 1),
        ):
            basis = f"{SHAPES} shapes in {ours:.0f} s against {theirs:.0f} s"
            yield Row(f"{name}: times faster than {title}", theirs / ours, basis, at_least=bound)


def without_options(preset: str, zoo: Mapping[str, Path], folder: Path) -> Iterator[Row]:
    """Each model of the zoo, alone on the machine. A mismatch counts too, with its search."""
    for name, path in zoo.items():
        started, verdicts = time.monotonic(), {}
        command: list[str | Path] = [*_CHECK, f"--env=tensorrt={preset}", path]
        report, env = folder / f"{name}.txt", cold_cache(folder)
        with (
            report.open("w") as out,
            subprocess.Popen(command, env=env, text=True, stdout=out, stderr=PIPE) as process,
        ):
            for found in filter(None, map(_VERDICT.search, process.stderr or ())):
                verdicts[found[1]] = time.monotonic() - started
        seconds, basis = time.monotonic() - started, ", ".join(verdicts)
        if process.returncode:
            print(report.read_text("utf-8"))
        if process.returncode not in (0, 1) or not verdicts:
            sys.exit(f"parity check {path} could not check it")
        yield Row(f"{name}: seconds with no option", seconds, basis, at_most=60)
        yield Row(f"{name}: seconds to the first verdict", min(verdicts.values()), "cold", None, 15)
