"""The draft of a bug report."""

from __future__ import annotations

import platform
import re
import tempfile
from collections.abc import Mapping
from pathlib import Path

import parity
from parity.environments.provision import cache_folder
from parity.environments.specs import project
from parity.reports.text import fence, inert
from parity.reproducing.running import Run, ending
from parity.reproducing.scene import Scene
from parity.reproducing.scripts.assembly import Script

_MOST_LINES = 60


def impersonal(text: str) -> str:
    """Without colours, and without the paths of this machine."""
    text = re.sub(r"\x1b\[[0-9;]*m", "", text)
    text = re.sub(r"""[^\s"'(]*/(site-packages|lib/python3\.\d+(?!\d|/site-packages))/""", "", text)
    folders = (cache_folder(), Path(parity.__file__).parent, tempfile.gettempdir(), Path.home())
    for folder in (str(folder) for folder in folders if str(folder) != "/"):
        text = re.sub(rf"""(?<![\w/]){re.escape(folder)}/([^\s"'/]+/)*""", "", text)
    return inert(text).strip()


def report_text(
    scene: Scene, script: Script, versions: Mapping[str, str], run: Run | None, confirmed: bool
) -> str:
    """``run`` is None if the script was not run."""
    pins = _pins(versions, script.packages)
    shapes = (
        f"{value.dtype} {list(value.shape)}" for value in scene.run.comparator.inputs.values()
    )
    description = scene.item.case.description.strip()
    blocks = [
        f"# {scene.title}",
        f"For: {scene.project}",
        "## Expected",
        _expected(scene),
        "## What happens",
        *_observed(scene),
        "## The model",
        *([_fenced(description)] if description else []),
        f"Inputs: {', '.join(shapes)}.",
        _fenced(script.graph, script.language),
        "## Versions",
        "\n".join(
            f"- {line}" for line in [*(p.replace("==", " ") for p in pins), *_machine(scene)]
        ),
        "## To reproduce",
        "The attached `reproduce.py` holds the model and all of its data.",
        _fenced(f"pip install {' '.join(pins)}\npython reproduce.py", "sh"),
    ]
    if run is None:
        return "\n\n".join([*blocks, "The script has not been run."]) + "\n"
    lines = [line[:400] for line in impersonal(run.output).splitlines()]
    if len(lines) > _MOST_LINES:
        lines = [*lines[: _MOST_LINES // 3], "[...]", *lines[-_MOST_LINES * 2 // 3 :]]
    blocks += [f"It {ending(run.status)}, and printed:", _fenced("\n".join(lines))]
    if not confirmed:
        blocks.append("**This run did not show the fault that is described above.**")
    return "\n\n".join(blocks) + "\n"


def _fenced(text: str, language: str = "") -> str:
    return f"{fence(text, 3)}{language or 'text'}\n{inert(text)}\n{fence(text, 3)}"


def _pins(versions: Mapping[str, str], packages: tuple[str, ...]) -> list[str]:
    """Under the names that they were installed by, such as ``tensorflow-cpu``."""
    pins = []
    for package in packages:
        names = [name for name in versions if re.match(r"\w", name) and project(name) == package]
        name = package if package == "tensorrt-rtx" else max(names, key=len, default=package)
        pins.append(f"{name}=={versions[name]}" if name in versions else name)
    return pins


def _machine(scene: Scene) -> list[str]:
    gpu, system = scene.checker.pool.gpu, f"{platform.system()} {platform.machine()}"
    lines = [f"Python {scene.environment.versions['python']} on {system}"]
    if gpu and not scene.upstream and scene.item.target == "tensorrt":
        return [*lines, f"{gpu.name} (compute capability {gpu.capability}), driver {gpu.driver}"]
    return [*lines, "No GPU is used"]


def _expected(scene: Scene) -> str:
    framework, stage = scene.framework.title, scene.fault.stage
    if stage == "native":
        return "The model runs, and agrees with the same computation in float64 NumPy."
    if stage == "export":
        return f"The export is a valid ONNX model, which computes what {framework} computes."
    origin = f"The ONNX model, which was exported from {framework},"
    if scene.item.case.model:
        origin = "The ONNX model"
    if stage == "build":
        return f"{origin} is accepted by {scene.project}."
    precision = scene.item.precision.upper()
    result = "its result on the CPU" if scene.item.case.model else "the same result"
    return f"{origin} runs and gives {result}, up to the rounding of {precision}."


def _observed(scene: Scene) -> list[str]:
    fault = scene.fault
    if fault.mismatch:
        whose = "The exported model's" if fault.stage == "export" else "The"
        words = fault.mismatch.message.replace("wanted", "expected")
        words = words.replace("the opset's formulas", "ONNX's shape inference")
        words = words.replace("the ceiling", "the bound").replace("native", "the original model")
        found = [
            f"{whose} output is wrong:",
            _fenced(f"{scene.labels[fault.mismatch.output]}: {words}"),
        ]
        if fault.stage == "convert":
            found.append("The precision itself may explain this, with no fault in any kernel.")
        return found
    if fault.fatal:
        how = ending(fault.cause.exit_status)
        ended = f"The process {how}, with no exception that could be caught."
        return [ended, _fenced(impersonal(fault.logged))] if fault.logged else [ended]
    lead = "It fails with:"
    if fault.invalid or fault.unrunnable:
        judge = "`onnx.checker` refuses" if fault.invalid else "ONNX Runtime cannot run"
        lead = f"The exporter returns normally, but {judge} its model:"
    return [lead, _fenced(impersonal(f"{fault.logged}\n{fault.complaint}")[:2000])]
