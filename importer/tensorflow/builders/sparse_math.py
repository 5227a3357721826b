"""Arithmetic on sparse tensors."""

from __future__ import annotations

import operator
from collections.abc import Callable

from tfport.importer.builder import Results, TFNode, registry
from tfport.importer.tensorflow.builders.operands import product
from tfport.importer.tensorflow.builders.segments import reduce_segments
from tfport.importer.tensorflow.builders.sparse import Sparse
from tfport.ir import Graph, Value, fn

_WITH_DENSE: dict[str, Callable[[Value, Value], Value]] = {
    "SparseDenseCwiseAdd": operator.add,
    "SparseDenseCwiseMul": operator.mul,
    "SparseDenseCwiseDiv": operator.truediv,
}
_REDUCTIONS = {
    f"SparseReduce{kind}{suffix}": kind.lower() for kind in ("Sum", "Max") for suffix in ("", "Sparse")
}  # fmt: skip


@registry.lowering("SparseTensorDenseMatMul", ranks=(2, 1, 1, 2), limits="real numbers only")
def matmul(g: Graph, node: TFNode, indices: Value, values: Value, shape: Value, b: Value) -> Results:
    if values.dtype.is_complex:
        raise node.unsupported("the operands are complex")
    outer = int(node.attr("adjoint_a"))
    rows, inner = fn.gather(indices, outer, 1), fn.gather(indices, 1 - outer, 1)
    picked = fn.transpose(fn.gather(b, inner, 1), [1, 0]) if node.attr("adjoint_b") else fn.gather(b, inner)
    return reduce_segments("sum", picked * fn.unsqueeze(values, 1), rows, fn.gather(shape, outer))


@registry.lowering("SparseTensorDenseAdd", ranks=(2, 1, 1))
def add_to_dense(g: Graph, node: TFNode, indices: Value, values: Value, shape: Value, dense: Value) -> Results:
    return fn.scatter_nd(dense, Sparse(node, indices, values, shape).indices, values, "sum")


@registry.lowering(*_WITH_DENSE, ranks=(2, 1, 1))
def with_dense(g: Graph, node: TFNode, indices: Value, values: Value, shape: Value, dense: Value) -> Results:
    if dense.rank:
        x = Sparse(node, indices, values, shape)
        trailing = fn.slice_axis(x.indices, 1, x.rank - dense.rank)
        dense = fn.gather_nd(dense, fn.minimum(trailing, fn.shape_of(dense) - 1))
    return _WITH_DENSE[node.op](values, dense)


def _on_union(a: Sparse, b: Sparse) -> tuple[Value, Value, Value, Value]:
    """The indices of either in order, whether both have each, and each one's values there."""
    first, which, counts = fn.unique(fn.concat([a.places(), b.places()]), ascending=True)
    zeros = fn.full_like(first, 0, a.values.dtype)
    in_a, in_b = fn.split(which, [fn.dim(a.values, 0), fn.dim(b.values, 0)])
    indices = fn.gather(fn.concat([a.indices, b.indices]), first)
    return indices, counts > 1, fn.put_rows(zeros, in_a, a.values), fn.put_rows(zeros, in_b, b.values)


@registry.lowering("SparseAdd", ranks=(2, 1, 1, 2, 1, 1, 0))
def add(g: Graph, node: TFNode, *operands: Value) -> Results:
    indices, shared, a, b = _on_union(Sparse(node, *operands[:3]), Sparse(node, *operands[3:6]))
    total = a + b
    size = fn.cast_like(abs(total), operands[6])
    kept = fn.positions(~shared | (size >= operands[6]))
    return fn.gather(indices, kept), fn.gather(total, kept), operands[2]


@registry.lowering("SparseSparseMaximum", "SparseSparseMinimum", ranks=(2, 1, 1, 2, 1, 1))
def extremum(g: Graph, node: TFNode, *operands: Value) -> Results:
    indices, _, a, b = _on_union(Sparse(node, *operands[:3]), Sparse(node, *operands[3:]))
    return indices, (fn.maximum if node.op == "SparseSparseMaximum" else fn.minimum)(a, b)


@registry.lowering(*_REDUCTIONS, ranks=(2, 1, 1), limits="constant axes")
def reduce(g: Graph, node: TFNode, indices: Value, values: Value, shape: Value, axes: Value) -> Results:
    x, kind, keepdims = Sparse(node, indices, values, shape), _REDUCTIONS[node.op], node.attr("keep_dims")
    chosen = node.ints(axes, "the axes")
    if not all(-x.rank <= axis < x.rank for axis in chosen):
        raise node.invalid(f"the axes {chosen} are out of range for rank {x.rank}")
    kept = [axis for axis in range(x.rank) if axis not in chosen and axis - x.rank not in chosen]
    sizes = [size if axis in kept else 1 for axis, size in enumerate(x.sizes) if keepdims or axis in kept]
    places = x.places(kept)
    if not node.op.endswith("Sparse"):
        return fn.reshape(reduce_segments(kind, values, places, product(sizes)), sizes)
    first, which, _ = fn.unique(places, ascending=True)
    totals = reduce_segments(kind, values, which, fn.dim(first, 0))
    return fn.unravel_index(fn.gather(places, first), sizes), totals, fn.vector(g, sizes)


@registry.lowering("SparseSoftmax", ranks=(2, 1, 1))
def softmax(g: Graph, node: TFNode, *operands: Value) -> Results:
    x = Sparse(node, *operands)
    order = fn.argsort(x.places())  # TensorFlow gives the results in this order, whatever that of the indices
    values, (first, rows, _) = fn.gather(x.values, order), fn.unique(fn.gather(x.places(range(x.rank - 1)), order))

    def per_entry(kind: str, values: Value) -> Value:
        return fn.gather(reduce_segments(kind, values, rows, fn.dim(first, 0)), rows)

    powers = fn.exp(values - per_entry("max", values))
    return powers / per_entry("sum", powers)
