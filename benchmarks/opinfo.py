"""Sweep PyTorch's own samples of its ops through its exporter, and judge each export.

    python -m benchmarks.opinfo [PATTERN] [--samples 16] [--shard 1/2]

It needs PyTorch, onnxscript and expecttest beside parity. OpInfo is no public interface of PyTorch.
It prints one line of JSON for the first sample of an op that fails in each way.
"""

from __future__ import annotations

import argparse
import json
import logging
import re
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch.testing._internal.common_methods_invocations import op_db

import parity
from parity.frameworks.pytorch.tensors import flattened, mapped, to_array

# Random or uninitialised results, raw memory, and maths that TensorRT has no layers for.
_LEFT_OUT = re.compile(
    r"rand|dropout|empty|bernoulli|normal$|multinomial|uniform|cauchy|exponential|geometric|rrelu"
    r"|fractional|as_strided|resize_|linalg|fft|stft|special|masked\.|sparse|signal|jiterator|^_"
    r"|cholesky|^lu|svd|qr$|complex|polar"
)


class _Calls(torch.nn.Module):  # type: ignore[misc]
    """Calls one op on several samples, whose float tensors are the inputs."""

    def __init__(self, op: Any, samples: Sequence[Any]) -> None:
        super().__init__()
        self.op, self.given = op, [((s.input, *s.args), s.kwargs) for s in samples]
        self.inputs = [x for x in flattened(self.given).values() if x.is_floating_point()]

    def forward(self, *tensors: Any) -> Any:
        given = iter(tensors)
        calls = mapped(self.given, lambda _, x: next(given) if x.is_floating_point() else x)
        return [*flattened([self.op(*first, **rest) for first, rest in calls]).values()]


def _fault(op: Any, samples: Sequence[Any]) -> tuple[str, str] | None:
    """The kind of failure, and its message. An op that the exporter lacks is none."""
    module = _Calls(op, samples).eval()
    inputs = tuple(x.detach().clone().contiguous() for x in module.inputs)
    try:
        native = [*map(to_array, module(*(x.clone() for x in inputs)))]
    except Exception:
        return None
    if not (native and inputs):
        return None
    try:
        program = torch.onnx.export(module, inputs, opset_version=18, verbose=False)
    except Exception as error:
        cause: BaseException = error
        while cause.__cause__:
            cause = cause.__cause__
        lacking = re.search("No ONNX function|not (yet )?(support|implement)|data-dep", str(cause))
        return None if lacking else ("export", f"{type(cause).__name__}: {cause}")
    model = program.model_proto
    feeds = dict(zip((e.name for e in model.graph.input), map(to_array, inputs), strict=False))
    outputs = dict(zip((e.name for e in model.graph.output), native, strict=False))
    try:
        result = parity.judge(model, feeds, outputs, precision="tf32")
    except parity.ParityError as error:
        return None if re.search("is empty|all NaN", str(error)) else ("invalid", str(error))
    return ("wrong", result.message) if result.failed else None


def _described(value: Any) -> Any:
    return mapped(value, lambda _, x: f"{x.dtype}{list(x.shape)}".removeprefix("torch."))


def findings(op: Any, most: int) -> Iterator[dict[str, Any]]:
    """Samples are exported together, and one by one only if that fails."""
    torch.manual_seed(0)
    samples = [
        sample
        for sample in op.sample_inputs("cpu", torch.float32)
        if all(x.numel() and x.ndim for x in flattened(sample.input).values())
    ]
    samples = samples[:: max(len(samples) // most, 1)][:most]
    if not samples or not _fault(op.op, samples):
        return
    seen = set()
    for sample in samples:
        if (found := _fault(op.op, [sample])) and found[0] not in seen:
            seen.add(found[0])
            call = str(_described([sample.input, *sample.args, sample.kwargs]))
            yield {"op": op.full_name, "kind": found[0], "call": call, "message": found[1][:400]}


def main() -> None:
    """Sweep the ops whose names hold the pattern."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="")
    parser.add_argument("--samples", type=int, default=16)
    parser.add_argument("--shard", default="1/1")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    logging.disable(logging.ERROR)
    number, total = map(int, options.shard.split("/"))
    ops = [op for op in op_db if torch.float32 in op.dtypes and not _LEFT_OUT.search(op.name)]
    ops = [op for op in ops if re.search(options.pattern, op.full_name)][number - 1 :: total]
    for op in ops:
        for found in findings(op, options.samples):
            print(json.dumps(found), flush=True)
    print(f"swept {len(ops)} ops")


if __name__ == "__main__":
    main()
