"""Runs in a worker: building a real model while its lowerings talk to stand-ins."""

from __future__ import annotations

import ast
import builtins
import importlib
import importlib.util
import tempfile
from collections.abc import Mapping, Sequence
from functools import partial
from types import ModuleType, SimpleNamespace
from typing import Any
from unittest.mock import patch

import numpy as np

from parity.arrays import Array, Tensors
from parity.frameworks.lowering import Lowering, Plan, evaluate
from parity.reproducing.recording.standins import CallError, Recorder, StandIn, real
from parity.reproducing.recording.tape import expression

_ALIASES = {"tensorflow": "tf", "mxnet": "mx", "paddle": "paddle"}


def record(plan: Plan, weights: dict[str, Tensors], feeds: Tensors | None) -> dict[str, Any]:
    """The fields of a ``Listing``. If the framework raises, the code ends with that call.

    Paddle builds nothing until it has to: with ``feeds`` it is run, and otherwise traced.
    """
    framework = plan["framework"]
    module = importlib.import_module(f"parity.frameworks.{framework}.model")
    session = _Session(framework, weights)
    try:
        with patch.object(module, "evaluate", session.evaluate):
            model = module.Model(plan, weights)
            if not session.results and feeds:
                model.run(feeds)
            elif not session.results:
                with tempfile.TemporaryDirectory() as folder:
                    model.save(folder)
    except Exception:
        if not session.results:
            raise
    tape = session.recorder.tape
    lines, outputs = tape.statements(session.results)
    return {
        "inputs": session.inputs,
        "lines": lines,
        "outputs": outputs,
        "arrays": tape.arrays,
        "parameters": session.parameters,
    }


class _Session:
    def __init__(self, framework: str, weights: dict[str, Tensors]) -> None:
        self._framework, self._weights = framework, weights
        self._modules: dict[str, ModuleType] = {}
        self.recorder = Recorder()
        self.inputs: list[str] = []
        self.parameters: list[str] = []
        self.results: list[ast.expr] = []

    def evaluate(
        self,
        plan: Plan,
        table: Mapping[str, Lowering],
        inputs: Mapping[str, Any],
        weights: Mapping[str, Mapping[str, Any]],
    ) -> Any:
        """Takes the place of ``lowering.evaluate``. Only the first walk is noted."""
        if self.results:
            return evaluate(plan, table, inputs, weights)
        recorder, nodes = self.recorder, {node["name"]: node for node in plan["nodes"]}
        self.inputs = [recorder.tape.name(name) for name in inputs]
        given = {
            name: StandIn(recorder, inputs[name], ast.Name(variable))
            for name, variable in zip(inputs, self.inputs, strict=True)
        }
        held = {
            name: {key: self._weight(nodes[name], key, value) for key, value in own.items()}
            for name, own in weights.items()
        }
        order = iter(nodes)

        def lower(lowering: Lowering, *arguments: Any) -> StandIn:
            name = next(order)
            recorder.name_of = partial(self._array_name, name)
            result = lowering(*arguments)
            title = "transposed" if name.startswith("_") else name
            text = recorder.tape.entitle(recorder.spell(result), title)
            return StandIn(recorder, real(result), text)

        lowerings = self._load(f"parity.frameworks.{self._framework}.lowerings").LOWERINGS
        try:
            outputs = evaluate(
                plan, {op: partial(lower, own) for op, own in lowerings.items()}, given, held
            )
        except CallError as error:
            self.results = [error.value]
            raise
        self.results = [*map(recorder.spell, outputs.values())]
        return real(outputs)

    def _weight(self, node: Mapping[str, Any], key: str, value: Any) -> Any:
        """An array is left as it is, and noted in the form in which the framework gets it."""
        if isinstance(value, np.ndarray):
            return value
        array = self._weights.get(node["name"], {}).get(key)
        if array is None:  # a symbol takes constants only as parameters
            array = np.array(node["attributes"][key], np.int32)
        name = self.recorder.tape.array(f"{node['name'][:20]}_{key}", array)
        self.parameters.append(name)
        if self._framework == "paddle":
            return StandIn(self.recorder, value, expression(f"self.{name}"))
        text = f"mx.sym.var({name!r}, shape={array.shape}, dtype={array.dtype.name!r})"
        return StandIn(self.recorder, value, self.recorder.tape.assign(expression(text)))

    def _array_name(self, node: str, array: Array) -> str:
        own = self._weights.get(node, {})
        keys = [key for key in own if np.may_share_memory(own[key], array)]
        keys += [key for key in own if own[key].size == array.size > 1]
        return f"{node[:20]}_{keys[0] if keys else 'constant'}"

    def _load(self, name: str) -> ModuleType:
        """A second copy of a module, for which importing the framework gives a stand-in."""
        if name not in self._modules:
            spec = importlib.util.find_spec(name)
            assert spec is not None
            assert spec.loader is not None
            module = self._modules[name] = importlib.util.module_from_spec(spec)
            vars(module)["__builtins__"] = vars(builtins) | {"__import__": self._import}
            spec.loader.exec_module(module)
        return self._modules[name]

    def _import(
        self, name: str, scope: Any = None, own: Any = None, names: Sequence[str] = (), up: int = 0
    ) -> Any:
        found = builtins.__import__(name, scope, own, names, up)
        top, dot, rest = name.partition(".")
        if top == self._framework:
            text = _ALIASES[top] + (dot + rest if names else "")
            return StandIn(self.recorder, found, expression(text))
        if not (names and name.startswith(f"parity.frameworks.{self._framework}")):
            return found
        if all(isinstance(getattr(found, part), ModuleType) for part in names):
            return SimpleNamespace(**{part: self._load(f"{name}.{part}") for part in names})
        return self._load(name)
