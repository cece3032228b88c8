"""Moving values between the channels and square blocks of pixels."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Annotated, ClassVar

from pydantic import Field

from parity.arrays import Array, Tensors
from parity.documents.model import Int
from parity.errors import InputError
from parity.graph.ops.base import ANY_DTYPE, Dialectal, Spec, need_rank


class _Shuffle(Dialectal):
    layout: ClassVar = "channels"
    dtypes: ClassVar = ANY_DTYPE

    block_size: Annotated[Int, Field(ge=2)] = 2

    @property
    def _channel_first(self) -> bool:
        """Whether the depth counts channel, row, column, and not row, column, channel."""
        return self._dialect in ("paddle", "pytorch")


class DepthToSpace(_Shuffle):
    """Spreads channels over blocks of pixels. The depth counts a block's row, its column and
    then the new channel; in Paddle and PyTorch the new channel comes first.
    """

    def infer(self, inputs: Sequence[Spec]) -> Spec:
        (batch, depth, high, wide), k = need_rank(inputs[0], 4), self.block_size
        if depth % k**2:
            raise InputError(f"{depth} channels do not fill blocks of {k}x{k}")
        return Spec((batch, depth // k**2, high * k, wide * k), inputs[0].dtype)

    def compute(self, inputs: Sequence[Array], weights: Tensors) -> Array:
        (batch, _, high, wide), k = inputs[0].shape, self.block_size
        if self._channel_first:
            cells = inputs[0].reshape(batch, -1, k, k, high, wide).transpose(0, 1, 4, 2, 5, 3)
        else:
            cells = inputs[0].reshape(batch, k, k, -1, high, wide).transpose(0, 3, 4, 1, 5, 2)
        return cells.reshape(batch, -1, high * k, wide * k)


class SpaceToDepth(_Shuffle):
    """The inverse of ``depth_to_space``."""

    def infer(self, inputs: Sequence[Spec]) -> Spec:
        (batch, channels, high, wide), k = need_rank(inputs[0], 4), self.block_size
        if high % k or wide % k:
            raise InputError(f"blocks of {k}x{k} do not divide an input of {high}x{wide}")
        return Spec((batch, channels * k**2, high // k, wide // k), inputs[0].dtype)

    def compute(self, inputs: Sequence[Array], weights: Tensors) -> Array:
        (batch, channels, high, wide), k = inputs[0].shape, self.block_size
        cells = inputs[0].reshape(batch, channels, high // k, k, wide // k, k)
        order = (0, 1, 3, 5, 2, 4) if self._channel_first else (0, 3, 5, 1, 2, 4)
        return cells.transpose(order).reshape(batch, -1, high // k, wide // k)
