"""Ops that find distinct elements, and set operations."""

from __future__ import annotations

from collections.abc import Callable

from tfport.importer.builder import Results, TFNode, registry
from tfport.importer.tensorflow.builders.operands import along_axis, product
from tfport.importer.tensorflow.builders.sparse import Sparse
from tfport.ir import DType, Graph, Value, fn

_SET_OPERATIONS: dict[str, Callable[[Value, Value], Value]] = {
    "a-b": lambda a, b: a & ~b,
    "b-a": lambda a, b: b & ~a,
    "intersection": lambda a, b: a & b,
    "union": lambda a, b: a | b,
}


@registry.lowering("Unique", "UniqueWithCounts", ranks=(1,))
@registry.lowering("UniqueV2", "UniqueWithCountsV2", ranks=(None, 1))
def unique(g: Graph, node: TFNode, x: Value, axis: Value | None = None) -> Results:
    def along(axis: int) -> list[Value]:
        first, *numbers = fn.unique(fn.moveaxis(x, axis, 0))
        wanted = numbers if "Counts" in node.op else numbers[:1]
        return [fn.gather(x, first, axis), *(fn.cast(part, node.attr("out_idx")) for part in wanted)]

    return along(0) if axis is None or x.rank == 1 else along_axis(node, x, axis, along)


@registry.lowering("ListDiff", ranks=(1, 1))
def list_diff(g: Graph, node: TFNode, x: Value, y: Value) -> Results:
    first, which, _ = fn.unique(fn.concat([y, x]))
    kept = fn.positions(fn.gather(first, fn.slice_axis(which, 0, fn.dim(y, 0))) >= fn.dim(y, 0))
    return fn.gather(x, kept), fn.cast(kept, node.attr("out_idx"))


class _Sets:
    """The members of the sets along a tensor's last axis: for each, its value and the number of its set."""

    def __init__(self, node: TFNode, *operands: Value) -> None:
        if len(operands) == 1:
            (dense,) = operands
            self.shape, self.values, width = fn.sizes(dense)[:-1], fn.flatten(dense), fn.dim(dense, -1)
            self.groups = fn.row_numbers(self.values) / fn.maximum(dense.graph.as_value(width, DType.I64), 1)
        else:
            sparse = Sparse(node, *operands)
            self.shape, self.values = sparse.sizes[:-1], sparse.values
            self.groups = fn.ravel_index(fn.slice_axis(sparse.indices, 1, 0, -1), self.shape)
        if not self.shape:
            raise node.invalid("a tensor of sets has rank 1; expected 2 or more")


def _distinct_members(groups: Value, values: Value) -> tuple[Value, ...]:
    """`fn.unique` for pairs, ordered by set and then by value."""
    distinct, codes, _ = fn.unique(values, ascending=True)
    return fn.unique(groups * fn.dim(distinct, 0) + codes, ascending=True)


@registry.lowering("DenseToDenseSetOperation")
@registry.lowering("DenseToSparseSetOperation", ranks=(None, 2, 1, 1))
@registry.lowering("SparseToSparseSetOperation", ranks=(2, 1, 1, 2, 1, 1))
def set_operation(g: Graph, node: TFNode, *operands: Value) -> Results:
    if (operation := node.attr("set_operation").lower()) not in _SET_OPERATIONS:
        raise node.invalid(f"set_operation is {operation!r}; expected one of {', '.join(_SET_OPERATIONS)}")
    cut = 1 if node.op.startswith("Dense") else 3
    a, b = _Sets(node, *operands[:cut]), _Sets(node, *operands[cut:])
    groups, values = fn.concat([a.groups, b.groups]), fn.concat([a.values, b.values])
    first, which, _ = _distinct_members(groups, values)
    last = fn.scatter_rows(first, which, fn.row_numbers(which), "last")
    boundary = fn.dim(a.values, 0)
    kept = fn.gather(first, fn.positions(_SET_OPERATIONS[operation](first < boundary, last >= boundary)))
    groups = fn.gather(groups, kept)
    places = fn.places_in_runs(groups)
    indices = fn.concat([fn.unravel_index(groups, a.shape), fn.unsqueeze(places, 1)], 1)
    return indices, fn.gather(values, kept), fn.vector(g, [*a.shape, fn.extent(places)])


@registry.lowering("SetSize", ranks=(2, 1, 1))
def set_size(g: Graph, node: TFNode, *operands: Value) -> Results:
    sets = _Sets(node, *operands)
    groups = fn.gather(sets.groups, _distinct_members(sets.groups, sets.values)[0])
    return fn.reshape(fn.count_ids(groups, product(sets.shape), DType.I32), sets.shape)
