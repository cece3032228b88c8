"""What an environment is made of, and which one each role uses."""

from __future__ import annotations

import platform
import re
import sys
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Annotated, Any

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from pydantic import AfterValidator, BeforeValidator, model_validator

from parity.documents.model import Many, Model, PathText, located
from parity.documents.yaml import Document
from parity.environments.found import installed, installed_tensorrt
from parity.environments.machine import Gpu
from parity.errors import InputError, SetupError, unknown
from parity.registry import ROLES, TARGETS


def _requirement(text: str) -> str:
    try:
        return str(Requirement(text))
    except InvalidRequirement:
        raise InputError(f"{text!r} is no requirement such as tensorflow-cpu==2.21.0") from None


def _minor_version(value: Any) -> Any:
    text = "3.10" if value == 3.1 else str(value)  # YAML reads an unquoted 3.10 as 3.1
    if not re.fullmatch(r"3\.[1-9]\d", text):
        raise InputError(f"should be a Python version from 3.10 on, such as 3.11; got {value!r}")
    return text


class EnvironmentSpec(Model):
    """Pins for uv to install, on top of a preset or alone, or an ``interpreter`` that exists.

    A preset's name, pins with ``==`` or an interpreter's path may stand for the whole mapping.
    """

    preset: str | None = None
    """A preset, as ``parity env`` lists them."""
    python: Annotated[str, BeforeValidator(_minor_version)] | None = None
    """The Python version, from 3.10 on."""
    packages: Many[Annotated[str, AfterValidator(_requirement)]] = ()
    """Pins, such as ``paddlepaddle==3.2.2``."""
    interpreter: PathText | None = None
    """The path of a Python to use as it is."""
    env: Mapping[str, Annotated[str, BeforeValidator(str)]] = {}
    """Environment variables for its worker."""

    @classmethod
    def expand(cls, data: Any) -> Any:
        if not isinstance(data, str):
            return data
        if "==" in data:
            return {"packages": re.split(r"[\s,]+", data.strip())}
        return {"interpreter": data} if "/" in data else {"preset": data}

    @model_validator(mode="after")
    def _check(self) -> EnvironmentSpec:
        if self.interpreter and (self.preset or self.python or self.packages):
            raise InputError("an interpreter is used as it is: it takes no preset, python or pins")
        if self.preset and self.preset not in presets():
            raise InputError(unknown("preset", self.preset, presets()), ("preset",))
        return self

    def anchored(self, folder: Path) -> EnvironmentSpec:
        """The same, with a relative interpreter path taken from ``folder``."""
        if self.interpreter is None:
            return self
        path = located(folder, self.interpreter).absolute()
        return self.model_copy(update={"interpreter": str(path)})


@cache
def presets() -> dict[str, EnvironmentSpec]:
    """The environments of presets.yaml, and those that a framework or target brings, by name."""
    data = Document(Path(__file__).with_name("presets.yaml")).data
    for name, role in ROLES.items():
        if role.pins or role.harness_python:
            data.setdefault(name, {"python": role.python, "packages": role.pins})
    return {name: EnvironmentSpec.model_validate(entry) for name, entry in data.items()}


def default_tensorrt(gpu: Gpu | None) -> str:
    """The newest preset that supports this GPU and driver; TensorRT-RTX builds without one."""
    if gpu is None:
        return "tensorrt-rtx"
    if tuple(map(int, gpu.capability.split("."))) < (7, 5):
        return "tensorrt-8.5"
    return "tensorrt-11" if gpu.has_cuda_13 else "tensorrt-11-cuda12"


def complete(role: str, given: EnvironmentSpec | None, gpu: Gpu | None) -> EnvironmentSpec:
    """Fill in what ``given`` leaves to the role's preset. Its pins replace the preset's."""
    if given is None and ROLES[role].harness_python:
        return EnvironmentSpec(interpreter=sys.executable)
    if given is None and role == "tensorrt" and (own := installed_tensorrt(has_gpu=bool(gpu))):
        return EnvironmentSpec(interpreter=own)
    module = TARGETS[role].own_module if role in TARGETS else None
    if given is None and module and (own := installed(module)):
        return EnvironmentSpec(interpreter=own)
    given = given or EnvironmentSpec()
    if given.interpreter:
        return given
    pins = {project(text): text for text in given.packages}
    name = (_tensorrt_for(pins) if role == "tensorrt" else None) or given.preset
    name = name or ROLES[role].preset
    name = name or (default_tensorrt(gpu) if role == "tensorrt" else role)
    if name not in presets():
        raise SetupError(f"{role} has no environment: its spec needs pins or harness_python")
    base = presets()[name]
    merged = {project(text): text for text in for_machine(base.packages, platform.machine())} | pins
    return EnvironmentSpec(
        preset=name,
        python=given.python or base.python,
        packages=tuple(merged.values()),
        env={**base.env, **given.env},
    )


def for_machine(packages: Sequence[str], machine: str) -> list[str]:
    """On Arm, TensorFlow's build for the CPU has the plain name."""
    arm = machine == "aarch64"
    return [text.replace("tensorflow-cpu", "tensorflow") if arm else text for text in packages]


def _tensorrt_for(pins: Mapping[str, str]) -> str | None:
    """The preset that holds the pinned kind of TensorRT, if one is pinned."""
    if "tensorrt-rtx" in pins:
        return "tensorrt-rtx"
    if "tensorrt" not in pins:
        return None
    if "==8." in pins["tensorrt"]:
        return "tensorrt-8.6" if "==8.6" in pins["tensorrt"] else "tensorrt-8.5"
    return "tensorrt-10" if "-cu12" in pins["tensorrt"] else "tensorrt-11"


def project(requirement: str) -> str:
    """One name for all builds of a project, so that ``tensorflow`` replaces ``tensorflow-cpu``."""
    return re.sub(r"-(cpu|gpu|cu\d+)$", "", canonicalize_name(Requirement(requirement).name))
