"""Einsum, attention, and slices that move up through them."""

import numpy as np
import pytest

from support.ir_graphs import graph_of, operators, weights
from support.runtime import assert_close, assert_graph, mnemonics, optimized, run_onnx
from tfport import converter, ir, passes
from tfport.ir import fn, ops

SIZES = {"a": "n", "b": "m", "c": 3, "d": 4, "e": 5}
TOKENS = ["n", "t", 8]
KNOBS = ("EinsumToMatMul", "FuseAttention")


def einsum(equation, *operands):
    return operands[0].graph.emit(ops.Einsum(equation), *operands)


def einsum_graph(equation):
    shapes = [[SIZES[label] for label in term] for term in equation.partition("->")[0].split(",")]
    return graph_of(lambda g, *operands: einsum(equation, *operands), *shapes)


@pytest.mark.parametrize(
    ("equation", "transposes"),
    [
        ("abc,cde->abde", 0),
        ("abcd,cde->abe", 0),
        ("cd,abc->abd", 0),
        ("abc,adc->abd", 1),
        ("aecd,abcd->acbe", 2),
        ("cab,abd->dc", 2),
        ("ab,ab->a", 0),
        ("c,c->", 0),
        ("abc,c->b", 0),
        ("ac,bd->dabc", 1),
        ("abc->ca", 1),
    ],
)
def test_einsum(equation, transposes):
    found = mnemonics(optimized(einsum_graph(equation), "EinsumToMatMul", sizes=(1, 3)))
    assert "Einsum" not in found
    assert found.count("Transpose") <= transposes


def test_a_diagonal_stays_an_einsum():
    assert mnemonics(optimized(einsum_graph("acc,cd->ad"))) == ["Einsum"]


def test_weights_and_bias_are_arranged_beforehand():
    graph = graph_of(lambda g, x: einsum("abc,dec->abde", x, weights(g, 2, 3, 8)) + weights(g, 2, 3), TOKENS)
    assert mnemonics(optimized(graph, "EinsumToMatMul")) == ["MatMul", "Add", "Reshape"]


@pytest.mark.parametrize(("first", "left"), [(lambda a: fn.transpose(a, (1, 0)), 0), (lambda a: a, 2)])
def test_a_transposed_product_of_transposes(first, left):
    graph = graph_of(lambda g, a, b: fn.transpose(fn.matmul(first(a), fn.transpose(b, (1, 0))), (1, 0)), [3, 3], [4, 3])
    assert mnemonics(optimized(graph, "EinsumToMatMul")).count("Transpose") == left


TENSORDOT = """
    %x = Pull : f32[n,2,3]
    %w = Pull : f32[3,5]
    %rows = ConstGen value=i64[2]{-1,3}
    %flat = Reshape %x %rows
    %product = MatMul %flat %w
    %shape = ConstGen value=i64[3]{SHAPE}
    %y = Reshape %product %shape
    Push %y"""


def test_tensordot_is_one_product():
    graph = optimized(TENSORDOT.replace("SHAPE", "-1,2,5"))
    assert_graph(graph, "%x = Pull : f32[n,2,3]\n%w = Pull : f32[3,5]\n%y = MatMul %x %w\nPush %y")


def test_rows_that_are_regrouped_keep_their_reshapes():
    text = TENSORDOT.replace("SHAPE", "2,-1,5")
    assert_graph(optimized(text), text)


def test_bias_of_flattened_rows_comes_along():
    def layer(g, x):
        flat = fn.matmul(fn.reshape(x, [-1, 8]), weights(g, 8, 5)) + weights(g, 1, 5)
        return fn.reshape(flat, [*fn.sizes(x)[:2], 5])

    assert mnemonics(optimized(graph_of(layer, TOKENS))) == ["MatMul", "Add"]


def test_tensordot_of_a_reshape_that_is_measured():
    def layer(g, x):
        view = fn.reshape(x, [g.pull("rows", ir.DType.I64, []) * 0 + 2, -1, 8])
        flat = fn.matmul(fn.reshape(view, [-1, 8]), weights(g, 8, 5))
        return fn.reshape(flat, [*fn.sizes(view)[:2], 5])

    assert mnemonics(optimized(graph_of(layer, TOKENS), sizes=(2, 4)))[-2:] == ["Reshape", "MatMul"]


