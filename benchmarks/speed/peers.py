"""The same ONNX models, precisions and shapes, through parity and through Polygraphy."""

from __future__ import annotations

import json
import shutil
import statistics
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.speed.timing import Row, cold_cache, parity_run, timed
from parity.case.schema import load_case
from parity.case.settings import Settings
from parity.checking.checker import Checker
from parity.checking.items import Item
from parity.environments.machine import cores
from parity.environments.pool import Environment
from parity.environments.specs import EnvironmentSpec
from parity.graph import vary
from parity.numerics.onnx.typed import retype
from parity.plugin.options import suite_folder
from parity.sampling.planner import Planner

MODELS = (
    "conv_bias_relu_pool",
    "conv_bn_add",
    "residual_block",
    "ops/dense",
    "ops/depthwise_conv",
    "ops/avg_pool",
    "ops/softmax",
    "ops/pad",
    "ops/reshape",
    "sweeps/batch_norm",
)
SHAPES = 20

_BOUND = 0.05  # wide enough for fp16 and TF32, so that neither side stops at a mismatch
_SAMPLE = 4
_TACTICS = ("EDGE_MASK_CONVOLUTIONS", "JIT_CONVOLUTIONS")  # no cuDNN or cuBLAS, as in parity
_ONNX = ("polygraphy==0.53.6", "onnx==1.17.0", "onnxruntime==1.23.2", "colored")


@dataclass(frozen=True)
class Model:
    """An ONNX file whose batch is open."""

    path: Path
    half: Path
    """The same in fp16 types, for a TensorRT that has no flag for it."""
    inputs: Mapping[str, Sequence[int | str]]

    def shapes(self, batch: int) -> dict[str, list[int]]:
        """Of each input."""
        return {
            name: [size if isinstance(size, int) else batch for size in shape]
            for name, shape in self.inputs.items()
        }


def _export(checker: Checker, name: str, folder: Path) -> Model:
    """A shipped case from TensorFlow, with its batch open and its other sizes at the example."""
    case = load_case(suite_folder() / f"{name}.parity.yaml")
    fixed = {key: [value] for key, value in vary.example(case.vary).items()}
    batched = {
        key: e.model_copy(update={"shape": ("N", *e.shape[1:])}) for key, e in case.inputs.items()
    }
    case = case.changed(vary=fixed | {"N": {"min": 1, "max": SHAPES}}, inputs=batched, sweep=None)
    item = Item(name, case, "tensorflow", "onnxruntime", "fp32")
    planner = Planner(item, checker.settings)
    draw = planner.draws()[0]
    native, path = checker.source(item).model(planner, draw), folder / f"{Path(name).name}.onnx"
    shutil.copyfile(native.export.path, path)
    retype(native.interpreter, "fp16").save(path.with_suffix(".fp16.onnx"))
    open_batch = {**draw.binding, "N": "N"}
    inputs = {
        native.export.inputs[key]: vary.substitute(entry.shape, open_batch)
        for key, entry in case.inputs.items()
    }
    return Model(path, path.with_suffix(".fp16.onnx"), inputs)


