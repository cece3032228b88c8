"""Whether an item's numbers differ between two runs by more than a rebuild explains.

Each run keeps a sketch of the item's outputs on one fixed input. Those are compared.
"""

from __future__ import annotations

import numpy as np

from parity.numerics.sketch import decode
from parity.results.baseline import Baseline

# Two results can lie on opposite sides of the exact one, each as far from it as the noise.
_APART = 2.0
# Sketches are stored as float32.
_STORAGE = 2.0**-22


def drift(old: Baseline, new: Baseline) -> str | None:
    """What has moved, and how far. None if nothing has."""
    # The same kernels give the same numbers. Only a builder that has picked others may round anew.
    repicked = None not in (old.kernels, new.kernels) and old.kernels != new.kernels
    for name, before in old.outputs.items():
        after = new.outputs.get(name)
        if after is None or (before.shape, len(before.got)) != (after.shape, len(after.got)):
            return f"output {name!r} is gone or has another shape"
        summing = max(before.fp32_noise, after.fp32_noise)
        rebuilding = max(summing, before.rebuild_noise, after.rebuild_noise)
        if repicked:
            rebuilding = max(rebuilding, before.kernel_noise or 0.0)
        sides = [("the native result", before.native, after.native, summing)]
        if not (repicked and before.kernel_noise is None):  # positions may fall either way
            sides.append(("the target's result", before.got, after.got, rebuilding))
        for what, one, other, noise in sides:
            size = float(np.linalg.norm(decode(one))) or 1.0
            moved = float(np.linalg.norm(decode(one) - decode(other)))
            allowed = _APART * noise + (_STORAGE * size if noise else 0.0)
            if moved > allowed:
                return (
                    f"{what} for {name!r} moved by {moved / size:.2g} (relative L2); "
                    f"a rebuild explains {allowed / size:.2g}"
                )
    return None
