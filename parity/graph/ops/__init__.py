"""The ops. Defining a subclass of :class:`Op` in one of these modules registers and exports it."""

# ruff: noqa: F403

from parity.graph.ops.activations import *
from parity.graph.ops.base import OPS as OPS
from parity.graph.ops.base import Op as Op
from parity.graph.ops.broadcasting import *
from parity.graph.ops.convolution import *
from parity.graph.ops.linear import *
from parity.graph.ops.movement import *
from parity.graph.ops.normalisation import *
from parity.graph.ops.padding import *
from parity.graph.ops.pooling import *
from parity.graph.ops.ranking import *
from parity.graph.ops.reductions import *
from parity.graph.ops.resampling import *
from parity.graph.ops.shuffling import *
from parity.graph.ops.slicing import *
from parity.graph.ops.unary import *

__all__ = ["OPS", "Op"]
__all__ += sorted(op.__name__ for op in OPS.values())
