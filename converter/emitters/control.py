"""Branches and loops."""

from __future__ import annotations

from tfport.converter.onnx_graph import OnnxGraph, Operand, Ref
from tfport.converter.registry import emitter, step
from tfport.ir import DType, Node, Op, Region, Shape, TensorType, Value, dims, ops
from tfport.ir.node import has_op


@step
def branch_result(out: OnnxGraph, x: Value) -> Operand:
    return x


@emitter(ops.If)
def if_(out: OnnxGraph, op: Op, condition: Value) -> list[Ref]:
    node = out.source

    def branch(region: Region) -> OnnxGraph:
        def write(inner: OnnxGraph) -> list[tuple[Operand, TensorType]]:
            inner.emit_region(region)
            inner.source = node
            return [(branch_result(inner, x), x.type) for x in region.results]

        return out.subgraph(write)

    then, otherwise = map(branch, node.regions)
    types = [value.type for value in node.outputs]
    return out.foreign("", "If", types, condition, then_branch=then, else_branch=otherwise)


def _reads_by_trip(node: Node) -> list[Node] | None:
    """If a loop only walks through sequences, from end to end and with states of one shape: the Gathers that do so."""
    (limit, starts, *firsts), (body,) = node.inputs, node.regions
    (trip, *states), (goes_on, *nexts), trips = body.parameters, body.results, limit.as_dims()[0]
    if not all(flag.const is not None and flag.const for flag in (starts, goes_on)) or not dims.is_nonnegative(
        trips - 1
    ):
        return None
    if any(x.type.is_list or not x.shape.is_ranked for x in (*states, *nexts)):
        return None
    if any(not first.shape == old.shape == new.shape for first, old, new in zip(firsts, states, nexts, strict=False)):
        return None
    reads = [read for user in trip.users for read in (user.output.users if has_op(user, ops.Cast) else [user])]
    for read in reads:
        sequence = read.inputs[0]
        if read.op != ops.Gather(0) or read.parent is not body or sequence.producer.parent is body:
            return None
        if not sequence.shape.is_ranked or sequence.shape[0] != trips or sequence.dtype is DType.STRING:
            return None
    return reads or None


@emitter(ops.Loop, when=lambda node: _reads_by_trip(node) is not None)
def scan(out: OnnxGraph, op: Op, limit: Value, condition: Value, *carried: Value) -> list[Ref]:
    """It is faster than a Loop, and more runtimes have it. ONNX Runtime's cannot make no trip."""
    node, reads = out.source, _reads_by_trip(out.source) or []
    (region,) = node.regions
    given = [*region.parameters[1:], *(read.output for read in reads)]

    def write(inner: OnnxGraph, *refs: Ref) -> list[tuple[Operand, TensorType]]:
        return inner.emit_from(region, dict(zip(given, refs, strict=True)))[1:]

    body, sequences = out.subgraph(write, [value.type for value in given]), [read.inputs[0] for read in reads]
    types = [value.type for value in node.outputs]
    return out.foreign("", "Scan", types, *carried, *sequences, body=body, num_scan_inputs=len(sequences))


@emitter(ops.Loop)
def loop(out: OnnxGraph, op: Op, limit: Value, condition: Value, *carried: Value) -> list[Ref]:
    node = out.source
    (region,) = node.regions
    trip, *state = (value.type for value in region.parameters)

    def write(inner: OnnxGraph, trip: Ref, _: Ref, *state: Ref) -> list[tuple[Operand, TensorType]]:
        scalar = inner.node("Reshape", trip, [])  # OpenCV counts in a vector
        return inner.emit_region(region, [scalar, *state])

    body = out.subgraph(write, [trip, TensorType(DType.BOOL, Shape([])), *state])
    return out.foreign("", "Loop", [value.type for value in node.outputs], limit, condition, *carried, body=body)
