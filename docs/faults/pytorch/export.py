"""Calls that torch.onnx.export gets wrong. Each has the name of its fault.

    pip install torch==2.13.0 onnxscript==0.7.2 onnxruntime
    python export.py [NAME ...]

It prints what goes wrong with each, and exits with 1 if anything does.
"""

import sys

import numpy as np
import onnxruntime
import torch
from torch.nn import functional as F

CALLS = {
    "torch-export-index-add-overwrites": lambda x: torch.index_add(
        x[0, 0, 0, :1], 0, torch.tensor([0]), x[0, 0, 1, :1]
    ),
    "torch-export-drops-divisor-override": lambda x: F.avg_pool2d(x, 3, divisor_override=2),
    "torch-export-batch-norm-in-training": lambda x: F.batch_norm(
        x, torch.zeros(4), torch.ones(4), training=True
    ),
    "torch-export-scatter-mean-overwrites": lambda x: torch.scatter_reduce(
        x[0, 0], 0, torch.zeros(2, 7).long(), x[0, 1, :2], "mean"
    ),
    "torch-export-attention-masked-row": lambda x: F.scaled_dot_product_attention(
        x, x, x, attn_mask=torch.arange(6)[:, None].expand(6, 6) > 0
    ),
    "torch-export-attention-negative-scale": lambda x: F.scaled_dot_product_attention(
        x, x, x, scale=-0.5
    ),
    "torch-export-logaddexp-overflows": lambda x: torch.logaddexp(x * 100, x * 100),
    "torch-export-small-results-cancel": lambda x: torch.log1p(x * 1e-9) * 1e9,
    "torch-export-logsigmoid-underflows": lambda x: F.logsigmoid(x * 100),
    "torch-export-atan2-of-zero": lambda x: torch.atan2(x.abs() * 0, -x.abs()),
    "torch-export-signbit-of-zero": lambda x: torch.signbit(-x.abs() * 0),
    "torch-export-floor-of-rounded-quotient": lambda x: torch.floor_divide(x * 0 + 1, 0.1),
    "torch-export-integer-division-in-float": lambda x: torch.div(
        (x * 1e8).long() + 1, 3, rounding_mode="trunc"
    ),
    "torch-export-logcumsumexp-underflows": lambda x: torch.logcumsumexp(x * 100, 3),
    "torch-export-baddbmm-reads-unused-input": lambda x: torch.baddbmm(
        x[0, :, :, :6] / 0, x[0], x[0].mT, beta=0
    ),
    "torch-export-argmax-drops-axes": lambda x: torch.argmax(x, keepdim=True),
    "torch-export-vector-norm-drops-axes": lambda x: torch.linalg.vector_norm(x, keepdim=True),
    "torch-export-drops-label-smoothing": lambda x: F.cross_entropy(
        x[0, 0], torch.arange(6), label_smoothing=0.3
    ),
    "torch-export-squeeze-of-a-longer-axis": lambda x: torch.squeeze(x, 1),
    "torch-export-amax-needs-an-axis": lambda x: torch.amax(x),
    "torch-export-diagonal-scatter-asserts": lambda x: torch.diagonal_scatter(
        x[0, 0], x[0, 1, :, 0]
    ),
    "torch-export-repeat-interleave-output-size": lambda x: torch.repeat_interleave(
        x, torch.tensor([1, 2, 0, 3]), 1, output_size=6
    ),
    "torch-export-hamming-window-constants": lambda x: torch.hamming_window(7) * x,
    "torch-export-diagonal-spreads-infinity": lambda x: torch.diagonal(x[0, 0] / torch.eye(6, 7)),
    "torch-export-any-over-no-axes": lambda x: torch.any(x > 0, dim=()),
    "torch-export-heaviside-of-nan": lambda x: torch.heaviside(x.sqrt(), x),
    "torch-export-scatter-add-larger-source": lambda x: torch.scatter_add(
        x[0, 0], 0, torch.zeros(2, 3).long(), x[0, 1]
    ),
    "torch-export-negates-unsigned": lambda x: -(x > 0).to(torch.uint8),
}


class Model(torch.nn.Module):
    def __init__(self, call):
        super().__init__()
        self.call = call

    def forward(self, x):
        return self.call(x)


def outcome(call):
    x = torch.randn(1, 4, 6, 7, generator=torch.Generator().manual_seed(0))
    want = call(x.clone()).numpy()
    try:
        program = torch.onnx.export(Model(call).eval(), (x,), opset_version=18, verbose=False)
        session = onnxruntime.InferenceSession(program.model_proto.SerializeToString())
        (got,) = session.run(None, {entry.name: x.numpy() for entry in session.get_inputs()})
    except Exception as error:
        while error.__cause__:
            error = error.__cause__
        return f"error: {str(error).splitlines()[0][:200]}"
    if got.shape != want.shape:
        return f"wrong: the shape is {got.shape}, and should be {want.shape}"
    same = np.isclose(got, want, 1e-3, 1e-3) if want.dtype.kind == "f" else got == want
    at = np.argmin(same)
    return "right" if same.all() else f"wrong: got {got.flat[at]}, wanted {want.flat[at]}"


if __name__ == "__main__":
    outcomes = {name: outcome(CALLS[name]) for name in sys.argv[1:] or CALLS}
    print(*(f"{name}: {text}" for name, text in outcomes.items()), sep="\n")
    sys.exit(any(text != "right" for text in outcomes.values()))
