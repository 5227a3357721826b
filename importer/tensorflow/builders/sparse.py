"""Ops that rearrange sparse tensors. A sparse tensor is three operands: indices, values and a shape."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

from tfport.importer.builder import Results, TFNode, registry
from tfport.importer.tensorflow.builders.operands import product, scalar
from tfport.ir import DType, Graph, Value, fn


class Sparse:
    """A sparse tensor of known rank."""

    def __init__(self, node: TFNode, indices: Value, values: Value, shape: Value) -> None:
        indices, values, shape = fn.with_rank(indices, 2), fn.with_rank(values, 1), fn.with_rank(shape, 1)
        rank = next((size for size in (indices.shape[1], shape.shape[0]) if isinstance(size, int)), None)
        if rank is None:
            raise node.unsupported("the rank of a sparse tensor is unknown; give its indices a shape such as [-1,2]")
        self.rank, self.values = rank, values
        self.indices = fn.cast(indices if indices.shape[1] == rank else fn.reshape(indices, [-1, rank]), DType.I64)
        self.shape = fn.cast(shape if shape.shape[0] == rank else fn.reshape(shape, [rank]), DType.I64)

    @property
    def sizes(self) -> list[fn.Size]:
        return fn.elements(self.shape)

    def places(self, axes: Sequence[int] | None = None) -> Value:
        """Each entry's row-major position in the dense tensor, or in one that has only these axes."""
        if axes is None:
            return fn.ravel_index(self.indices, self.sizes)
        sizes = self.sizes
        return fn.ravel_index(fn.gather(self.indices, list(axes), 1), [sizes[axis] for axis in axes])

    def entries(self, chosen: Value) -> tuple[Value, Value]:
        return fn.gather(self.indices, chosen), fn.gather(self.values, chosen)


@registry.lowering("SparseToDense", ranks=(None, 1, None, 0))
def to_dense(g: Graph, node: TFNode, indices: Value, shape: Value, values: Value, default: Value) -> Results:
    if indices.rank < 2:
        indices = fn.reshape(indices, [-1, 1])
    x = Sparse(node, indices, fn.broadcast_to(values, [fn.dim(indices, 0)]) if not values.rank else values, shape)
    combine = None if node.attr("validate_indices") else "last"
    return fn.scatter_nd(fn.broadcast_to(default, x.shape), x.indices, x.values, combine)


@registry.lowering("SparseReshape", ranks=(2, 1, 1))
def reshape(g: Graph, node: TFNode, indices: Value, shape: Value, new_shape: Value) -> Results:
    x, sizes = Sparse(node, indices, shape, shape), fn.elements(new_shape)
    if not all(isinstance(size, int) and size >= 0 for size in sizes):
        rest = product(x.sizes) // fn.maximum(g.as_value(-product(sizes), DType.I64), 1)
        sizes = [
            fn.where(size < 0, rest, size) if isinstance(size, Value) else rest if size < 0 else size for size in sizes
        ]
    return fn.unravel_index(x.places(), sizes), fn.vector(g, sizes)


@registry.lowering("SparseReorder", ranks=(2, 1, 1))
def reorder(g: Graph, node: TFNode, *operands: Value) -> tuple[Value, Value]:
    x = Sparse(node, *operands)
    return x.entries(fn.argsort(x.places()))


def _window(x: Sparse, start: Value, size: Value) -> tuple[Value, Value, Value]:
    size = fn.maximum(fn.minimum(size, x.shape - start), 0)
    moved = x.indices - start
    kept = fn.positions(fn.reduce("min", (moved >= 0) & (moved < size), 1))
    return fn.gather(moved, kept), fn.gather(x.values, kept), size


@registry.lowering("SparseSlice", ranks=(2, 1, 1, 1, 1))
def slice_(g: Graph, node: TFNode, indices: Value, values: Value, shape: Value, start: Value, size: Value) -> Results:
    return _window(Sparse(node, indices, values, shape), start, size)


@registry.lowering("SparseSplit", ranks=(None, 2, 1, 1))
def split(g: Graph, node: TFNode, axis: Value, *operands: Value) -> Results:
    x, count = Sparse(node, *operands), node.attr("num_split")
    along = fn.equal(fn.arange(g, x.rank), scalar(axis) % x.rank)
    least, spare = x.shape // count, x.shape % count
    starts = [least * part + fn.minimum(spare, part) for part in range(count + 1)]
    parts = [
        _window(x, fn.where(along, start, 0), fn.where(along, stop - start, x.shape))
        for start, stop in pairwise(starts)
    ]
    return [value for kind in zip(*parts, strict=True) for value in kind]


@registry.lowering("SparseConcat")
def concat(g: Graph, node: TFNode, *operands: Value) -> Results:
    count = len(operands) // 3
    first, *rest = (Sparse(node, *operands[part::count]) for part in range(count))
    if not -first.rank <= (axis := node.attr("concat_dim")) < first.rank:
        raise node.invalid(f"concat_dim {axis} is out of range for rank {first.rank}")
    along = g.const([other == axis % first.rank for other in range(first.rank)], DType.I64)
    indices, shape = [first.indices], first.shape
    for part in rest:
        indices.append(part.indices + shape * along)
        shape += part.shape * along
    return *reorder(g, node, fn.concat(indices), fn.concat([part.values for part in (first, *rest)]), shape), shape


def fill_empty_rows(rows: Value, values: Value, count: fn.Size, default: Value) -> tuple[Value, ...]:
    """Gives each empty row one entry, and orders the entries by row.

    Returns the rows, the values, which rows were empty, and where each old entry went.
    """
    is_empty = fn.scatter_rows(
        fn.full(rows.graph, [count], True, DType.BOOL), rows, fn.full_like(rows, False, DType.BOOL), "last"
    )
    added = fn.positions(is_empty)
    all_rows = fn.concat([rows, added])
    order = fn.argsort(all_rows)
    moved_to = fn.slice_axis(fn.put_rows(order, order, fn.row_numbers(order)), 0, 0, fn.dim(rows, 0))
    values = fn.pad(values, [0], [fn.dim(added, 0)], fill=default)
    return fn.gather(all_rows, order), fn.gather(values, order), is_empty, moved_to


@registry.lowering("SparseFillEmptyRows", ranks=(2, 1, 1, 0))
def sparse_fill_empty_rows(
    g: Graph, node: TFNode, indices: Value, values: Value, shape: Value, default: Value
) -> Results:
    x = Sparse(node, indices, values, shape)
    rows, values, is_empty, moved_to = fill_empty_rows(fn.gather(x.indices, 0, 1), x.values, x.sizes[0], default)
    blank = fn.pad(fn.unsqueeze(rows, 1), [0], [x.rank - 1], [1])
    return fn.put_rows(blank, moved_to, x.indices), values, is_empty, moved_to
