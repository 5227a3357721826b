"""Checks the invariants that builders and passes must keep."""

from __future__ import annotations

from tfport.ir import facts
from tfport.ir.errors import InvalidModelError
from tfport.ir.graph import Graph
from tfport.ir.node import Node, Region, Value


def verify(graph: Graph) -> None:
    """Raise `InvalidModelError` unless values are defined before use, use-lists are exact and types follow."""
    if len(graph.inputs) != len(graph.body.pulls) or len(graph.outputs) != len(graph.body.pushes):
        raise InvalidModelError("two inputs, or two outputs, have the same name")
    _verify_region(graph.body, set(), set(graph.walk()))


def _verify_region(region: Region, visible: set[Value], nodes: set[Node]) -> None:
    for node in region:
        for inner in node.regions:
            _verify_region(inner, visible, nodes)
        try:
            _verify_links(node, visible, nodes)
            _verify_types(node)
        except InvalidModelError as error:
            raise InvalidModelError(f"{node}: {error}") from error
        visible.update(node.outputs)
    for node in region:
        visible.difference_update(node.outputs)


def _verify_links(node: Node, visible: set[Value], nodes: set[Node]) -> None:
    for position, value in enumerate(node.inputs):
        if value not in visible:
            raise InvalidModelError(f"operand {position} is not defined before its use")
        if (node, position) not in value.uses:
            raise InvalidModelError(f"operand {position} does not list this use")
    for value in node.outputs:
        if any(user not in nodes or user.inputs[position] is not value for user, position in value.uses):
            raise InvalidModelError(f"result {value.index} lists a use that is not in the graph")
    if any(region.owner is not node for region in node.regions):
        raise InvalidModelError("a region belongs to another node")


def _verify_types(node: Node) -> None:
    if node.op.has_declared_types:
        return
    inferred = facts.infer_types(node)
    if len(inferred) != len(node.outputs):
        raise InvalidModelError(f"has {len(node.outputs)} results; expected {len(inferred)}")
    for value, type in zip(node.outputs, inferred, strict=True):
        if value.dtype is not type.dtype or value.type.is_list != type.is_list or not value.shape.admits(type.shape):
            raise InvalidModelError(f"result {value.index} is {value.type}, but its operands give {type}")
