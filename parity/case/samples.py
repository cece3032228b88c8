"""The samples of a case's files and images, in the order in which they were given."""

from __future__ import annotations

from collections.abc import Iterator

from parity.arrays import Array, Shape, Tensors
from parity.case.schema import Case
from parity.graph.stored import Stored


def given_samples(case: Case) -> Iterator[Tensors]:
    """Batches of the inputs that have the most samples. The others only go with them."""
    stored, graph = Stored(case), case.resolve()

    def rows_of(name: str, file: int, shape: Shape, seed: int) -> Array:
        entry = case.inputs[name].of_file(file)
        return entry.tensor(name, shape, seed=seed, layout=case.layout, folder=case.folder)

    images = {name: len(entry.image.path) for name, entry in case.inputs.items() if entry.image}
    for row in range(most := max(images.values(), default=0)):
        shapes = {n: (1, *graph.tensors[n].shape[1:]) for n in images if images[n] == most}
        yield {n: rows_of(n, 0, shape, row) for n, shape in shapes.items()}
    files = [] if images else [*map(stored.shapes, range(stored.count))]
    rows = {
        name: sum(own[name][0] for own in files[: len(case.inputs[name].files)])
        for name in (files[0] if files else ())
    }
    names = [name for name, count in rows.items() if count == max(rows.values())]
    for index, own in enumerate(files):
        yield {n: rows_of(n, index, own[n], 0) for n in names}
