"""One real model at one shape, through ``parity check`` and through ``polygraphy run``."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.speed.peers import polygraphy_environment
from benchmarks.speed.timing import Row, cold_cache, timed
from parity.case.settings import Settings
from parity.checking.checker import Checker
from parity.environments.machine import cores
from parity.numerics.onnx.interpreter import Interpreter
from parity.numerics.onnx.network import Network
from parity.numerics.onnx.typed import retype

RACED = ("resnet50", "dinov2", "whisper", "convnext")
_CHECK = (sys.executable, "-m", "parity", "check")


def one_model(preset: str, zoo: Path, folder: Path) -> Iterator[Row]:
    """Without a GPU, both sides run ONNX Runtime in TensorRT's place, which only tries this out."""
    with Checker(Settings()) as checker:
        gpu, theirs = checker.has_gpu, polygraphy_environment(checker, preset).worker
    check = [*_CHECK, f"--env=tensorrt={preset}"]
    for name in RACED:
        model = built = zoo.absolute() / name / "model.onnx"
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


def without_options(preset: str, zoo: Path, folder: Path) -> Iterator[Row]:
    """Each model of the zoo, alone on the machine."""
    for path in sorted(zoo.absolute().glob("*/model.onnx")):
        seconds = timed([*_CHECK, f"--env=tensorrt={preset}", path], folder, cold_cache(folder))
        yield Row(f"{path.parent.name}: seconds with no option", seconds, "cold", at_most=60)
