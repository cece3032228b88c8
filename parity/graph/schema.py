"""A graph as it is written: nodes, blocks, inputs and where the weights come from."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, ConfigDict, Field, field_validator, model_validator

from parity.documents.model import Int, Many, Model, PathText, Positive, Some, one_of, under
from parity.errors import InputError, unknown
from parity.graph.inputs import GRAPH_DTYPES, Input
from parity.graph.ops import Op
from parity.graph.vary import Vary

_MAX_RANK = 5
_MAX_VARIABLES = 32


def _name(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_.]*", text):
        raise InputError(
            f"{text!r} is no valid name: use letters, digits, _ and ., starting with a letter"
        )
    return text


Name = Annotated[str, AfterValidator(_name)]


class Weight(Model):
    """One given weight: a list of numbers, or a tensor in a file."""

    values: Any = None
    """The numbers, as nested lists."""
    file: PathText | None = None
    """An npz or safetensors file."""
    key: str | None = None
    """The tensor's name in that file."""
    axes: str | None = None
    """The order in which its axes are stored, such as ``HWIO``. Axes of size 1 may be left out."""

    @classmethod
    def expand(cls, data: Any) -> Any:
        if isinstance(data, list | tuple) or hasattr(data, "tolist"):
            data = {"values": data}
        if isinstance(data, dict) and hasattr(data.get("values"), "tolist"):
            return {**data, "values": data["values"].tolist()}
        return data

    @model_validator(mode="after")
    def _check(self) -> Weight:
        if (self.values is None) == (self.file is None and self.key is None):
            raise InputError("give either values, or a file and key")
        return self


class WeightFile(Model):
    """A file that holds the graph's weights, each under ``<node name>.<weight name>``."""

    file: PathText
    """An npz or safetensors file. Pickled content is refused."""
    huggingface: str | None = None
    """The repository that holds the file. If it cannot be had, the tests are ``skipped``."""
    revision: str | None = None
    """The revision of that repository."""
    rename: Mapping[str, str] = {}
    """The file's words for the weights, such as ``{gamma: weight, mean: running_mean}``."""
    partial: bool = False
    """Whether weights that the file lacks are seeded. It must still hold at least one."""

    shorthand = "file", str


class Node(Model):
    """One use of an op or of a block. Every other key is an attribute or a parameter.

    Every input and node must be read by a node or be an output.
    """

    model_config = ConfigDict(extra="allow")

    op: str | None = None
    """The op."""
    block: str | None = None
    """A block of the case, in the place of an op."""
    name: Name | None = None
    """Letters, digits, ``_`` and ``.``, starting with a letter. The default is such as ``relu_2``.
    """
    inputs: Many[str] | None = None
    """Inputs or earlier nodes. The default is the previous node, or the first input."""
    repeat: Positive = 1
    """How often it is applied, each time with new weights."""
    weights: Mapping[str, Weight] = {}
    """The weights that are not to be seeded, by name."""

    @classmethod
    def expand(cls, data: Any) -> Any:
        return _written(data) if isinstance(data, Op) else data

    @model_validator(mode="after")
    def _check(self) -> Node:
        if (self.op is None) == (self.block is None):
            raise InputError("a node needs either an op or a block")
        if self.block and self.weights:
            raise InputError("give weights on the block's own nodes, or in a file", ("weights",))
        return self

    @classmethod
    def of(
        cls,
        op: Op,
        *,
        name: str | None = None,
        inputs: Sequence[str] | None = None,
        weights: Mapping[str, Weight] | None = None,
        varied: Mapping[str, str] | None = None,
    ) -> Node:
        """A node from a typed op. ``varied`` maps attributes to variables or block parameters."""
        wiring = {"name": name, "inputs": inputs, "weights": weights or {}}
        return cls.model_validate({**_written(op), **wiring, **(varied or {})})

    @property
    def attributes(self) -> dict[str, Any]:
        """The op's attributes, or the block's arguments."""
        return self.model_extra or {}


def _written(op: Op) -> dict[str, Any]:
    return {"op": op.op, **{key: value for key, value in op if key in op.model_fields_set}}


class Block(Model):
    """A reusable run of nodes, which gives the result of its last.

    It sees only its own inputs and nodes, and may use other blocks. Inner nodes get dotted names,
    such as ``late.conv``, or ``early.0.conv`` under ``repeat``.
    """

    inputs: Some[Name] = ("x",)
    """The names of its inputs."""
    params: Mapping[Name, Any] = {}
    """Its parameters with their defaults. One whose default is null must be given."""
    graph: Annotated[tuple[Node, ...], Field(min_length=1)]
    """Its nodes, in order."""


class GraphSpec(Model):
    """The part of a case that says what is computed."""

    layout: Annotated[Literal["NCHW", "NHWC"], one_of("layout", ("NCHW", "NHWC"))] = "NCHW"
    """The layout of every 4-D tensor."""
    vary: Mapping[Name, Vary] = {}
    """Variables for sizes and attributes, by name."""
    inputs: Annotated[Mapping[str, Input], Field(min_length=1)] = {}
    """The inputs, by name."""
    blocks: Mapping[Name, Block] = {}
    """Reusable runs of nodes, by name."""
    graph: Annotated[tuple[Node, ...], Field(min_length=1)] = ()
    """The nodes, in order."""
    outputs: Some[str] | None = None
    """The nodes that are compared. The default is the last."""
    weights: WeightFile | None = None
    """A file of weights. Without one they are seeded."""
    seed: Int = 0
    """The seed of the weights. Seeded weights also depend on the node's name. They keep activations
    near unit size, and biases and statistics away from 0 and 1."""
    folder: Path = Field(default=Path(), exclude=True)
    """Where relative paths start."""
    dialect: str | None = Field(default=None, exclude=True)
    """The framework whose definitions of the ops apply, where frameworks differ."""

    @field_validator("vary")
    @classmethod
    def _few(cls, variables: Mapping[str, Vary]) -> Mapping[str, Vary]:
        if len(variables) > _MAX_VARIABLES:
            raise InputError(f"has {len(variables):,} variables; the limit is {_MAX_VARIABLES}")
        return variables

    def check_written(self) -> None:
        """Refuse what a saved model may leave out or have, but a graph of ops may not."""
        for key in ("inputs", "graph"):
            if not getattr(self, key):
                raise InputError(f"{key!r} is required, unless the case names a 'model'")
        for name, entry in self.inputs.items():
            with under("inputs", name):
                _name(name)
            if "shape" not in entry.model_fields_set:
                raise InputError("'shape' is required", ("inputs", name))
            if not 1 <= len(entry.shape) <= _MAX_RANK:
                cause = f"should have at least 1 and at most {_MAX_RANK} axes"
                raise InputError(cause, ("inputs", name, "shape"))
            for axis, size in enumerate(entry.shape):
                if size == 0 or "+" in str(size):
                    cause = f"a size should be a positive integer or a name from vary; got {size!r}"
                    raise InputError(cause, ("inputs", name, "shape", axis))
            if entry.dtype not in GRAPH_DTYPES:
                cause = unknown("dtype", entry.dtype, GRAPH_DTYPES)
                raise InputError(cause, ("inputs", name, "dtype"))
