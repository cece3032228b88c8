"""Runs in a worker: building a real model while its lowerings talk to stand-ins."""

from __future__ import annotations

import ast
import importlib
import inspect
import tempfile
from collections.abc import Mapping
from functools import partial
from types import ModuleType
from typing import Any

import numpy as np

from parity.arrays import Array, Tensors
from parity.frameworks.lowering import Lowering, Plan, evaluate
from parity.frameworks.recording.standins import CallError, Recorder, StandIn, expression, real


def record(
    worker: str, plan: Plan, weights: dict[str, Tensors], feeds: Tensors | None
) -> dict[str, Any]:
    """The fields of a ``Listing``. If the framework raises, the code ends with that call.

    Paddle builds nothing until it has to: with ``feeds`` it is run, and otherwise traced.
    """
    module = importlib.import_module(importlib.import_module(worker).Model.__module__)
    session = _Session(plan["framework"], module, weights)
    try:
        model = module.Model(plan, weights, session.evaluate)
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
    return {"inputs": session.inputs, "lines": lines, "outputs": outputs, "arrays": tape.arrays}


class _Session:
    def __init__(self, framework: str, module: ModuleType, weights: dict[str, Tensors]) -> None:
        self._framework, self._module, self._weights = framework, module, weights
        self.recorder = Recorder()
        self.recorder.tape.name(module.ALIAS)  # so that no variable takes it
        self.inputs: list[str] = []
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

        lowerings = self._redefined(f"{self._module.__package__}.lowerings")["LOWERINGS"]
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
        fields = {"name": name, "shape": array.shape, "dtype": array.dtype.name}
        text = expression(self._module.PARAMETER.format(**fields))
        if isinstance(text, ast.Call):  # it has to be made once, however often it is used
            text = self.recorder.tape.assign(text)
        return StandIn(self.recorder, value, text)

    def _array_name(self, node: str, array: Array) -> str:
        own = self._weights.get(node, {})
        keys = [key for key in own if np.may_share_memory(own[key], array)]
        keys += [key for key in own if own[key].size == array.size > 1]
        return f"{node[:20]}_{keys[0] if keys else 'constant'}"

    def _redefined(self, name: str) -> dict[str, Any]:
        """A copy of a module's globals, in which its definitions use stand-ins for the framework.

        They are run again, since a table of lowerings may hold the framework's functions already.
        """
        module = importlib.import_module(name)
        scope, tree = dict(vars(module)), ast.parse(inspect.getsource(module))
        imports = [node for node in tree.body if isinstance(node, ast.Import | ast.ImportFrom)]
        for node in imports:
            origin = getattr(node, "module", None)
            for alias in node.names:
                variable = alias.asname or alias.name
                top, *rest = (f"{origin}.{alias.name}" if origin else alias.name).split(".")
                if top in (self._framework, self._module.ALIAS):
                    text = expression(".".join([self._module.ALIAS, *rest]))
                    scope[variable] = StandIn(self.recorder, scope[variable], text)
                elif origin and origin.startswith(f"{self._module.__package__}."):
                    scope[variable] = self._redefined(origin)[alias.name]
        tree.body = [node for node in tree.body if node not in imports]
        exec(compile(tree, inspect.getfile(module), "exec"), scope)
        return scope
