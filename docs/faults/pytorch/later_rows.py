"""After a batch of one, an engine of Torch-TensorRT-RTX computes only the first row of others.

    pip install torch==2.11.0 torch-tensorrt-rtx==2.11.0 tensorrt-rtx==1.4.0.76 dllist
    python later_rows.py

It prints the batches that have wrong rows, and exits with 1 if there are any.
"""

import importlib
import sys
import time

import torch
from torch import nn

sys.modules["tensorrt.plugin"] = None  # which does not import from TensorRT-RTX's wheels
torch_tensorrt = importlib.import_module("torch_tensorrt")

torch.manual_seed(0)
model = nn.Sequential(nn.Linear(256, 128), nn.ReLU(), nn.Linear(128, 48)).eval().cuda().half()
example = (torch.randn(32, 256).cuda().half(),)
batch = torch.export.Dim.DYNAMIC(min=1, max=96)
with torch.no_grad():
    with torch.fx.experimental._config.patch(backed_size_oblivious=True):
        program = torch.export.export(model, example, dynamic_shapes=({0: batch},))
        engine = torch_tensorrt.dynamo.compile(
            program, arg_inputs=example, use_explicit_typing=True, min_block_size=1
        )
    wrong = []
    for size in (32, 1, 96, 26, 45, 2, 3, 26, 7):
        x = torch.randn(size, 256).cuda().half()
        rows = int(((engine(x) - model(x)).abs().amax(1) > 0.05).sum())
        wrong += [f"wrong: {rows} rows of {size}"] * bool(rows)
        time.sleep(1)  # kernels for the shape are compiled in the background
print(*wrong or ["right"], sep="\n")
sys.exit(bool(wrong))
