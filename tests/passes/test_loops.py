"""The rules for branches, loops and lists."""

import itertools
import operator

import numpy as np
import pytest

from support.runtime import assert_graph, mnemonics, optimized, run_onnx, session
from tfport import converter, ir, passes
from tfport.ir import DType, fn, ops

KNOBS = "SimplifyControlFlow", "ScanLists"


def graph_of(write):
    """`write(g, x)` gives the outputs."""
    g = ir.Graph()
    for result in write(g, g.pull("x", DType.F32, ["t", 3])):
        g.push(result)
    return g


def simplified(write, sizes=(0, 1, 4)):
    return optimized(graph_of(write), *KNOBS, sizes=sizes, opsets=(None,))


def body_of(graph):
    (loop,) = (node for node in graph.body if isinstance(node.op, ops.Loop))
    return mnemonics(loop.regions[0])


def while_loop(g, condition, body, values):
    """As the importer writes a While."""

    def trip(_, *current):
        return [condition(*(updated := body(*current))), *updated]

    return fn.loop(g, trip, values, condition=condition(*values))


def zeros(g):
    return g.const(np.zeros(3), DType.F32)


def new_list(g, length, hint=(3,)):
    return g.emit(ops.ListNew(DType.F32), g.as_value(length, DType.I64), g.const(hint, DType.I64))


def put(items, position, item):
    g = items.graph
    return g.emit(ops.ListSet(grow=True), items, fn.cast(g.as_value(position), DType.I64), item)


def stacked(items):
    return items.graph.emit(ops.ListStack(), items, items.graph.const(-1, DType.I64))


def test_bookkeeping_goes():
    def write(g, x):
        count, rows = fn.cast(fn.dim(x, 0), DType.I32), g.emit(ops.ListFromTensor(), x)

        def body(i, j, total, twin, dead, same, items):
            total = total * g.emit(ops.ListGet(), rows, fn.cast(j, DType.I64), g.const([3])) + twin
            return [i + 1, j + 1, total, total, dead * total, same, put(items, j, total + same)]

        zero, first = g.const(0, DType.I32), g.pull("first", DType.F32, [3])
        values = [zero, zero, first, first, first, first, new_list(g, fn.dim(x, 0))]
        return [stacked(while_loop(g, lambda i, j, *_: (i < count) & (j < count), body, values)[-1])]

    graph = simplified(write)
    assert mnemonics(graph) == ["ShapeOf", "Gather", "Gather", "Mul", "Add", "Add", "Loop"]
    assert [len(node.outputs) for node in graph.body if node.regions] == [2]


@pytest.mark.parametrize("dtype", [DType.I32, DType.I64])
@pytest.mark.parametrize(
    ("compare", "stride"),
    [(operator.lt, 1), (operator.le, 3), (operator.gt, -2), (operator.ge, -1), (lambda a, b: ~(a >= b), 2)],
)
@pytest.mark.parametrize("tests_first", [True, False])
def test_conditions_become_limits(dtype, compare, stride, tests_first):
    g = ir.Graph()
    start, stop = (g.pull(name, dtype, []) for name in ("start", "stop"))

    def body(_, i, total):
        return [compare(i + stride, stop), i + stride, total * 2 + i]

    for result in fn.loop(g, body, [start, stop], condition=compare(start, stop) if tests_first else True):
        g.push(result)
    after = passes.optimize(ir.parse(ir.to_text(g)))
    runner = session(converter.to_onnx(after).to_bytes())
    for numbers in itertools.product([-3, 0, 4], [-4, 0, 3, 4]):
        feeds = dict(zip(g.inputs, (np.array(n, dtype.numpy) for n in numbers), strict=True))
        assert run_onnx(runner, feeds) == ir.run(g, feeds)
    has_comparison = not {"Less", "LessEqual", "Greater", "GreaterEqual"}.isdisjoint(body_of(after))
    assert has_comparison == (dtype is DType.I64)  # whose distance might overflow


