"""A framework and a target for parity. Workers import this too, so it holds only the specs."""

from parity.registry import FrameworkSpec, TargetSpec

PLAIN = FrameworkSpec(
    name="plain",
    title="Plain NumPy",
    worker="parity_example.plain",
    harness_python=True,
)
EVALUATOR = TargetSpec(
    name="evaluator",
    title="ONNX's reference evaluator",
    factory="parity_example.target:Evaluator",
    precisions=("fp32",),
    harness_python=True,
)
