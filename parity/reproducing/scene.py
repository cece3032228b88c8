"""The failing draw of an item, with the models and tensors that belong to it."""

from __future__ import annotations

from functools import cached_property
from pathlib import Path

import onnx

from parity.arrays import Tensors
from parity.case.item import Item
from parity.checking.build import OnnxBuild
from parity.checking.checker import Checker
from parity.checking.execution import export_to_onnx, run_natively
from parity.checking.pipeline import Route
from parity.environments.pool import Environment
from parity.names import UPSTREAM
from parity.registry import ORIGINS
from parity.reproducing.fault import Fault
from parity.sampling.draws import Draw
from parity.sampling.planner import Planner
from parity.targets.onnxruntime.target import OnnxRuntime
from parity.targets.tensorrt.target import TensorRT

_TITLE_OPS = 3


class Scene:
    """What a script is written from. No engine is built."""

    def __init__(self, checker: Checker, item: Item, fault: Fault, scratch: Path) -> None:
        self.checker, self.item, self.fault = checker, item, fault
        self.planner = Planner(item, checker.settings)
        self.draw = Draw.parse(fault.draw, item.case.vary)
        self.opset = self.planner.opset(self.draw.binding)
        self.upstream = fault.stage in UPSTREAM
        """Whether the fault lies before the target."""
        target = checker.target(item.target, item)
        assert isinstance(target, OnnxRuntime | TensorRT)
        self.target = target
        self.framework = ORIGINS[item.framework]
        model = checker.source(item).model(self.planner, self.draw)
        self.run = Route(item, checker.settings, target, checker.pool, scratch).run(
            model, self.draw
        )
        if fault.stage != "native":  # a step that failed may crash or hang again
            self.run.execute([run_natively])
        if fault.mismatch or fault.unrunnable or not self.upstream:
            self.run.execute([export_to_onnx])
        self.graph = item.case.resolve(self.draw.binding)

    @property
    def build(self) -> OnnxBuild:
        """What the target was given."""
        assert isinstance(self.run.build, OnnxBuild)
        return self.run.build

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
        return dict(self.run.model.export.outputs)

    def judged(self, outputs: Tensors) -> Tensors:
        """Those that the script compares: the one that departed, or else all."""
        mismatch = self.fault.mismatch
        return {mismatch.output: outputs[mismatch.output]} if mismatch else outputs

    @property
    def project(self) -> str:
        """Whom to tell."""
        if self.fault.stage == "export":
            return self.framework.exporter or self.framework.title
        if self.fault.stage == "native":
            return self.framework.title
        return self.target.spec.title + "-RTX" * (self.target.runtime.package == "tensorrt-rtx")

    @property
    def _ops(self) -> list[str]:
        if self.item.case.model is None:
            return [step.op.op for step in self.graph.steps]
        network = self.run.model.interpreter.network
        live = [node.op_type for node in network.nodes if network.is_live(node)]
        ops = [op if onnx.defs.has(op) else "a custom op" for op in live]
        return [op for op in ops if op != "Cast"] or ops

    @property
    def title(self) -> str:
        """One line, which holds none of the user's text."""
        fault, kinds = self.fault, [*dict.fromkeys(self._ops)]
        ops = ", ".join(kinds) if len(kinds) <= _TITLE_OPS else f"a graph of {len(kinds)} ops"
        ops = ops if len(ops) <= 36 else f"a graph with {kinds[-1]}"
        if fault.mismatch:
            words = {"shape": "shape", "dtype": "dtype", "missing": "outputs"}
            what = f"Wrong {words.get(fault.mismatch.kind, 'values')}"
        elif fault.fatal:
            what = "Hang" if fault.cause.kind == "timeout" else "Crash"
        else:
            what = "Invalid model" if fault.invalid or fault.unrunnable else "Error"
        if fault.stage == "native":
            return f"{what} from {ops} in {self.project}"
        if fault.stage == "export":
            return f"{what} when exporting {ops} from {self.framework.title} to ONNX"
        action = "building" if fault.stage == "build" else "running"
        return f"{what} when {action} {ops} in {self.item.precision.upper()} with {self.project}"
