"""Half precision."""

import numpy as np
import pytest

from support.ir_graphs import graph_of, weights
from support.runtime import assert_close, assert_graph, random_feeds, run_onnx
from tfport import converter, ir, passes
from tfport.ir import DType, fn, ops


def halved(function, shape=("n", 8)):
    before, after = graph_of(function, shape), passes.to_half_precision(passes.simplify(graph_of(function, shape)))
    ir.verify(after)
    feeds = random_feeds(before, 3)
    for got in (ir.run(after, feeds), run_onnx(converter.to_onnx(after, None).to_bytes(), feeds)):
        assert_close(got["output_0"], ir.run(before, feeds)["output_0"], 2e-2)
    return after


def dense(x, seed=0):
    return fn.matmul(x, weights(x.graph, 8, 8, seed=seed))


def types_of(graph, kind):
    return [node.output.dtype for node in graph.walk() if isinstance(node.op, kind)]


def test_casts_stand_at_the_edges():
    graph = ir.parse("""
        %x = Pull : f32[n,1]
        %w = ConstGen value=f32[1,1]{2}
        %a = MatMul %x %w
        %r = Relu %a
        %b = MatMul %r %w
        %y = Softmax %b axis=1
        Push %y""")
    assert_graph(passes.to_half_precision(graph), """
        %x = Pull : f32[n,1]
        %h = Cast %x to=f16
        %w = ConstGen value=f16[1,1]{2}
        %a = MatMul %h %w
        %r = Relu %a
        %b = MatMul %r %w
        %f = Cast %b to=f32
        %y = Softmax %f axis=1
        Push %y""")  # fmt: skip


@pytest.mark.parametrize(
    ("middle", "single"),
    [
        (lambda y: fn.softmax(y + fn.cast(y < 0, DType.F32) * -1e9), ops.Add),
        (lambda y: (e := fn.exp(y * 8)) / fn.reduce("sum", e, 1, keepdims=True), ops.Div),
        (lambda y: (z := y * 400) / fn.sqrt(fn.reduce("mean", z * z, 1, keepdims=True) + 1e-12), ops.Reduce),
        (lambda y: fn.sin(fn.cast(fn.dim(y, 0) + 4000, DType.F32) + y), ops.Add),
    ],
    ids=["mask", "exponential", "variance", "positions"],
)
def test_what_half_precision_cannot_hold(middle, single):
    graph = halved(lambda g, x: dense(middle(dense(x)), 1))
    assert types_of(graph, ops.MatMul) == [DType.F16] * 2
    assert types_of(graph, single)[-1] is DType.F32


def test_weights_beyond_the_range_stay():
    graph = halved(lambda g, x: fn.matmul(x, g.const(np.eye(8) * 1e6, DType.F32)))
    assert types_of(graph, ops.MatMul) == [DType.F32]


def test_a_loop_computes_in_half_precision_and_carries_float32():
    def looped(g, x):
        matrix = weights(g, 8, 8)
        return fn.repeat(g, 3, lambda trip, state: [fn.tanh(fn.matmul(state, matrix))], [x])[0]

    graph = halved(looped)
    assert (types_of(graph, ops.MatMul), types_of(graph, ops.Loop)) == ([DType.F16], [DType.F32])
