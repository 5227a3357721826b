"""Lists of tensors, as TensorList and TensorArray need them. Positions and lengths are int64 scalars.

A slot that was never written reads as zeros. An operand `hint` is the element shape that the graph declares, an int64
vector with -1 for an unknown size, or a scalar for unknown rank; it gives the zeros their shape if no element does.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from tfport.ir import dims
from tfport.ir.dtype import Array, DType
from tfport.ir.op import Op, common_dtype, require
from tfport.ir.ops.basic import Forward
from tfport.ir.ops.control import Loop
from tfport.ir.ops.shaping import has_known_length, sizes_in
from tfport.ir.shape import VARIES, Kind, Shape, TensorType

if TYPE_CHECKING:
    from tfport.ir.node import Value

__all__ = ["ListConcat", "ListFromTensor", "ListGet", "ListLength", "ListNew", "ListResize", "ListSet", "ListStack"]


class Slots(NamedTuple):
    """A list in the interpreter. None is a slot that was never written."""

    items: tuple[Array | None, ...]
    dtype: np.dtype[Any]
    sizes: tuple[int, ...]  # of the last element written, or else the first hint, with 0 for an unknown size

    def zeros(self, hint: Array) -> Array:
        shape = np.maximum(hint, self.sizes or 0) if hint.ndim else self.sizes
        return np.full(shape, b"" if self.dtype == object else 0, self.dtype)


def _hinted(hint: Value) -> Shape:
    if not has_known_length(hint) or hint.rank == 0:
        return Shape(None)
    return Shape(size if dims.is_nonnegative(size) else VARIES for size in sizes_in(hint))


def _check_list(value: Value) -> None:
    require(value.type.is_list, f"the operand is {value.type}; expected a list")


def _element_shape(items: Value, hint: Value) -> Shape:
    _check_list(items)
    shape = items.shape.unify(_hinted(hint))
    return Shape(None if size == VARIES else size for size in shape) if shape.is_ranked else shape


def _origin(items: Value) -> Value:
    """The earliest list that provably has the length of `items`."""
    while True:
        node = items.producer
        if isinstance(node.op, Forward) or (isinstance(node.op, ListSet) and not node.op.grow):
            items = node.inputs[0]
        elif isinstance(node.op, Loop) and items.index < len(node.inputs) - 2:
            (body,) = node.regions
            if _origin(body.results[items.index + 1]) is not body.parameters[items.index + 1]:
                return items
            items = node.inputs[items.index + 2]
        else:
            return items


def _length(items: Value) -> dims.Dim | None:
    node = _origin(items).producer
    if isinstance(node.op, ListNew | ListResize):
        return node.inputs[isinstance(node.op, ListResize)].as_dims()[0]
    return node.inputs[0].shape[0] if isinstance(node.op, ListFromTensor) and node.inputs[0].shape.is_ranked else None


class ListNew(Op):
    """Operands: the number of slots, and the hint."""

    dtype: DType

    def infer(self, length: Value, hint: Value) -> TensorType:
        return TensorType(self.dtype, _hinted(hint), Kind.BLANK_LIST)

    def evaluate(self, length: Array, hint: Array) -> Slots:
        return Slots((None,) * int(length), self.dtype.numpy, tuple(np.maximum(hint, 0)) if hint.ndim else ())


class ListFromTensor(Op):
    """The slices of a tensor along its first axis."""

    def infer(self, x: Value) -> TensorType:
        return TensorType(x.dtype, Shape(x.shape[1:]) if x.shape.is_ranked else x.shape, Kind.LIST)

    def evaluate(self, x: Array) -> Slots:
        return Slots(tuple(x[i, ...] for i in range(len(x))), x.dtype, x.shape[1:])


class ListLength(Op):
    def infer(self, items: Value) -> TensorType:
        _check_list(items)
        return TensorType(DType.I64, Shape([]))

    def evaluate(self, items: Slots) -> int:
        return len(items.items)


class ListResize(Op):
    """Cut the list, or add unwritten slots."""

    def infer(self, items: Value, length: Value) -> TensorType:
        _check_list(items)
        return items.type

    def evaluate(self, items: Slots, length: Array) -> Slots:
        return items._replace(items=(items.items + (None,) * int(length))[: int(length)])


class ListSet(Op):
    """Operands: the list, a position, the element. With `grow`, a position past the end lengthens the list."""

    grow: bool = False

    def infer(self, items: Value, position: Value, item: Value) -> TensorType:
        _check_list(items)
        return items.type.join(TensorType(common_dtype(items, item), item.shape, Kind.LIST))

    def evaluate(self, items: Slots, position: Array, item: Array) -> Slots:
        slots = list(items.items)
        slots += [None] * (int(position) + 1 - len(slots)) if self.grow else []
        slots[int(position)] = item
        return items._replace(items=tuple(slots), sizes=item.shape)


class ListGet(Op):
    """Operands: the list, a position, the hint."""

    def infer(self, items: Value, position: Value, hint: Value) -> TensorType:
        return TensorType(items.dtype, _element_shape(items, hint))

    def evaluate(self, items: Slots, position: Array, hint: Array) -> Array:
        item = items.items[int(position)]
        return items.zeros(hint) if item is None else item


class ListStack(Op):
    """The elements along a new first axis. Operands: the list, the hint."""

    def infer(self, items: Value, hint: Value) -> TensorType:
        shape = _element_shape(items, hint)
        return TensorType(items.dtype, Shape([_length(items), *shape]) if shape.is_ranked else shape)

    def evaluate(self, items: Slots, hint: Array) -> Array:
        zeros = items.zeros(hint)
        return np.stack([zeros if x is None else x for x in items.items]) if items.items else zeros[None][:0]


class ListConcat(Op):
    """The elements joined along their first axis. Operands: the list, the hint."""

    def infer(self, items: Value, hint: Value) -> TensorType:
        return TensorType(items.dtype, _element_shape(items, hint).with_dim(0, None))

    def evaluate(self, items: Slots, hint: Array) -> Array:
        zeros = items.zeros(hint)
        return np.concatenate([zeros if x is None else x for x in items.items]) if items.items else zeros[:0]
