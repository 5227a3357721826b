"""Python's operators on values. A plain number takes the type of the value beside it."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from tfport.ir.op import Op
from tfport.ir.ops import elementwise as ops

if TYPE_CHECKING:
    from tfport.ir.node import Value


def _unary(op: Op) -> Callable[[Any], Value]:
    def apply(x: Value) -> Value:
        return x.graph.emit(op, x)

    return apply


def _binary(op: Op, *, reflected: bool = False) -> Callable[[Any, Any], Value]:
    def apply(x: Value, other: Any) -> Value:
        y = x.graph.as_value(other, x.dtype)
        return x.graph.emit(op, y, x) if reflected else x.graph.emit(op, x, y)

    return apply


class Arithmetic:
    __slots__ = ()
    __array_ufunc__ = None  # makes `array * value` come here instead of looping over the array

    __neg__ = _unary(ops.Neg())
    __abs__ = _unary(ops.Abs())
    __invert__ = _unary(ops.Not())
    __add__ = _binary(ops.Add())
    __radd__ = _binary(ops.Add(), reflected=True)
    __sub__ = _binary(ops.Sub())
    __rsub__ = _binary(ops.Sub(), reflected=True)
    __mul__ = _binary(ops.Mul())
    __rmul__ = _binary(ops.Mul(), reflected=True)
    __truediv__ = _binary(ops.Div())
    __rtruediv__ = _binary(ops.Div(), reflected=True)
    __floordiv__ = _binary(ops.FloorDiv())
    __rfloordiv__ = _binary(ops.FloorDiv(), reflected=True)
    __mod__ = _binary(ops.FloorMod())
    __rmod__ = _binary(ops.FloorMod(), reflected=True)
    __pow__ = _binary(ops.Pow())
    __rpow__ = _binary(ops.Pow(), reflected=True)
    __and__ = _binary(ops.And())
    __or__ = _binary(ops.Or())
    __xor__ = _binary(ops.Xor())
    __lt__ = _binary(ops.Less())
    __le__ = _binary(ops.LessEqual())
    __gt__ = _binary(ops.Greater())
    __ge__ = _binary(ops.GreaterEqual())

    def __bool__(self) -> bool:
        raise TypeError("a graph value has no truth value; test `is None`, or its `const`")
