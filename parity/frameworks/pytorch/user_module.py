"""Runs in a worker: a user's module, called with example inputs of any form."""

from __future__ import annotations

import copy
import inspect
from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from typing import Any

import torch

from parity.arrays import Array, Tensors, digest
from parity.errors import RefusalError
from parity.frameworks.lowering import Names, Signature
from parity.frameworks.pytorch.exporting import export, save
from parity.frameworks.pytorch.tensors import (
    dtype_name,
    flattened,
    inference,
    mapped,
    output_name,
    to_array,
    to_tensor,
)

_WRAPPED = "module"


def arguments(module: Any, inputs: Any) -> tuple[dict[str, Any], int]:
    """Each argument by name, and how many go by position: a tuple's, or a value alone."""
    if isinstance(inputs, Mapping):
        return dict(inputs), 0
    given = inputs if isinstance(inputs, tuple | list) else (inputs,)
    parameters = inspect.signature(module.forward).parameters.values()
    names = [p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    names += [f"input_{index}" for index in range(len(names), len(given))]
    return dict(zip(names, given, strict=False)), len(given)


def batches(module: Any, inputs: Any) -> list[Tensors]:
    """The tensors of the example inputs, by name. A list of mappings is several batches."""
    found = [flattened(arguments(module, one)[0]) for one in _listed(inputs)]
    if not found[0]:
        raise RefusalError("the example inputs hold no tensor")
    return [{name: to_array(tensor) for name, tensor in one.items()} for one in found]


def _listed(inputs: Any) -> Sequence[Any]:
    several = isinstance(inputs, list) and inputs and all(isinstance(i, Mapping) for i in inputs)
    return inputs if several else [inputs]


class _Flat(torch.nn.Module):  # type: ignore[misc]
    """Takes and returns flat lists of tensors. Other arguments keep the example's values."""

    def __init__(self, module: Any, inputs: Any) -> None:
        super().__init__()
        self.add_module(_WRAPPED, module)
        self.training = False
        self._arguments, self._positional = arguments(module, inputs)

    def named(self, tensors: Sequence[Any]) -> dict[str, Any]:
        given = iter(tensors)
        values = [*mapped(self._arguments, lambda *_: next(given)).items()]
        first, rest = values[: self._positional], values[self._positional :]
        results = flattened(self.module(*(value for _, value in first), **dict(rest)))
        return {output_name(path): tensor for path, tensor in results.items()}

    def forward(self, tensors: Sequence[Any]) -> Any:
        return list(self.named(tensors).values())


class UserModule:
    """It runs where its weights lie, and is left as it was."""

    def __init__(self, module: Any, inputs: Any, exporter: str | None) -> None:
        self._module, self._exporter = module, exporter or "dynamo"
        self._batches = batches(module, inputs)
        self._flat = _Flat(module, _listed(inputs)[0])
        self._examples = flattened(arguments(module, _listed(inputs)[0])[0])
        self._settled: Mapping[str, Any] = {}
        with inference(module):
            self._outputs = [*self._flat.named(self._tensors(self._batches[0]))]
        if not self._outputs:
            raise RefusalError("the module returns no tensor")

    def _tensors(self, feeds: Tensors, floats: Any = None) -> list[Any]:
        weight = next(iter(self._module.state_dict().values()), None)
        return [
            to_tensor(
                feeds[name],
                floats if floats and example.is_floating_point() else example.dtype,
                getattr(weight, "device", "cpu"),
            )
            for name, example in self._examples.items()
        ]

    def signature(self) -> Signature:
        """The example's shapes. The weights count too, since no file holds them."""
        weights = [
            digest(to_array(tensor)) for tensor in flattened(self._module.state_dict()).values()
        ]
        inputs = {
            name: {"shape": list(example.shape), "dtype": dtype_name(example)}
            for name, example in self._examples.items()
        }
        own = {"examples": self._batches, "weights": digest(weights)}
        return {"inputs": inputs, "outputs": self._outputs, **own}

    def settle(self, inputs: Mapping[str, Any]) -> None:
        """Learn the shapes to export for."""
        self._settled = inputs

    def run(self, feeds: Tensors) -> Tensors:
        """Run the module eagerly."""
        with inference(self._module):
            return {n: to_array(y) for n, y in self._flat.named(self._tensors(feeds)).items()}

    @cached_property
    def _wide(self) -> Any:
        """A float64 copy, if it is a float32 module that can be copied."""
        held = (*self._flat.parameters(), *self._flat.buffers())
        if any(t.is_floating_point() and t.dtype != torch.float32 for t in held):
            return None
        try:
            return copy.deepcopy(self._flat).double()
        except Exception:
            return None

    def reference(self, feeds: Tensors) -> Tensors | None:
        """The result in float64, if it is a float32 module that runs so."""
        if self._wide is None:
            return None
        try:
            with inference(self._wide):
                results = self._wide(self._tensors(feeds, torch.float64))
        except Exception:  # such as from a constant that it makes in float32
            return None
        return dict(zip(self._outputs, map(to_array, results), strict=False))

    def inner(self, feeds: Tensors) -> list[tuple[str, Array]]:
        """The float tensors that enter or leave a submodule, in turn, each with its maker."""
        found: list[tuple[str, Array]] = []
        seen: dict[int, Any] = {}  # which keeps them alive, so that no id is used twice
        running = [""]

        def note(value: Any) -> None:
            for tensor in flattened(value).values():
                if tensor.is_floating_point() and id(tensor) not in seen:
                    seen[id(tensor)] = tensor
                    found.append((running[-1], to_array(tensor)))

        def enter(path: str, _: Any, positional: Any, keywords: Any) -> None:
            note([positional, keywords])
            del found[: len(found) * (not path)]  # the model's inputs are no result
            running.append(path)

        def leave(part: Any, given: Any, result: Any) -> None:
            if getattr(part, "inplace", False):
                seen.pop(id(result), None)
            note(result)
            running.pop()

        hooks = []
        for path, part in self._module.named_modules():
            if not isinstance(part, torch.jit.ScriptModule):
                hooks += [part.register_forward_pre_hook(partial(enter, path), with_kwargs=True)]
                hooks += [part.register_forward_hook(leave)]
        try:
            self.run(feeds)
        finally:
            for hook in hooks:
                hook.remove()
        return found

    def use_gpu(self) -> None:
        """Move the weights to the GPU."""
        self._module.cuda()
        vars(self).pop("_wide", None)

    def device(self) -> str:
        """Where the weights lie."""
        return "gpu" if any(weight.is_cuda for weight in self._module.parameters()) else "cpu"

    def save(self, folder: str) -> Names:
        """Trace the module, and save that program."""
        inputs = {name: self._settled[name] for name in self._examples}
        with inference(self._module):
            return save(self._flat, inputs, self._outputs, folder)

    def export(self, folder: str, opset: int | None) -> Names:
        """Trace the module, and write it."""
        path = f"{folder}/model.onnx"
        outputs = {name: name + "_out" * (name in self._examples) for name in self._outputs}
        inputs = {name: self._settled[name] for name in self._examples}
        with inference(self._module):
            export(self._flat, inputs, [*outputs.values()], path, opset, self._exporter)
        _unwrap(path)
        return {"inputs": {name: name for name in inputs}, "outputs": outputs}


def _unwrap(path: str) -> None:
    """Take the wrapper out of the module paths that the nodes carry."""
    import onnx

    model = onnx.load(path, load_external_data=False)
    for node in model.graph.node:
        node.name = node.name.removeprefix(f"/{_WRAPPED}")
        for entry in node.metadata_props:
            if entry.key == "pkg.torch.onnx.name_scopes":
                entry.value = entry.value.replace(f"'{_WRAPPED}', ", "").replace(
                    f"'{_WRAPPED}.", "'"
                )
    onnx.save(model, path)
