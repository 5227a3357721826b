"""Elementwise arithmetic, comparisons and logic."""

from __future__ import annotations

import functools
import operator

from tfport.importer.builder import DirectBuilder, Results, registry
from tfport.importer.tf_node import TFNode
from tfport.ir import Graph, Op, Value, fn, ops

_SAME_NAME = (
    ops.Abs, ops.Acos, ops.Acosh, ops.Add, ops.Asin, ops.Asinh, ops.Atan, ops.Atanh, ops.Ceil, ops.Cos, ops.Cosh,
    ops.Div, ops.Elu, ops.Equal, ops.Erf, ops.Exp, ops.Floor, ops.FloorDiv, ops.FloorMod, ops.Greater,
    ops.GreaterEqual, ops.IsInf, ops.IsNan, ops.Less, ops.LessEqual, ops.Log, ops.Maximum, ops.Minimum, ops.Mul,
    ops.Neg, ops.Pow, ops.Reciprocal, ops.Relu, ops.Round, ops.Selu, ops.Sigmoid, ops.Sign, ops.Sin, ops.Sinh,
    ops.Softplus, ops.Softsign, ops.Sqrt, ops.Sub, ops.Tan, ops.Tanh, ops.TruncateMod,
    ops.Erfc, ops.Expm1, ops.Log1p,
)  # fmt: skip
_DIRECT: dict[str, Op] = {kind.__name__: kind() for kind in _SAME_NAME} | {
    "AddV2": ops.Add(),
    "Inv": ops.Reciprocal(),
    "Rint": ops.Round(),
    "LogicalAnd": ops.And(),
    "LogicalNot": ops.Not(),
    "LogicalOr": ops.Or(),
    "RealDiv": ops.Div(),
    "Relu6": ops.Clip(0, 6),
    "SelectV2": ops.Select(),
}
for _name, _op in _DIRECT.items():
    registry.add(_name, DirectBuilder(_op))


@registry.lowering("AddN")
def add_n(g: Graph, node: TFNode, *terms: Value) -> Results:
    return functools.reduce(operator.add, terms)


@registry.lowering("Cast")
def cast(g: Graph, node: TFNode, x: Value) -> Results:
    return fn.cast(x, node.attr("DstT"))


@registry.lowering("NotEqual")
def not_equal(g: Graph, node: TFNode, x: Value, y: Value) -> Results:
    return fn.not_equal(x, y)


@registry.lowering("Square")
def square(g: Graph, node: TFNode, x: Value) -> Results:
    return x * x


@registry.lowering("SquaredDifference")
def squared_difference(g: Graph, node: TFNode, x: Value, y: Value) -> Results:
    return square(g, node, x - y)


@registry.lowering("Rsqrt")
def rsqrt(g: Graph, node: TFNode, x: Value) -> Results:
    return fn.reciprocal(fn.sqrt(x))


@registry.lowering("LeakyRelu")
def leaky_relu(g: Graph, node: TFNode, x: Value) -> Results:
    return g.emit(ops.LeakyRelu(node.attr("alpha")), x)


@registry.lowering("Select")
def select(g: Graph, node: TFNode, condition: Value, x: Value, y: Value) -> Results:
    """A vector as the condition picks whole rows."""
    if condition.rank == 1:
        condition = fn.unsqueeze(condition, range(1, x.rank))
    return fn.where(condition, x, y)


@registry.lowering("DivNoNan")
def div_no_nan(g: Graph, node: TFNode, x: Value, y: Value) -> Results:
    return fn.where(fn.equal(y, 0), 0, x / y)


@registry.lowering("ClipByValue")
def clip_by_value(g: Graph, node: TFNode, x: Value, low: Value, high: Value) -> Results:
    return fn.maximum(fn.minimum(x, high), low)
