"""Ops that say which axis is which. Convolution and pooling take features as N, C, spatial..., filters as O, I, ..."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from tfport.ir import dims
from tfport.ir.dtype import Array
from tfport.ir.op import Op, check_axes, common_dtype, invert_permutation, require
from tfport.ir.ops.shaping import Permutation
from tfport.ir.shape import TensorType

if TYPE_CHECKING:
    from tfport.ir.node import Value

__all__ = ["BiasAdd", "BiasEncode", "FeatureDecode", "FeatureEncode", "FilterEncode"]


def _bring_to_front(layout: str, first: str) -> tuple[int, ...]:
    require(all(layout.count(letter) == 1 for letter in first), f"layout {layout!r} needs one each of {first}")
    return (*map(layout.index, first), *(axis for axis, letter in enumerate(layout) if letter not in first))


class FeatureEncode(Permutation):
    """From a layout such as "NHWC" or "NCDHW" to a canonical feature map."""

    layout: str

    @property
    def order(self) -> tuple[int, ...]:
        return _bring_to_front(self.layout, "NC")


class FeatureDecode(Permutation):
    """From a canonical feature map to `layout`."""

    layout: str

    @property
    def order(self) -> tuple[int, ...]:
        return invert_permutation(_bring_to_front(self.layout, "NC"))


class FilterEncode(Permutation):
    """From a layout such as "HWIO" to a canonical filter."""

    layout: str

    @property
    def order(self) -> tuple[int, ...]:
        return _bring_to_front(self.layout, "OI")


class BiasEncode(Permutation):
    """Marks a vector as a bias."""

    @property
    def order(self) -> tuple[int, ...]:
        return (0,)


class BiasAdd(Op):
    """Add a vector along `axis`."""

    axis: int
    data_operands = 1

    def infer(self, x: Value, bias: Value) -> TensorType:
        check_axes(x, [self.axis])
        fits = bias.rank == 1 and not dims.differ(x.shape[self.axis], bias.shape[0])
        require(fits, f"a bias of shape {bias.shape} does not suit axis {self.axis} of {x.shape}")
        return TensorType(common_dtype(x, bias), x.shape.unify(x.shape.with_dim(self.axis, bias.shape[0])))

    def evaluate(self, x: Array, bias: Array) -> Any:
        return x + bias.reshape(-1, *[1] * (x.ndim - 1 - self.axis))

    def permuted(self, perm: tuple[int, ...]) -> Op:
        return BiasAdd(perm.index(self.axis))
