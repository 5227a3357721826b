"""Ops that select elements by index, and ops that make indices."""

from __future__ import annotations

from tfport.importer.builder import Results, registry
from tfport.importer.context import GraphBuilderContext
from tfport.importer.resources import name_of
from tfport.importer.tf_node import TFNode
from tfport.ir import DType, Graph, Value, fn


@registry.lowering("Gather", "GatherV2", limits="a constant axis")
def gather(g: Graph, node: TFNode, x: Value, indices: Value, axis: Value | None = None) -> Results:
    batch_dims = node.attr("batch_dims", 0)
    if batch_dims < 0:
        batch_dims += indices.rank
    along = batch_dims if axis is None else fn.normal_axis(x, node.integer(axis, "the axis"))
    if not batch_dims:
        return fn.gather(x, indices, along)
    if not 0 < batch_dims <= min(along, indices.rank):
        raise node.invalid(f"batch_dims is {node.attr('batch_dims')}, with axis {along} and indices {indices.shape}")
    if along == batch_dims == x.rank - 1 == indices.rank - 1:
        return fn.gather_elements(x, indices, along)
    picked = fn.gather_nd(fn.moveaxis(x, along, batch_dims), fn.unsqueeze(indices, -1), batch_dims)
    if along == batch_dims:
        return picked
    skipped = range(indices.rank, indices.rank + along - batch_dims)
    order = [*range(batch_dims), *skipped, *range(batch_dims, indices.rank), *range(skipped.stop, picked.rank)]
    return fn.transpose(picked, order)


@registry.lowering("GatherNd", limits="the last size of the indices must be known")
def gather_nd(g: Graph, node: TFNode, x: Value, indices: Value) -> Results:
    return fn.gather_nd(x, indices)


@registry.lowering("ResourceGather", "ResourceGatherNd", needs_context=True)
def resource_gather(context: GraphBuilderContext, node: TFNode, variable: Value, indices: Value) -> Results:
    table = context.run.resources.read(context.graph, name_of(variable))
    return (gather if node.op == "ResourceGather" else gather_nd)(context.graph, node, table, indices)


@registry.lowering("Where")
def where(g: Graph, node: TFNode, condition: Value) -> Results:
    mask = condition if condition.dtype is DType.BOOL else fn.not_equal(condition, 0)
    return fn.nonzero(mask) if mask.rank else fn.slice_axis(fn.nonzero(fn.flatten(mask)), 1, 0, 0)


@registry.lowering("OneHot", ranks=(None, 0, 0, 0))
def one_hot(g: Graph, node: TFNode, indices: Value, depth: Value, on: Value, off: Value) -> Results:
    # ONNX's OneHot wraps negative indices, and ONNX Runtime has it for few types.
    axis = fn.normal_axis(indices, node.attr("axis"), extra=1)
    classes = fn.unsqueeze(fn.arange(g, depth), range(1, indices.rank + 1 - axis))
    hits = fn.equal(fn.unsqueeze(fn.cast(indices, DType.I64), axis), classes)
    if on.dtype is not DType.STRING and on.const == 1 and off.const == 0:
        return fn.cast(hits, on.dtype)
    return fn.where(hits, on, off)


@registry.lowering("InvertPermutation", ranks=(1,))
def invert_permutation(g: Graph, node: TFNode, perm: Value) -> Results:
    return fn.scatter_nd(perm, fn.unsqueeze(perm, 1), fn.cast(fn.arange(g, fn.dim(perm, 0)), perm.dtype))
