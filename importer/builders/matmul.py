"""Products of matrices and tensors."""

from __future__ import annotations

from tfport.importer.builder import Results, registry
from tfport.importer.tf_node import TFNode
from tfport.ir import Graph, Value, fn, ops


def _flipped(x: Value, flip: bool) -> Value:
    return fn.moveaxis(x, -1, -2) if flip else x


@registry.lowering("MatMul", ranks=(2, 2))
def matmul(g: Graph, node: TFNode, a: Value, b: Value) -> Results:
    return fn.matmul(_flipped(a, node.attr("transpose_a")), _flipped(b, node.attr("transpose_b")))


@registry.lowering("BatchMatMul", "BatchMatMulV2", "BatchMatMulV3")
def batch_matmul(g: Graph, node: TFNode, a: Value, b: Value) -> Results:
    a, b = (fn.cast(x, node.attr("Tout", x.dtype)) for x in (a, b))
    return fn.matmul(_flipped(a, node.attr("adj_x")), _flipped(b, node.attr("adj_y")))


@registry.lowering("Einsum")
def einsum(g: Graph, node: TFNode, *operands: Value) -> Results:
    """Each axis under an ellipsis gets a letter of its own."""
    equation = node.attr("equation").replace(" ", "")
    terms, _, result = equation.partition("->")
    if len(labels := terms.split(",")) != len(operands):
        raise node.invalid(f"the equation {equation!r} does not suit {len(operands)} inputs")
    hidden = [x.rank - len(term) + 3 if "..." in term else 0 for term, x in zip(labels, operands, strict=True)]
    spare = "".join(c for c in "zyxwvutsrqponmlkjihgfedcbaZYXWVUTSRQPONMLKJIHGFEDCBA" if c not in equation)[
        : max(hidden)
    ]
    explicit = [term.replace("...", spare[len(spare) - count :]) for term, count in zip(labels, hidden, strict=True)]
    return g.emit(ops.Einsum(f"{','.join(explicit)}->{result.replace('...', spare)}"), *operands)
