"""Where a framework computes its native result."""

from __future__ import annotations

from parity.environments.gpu import Gpu
from parity.environments.kernels import missing_kernels, wheel_architectures
from parity.environments.pool import Environment
from parity.errors import UnavailableError, UnsupportedError
from parity.names import FrameworkName


def require_gpu_build(environment: Environment, framework: FrameworkName, gpu: Gpu | None) -> None:
    """Raise unless the framework's own ops can run on this GPU."""
    if not wheel_architectures(environment, framework):
        raise UnsupportedError(f"this {framework} is a CPU build, so it cannot run on a GPU")
    if gpu is None:
        raise UnavailableError("the native run was asked for on a GPU, and there is none")
    if cause := missing_kernels(environment, framework, gpu):
        raise UnsupportedError(cause)
