"""Ops that reduce rows by segment."""

from __future__ import annotations

from tfport.importer.builder import Results, TFNode, registry
from tfport.importer.tensorflow.builders.operands import scalar
from tfport.ir import DType, Graph, Value, fn
from tfport.ir.dtype import largest_finite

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


def _averaged(kind: str, totals: Value, ids: Value, count: fn.Size) -> Value:
    if kind not in ("mean", "sqrtn"):
        return totals
    lengths = fn.cast_like(fn.maximum(fn.count_ids(ids, count), 1), totals)
    return totals / _per_row(fn.sqrt(lengths) if kind == "sqrtn" else lengths, totals)


def reduce_segments(kind: str, rows: Value, ids: Value, count: fn.Size) -> Value:
    """For int64 ids below `count`. An empty segment gives 0, or 1 for "prod"; "sqrtn" is the sum over √length."""
    if kind not in ("max", "min"):
        totals = _accumulate(rows, ids, count, "prod" if kind == "prod" else "sum", int(kind == "prod"))
        return _averaged(kind, totals, ids, count)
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


@registry.lowering("SparseSegmentSumGrad", "SparseSegmentMeanGrad", "SparseSegmentSqrtNGrad", ranks=(None, 1, 1, 0))
def sparse_segments_grad(g: Graph, node: TFNode, dy: Value, indices: Value, ids: Value, count: Value) -> Results:
    shares = _averaged(_SPARSE[node.op.removesuffix("Grad")], dy, ids, fn.dim(dy, 0))
    return _accumulate(fn.gather(shares, ids), indices, count, "sum", 0)


def accumulate_within(rows: Value, ids: Value, count: Value, combine: str, start: float) -> Value:
    """Combine the rows of each id below `count` with `start`, and drop all other rows."""
    inside = (ids >= 0) & (ids < count)
    if inside.const is not None and inside.const.all():
        return _accumulate(rows, ids, count, combine, start)
    totals = _accumulate(rows, fn.where(inside, ids, count), count + 1, combine, start)
    return fn.split(totals, [count, 1])[0]


@registry.lowering(*_UNSORTED)
def unsorted_segments(g: Graph, node: TFNode, x: Value, ids: Value, count: Value) -> Results:
    combine, dtype = _UNSORTED[node.op], x.dtype
    if combine in ("sum", "prod"):
        start: float = int(combine == "prod")
    elif dtype.is_float:
        start = largest_finite(dtype) * (-1 if combine == "max" else 1)
    else:
        start = dtype.lowest if combine == "max" else dtype.highest
    rows = fn.merge_axes(x, 0, ids.rank)
    return accumulate_within(rows, fn.cast(fn.flatten(ids), DType.I64), scalar(count), combine, start)
