"""The public Python API. Import these names from ``parity`` itself."""

from parity.case.calibration import Calibration
from parity.case.known import KnownFault
from parity.case.model_spec import ModelSpec
from parity.case.schema import Case, Routes, Variant, load_case
from parity.case.settings import Config, Settings, load_config
from parity.checking.checker import Checker
from parity.checking.judge import CannotJudgeError, assert_explained, judge
from parity.errors import InputError, ParityError
from parity.fuzzing.campaign import Campaign, fuzz
from parity.graph import ops
from parity.graph.inputs import Input, Picture
from parity.graph.schema import Block, Node, Weight, WeightFile
from parity.graph.vary import Vary
from parity.numerics.discrete import OutputRule
from parity.numerics.tasks import TaskMetric
from parity.numerics.tolerances import Bounds, Override
from parity.reports.diff import Change, Diff, diff
from parity.reports.merge import merge
from parity.reports.record import Record, load_record
from parity.results.result import Result
from parity.targets.builder import Builder
from parity.workflows.check import Checked
from parity.workflows.fix import Fixed, fix
from parity.workflows.function import check

__all__ = [
    "Block",
    "Bounds",
    "Builder",
    "Calibration",
    "Campaign",
    "CannotJudgeError",
    "Case",
    "Change",
    "Checked",
    "Checker",
    "Config",
    "Diff",
    "Fixed",
    "Input",
    "InputError",
    "KnownFault",
    "ModelSpec",
    "Node",
    "OutputRule",
    "Override",
    "ParityError",
    "Picture",
    "Record",
    "Result",
    "Routes",
    "Settings",
    "TaskMetric",
    "Variant",
    "Vary",
    "Weight",
    "WeightFile",
    "assert_explained",
    "check",
    "diff",
    "fix",
    "fuzz",
    "judge",
    "load_case",
    "load_config",
    "load_record",
    "merge",
    "ops",
]