def test_condition_on_a_changing_bound_stays():
    def write(g, x):
        values = [g.const(0), fn.dim(x, 0)]
        return while_loop(g, lambda i, n: i < n, lambda i, n: [i + 1, n // 2], values)

    assert "Less" in body_of(simplified(write))


def test_only_what_cannot_fail_is_hoisted():
    def write(g, x):
        return fn.repeat(g, fn.dim(x, 0), lambda _, y: [y * fn.gather(fn.tanh(x), 0) + 1], [zeros(g)])

    assert body_of(simplified(write)) == ["Gather", "Mul", "Add"]


def test_everything_is_hoisted_from_a_loop_that_runs():
    def write(g, x):
        return fn.repeat(g, 3, lambda _, y: [y * fn.gather(fn.tanh(x), 0) + 1], [zeros(g)])

    assert body_of(simplified(write, sizes=(2,))) == ["Mul", "Add"]


@pytest.mark.parametrize(("trips", "expected"), [(0, []), (1, ["Tanh", "Unsqueeze"]), (2, ["Tanh", "Loop"])])
def test_loops_that_do_not_repeat(trips, expected):
    def write(g, x):
        return fn.repeat(g, trips, lambda _, y: [fn.tanh(y)] * 2, [g.pull("first", DType.F32, [3])])

    assert [name for name in mnemonics(simplified(write)) if name != "Reshape"] == expected


def filling(length, position, earlier=(), hint=(3,), read=stacked):
    """A loop that may end early, and writes a list at `position(t, items, count)`."""

    def write(g, x):
        count = fn.dim(x, 0)
        items = new_list(g, length(count), hint)
        for place in earlier:
            items = put(items, place(count), zeros(g) + 7)

        def body(t, y, items):
            y = y + fn.gather(x, t)
            return [fn.gather(y, 0) < 0.5, y, put(items, position(t, items, count), y)]

        return [read(fn.loop(g, body, [zeros(g), items], limit=count)[1])]

    return write


def length_of(items):
    return items.graph.emit(ops.ListLength(), items)


@pytest.mark.parametrize(
    "write",
    [
        pytest.param(filling(lambda n: n + 2, lambda t, *_: t), id="unwritten_slots"),
        pytest.param(filling(lambda n: 0, lambda t, *_: t), id="growing"),
        pytest.param(filling(lambda n: 2, lambda t, *_: t, read=length_of), id="growing_past_its_size"),
        pytest.param(filling(lambda n: 0, lambda t, items, n: length_of(items), [lambda n: 0]), id="appending"),
        pytest.param(filling(lambda n: n + 1, lambda t, *_: t + 1, [lambda n: 0]), id="after_a_first_item"),
        pytest.param(filling(lambda n: n + 1, lambda t, _, n: n - 1 - t, [lambda n: n]), id="backwards"),
        pytest.param(filling(lambda n: 1, lambda *_: 0), id="one_slot"),
    ],
)
def test_lists_become_tensors(write):
    assert not [name for name in mnemonics(simplified(write)) if name.startswith("List")]


@pytest.mark.parametrize(
    "write",
    [
        pytest.param(filling(lambda n: 2 * n, lambda t, *_: t * 2), id="gaps"),
        pytest.param(filling(lambda n: n + 1, lambda t, *_: t + 1), id="first_slot_skipped"),
        pytest.param(filling(lambda n: 2, lambda t, items, n: length_of(items)), id="appending_after_blanks"),
    ],
)
def test_lists_written_out_of_order_stay(write):
    assert "ListSet" in body_of(simplified(write))


def test_list_without_trips_has_its_declared_shape():
    def write(g, x):
        items = g.emit(ops.ListNew(DType.F32), g.const(2), fn.shape_of(x))
        body = lambda t, y, items: [y * y, put(items, t, y)]  # noqa: E731
        return [stacked(fn.repeat(g, fn.dim(x, 0) - 3, body, [x, items])[1])]

    assert "ListSet" not in mnemonics(simplified(write))


def test_last_scanned_item_is_the_carried_value():
    def write(g, x):
        return [fn.gather(fn.repeat(g, 3, lambda _, y: [fn.tanh(y)] * 2, [x])[1], -1)]

    assert mnemonics(simplified(write)) == ["Tanh", "Loop"]


def test_map_runs_at_once():
    def write(g, x):
        return fn.repeat(g, fn.dim(x, 0), lambda t: [fn.softmax(fn.gather(x, t))], [])

    assert_graph(simplified(write), """
        %x = Pull name="x" : f32[t,3]
        %y = Softmax %x axis=1
        Push %y""")  # fmt: skip


def test_map_that_saves_memory_stays():
    def write(g, x):
        return fn.repeat(g, fn.dim(x, 0), lambda t: [fn.reduce("sum", abs(x - fn.gather(x, t)))], [])

    assert "Reduce" in body_of(simplified(write))


@pytest.mark.parametrize(
    ("skipped", "expected"), [(0, ["Gather", "MatMul", "Add", "Sin"]), (1, ["Gather", "Concat", "MatMul", "Sin"])]
)
def test_inputs_are_projected_at_once_if_all_are_read(skipped, expected):
    def write(g, x):
        weights = g.const(np.linspace(-1, 1, 18).reshape(6, 3), DType.F32)
        x = fn.unsqueeze(x, 1)
        body = lambda t, h: [fn.sin(fn.matmul(fn.concat([fn.gather(x, t), h], 1), weights))]  # noqa: E731
        return fn.repeat(g, fn.dim(x, 0) - skipped, body, [fn.unsqueeze(zeros(g), 0)])

    assert body_of(simplified(write)) == expected


def test_decided_branch_is_inlined():
    def write(g, x):
        regions = [fn.write_region(g, lambda f=f: [f(x)]) for f in (fn.sin, fn.cos)]
        return g.emit_all(ops.If(), g.const(False), regions=regions)

    assert mnemonics(simplified(write)) == ["Cos"]


def test_unused_and_common_branch_results_go():
    def write(g, x):
        flag = g.pull("flag", DType.BOOL, [])
        return fn.cond(flag, lambda: [fn.sin(x), x, fn.exp(x)], lambda: [fn.cos(x), x, -x])[:2]

    graph = simplified(write)
    assert mnemonics(graph) == ["Sin", "Cos", "If"]
    assert graph.body.results[1] is graph.inputs["x"]


@pytest.mark.parametrize(("may_fail", "kept"), [(False, "Select"), (True, "If")])
def test_cheap_branches_in_loops_are_both_computed(may_fail, kept):
    def write(g, x):
        def body(t, y):
            return fn.cond(t < fn.dim(x, 0), lambda: [fn.gather(x, t) if may_fail else y + 1], lambda: [y * y])

        return fn.repeat(g, 3, body, [zeros(g)])

    assert kept in body_of(simplified(write))


@pytest.mark.parametrize(("axis", "expected"), [(1, ["Transpose"]), (0, ["Slice", "Transpose", "Slice"])])
def test_reversals_cancel(axis, expected):
    graph = simplified(lambda g, x: [fn.reverse(fn.transpose(fn.reverse(x, 0), (1, 0)), axis)])
    assert mnemonics(graph) == expected
