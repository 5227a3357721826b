"""Ops that reduce rows by segment, or count them."""

from __future__ import annotations

import numpy as np

from tfport.importer.builder import Results, registry
from tfport.importer.builders.operands import scalar
from tfport.importer.tf_node import TFNode
from tfport.ir import DType, Graph, Value, dims, fn

_KINDS = ("Sum", "Prod", "Max", "Min")
_SORTED = {f"Segment{kind}": kind.lower() for kind in (*_KINDS, "Mean")}
_UNSORTED = {name.format(kind): kind.lower() for name in ("UnsortedSegment{}", "Segment{}V2") for kind in _KINDS}
_SPARSE = {
    f"SparseSegment{kind}{suffix}": kind.lower()
    for kind in ("Sum", "Mean", "SqrtN")
    for suffix in ("", "WithNumSegments")
}


def _per_row(vector: Value, rows: Value) -> Value:
    return fn.unsqueeze(vector, range(1, rows.rank))


def _accumulate(rows: Value, ids: Value, count: fn.Size, combine: str, start: float) -> Value:
    return fn.scatter_rows(fn.full(rows.graph, [count, *fn.sizes(rows)[1:]], start, rows.dtype), ids, rows, combine)


def reduce_segments(kind: str, rows: Value, ids: Value, count: fn.Size) -> Value:
    """For int64 ids below `count`. An empty segment gives 0, or 1 for "prod"; "sqrtn" is the sum over √length."""
    if kind in ("sum", "prod"):
        return _accumulate(rows, ids, count, kind, int(kind == "prod"))
    if kind in ("mean", "sqrtn"):
        lengths = fn.cast_like(fn.maximum(fn.count_ids(ids, count), 1), rows)
        return _accumulate(rows, ids, count, "sum", 0) / _per_row(
            fn.sqrt(lengths) if kind == "sqrtn" else lengths, rows
        )
    extremes = _accumulate(rows, ids, count, kind, rows.dtype.lowest if kind == "max" else rows.dtype.highest)
    return fn.where(_per_row(fn.count_ids(ids, count) > 0, rows), extremes, 0)


@registry.lowering(*_SORTED, ranks=(None, 1))
def sorted_segments(g: Graph, node: TFNode, rows: Value, ids: Value) -> Results:
    ids = fn.cast(ids, DType.I64)
    return reduce_segments(_SORTED[node.op], rows, ids, fn.extent(ids))


@registry.lowering(*_SPARSE, ranks=(None, 1, 1, 0))
def sparse_segments(
    g: Graph, node: TFNode, x: Value, indices: Value, ids: Value, count: Value | None = None
) -> Results:
    ids = fn.cast(ids, DType.I64)
    return reduce_segments(_SPARSE[node.op], fn.gather(x, indices), ids, fn.extent(ids) if count is None else count)


def _accumulate_within(rows: Value, ids: Value, count: Value, combine: str, start: float) -> Value:
    """Rows whose ids are out of range are dropped."""
    inside = (ids >= 0) & (ids < count)
    if inside.const is not None and inside.const.all():
        return _accumulate(rows, ids, count, combine, start)
    totals = _accumulate(rows, fn.where(inside, ids, count), count + 1, combine, start)
    return fn.split(totals, [count, 1])[0]


def _largest_finite(dtype: DType) -> float:
    return float(np.nextafter(np.array(np.inf, dtype.numpy), np.array(0, dtype.numpy)))


@registry.lowering(*_UNSORTED)
def unsorted_segments(g: Graph, node: TFNode, x: Value, ids: Value, count: Value) -> Results:
    combine, dtype = _UNSORTED[node.op], x.dtype
    if combine in ("sum", "prod"):
        start: float = int(combine == "prod")
    elif dtype.is_float:
        start = _largest_finite(dtype) * (-1 if combine == "max" else 1)
    else:
        start = dtype.lowest if combine == "max" else dtype.highest
    rows = fn.merge_axes(x, 0, ids.rank)
    return _accumulate_within(rows, fn.cast(fn.flatten(ids), DType.I64), scalar(count), combine, start)


def _count(node: TFNode, values: Value, size: Value, weights: Value, batch: tuple[Value, fn.Size] | None) -> Value:
    """`batch` holds the row of each value and the number of rows. No weights count as ones."""
    is_binary, size = node.attr("binary_output", False), scalar(size)
    ids = fn.cast(values, DType.I64)
    if batch is not None:
        ids = fn.where(ids < size, batch[0] * size + ids, -1)
    ids, given = fn.flatten(ids), weights.shape.size
    if is_binary or given == 0:
        weights = fn.full_like(ids, 1, weights.dtype)
    elif dims.differ(given, 0) or weights.shape == values.shape:
        weights = fn.flatten(weights)
    else:
        weights = fn.pad(fn.flatten(weights), [0], [fn.size(ids) - fn.size(weights)], fill=1)
    bins = _accumulate_within(
        weights, ids, size if batch is None else size * batch[1], "last" if is_binary else "sum", 0
    )
    return bins if batch is None else fn.reshape(bins, [batch[1], size])


@registry.lowering("Bincount", "DenseBincount")
def bincount(g: Graph, node: TFNode, values: Value, size: Value, weights: Value) -> Results:
    if node.op == "Bincount" or values.rank < 2:
        return _count(node, values, size, weights, None)
    node.expect_rank(values, "the input", 0, 1, 2)
    return _count(node, values, size, weights, (fn.unsqueeze(fn.row_numbers(values), 1), fn.dim(values, 0)))


@registry.lowering("SparseBincount", ranks=(2, 1, 1))
def sparse_bincount(
    g: Graph, node: TFNode, indices: Value, values: Value, shape: Value, size: Value, weights: Value
) -> Results:
    rows, *rest = fn.elements(shape)
    return _count(node, values, size, weights, (fn.gather(indices, 0, 1), rows) if rest else None)


@registry.lowering("RaggedBincount", ranks=(1,))
def ragged_bincount(g: Graph, node: TFNode, splits: Value, values: Value, size: Value, weights: Value) -> Results:
    return _count(node, fn.flatten(values), size, weights, (fn.row_ids(splits), fn.dim(splits, 0) - 1))
