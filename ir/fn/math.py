"""Elementwise functions and reductions. A plain number takes the type of the value beside it."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from tfport.ir.dtype import DType
from tfport.ir.fn.shapes import Size, cast, normal_axes, normal_axis, vector
from tfport.ir.node import Value
from tfport.ir.op import Op
from tfport.ir.ops import elementwise as ops
from tfport.ir.ops.matmul import MatMul
from tfport.ir.ops.reduction import ArgReduce, CumSum, Reduce, Softmax, TopK
from tfport.ir.ops.special import Log1p

__all__ = [
    "apply", "argmax", "argmin", "cast_like", "ceil", "clip", "cos", "cumsum", "equal", "erf", "exp", "floor",
    "is_finite", "is_inf", "is_nan", "log", "log1p", "matmul", "maximum", "minimum", "not_equal", "reciprocal",
    "reduce", "relu", "rint", "sigmoid", "sign", "sin", "softmax", "sqrt", "tanh", "top_k", "truncate", "where",
]  # fmt: skip


def apply(op: Op, *operands: Any) -> Value:
    """Emit `op` on operands of one type, of which at least one is a value."""
    like = next(x for x in operands if isinstance(x, Value))
    return like.graph.emit(op, *(like.graph.as_value(x, like.dtype) for x in operands))


def _function(op: Op) -> Callable[..., Value]:
    return lambda *operands: apply(op, *operands)


ceil = _function(ops.Ceil())
cos = _function(ops.Cos())
equal = _function(ops.Equal())
erf = _function(ops.Erf())
exp = _function(ops.Exp())
floor = _function(ops.Floor())
is_inf = _function(ops.IsInf())
is_nan = _function(ops.IsNan())
log = _function(ops.Log())
log1p = _function(Log1p())
matmul = _function(MatMul())
maximum = _function(ops.Maximum())
minimum = _function(ops.Minimum())
reciprocal = _function(ops.Reciprocal())
relu = _function(ops.Relu())
rint = _function(ops.Round())
sigmoid = _function(ops.Sigmoid())
sign = _function(ops.Sign())
sin = _function(ops.Sin())
sqrt = _function(ops.Sqrt())
tanh = _function(ops.Tanh())


def not_equal(x: Any, y: Any) -> Value:
    return ~equal(x, y)


def is_finite(x: Value) -> Value:
    return abs(x) < x.dtype.highest


def truncate(x: Value) -> Value:
    """Round floats towards zero."""
    return floor(abs(x)) * sign(x)


def clip(x: Value, low: Any, high: Any) -> Value:
    if isinstance(low, int | float) and isinstance(high, int | float):
        return apply(ops.Clip(low, high), x)
    return minimum(maximum(x, low), high)


def cast_like(x: Value, like: Value) -> Value:
    return cast(x, like.dtype)


def where(condition: Value, x: Any, y: Any, dtype: DType | None = None) -> Value:
    """`dtype` is needed only when both `x` and `y` are plain numbers."""
    g = condition.graph
    dtype = next((side.dtype for side in (x, y) if isinstance(side, Value)), dtype)
    return g.emit(ops.Select(), condition, g.as_value(x, dtype), g.as_value(y, dtype))


def reduce(kind: str, x: Value, axes: int | Iterable[int] | None = None, *, keepdims: bool = False) -> Value:
    """See `ops.Reduce`. `axes=None` reduces all."""
    chosen = range(x.rank) if axes is None else normal_axes(x, axes)
    return apply(Reduce(kind, tuple(sorted(set(chosen))), keepdims), x)


def argmax(x: Value, axis: int) -> Value:
    return apply(ArgReduce("max", normal_axis(x, axis)), x)


def argmin(x: Value, axis: int) -> Value:
    return apply(ArgReduce("min", normal_axis(x, axis)), x)


def cumsum(x: Value, axis: int = 0, *, exclusive: bool = False, reverse: bool = False) -> Value:
    return apply(CumSum(normal_axis(x, axis), exclusive, reverse), x)


def top_k(x: Value, k: Size, axis: int = -1, *, largest: bool = True) -> tuple[Value, ...]:
    """The values and their int64 positions."""
    return x.graph.emit_all(TopK(normal_axis(x, axis), largest), x, vector(x.graph, [k]))


def softmax(x: Value, axis: int = -1, *, log: bool = False) -> Value:
    return apply(Softmax(normal_axis(x, axis), log), x)
