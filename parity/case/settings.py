"""A project's settings file, and the options of one run."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, get_args

import tomllib
from pydantic import Field, PrivateAttr, TypeAdapter, ValidationError

from parity.case.schema import Environments, Routes, Variant, Versioned
from parity.documents.model import (
    Natural,
    NonNegative,
    PathText,
    Positive,
    Real,
    first_error,
    located,
    under,
)
from parity.documents.text import read_text
from parity.documents.yaml import Document
from parity.environments.specs import EnvironmentSpec
from parity.errors import InputError
from parity.names import Check, choose
from parity.precisions import CONVERTIBLE, Precision
from parity.registry import ROLES

CONFIG_NAMES = ("parity.yaml", "parity.yml")


class Config(Versioned):
    """A project's settings, in ``parity.yaml`` or under ``[tool.parity]`` in ``pyproject.toml``."""

    environments: Environments = {}
    """Another environment for a framework or a target, by its name."""
    timeout: Annotated[Real, Field(gt=0, le=10**6)] = 900.0
    """Seconds that one call into a worker may take."""
    builds: Natural | None = None
    """How many further engines the random draws may build for one test. The default is the
    profile's."""
    per_gpu: Positive | None = None
    """How many tests may use one GPU at a time. The default is one for each 4 GiB."""
    wheels: PathText | None = None
    """A folder of wheels from which to make environments, without any network."""
    cache: NonNegative | None = None
    """How many GiB of exports and engines to keep for later runs. 0 turns that off. The default is
    ``PARITY_CACHE_GIB``, or else 8."""
    _file: str = PrivateAttr("the settings")

    @property
    def file(self) -> str:
        """Where these settings were read, for messages."""
        return self._file

    @property
    def cache_limit(self) -> float:
        """``cache``, or else PARITY_CACHE_GIB, or else the default."""
        text = os.environ.get("PARITY_CACHE_GIB", "8") if self.cache is None else self.cache
        try:
            return float(TypeAdapter(NonNegative).validate_python(text))
        except ValidationError:
            raise InputError(f"PARITY_CACHE_GIB should be a number; got {text!r}") from None

    def with_environments(self, choices: Sequence[str]) -> Config:
        """Apply options of the form ``ROLE=PRESET``, ``ROLE=PATH`` or ``ROLE=PINS``."""
        chosen = dict(self.environments)
        for text in choices:
            role, _, value = text.partition("=")
            if not value or value.startswith("="):
                raise InputError(f"{text!r} should be ROLE=PRESET, ROLE=PYTHON or ROLE=PINS")
            with under():
                spec = EnvironmentSpec.model_validate(value)
            role = choose("role", role, ROLES)
            own = chosen.get(role)
            if spec.packages and own and not own.interpreter:  # pins go on top of the project's
                spec = own.model_copy(update={"packages": (*own.packages, *spec.packages)})
            chosen[role] = spec.anchored(Path.cwd())
        return self.model_copy(update={"environments": chosen})


def load_config(path: Path | None = None, *, start: Path | None = None) -> Config:
    """Read ``path``, or else the nearest settings in or above ``start``.

    They stand in a ``parity.yaml``, or under ``[tool.parity]`` in a ``pyproject.toml``.
    """
    start = (start or Path.cwd()).absolute()
    path = path or _nearest(start)
    if path is None:
        return Config()
    config = _from_toml(path) if path.suffix.lower() == ".toml" else _from_yaml(path)
    config._file = str(path)
    variants = {name: anchored(v, path.parent) for name, v in config.variants.items()}
    environments = {role: e.anchored(path.parent) for role, e in config.environments.items()}
    wheels = config.wheels and str(located(path.parent, config.wheels).absolute())
    return config.model_copy(
        update={"environments": environments, "variants": variants, "wheels": wheels}
    )


def _from_yaml(path: Path) -> Config:
    document = Document(path)
    with document.located():
        return Config.model_validate({} if document.data is None else document.data)


def _table(path: Path) -> object:
    """What stands under ``[tool.parity]``, if anything does."""
    try:
        tools = tomllib.loads(read_text(path, limit=2**24)).get("tool")
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not TOML: {error}") from None
    return tools.get("parity") if isinstance(tools, dict) else None


def _from_toml(path: Path) -> Config:
    if (table := _table(path)) is None:
        raise InputError(f"{path} has no [tool.parity]")
    try:
        return Config.model_validate(table)
    except ValidationError as error:
        cause = first_error(error)
        raise InputError(
            f"{path}: {'.'.join(map(str, ('tool.parity', *cause.at)))}: {cause}"
        ) from None


def _nearest(start: Path) -> Path | None:
    for folder in (start, *start.parents):
        found = [folder / name for name in CONFIG_NAMES if (folder / name).is_file()]
        if found[1:]:
            raise InputError(f"{folder} holds both {' and '.join(CONFIG_NAMES)}; keep one")
        project = folder / "pyproject.toml"
        if project.is_file() and b"parity" in project.read_bytes() and _table(project) is not None:
            if found:
                raise InputError(
                    f"{found[0]} and [tool.parity] in {project} both hold settings; keep one"
                )
            return project
        if found:
            return found[0]
    return None


def anchored(variant: Variant, folder: Path) -> Variant:
    """The variant, with relative paths taken from ``folder``."""
    environments = {role: spec.anchored(folder) for role, spec in variant.environments.items()}
    builder = variant.builder.anchored(folder)
    return variant.model_copy(update={"environments": environments, "builder": builder})


@dataclass(frozen=True)
class Profile:
    """How hard a run looks."""

    name: str
    examples: int
    """Draws for each item, beyond its example and corners."""
    builds: int
    """Engines that those draws may add, and again that shrinking may add."""
    precisions: tuple[Precision, ...]
    checks: tuple[Check, ...]
    fresh: bool
    """Whether each run draws under a new seed, and times kernels anew."""


PROFILES: Mapping[str, Profile] = {
    "quick": Profile(
        "quick", 4, 2, ("fp32", "fp16"), ("repeat", "rows", "alone", "reload"), fresh=False
    ),
    "nightly": Profile("nightly", 25, 6, CONVERTIBLE, get_args(Check), fresh=True),
}


@dataclass(frozen=True)
class Settings:
    """Everything that decides what a run does."""

    config: Config = field(default_factory=Config)
    selection: Routes = field(default_factory=Routes)
    profile: Profile = PROFILES["quick"]
    seed: int = 0
    examples: int | None = None
    draw: str | None = None
    """The one draw to replay, such as ``N=1,H=3,seed=0``."""
    steer: bool = True
    """Whether results may choose further draws. Two runs then need not check the same ones."""
    cache: bool = True
    """Whether exports and engines may come from earlier runs."""
    known_faults: bool = True
    locate: bool = False
    """Whether to look for the layer behind a mismatch, which takes further builds."""
    keep: Path | None = None
    retry: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """Further draws to check, such as earlier failures, by the item's name."""
    only_retry: bool = False
    """Whether to leave out the items that ``retry`` does not name."""
    shard: tuple[int, int] | None = None
    """The part of the items to check, such as the 2nd of 4."""
    watch: Callable[[str, Any, bool], None] | None = None
    """Is given each item's route and, for each of its inputs, the run and whether that failed."""
    blame_export: bool = True
    """Whether a failure may be the ONNX graph's own. It is not, if parity has converted that."""
