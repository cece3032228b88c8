"""The failing draw of an item, with the models and tensors that belong to it."""

from __future__ import annotations

from functools import cached_property
from pathlib import Path

from parity.arrays import Tensors
from parity.checking.checker import Checker
from parity.checking.draws import Draw
from parity.checking.items import Item
from parity.checking.planner import Planner
from parity.checking.route import Route
from parity.environments.pool import Environment
from parity.reproducing.fault import Fault
from parity.reproducing.projects import PROJECTS, RUNTIMES
from parity.targets.onnxruntime.target import OnnxRuntime
from parity.targets.tensorrt.target import TensorRT

_TITLE_OPS = 3


class Scene:
    """Nothing is computed until it is asked for, and no engine is built."""

    def __init__(self, checker: Checker, item: Item, fault: Fault, scratch: Path) -> None:
        self.checker, self.item, self.fault = checker, item, fault
        self.planner = Planner(item, checker.settings)
        self.draw = Draw.parse(fault.draw, item.case.vary)
        self.opset = self.planner.opset(self.draw.binding)
        self.upstream = fault.stage in ("native", "export")
        """Whether the fault lies before the target."""
        target = checker.target(item.target, item)
        assert isinstance(target, OnnxRuntime | TensorRT)
        self.target = target
        overrides = (checker.settings.config.tolerances, item.case.tolerances)
        route = Route(item, self.planner, target, checker.pool, scratch, overrides)
        subject = checker.source(item).subject(self.planner, self.draw)
        key, feeds = self.planner.key(self.draw.binding), subject.feeds(self.draw)
        self.chain = route.chain(
            key, subject, self.draw, feeds, (), anchored=False, step=lambda _: None
        )
        self.graph = item.case.resolve(self.draw.binding)

    @property
    def environment(self) -> Environment:
        """Where the fault showed."""
        if self.upstream:
            return self.checker.framework(self.item.framework, self.item)
        return self.target.environment

    @cached_property
    def labels(self) -> dict[str, str]:
        """What the script calls each output."""
        if self.upstream:
            return {name: f"output_{index}" for index, name in enumerate(self.graph.outputs)}
        return dict(self.chain.subject.export.outputs)

    def judged(self, outputs: Tensors) -> Tensors:
        """Those that the script compares: the one that departed, or else all."""
        departure = self.fault.departure
        return {departure.output: outputs[departure.output]} if departure else outputs

    @property
    def project(self) -> str:
        """Whom to tell."""
        own = PROJECTS[self.item.framework]
        projects = {"native": own.name, "export": own.exporter}
        return projects.get(self.fault.stage, RUNTIMES[self.target.runtime.package])

    @property
    def title(self) -> str:
        """One line, which holds none of the user's text."""
        fault, kinds = self.fault, list(dict.fromkeys(step.op.op for step in self.graph.steps))
        ops = ", ".join(kinds) if len(kinds) <= _TITLE_OPS else f"a graph of {len(kinds)} ops"
        ops = ops if len(ops) <= 36 else f"a graph with {kinds[-1]}"
        if fault.departure:
            words = {"shape": "shape", "dtype": "dtype", "missing": "outputs"}
            what = f"Wrong {words.get(fault.departure.kind, 'values')}"
        elif fault.fate:
            what = "Hang" if fault.fate == "gave no answer" else "Crash"
        else:
            what = "Invalid model" if fault.invalid or fault.unrunnable else "Error"
        if fault.stage == "native":
            return f"{what} from {ops} in {self.project}"
        if fault.stage == "export":
            return f"{what} when exporting {ops} from {PROJECTS[self.item.framework].name} to ONNX"
        action = "building" if fault.stage == "build" else "running"
        return f"{what} when {action} {ops} in {self.item.precision.upper()} with {self.project}"
