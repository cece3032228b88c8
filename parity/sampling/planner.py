"""Which draws an item is checked on, and which of them can share a build."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

from parity.arrays import digest
from parity.case.choices import swept
from parity.case.item import Item
from parity.case.settings import Settings
from parity.errors import InputError
from parity.frameworks.lowering import Plan
from parity.frameworks.plan import make_plan
from parity.graph import vary
from parity.graph.flatten import attribute_variables
from parity.graph.resolve import Graph
from parity.graph.stored import Stored
from parity.graph.vary import Binding
from parity.sampling.draws import Draw, fixed_draws, random_draws

_PROBES = 8
_STEERED_FROM = 20  # Hypothesis starts to climb only after ten draws of its own


class Planner:
    """The draws of one case in one framework."""

    def __init__(self, item: Item, settings: Settings) -> None:
        self._item, self._case = item, item.case
        self._settings = settings
        self._stored = Stored(item.case)
        self._keys: dict[str, str] = {}
        builds = settings.config.builds
        self.spare_builds = settings.profile.builds if builds is None else builds
        self.opened = self._open_variables()
        """The sizes that one dynamic model can serve, each with its example."""
        stated = (settings.examples, self._case.examples, settings.profile.examples)
        self._count = next(number for number in stated if number is not None)
        steers = settings.steer and settings.draw is None and bool(self.opened)
        self.steered = self._count * 4 // 5 if steers and self._count >= _STEERED_FROM else 0
        """How many of the draws are left out of ``draws``, to be chosen by the results."""
        # A saved model is named by its path as it was typed, which must not change the verdict.
        self.seed = int(digest(settings.seed, "" if item.case.model else item.case_id), 16)

    def plan(self, binding: Binding) -> Plan:
        """What the framework builds for this binding."""
        plan = make_plan(self._case.resolve(binding), self._item.framework, self.opened)
        return {**plan, "exporter": self._item.exporter} if self._item.exporter else plan

    def opset(self, binding: Binding) -> int | None:
        """The opset to export at, if one is asked for."""
        asked = self._item.opset
        return int(binding[asked]) if isinstance(asked, str) else asked

    def key(self, binding: Binding) -> str:
        """Equal for bindings that share a build."""
        if (text := repr(binding)) not in self._keys:
            varied = [self.opset(binding)] if isinstance(self._item.opset, str) else []
            self._keys[text] = digest(self.plan(binding), *varied)
        return self._keys[text]

    def possible(self, binding: Binding) -> bool:
        """Whether the shapes work out, also at the ends of the profile, and any file has them."""
        resolves = all(map(self._resolves, (binding, *self._ends(binding))))
        return resolves and self._case.resolve(binding).fillable

    def _ends(self, binding: Binding) -> list[Binding]:
        ends = ({n: self._case.vary[n].ends[end] for n in self.opened} for end in (0, 1))
        return [{**binding, **sizes} for sizes in ends]

    def _resolves(self, binding: Binding) -> bool:
        try:
            self._case.resolve(binding)
        except InputError:
            return False
        return True

    def profile(self, binding: Binding) -> tuple[Graph, Graph, Graph]:
        """The smallest, usual and largest graph that this binding's build serves."""
        low, high = map(self._case.resolve, self._ends(binding))
        return low, self._case.resolve({**binding, **self.opened}), high

    def draws(self) -> Sequence[Draw]:
        """The example; corners and sweep; earlier failures; then new draws."""
        settings, variables = self._settings, self._case.vary
        if settings.draw is not None:
            return [Draw.parse(settings.draw, variables)]
        fixed = self._fixed()
        if sweep := self._case.sweep:
            fixed[1:] = [draw for draw in fixed[1:] if self.possible(draw.binding)]
            fixed += map(Draw, swept(variables, sweep, self.possible))
        found = [*fixed, *self._given()[: settings.examples], *self._retried()]
        keys = {self.key(draw.binding) for draw in found}
        cap = len(keys) + self.spare_builds
        count = self._count - self.steered
        drawn = random_draws(variables, count, seed=self.seed, possible=self.possible)
        for draw, built in zip(drawn, itertools.cycle(fixed)):
            if not self.possible(draw.binding):  # a corner that a sweep leaves out
                draw = Draw(built.binding, draw.seed)
            key = self.key(draw.binding)
            if key in keys or len(keys) < cap:
                keys.add(key)
                found.append(draw)
            else:  # keep the open sizes, and take the rest from a build that exists
                moved = {**built.binding, **{name: draw.binding[name] for name in self.opened}}
                found.append(Draw(moved if self.possible(moved) else built.binding, draw.seed))
        return found

    def _fixed(self) -> list[Draw]:
        """The example and the corners. Sizes that a file dictates do not go to their ends."""
        variables, first = self._case.vary, self._case.example
        if not self._stored.count:
            return fixed_draws(variables)
        free = {
            name: variable
            for name, variable in variables.items()
            if all(self.possible({**first, name: end}) for end in variable.ends)
        }
        corners = ({**first, **corner} for corner in vary.corners(free))
        return [Draw(first), *(Draw(corner) for corner in corners if corner != first)]

    def _given(self) -> list[Draw]:
        """Every batch of the files and images, but for the example."""
        case = self._case
        if self._stored.count < 2:
            return [Draw(case.example, seed) for seed in range(1, case.batches_given)]
        found = []
        for index in range(self._stored.count):
            binding = self._stored.binding(index)
            batches = enumerate(case.resolve(binding).stored_batches)
            found += [Draw(binding, seed) for seed, (file, _) in batches if file == index]
        return found[1:]

    def _retried(self) -> list[Draw]:
        found = []
        for text in self._settings.retry.get(self._item.name, ()):
            try:
                draw = Draw.parse(text, self._case.vary)
            except InputError:
                continue  # the case has changed since
            found += [draw] * self.possible(draw.binding)
        return found

    def _open_variables(self) -> Binding:
        """All but those that change the opset, an attribute, a weight or MXNet's padding."""
        case, framework = self._case, self._item.framework
        example, fixed = vary.example(case.vary), attribute_variables(case.flat) | {case.opset}
        sizes = {n: example[n] for n, v in case.vary.items() if n not in fixed and v.values[1:]}
        usual = make_plan(case.resolve(example), framework, sizes) if sizes else None

        def keeps_plan(name: str, value: int) -> bool:
            binding = {**example, name: value}  # a profile must hold no shape that cannot run
            return (
                self._resolves(binding)
                and make_plan(case.resolve(binding), framework, sizes) == usual
            )

        def is_open(name: str) -> bool:
            probes = (*case.vary[name].values[:_PROBES], *case.vary[name].ends)
            return all(keeps_plan(name, value) for value in probes)

        return {name: value for name, value in sizes.items() if is_open(name)}