def _write_cases(
    models: Sequence[Model], precisions: Sequence[str], folder: Path, *, plain: bool
) -> None:
    """With ``plain``, only what Polygraphy checks: fixed bounds, on one kind of kernel."""
    folder.mkdir()
    bounds = {"rtol": _BOUND, "atol": _BOUND, "reason": "Polygraphy's side has the same."}
    for model in models:
        case: dict[str, Any] = {
            "model": str(model.path),
            "vary": {"N": {"choices": [*range(1, SHAPES + 1)], "example": SHAPES // 2 + 1}},
            "sweep": "all",
            "examples": 0,
            "inputs": {name: {"shape": shape} for name, shape in model.inputs.items()},
            "precisions": precisions,
            "allow_fallback": dict.fromkeys(precisions, "Polygraphy does not ask what ran."),
        }
        if plain:
            case |= {"checks": [], "tolerances": dict.fromkeys(precisions, bounds)}
            case["builder"] = {"specialization": "none"}
        (folder / f"{model.path.stem}.parity.yaml").write_text(json.dumps(case), "utf-8")


def polygraphy_environment(checker: Checker, preset: str) -> Environment:
    """That TensorRT, with Polygraphy beside it."""
    rtx = "rtx" in preset
    spec = EnvironmentSpec(
        preset=preset,
        packages=(*_ONNX, *["nvidia-cuda-runtime==13.*"] * rtx),
        env={"POLYGRAPHY_USE_TENSORRT_RTX": "1"} if rtx else {},
    )
    return checker.pool.get("tensorrt", spec, "parity.targets.tensorrt.worker", gpu=True)


class Race:
    """Without a GPU, both sides run ONNX Runtime in TensorRT's place, which only tries this out."""

    def __init__(
        self, preset: str, models: Sequence[Model], folder: Path, *, deep: bool = False
    ) -> None:
        """A ``deep`` model runs at fp16 only, and no bound stops Polygraphy."""
        self._preset, self._folder, self._models, self._deep = preset, folder, models, deep
        with Checker(Settings()) as checker:
            gpu = checker.has_gpu
            self._theirs = polygraphy_environment(checker, preset).worker
        typed = "rtx" in preset
        self.target: str = "tensorrt" if gpu else "onnxruntime"
        single = "tf32" if typed else "fp32"  # TensorRT-RTX has no true fp32
        self._precisions = [single, "fp16"][deep:] if gpu else ["fp32"]
        self._jobs: list[dict[str, Any]] = [
            {
                "onnx": str(model.path),
                "build": str(model.half if typed and precision == "fp16" else model.path),
                "fp16": precision == "fp16" and not typed,
                "shapes": [model.shapes(batch) for batch in range(1, SHAPES + 1)],
                "bound": 1e9 if deep else _BOUND,
                "gpu": gpu,
                "tactics": None if typed else _TACTICS,
            }
            for model in self._models
            for precision in self._precisions
        ]
        self.comparisons = len(self._jobs) * SHAPES

    def _polygraphy_runs(self, *words: str | Path) -> float:
        cold = {"CUDA_CACHE_PATH": cold_cache(self._folder)["CUDA_CACHE_PATH"]}
        return timed([self._theirs.python, *words], self._folder, {**self._theirs.env, **cold})

    def script(self) -> float:
        """The seconds that the API script takes."""
        (self._folder / "jobs.json").write_text(json.dumps(self._jobs), "utf-8")
        path = shutil.copy(Path(__file__).with_name("polygraphy_script.py"), self._folder)
        seconds = self._polygraphy_runs(path, "jobs.json")
        print(f"  the API script: {seconds:.1f} s")
        return seconds

    def command_lines(self) -> float:
        """The seconds for one ``polygraphy run`` for each comparison, from a sample."""
        sample = []
        for job in self._jobs[:: max(len(self._jobs) // _SAMPLE, 1) | 1][:_SAMPLE]:
            sizes = job["shapes"][SHAPES // 2 if self._deep else 1]
            shapes = [f"{name}:{size}".replace(" ", "") for name, size in sizes.items()]
            words = ["run", job["build" if self._deep else "onnx"], "--onnxrt"]
            words += [f"--rtol={job['bound']}", f"--atol={job['bound']}"]
            words += ["--trt"] * job["gpu"] + ["--fp16"] * job["fp16"] + ["--input-shapes", *shapes]
            if job["tactics"]:
                words += ["--tactic-sources", *job["tactics"], "--pool-limit", "workspace:4G"]
            sample.append(
                self._polygraphy_runs(self._theirs.python.with_name("polygraphy"), *words)
            )
        print("  polygraphy run:", ", ".join(f"{seconds:.1f} s" for seconds in sample))
        return statistics.mean(sample) * self.comparisons

    def parity(self, workers: str, *, plain: bool) -> float:
        """The seconds that parity takes with this many workers."""
        title = f"{'the same' if plain else 'all'} checks, -n {workers}"
        cases = self._folder / title
        _write_cases(self._models, self._precisions, cases, plain=plain)
        arguments = [str(cases), f"--parity-target={self.target}", "-n", workers]
        arguments.append(f"--parity-env=tensorrt={self._preset}")
        seconds, run = parity_run(title, arguments, self._folder, cold_cache(self._folder))
        if (made := run.executed(self.target)) != self.comparisons:
            raise SystemExit(f"parity made {made} of {self.comparisons} comparisons")
        return seconds


def beside_polygraphy(preset: str, count: int, folder: Path) -> Iterator[Row]:
    """The first ``count`` models, cold."""
    with Checker(Settings()) as checker:
        models = [_export(checker, name, folder) for name in MODELS[:count]]
    race = Race(preset, models, folder)
    same, script = race.parity("auto", plain=True), race.script()
    alone = race.parity("0", plain=True)
    basis = f"{alone:.1f} s against {script:.1f} s"
    yield Row("One worker's time over the API script's", alone / script, basis, at_most=1.25)
    basis = f"{same:.1f} s against {alone:.1f} s"
    yield Row(f"-n auto on {cores()} cores", alone / same, basis, 6 if cores() >= 16 else 1)

    baselines = (("polygraphy run", race.command_lines(), 20), ("the API script", script, 3))
    for checks, seconds in (("the same", same), ("all", race.parity("auto", plain=False))):
        for name, theirs, bound in baselines:
            done = f"{race.comparisons} comparisons on {race.target}"
            basis = f"{done} in {seconds:.1f} s against {theirs:.0f} s"
            title = f"Times faster than {name}, with {checks} checks"
            yield Row(title, theirs / seconds, basis, at_least=bound)