@pytest.mark.parametrize(("shift", "left"), [(1e-9, []), (1e6, ["Add"])])
def test_softmax_ignores_a_small_shift(shift, left):
    assert mnemonics(optimized(graph_of(lambda g, x: fn.softmax(x + shift), TOKENS))) == [*left, "Softmax"]


@pytest.mark.parametrize(("heads", "reader"), [(1, "Add"), (2, "Sub")])
def test_masks_are_joined_if_all_heads_share_them(heads, reader):
    graph = optimized(f"""
        %scores = Pull name="scores" : f32[n,2,t,t]
        %causal = Pull : f32[1,{heads},t,t]
        %padding = Pull : f32[n,1,1,t]
        %once = Sub %scores %causal
        %twice = Add %once %padding
        %y = Softmax %twice axis=3
        Push %y""")
    assert [user.op.mnemonic for user in graph.inputs["scores"].users] == [reader]


def attention(g, x, masked=lambda scores, visible: scores, weighed=fn.softmax, memory=None):
    sources = x, *[x if memory is None else memory] * 2
    q, k, v = (
        einsum("abc,cde->abde", y, weights(g, 8, 2, 4, seed=i)) + weights(g, 2, 4, seed=i)
        for i, y in enumerate(sources)
    )
    visible = fn.unsqueeze(fn.gather(sources[1], 0, 2) > 0, (1, 2))
    mixed = einsum("acbe,aecd->abcd", weighed(masked(einsum("aecd,abcd->acbe", k, q * 0.5), visible)), v)
    return einsum("abcd,cde->abe", mixed, weights(g, 2, 4, 8)) + weights(g, 8)


def test_attention():
    graph = optimized(graph_of(attention, TOKENS), *KNOBS, opsets=(13, 23))
    assert mnemonics(graph) == ["MatMul", "Add", "MatMul", "MatMul", "Attention", "MatMul", "Add"]
    assert operators(graph, 23)["Attention"] == 1


def test_golden_attention_with_heads_first():
    operands = "%q = Pull : f32[n,2,t,4]\n%k = Pull : f32[n,2,s,4]\n%v = Pull : f32[n,2,s,3]\n"
    body = """
        %kt = Transpose %k perm=(0,1,3,2)
        %product = MatMul %q %kt
        %root = ConstGen value=f32[]{2}
        %scores = Div %product %root
        %p = Softmax %scores axis=3
        %y = MatMul %p %v
        Push %y"""
    assert_graph(optimized(operands + body, opsets=(13, 23)), operands + "%y = Attention %q %k %v scale=0.5\nPush %y")


@pytest.mark.parametrize("fill", [-1e4, -1e9, -2e38, np.finfo(np.float32).min, -np.inf])
@pytest.mark.parametrize("opset", [20, 23])
def test_a_row_that_is_masked_throughout(fill, opset):
    before = graph_of(lambda g, x: attention(g, x, lambda scores, visible: fn.where(visible, scores, fill)), TOKENS)
    after = optimized(before, *KNOBS, sizes=())
    x = np.random.default_rng(0).normal(0, 4, (2, 5, 8)).astype(np.float32)
    x[0, :, 0] = -1
    got = run_onnx(converter.to_onnx(after, opset).to_bytes(), {"x0": x})
    assert_close(got["output_0"], ir.run(before, {"x0": x})["output_0"], 1e-4)
    assert ("Attention" in mnemonics(after)) == (fill < -1e30)
    assert ("Minimum" in mnemonics(after)) == (fill == -1e9)


@pytest.mark.parametrize(("same_mask", "fused"), [(True, True), (False, False)])
def test_weights_that_are_masked_again(same_mask, fused):
    def masked_twice(g, x):
        visible = fn.unsqueeze(fn.gather(x, 0, 2) > 0.8, (1, 2))
        again = visible if same_mask else fn.unsqueeze(fn.gather(x, 1, 2) > 0, (1, 2))
        return attention(g, x, weighed=lambda s: fn.where(again, fn.softmax(fn.where(visible, s, -1e9)), 0))

    graph = optimized(graph_of(masked_twice, TOKENS), *KNOBS, opsets=(13, 23))
    assert ("Attention" in mnemonics(graph)) == fused


