"""Writes small graphs for tests of passes."""

import numpy as np

from support.runtime import count_ops
from tfport import converter
from tfport.ir import DType, Graph


def graph_of(function, *shapes, dtype=DType.F32):
    """The graph of `function(g, x0, x1, ...)`, which returns one value or a tuple."""
    g = Graph()
    results = function(g, *(g.pull(f"x{i}", dtype, shape) for i, shape in enumerate(shapes)))
    for value in results if isinstance(results, tuple) else [results]:
        g.push(value)
    return g


def weights(g, *shape, seed=0):
    return g.const(np.random.default_rng([seed, *shape]).normal(0, 0.5, shape), DType.F32)


def operators(graph, opset=None):
    """The graph's ONNX operators, counted by name."""
    return count_ops(converter.to_onnx(graph, opset).to_bytes())
