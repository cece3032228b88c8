"""Inputs that are read from files. Each file has sizes of its own, which variables then take."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from parity.arrays import Shape
from parity.documents.model import under
from parity.errors import InputError
from parity.graph import vary
from parity.graph.schema import GraphSpec
from parity.graph.sizes import Size, size_at, terms
from parity.graph.vary import Binding


class Stored:
    """The files of a graph's inputs. The first files of all inputs go together, and so on."""

    def __init__(self, spec: GraphSpec) -> None:
        self._spec = spec
        self._inputs = {name: entry for name, entry in spec.inputs.items() if entry.file}
        counts = {name: len(entry.files) for name, entry in self._inputs.items()}
        if len({*counts.values()} - {1}) > 1:
            found = ", ".join(f"{name} {count}" for name, count in counts.items())
            raise InputError(f"the inputs have different numbers of files: {found}")
        self.count = max(counts.values(), default=0)

    def shapes(self, index: int) -> dict[str, Shape]:
        """The shape of each input's rows in this file."""
        found = {}
        for name, entry in self._inputs.items():
            with under("inputs", name, "file"):
                rank = max(len(entry.shape), 1)
                found[name] = entry.of_file(index).stored_shape(name, self._spec.folder, rank)
        return found

    def binding(self, index: int) -> Binding:
        """The example, with the sizes that this file has."""
        variables, found = self._spec.vary, dict[str, Any]()
        sizes: list[tuple[str, Size, int]] = []
        for name, shape in self.shapes(index).items():
            pairs = [*zip(self._inputs[name].shape, shape, strict=False)]
            sizes += [(name, written, size) for written, size in pairs[1:]]
            first = variables.get(str(pairs[0][0])) if pairs and self.count > 1 else None
            if first and shape[0] in first.values:  # the file is one batch, as it was saved
                found[str(pairs[0][0])] = shape[0]
        for name, written, size in sorted(sizes, key=lambda entry: len(terms(entry[1]))):
            free = [term for term in terms(written) if term in variables and term not in found]
            if not free:
                continue
            variable = str(free[-1])
            rest = size_at(written, {**vary.example(variables), **found, variable: 0})
            found[variable] = size - rest
            if found[variable] not in variables[variable].values:
                low, high = variables[variable].ends
                raise InputError(
                    f"{self._inputs[name].of_file(index).file} holds {name!r} as "
                    f"{list(self.shapes(index)[name])}, but {variable} is one of {low}..{high}, "
                    f"not {found[variable]}",
                    ("inputs", name, "file"),
                )
        return {**vary.example(variables), **found}

    def batches(self, shapes: Mapping[str, Shape]) -> list[tuple[int, int]]:
        """The batches that the files can fill in these shapes, as a file's index and a number."""
        found = []
        for index, stored in enumerate(map(self.shapes, range(self.count))):
            if all(shape[1:] == shapes[name][1:] for name, shape in stored.items()):
                counts = (-(-s[0] // max((*shapes[name], 1)[0], 1)) for name, s in stored.items())
                found += [(index, number) for number in range(max(*counts, 1))]
        return found
