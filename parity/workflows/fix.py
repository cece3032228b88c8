"""``parity.fix``: writing a model that passes at a precision, with as little changed as will do."""

from __future__ import annotations

import tempfile
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from parity.case.item import Item
from parity.case.schema import Case
from parity.checking.checker import Checker
from parity.errors import InputError, ParityError
from parity.fixing.attempts import Attempt
from parity.fixing.conversions import Change
from parity.fixing.repair import Repair
from parity.fixing.timing import stopwatch, widest
from parity.numerics.onnx.network import Network, node_name
from parity.numerics.onnx.origins import origin
from parity.registry import TARGETS
from parity.reports.terminal import explain, score_lines
from parity.reports.text import count, error_size, inert
from parity.results.result import Result
from parity.targets.latency import Latency
from parity.workflows.check import PathLike
from parity.workflows.function import stated_case

_NAMED = 4


@dataclass(frozen=True)
class Fixed:
    """What came of repairing a model."""

    path: Path | None
    """The model that was written. None if nothing worked."""
    changes: Sequence[Change]
    result: Result | None
    """The check of that model, or of the last one that was tried."""
    text: str
    """What the command prints."""
    given_latency: Latency | None = None
    """That of the given model at the runtime's widest precision. ``result`` has the new one's."""
    checks: int = 0
    """How many changed models were checked."""

    @property
    def confirmed(self) -> bool:
        """Whether the written model ran on the target. If not, it passed in emulation only."""
        return self.path is not None and self.result is not None and self.result.verdict == "pass"

    @property
    def status(self) -> int:
        """0 if a model was written, and otherwise 1."""
        return int(self.path is None)


def fix(model: Any, *, precision: str, write: PathLike, **options: Any) -> Fixed:
    """Repair a model, as ``parity fix`` does. ``options`` are those of ``parity.check``."""
    with stated_case(model, precision=precision, **options) as (checker, case, name, _):
        return fix_case(checker, case, name, Path(write).expanduser())


def fix_case(checker: Checker, case: Case, name: str, path: Path) -> Fixed:
    """Raises InputError if the model does not load or run, or if ``path`` exists."""
    assert case.model is not None
    for taken in (path, path.with_name(f"{path.name}.data")):
        if taken.exists() or taken.is_symlink():
            raise InputError(f"{taken} exists, so it is left alone")
    if not path.parent.is_dir():
        raise InputError(f"there is no folder {path.parent}")
    (target, *more), precisions = case.targets or ("tensorrt",), case.precisions or ()
    if len(precisions) != 1 or more or TARGETS[target].framework or case.model.engine:
        raise InputError("a repair is for one --precision, and for one target that takes ONNX")
    if case.builder.profiles[1:]:
        raise InputError("a repair is for one profile, so give one that spans them all")
    case.verify()
    checker.forget()
    item = Item(name, case, case.model.files(case.folder).framework, target, precisions[0])
    with tempfile.TemporaryDirectory(dir=checker.temporary) as folder:
        repair = Repair(checker, item, Path(folder))
        attempt = repair.run()
        if attempt and attempt.passed:
            attempt.network.save(path)
    if attempt is None:
        cause = f"No choice of nodes makes the model pass with any left in {item.precision}."
        return Fixed(None, (), None, f"{cause} Nothing was written.")
    if not attempt.passed and not attempt.result.failed:
        own = attempt.result.predictions
        raise InputError(
            f"no repair can be checked: {own[0].problem if own else attempt.result.message}"
        )
    if not attempt.passed:
        lines = [explain(attempt.result), "No change that was tried helps. Nothing was written."]
        return Fixed(None, attempt.changes, attempt.result, "\n".join(lines), None, repair.checks)
    lines = [_change_line(own, repair.given) for own in (repair.kept, *attempt.changes) if own]
    if not attempt.changes:
        rest = "the rest" if lines else "all"
        lines += [f"Nothing has to change: the model passes with {rest} of it in {item.precision}."]
    before, timed = _latencies(checker, repair.item, attempt.result)
    lines += ["", *_evidence(attempt, repair), *timed, f"Wrote {path}."]
    text = inert("\n".join(lines))
    return Fixed(path, attempt.changes, attempt.result, text, before, repair.checks)


def _latencies(checker: Checker, item: Item, result: Result) -> tuple[Latency | None, list[str]]:
    """That of the given model, and both in words."""
    if result.latency is None:
        return None, ["Nothing was timed: that takes TensorRT and a GPU."]
    precision, now = widest(checker, item), f"The written model takes {result.latency}."
    checker.step(f"timing the given model at {precision}")
    try:
        with stopwatch(checker, replace(item, precision=precision)) as latency:
            before = latency()
    except ParityError as error:  # such as the refusal that was worked round
        cause = str(error).partition("\n")[0]
        return None, [now, f"The given model cannot be timed at {precision}: {cause}"]
    return before, [now, f"The given model takes {before} at {precision}."]


def _change_line(change: Change, network: Network) -> str:
    nodes = [node for node in network.nodes if node_name(node) in change.nodes]
    what = ", ".join(f"{node_name(node)!r} ({node.op_type})" for node in nodes)
    if len(nodes) > _NAMED:
        ops = Counter(node.op_type for node in nodes).most_common()
        what = f"{len(nodes):,} nodes ({', '.join(f'{n} {op}' for op, n in ops)})"
    where = f" in {module}" if (module := origin(nodes)) else ""
    return f"{change.action.capitalize()}: {what}{where}\n  since {change.reason}"


def _evidence(attempt: Attempt, repair: Repair) -> list[str]:
    result, network = attempt.result, repair.given
    changed = {name for change in attempt.changes for name in change.nodes}
    lines = [
        f"Changed {len(changed):,} of {count(sum(map(network.is_live, network.nodes)), 'node')}."
    ]
    measured = result.predictions[0] if result.predictions else result
    if measured.examples:
        errors = (own.loss or own.relative_l2 for own in measured.metrics.values())
        error = max(errors, default=0.0)  # of a quantised model, the other is from its simulation
        fresh = repair.fresh(attempt)
        use = f"{fresh:,} of them new to the search" if fresh else "all used by the search"
        where = " in emulation" * bool(result.predictions)
        lines.append(f"It passes{where} on {count(measured.examples, 'input')}, {use}.")
        lines.append(f"The largest relative L2 error is {error_size(error)}.")
    lines += score_lines([result.model_copy(update={"latency": None})])
    if result.runtime and result.runtime.device:
        return [*lines, f"Confirmed by {result.runtime.title} on {result.runtime.device}."]
    built = " TensorRT builds the model." * (result.verdict == "built")
    return [*lines, f"No engine confirmed this, since there is no GPU.{built}"]
