"""Runs in Torch-TensorRT's worker: changes to what it compiles."""

import torch

from parity.targets.inside import pytorch

_RETRACED = pytorch.retraced


def without_engines():
    """Run the very program that would be compiled, on the CPU."""

    def compiled(_, program, *rest):
        program = program.run_decompositions()
        return program.module(check_guards=False)  # as Torch-TensorRT drops them

    pytorch._device = lambda: torch.device("cpu")
    pytorch.Converted._compiled = compiled
    pytorch._torch_tensorrt = lambda: None


def scale(module=None, factor=1.02):
    """From now on, compile with this module's weight scaled."""

    def retraced(graph, *arguments):
        if module:
            ending = f"{module}.weight".replace(".", "_")
            (weight,) = (value for name, value in graph.named_buffers() if name.endswith(ending))
            weight *= factor
        return _RETRACED(graph, *arguments)

    pytorch.retraced = retraced
