"""Finds the ranks of inputs that declare none, from the ops that use them."""

from __future__ import annotations

from collections.abc import Sequence

from tfport.importer.builder import GraphBuilder
from tfport.importer.tf_node import TFNode
from tfport.ir import Graph, Shape, Value, ops


def demand_ranks(found: dict[str, int], node: TFNode, builder: GraphBuilder, operands: Sequence[Value]) -> None:
    """Check the ranks that the builder demands. Where that settles the rank of an input, note it in `found`."""
    for position, (value, rank) in enumerate(zip(operands, builder.ranks, strict=False)):
        if rank is None:
            continue
        if not value.shape.is_ranked:
            if (name := _input_with_rank_of(value, rank)) is not None:
                found.setdefault(name, rank)
            value.type = value.type.with_shape(Shape.of_rank(rank))
        role = f"the input {node.spec.inputs[position].name}" if node.spec else f"input {position}"
        node.expect_rank(value, role, rank)


def scalar_inputs(graph: Graph) -> list[str]:
    """The unranked inputs that only scale or shift a tensor computed elsewhere, as a dropout rate does."""
    return [name for name, value in graph.inputs.items() if not value.shape.is_ranked and _is_parameter(value)]


def _input_with_rank_of(value: Value, rank: int) -> str | None:
    """The input from which `value` is computed element by element, with operands of no greater rank."""
    while value.made_by(ops.Pull) is None:
        node = value.producer
        unranked = {operand for operand in node.inputs if not operand.shape.is_ranked}
        keeps_rank = isinstance(node.op, ops.Elementwise | ops.Forward | ops.Softmax | ops.Slice | ops.TFOp)
        if not keeps_rank or len(unranked) != 1 or any(x.shape.is_ranked and x.rank > rank for x in node.inputs):
            return None
        if isinstance(node.op, ops.TFOp) and node.op.tf_op not in ("Placeholder", "Identity"):
            return None
        (value,) = unranked
    name: str = value.producer.op.name
    return name or None


def _is_parameter(value: Value) -> bool:
    pending, seen = [value], {value}
    while pending:
        for user in pending.pop().users:
            if isinstance(user.op, ops.Elementwise | ops.Forward):
                if any(x.shape.is_ranked and x.rank and not x.is_const for x in user.inputs):
                    return True
                if user.output not in seen and all(x in seen or x.shape == Shape([]) for x in user.inputs):
                    seen.add(user.output)
                    pending.append(user.output)
    return False
