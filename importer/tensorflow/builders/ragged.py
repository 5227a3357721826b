"""Ragged tensors: flat values, and for each ragged axis a vector of the places where its rows start."""

from __future__ import annotations

from tfport.importer.builder import Results, TFNode, registry
from tfport.importer.tensorflow.builders.operands import product, scalar
from tfport.importer.tensorflow.builders.sparse import fill_empty_rows
from tfport.ir import DType, Graph, Value, fn


def _as_splits(x: Value) -> Value:
    return fn.cast(fn.with_rank(x, 1), DType.I64)


def _coordinates(splits: Value) -> tuple[Value, Value]:
    """For each element, its row and its place in that row."""
    rows = fn.row_ids(splits)
    return rows, fn.row_numbers(rows) - fn.gather(splits, rows)


@registry.lowering("RaggedRange", limits="floats are start + i * delta, where TensorFlow adds up rounding errors")
def ragged_range(g: Graph, node: TFNode, starts: Value, limits: Value, deltas: Value) -> Results:
    span = limits - starts
    counts = fn.cast(fn.ceil(span / deltas) if span.dtype.is_float else -(-span // deltas), DType.I64)
    splits = fn.row_splits(fn.flatten(fn.maximum(counts, 0)))
    rows, places = _coordinates(splits)
    first, step = (fn.gather(part, rows) if part.rank else part for part in (starts, deltas))
    return fn.cast(splits, node.attr("Tsplits")), first + fn.cast_like(places, step) * step


@registry.lowering("RaggedGather")
def ragged_gather(g: Graph, node: TFNode, *operands: Value) -> Results:
    *nested, values, indices = operands
    sizes = fn.sizes(indices)
    results = [fn.arange(g, product(sizes[:axis]) + 1) * sizes[axis] for axis in range(1, indices.rank)]
    chosen = fn.cast(fn.flatten(indices), DType.I64)
    for splits in map(_as_splits, nested):
        starts = fn.gather(splits, chosen)
        results.append(fn.row_splits(fn.gather(splits, chosen + 1) - starts))
        rows, places = _coordinates(results[-1])
        chosen = fn.gather(starts, rows) + places
    kept = results if indices.rank else results[1:]
    return [*(fn.cast_like(splits, nested[0]) for splits in kept), fn.gather(values, chosen)]


@registry.lowering("RaggedTensorToSparse")
def to_sparse(g: Graph, node: TFNode, *operands: Value) -> Results:
    nested, values = [_as_splits(splits) for splits in operands[:-1]], operands[-1]
    shape: list[fn.Size] = [fn.dim(nested[0], 0) - 1]
    indices = fn.unsqueeze(fn.arange(g, shape[0]), 1)
    inner = fn.sizes(values)
    uniform = [fn.arange(g, product(inner[:axis]) + 1) * inner[axis] for axis in range(1, values.rank)]
    for level, splits in enumerate([*nested, *uniform]):
        rows, places = _coordinates(splits)
        indices = fn.concat([fn.gather(indices, rows), fn.unsqueeze(places, 1)], 1)
        shape.append(fn.extent(places) if level < len(nested) else inner[level - len(nested) + 1])
    return indices, fn.flatten(values), fn.vector(g, shape)


def _levels(node: TFNode, partitions: list[Value]) -> tuple[fn.Size, list[tuple[Value, Value]]]:
    """The number of rows, and `_coordinates` for each ragged axis."""
    kinds = list(node.attr("row_partition_types"))
    if len(kinds) != len(partitions) or not kinds or kinds[0] not in ("FIRST_DIM_SIZE", "ROW_SPLITS"):
        raise node.invalid(f"row_partition_types is {kinds}, for {len(partitions)} partitions")
    if kinds[0] == "ROW_SPLITS":
        count = fn.dim(partitions[0], 0) - 1
    else:
        count, kinds, partitions = scalar(partitions[0]), kinds[1:], partitions[1:]
    if others := set(kinds) - {"ROW_SPLITS", "VALUE_ROWIDS"}:
        raise node.invalid(f"row_partition_types has {min(others)}; expected ROW_SPLITS or VALUE_ROWIDS")
    pairs = zip(kinds, map(_as_splits, partitions), strict=True)
    return count, [
        _coordinates(part) if kind == "ROW_SPLITS" else (part, fn.places_in_runs(part)) for kind, part in pairs
    ]


@registry.lowering("RaggedTensorToTensor")
def to_tensor(g: Graph, node: TFNode, shape: Value, values: Value, default: Value, *partitions: Value) -> Results:
    count, levels = _levels(node, list(partitions))
    needed = [count, *(fn.extent(places) for _, places in levels)]
    asked = fn.elements(fn.reshape(shape, [len(levels) + values.rank])) if shape.rank else [-1] * len(needed)
    sizes = [
        fn.where(size < 0, room, size) if isinstance(size, Value) else room if size < 0 else size
        for size, room in zip(asked, needed, strict=False)
    ]
    targets = fn.arange(g, count)
    fits = targets < sizes[0]
    for (rows, places), size in zip(levels, sizes[1:], strict=True):
        targets, fits = fn.gather(targets, rows) * size + places, fn.gather(fits, rows) & (places < size)
    if any(size != -1 for size in asked[: len(needed)]):
        kept = fn.positions(fits)
        targets, values = fn.gather(targets, kept), fn.gather(values, kept)
    inner = fn.sizes(values)[1:]
    return fn.reshape(fn.put_rows(fn.broadcast_to(default, [product(sizes), *inner]), targets, values), sizes + inner)


@registry.lowering("RaggedFillEmptyRows", ranks=(1, 1, 0, 0))
def ragged_fill_empty_rows(g: Graph, node: TFNode, rows: Value, values: Value, count: Value, default: Value) -> Results:
    return fill_empty_rows(rows, values, count, default)
