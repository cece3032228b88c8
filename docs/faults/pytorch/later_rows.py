"""After a batch of one, an engine of Torch-TensorRT-RTX computes only the first row of others.

    pip install torch==2.11.0 torch-tensorrt-rtx==2.11.0 tensorrt-rtx==1.4.0.76 dllist
    python later_rows.py

It prints the batches that have wrong rows, and exits with 1 if there are any. Kernels for a shape
are compiled in the background, so the pauses matter, and several are tried.
"""

import importlib
import sys
import time

import torch
from torch import nn

sys.modules["tensorrt.plugin"] = None  # which does not import from TensorRT-RTX's wheels
torch_tensorrt = importlib.import_module("torch_tensorrt")

torch.manual_seed(0)
wrong = []
with torch.no_grad(), torch.fx.experimental._config.patch(backed_size_oblivious=True):
    for width, pause in ((152, 0), (160, 0.05), (168, 0.3)):
        model = nn.Sequential(nn.Linear(256, width), nn.ReLU(), nn.Linear(width, 48)).eval().cuda()
        example, batch = (torch.randn(32, 256).cuda(),), torch.export.Dim.DYNAMIC(min=1, max=96)
        program = torch.export.export(model, example, dynamic_shapes=({0: batch},))
        engine = torch_tensorrt.dynamo.compile(
            program, arg_inputs=example, use_explicit_typing=True, min_block_size=1
        )
        for step, size in enumerate((1, 96, 26, 45, 2, 3, 26, 7, 96, 32, 1, 50, 26, 96)):
            x = torch.randn(size, 256).cuda()
            rows = int(((engine(x) - model(x)).abs().amax(1) > 0.05).sum())
            wrong += [f"wrong: {rows} rows of {size}"] * bool(rows)
            time.sleep(pause if step < 4 else 0.25)
print(*wrong or ["right"], sep="\n")
sys.exit(bool(wrong))
