"""What an ONNX file computes with."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import onnx


def count_operators(path: Path) -> Counter[str]:
    """Nodes by operator, in subgraphs and functions too. Constants compute nothing and are left out."""
    model = onnx.load(path, load_external_data=False)
    return Counter(op for graph in (model.graph, *model.functions) for op in _operators(graph) if op != "Constant")


def _operators(graph: onnx.GraphProto | onnx.FunctionProto) -> Iterator[str]:
    for node in graph.node:
        yield node.op_type
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from _operators(attribute.g)
