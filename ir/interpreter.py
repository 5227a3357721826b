"""Runs canonical graphs in NumPy: the reference for what the IR means."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from tfport.ir import facts
from tfport.ir.dtype import Array
from tfport.ir.errors import UsageError
from tfport.ir.graph import Graph
from tfport.ir.node import Region, Value
from tfport.ir.op import Op
from tfport.ir.ops.basic import Pull, Push
from tfport.ir.tensor import Tensor


def run(graph: Graph, feeds: Mapping[str, Any]) -> dict[str, Array]:
    """The graph's outputs by name, for inputs by name. Strings come back as `bytes`."""
    inputs = graph.inputs
    if set(feeds) != set(inputs):
        raise UsageError(f"the graph's inputs are {list(inputs)}, but {list(feeds)} were fed")
    arguments = []
    for name, value in inputs.items():
        tensor = Tensor(feeds[name], value.dtype)
        if not value.shape.admits(tensor.type.shape):
            raise UsageError(f"input {name!r} has shape {value.shape}, but {tensor.type.shape} was fed")
        arguments.append(tensor.array)
    return dict(zip(graph.outputs, run_region(graph.body, arguments, {}), strict=True))


def run_region(region: Region, arguments: Sequence[Any], values: dict[Value, Any]) -> list[Any]:
    """The region's results. `values` holds what the region captures, and gains all that it computes."""

    def run_inner(inner: Region, inner_arguments: Sequence[Any]) -> list[Any]:
        return run_region(inner, inner_arguments, values)

    values.update(zip(region.parameters, arguments, strict=True))
    for node in region:
        if not isinstance(node.op, Pull | Push) and not node.is_dead:
            context = {"regions": node.regions, "run": run_inner} if node.regions else {}
            results = facts.evaluate(node, [values[value] for value in node.inputs], **context)
            values.update(zip(node.outputs, results, strict=True))
    return [values[value] for value in region.results]


def evaluate_expansion(op: Op, arrays: Sequence[Array]) -> list[Array]:
    """Evaluate a composite op by running its expansion."""
    g = Graph()
    results = op.expand(*(g.const(array) for array in arrays))
    if results is None:
        raise NotImplementedError(f"{op.mnemonic} has neither an evaluation nor an expansion")
    for value in [results] if isinstance(results, Value) else results:
        g.push(value)
    return run_region(g.body, [], {})