def test_batches_that_may_broadcast_are_expanded_for_the_operator():
    graph = optimized(graph_of(lambda g, x, y: attention(g, x, memory=y), TOKENS, ["m", "s", 8]), *KNOBS)
    assert "Attention" in mnemonics(graph)
    assert operators(graph, 23)["Attention"] == 1
    for first, second in [(1, 3), (3, 1), (2, 2)]:
        rng = np.random.default_rng(0)
        feeds = {"x0": rng.random((first, 5, 8), np.float32), "x1": rng.random((second, 4, 8), np.float32)}
        assert_close(*run_onnx(converter.to_onnx(graph, 23).to_bytes(), feeds).values(), *ir.run(graph, feeds).values())


def test_attention_that_stays_says_why():
    notes = []
    passes.optimize(
        graph_of(lambda g, x: attention(g, x, lambda s, mask: s * (fn.cast_like(mask, s) + 1)), TOKENS),
        None,
        notes.append,
    )
    assert any("not a scaled product plus masks" in note for note in notes)


def test_tied_embeddings_are_stored_once():
    table, g = np.random.default_rng(0).random((9000, 8), np.float32), ir.Graph()
    rows = fn.gather(g.const(table), g.pull("ids", ir.DType.I32, ["n", "t"]))
    g.push(fn.matmul(rows, fn.transpose(fn.unsqueeze(g.const(table), 0), (0, 2, 1))), "logits")
    model, ids = converter.to_onnx(passes.optimize(g)), np.int32([[5, 70]])
    assert model.size() < 1.05 * table.nbytes and g.outputs["logits"].producer.inputs[1].rank == 2
    assert_close(run_onnx(model.to_bytes(), {"ids": ids})["logits"], table[ids] @ table.T)


@pytest.mark.parametrize(
    "weighed", [lambda s: fn.softmax(s, 1), lambda s: fn.softmax(s, log=True), lambda s: fn.softmax(fn.tanh(s))]
)
def test_not_attention(weighed):
    graph = optimized(graph_of(lambda g, x: attention(g, x, weighed=weighed), TOKENS), *KNOBS, tolerance=1e-4)
    assert "Attention" not in mnemonics(graph)


def block(g, x):
    y = x + attention(g, x)
    return y + fn.matmul(fn.relu(fn.matmul(y, weights(g, 8, 16))), weights(g, 16, 8))


def rows_multiplied(graph):
    return [str(node.output.shape[1]) for node in graph.walk() if isinstance(node.op, ops.MatMul)]


@pytest.mark.parametrize(
    "pick", [lambda y: fn.gather(y, 0, 1), lambda y: fn.gather(y, -1, 1), lambda y: fn.slice_axis(y, 1, 2, 3)]
)
def test_only_the_kept_token_is_computed(pick):
    graph = optimized(graph_of(lambda g, x: pick(block(g, x)), ["n", 6, 8]), *KNOBS, "SliceEarly", tolerance=1e-4)
    assert rows_multiplied(graph) == ["1", "6", "6", "1", "1", "1"]


def test_a_slice_passes_through_attention_that_is_not_fused():
    graph = graph_of(lambda g, x: fn.gather(attention(g, x, lambda scores, _: fn.tanh(scores)), 0, 1), TOKENS)
    assert rows_multiplied(optimized(graph, *KNOBS, "SliceEarly")) == ["min(1,t)", "t", "t", "2", "2", "min(1,t)"]


@pytest.mark.parametrize(
    "use",
    [
        lambda y: (y, fn.gather(y, 0, 1)),
        lambda y: (fn.gather(y, 1, 1), fn.gather(y, 0, 1)),
        lambda y: fn.gather(fn.softmax(y, 1), 0, 1),
        lambda y: fn.gather(y, 0, 2),
    ],
)
def test_rows_that_are_needed_stay(use):
    graph = optimized(graph_of(lambda g, x: use(block(g, x)), TOKENS), *KNOBS, "SliceEarly", tolerance=1e-4)
    assert set(rows_multiplied(graph)) == {"t"}


@pytest.mark.parametrize("shape", [["n", 3, 8], [2, "t", 8], TOKENS])
def test_attention_over_nothing(shape):
    assert "Attention" in mnemonics(optimized(graph_of(attention, shape), *KNOBS, sizes=(0,), opsets=(None,)))
