"""Which values a result depends on, followed through regions result by result."""

from __future__ import annotations

from collections.abc import Iterable

from tfport.ir.node import Region, Value
from tfport.ir.ops.basic import Pull
from tfport.ir.ops.control import Loop


def dependencies(roots: Iterable[Value]) -> set[Value]:
    """`roots` and all that they depend on."""
    found, pending = set[Value](), list(roots)
    results: dict[Region, list[Value]] = {}

    def result(region: Region, index: int) -> Value:
        return (results.get(region) or results.setdefault(region, region.results))[index]

    while pending:
        if (value := pending.pop()) in found:
            continue
        found.add(value)
        node = value.producer
        if isinstance(node.op, Loop):
            first = node.inputs[value.index + 2 : value.index + 3]
            pending += [*node.inputs[:2], *first, result(node.regions[0], 0), result(node.regions[0], value.index + 1)]
        elif isinstance(node.op, Pull):
            body = node.parent
            if body is not None and body.owner is not None and (place := body.parameters.index(value)):
                pending += [body.owner.inputs[place + 1], result(body, place)]
        elif node.regions:  # an If chooses by its operand; a TF node's region holds all its meaning
            pending += [result(region, value.index) for region in node.regions]
            pending += node.inputs if len(node.regions) > 1 else []
        else:
            pending += node.inputs
    return found
