"""The recurrent ops in ONNX Runtime, and the recognition of loops that spell them in unusual ways."""

import numpy as np
import pytest

from support.runtime import assert_close, mnemonics, optimized, run_onnx, session
from tfport import converter, ir, passes
from tfport.ir import DType, fn, ops
from tfport.ir.ops.recurrent import Operands

FEATURES, UNITS = 3, 4
HARD, LEAKY, ELU, AFFINE = ("HardSigmoid", 0.3, 0.4), ("LeakyRelu", 0.2), ("Elu", 0.7), ("Affine", 0.5, 0.1)


class Writer:
    def __init__(self, dtype=DType.F32):
        self.g, self.rng, self.dtype = ir.Graph(), np.random.default_rng(0), dtype
        self.x = self.g.pull("x", dtype, ["t", "n", FEATURES])

    def weights(self, *shape):
        return self.g.const(0.6 * self.rng.standard_normal(shape), self.dtype)

    def dense(self, *parts):
        joined = fn.concat(parts, 1)
        return fn.matmul(joined, self.weights(joined.shape[1], UNITS)) + self.weights(UNITS)

    def finish(self, results):
        for result in results:
            self.g.push(result)
        return self.g


@pytest.mark.parametrize("has_extras", [False, True])
@pytest.mark.parametrize(
    "op",
    [
        ops.LSTM(),
        ops.LSTM((HARD, LEAKY, AFFINE), "bidirectional"),
        ops.LSTM((("Sigmoid",), ("Softsign",), ELU), "reverse"),
        ops.GRU(direction="reverse"),
        ops.GRU((HARD, ELU), "bidirectional", reset_after=True),
        ops.GRU((("Tanh",), ("Relu",))),
        ops.RNN(),
        ops.RNN((LEAKY,), "bidirectional"),
        ops.RNN((HARD,), "reverse"),
    ],
    ids=repr,
)
def test_onnx_runtime_agrees_with_the_interpreter(op, has_extras):
    """Also on empty inputs, which its kernels cannot take, and on rows without steps."""
    w, count, rows = Writer(), len(op.reversals), op.gate_count * UNITS
    operands = Operands(
        w.x, w.weights(count, rows, FEATURES), w.weights(count, rows, UNITS), w.weights(count, 2 * rows)
    )
    if has_extras:
        operands = operands._replace(
            lengths=w.g.pull("lengths", DType.I32, ["n"]),
            states=[w.g.pull(name, DType.F32, [count, "n", UNITS]) for name in "hc"[: op.state_count]],
            peepholes=w.weights(count, 3 * UNITS) if isinstance(op, ops.LSTM) else None,
        )
    g = w.finish(op.apply(operands))
    runner = session(converter.to_onnx(g).to_bytes())
    for steps, lengths in [(4, [4, 0, 2]), (3, [1, 2]), (2, [0]), (0, [0, 0]), (2, [])]:
        data = {name: 30 * w.rng.standard_normal((count, len(lengths), UNITS), np.float32) for name in "hc"}
        data |= {"x": w.rng.standard_normal((steps, len(lengths), FEATURES), np.float32), "lengths": np.int32(lengths)}
        feeds = {name: data[name] for name in g.inputs}
        for got, want in zip(run_onnx(runner, feeds).values(), ir.run(g, feeds).values(), strict=True):
            assert_close(got, want, 1e-4)


def test_float64_operator_warns():
    w = Writer(DType.F64)
    g = w.finish(ops.GRU().apply(Operands(w.x, w.weights(1, 6, FEATURES), w.weights(1, 6, 2), w.weights(1, 12))))
    with pytest.warns(ir.TfportWarning, match="float32 precision"):
        model = converter.to_onnx(g).to_bytes()
    feeds = {"x": w.rng.standard_normal((3, 2, FEATURES))}
    assert_close(run_onnx(model, feeds)["output_0"], ir.run(g, feeds)["output_0"], 1e-4)


def recurrence(step, states="h", dtype=DType.F32):
    """`step(w, t, *states)` gives the next states, then the values to scan."""
    w = Writer(dtype)
    firsts = [w.g.pull(name, dtype, ["n", UNITS]) for name in states]

    def body(t, *values):
        w.rng = np.random.default_rng(0)
        return step(w, t, *values)

    return w.finish(fn.repeat(w.g, fn.dim(w.x, 0), body, firsts))


def plain(w, t, h):
    return [fn.tanh(w.dense(fn.gather(w.x, t), h))] * 2


def coupled_gates(w, t, c, h):
    x = fn.gather(w.x, t)
    keep = fn.sigmoid(w.dense(h, x))
    c = c + keep * (fn.tanh(w.dense(x, h)) - c)
    return [c, h := fn.tanh(c) * fn.sigmoid(w.dense(x, h) + c * w.weights(UNITS)), h]


def mirrored_gru(w, t, h):
    x = fn.gather(w.x, t)
    z, r = (fn.clip(w.dense(x, h) + 3, 0, 6) / 6 for _ in range(2))
    return [(1 - z) * h + z * fn.relu(w.dense(x) - r * w.dense(h))]


def minimal_gru(w, t, h):
    x = fn.gather(w.x, t)
    z = fn.sigmoid(w.dense(x, h))
    return [z * h + (1 - z) * fn.tanh(w.dense(z * h, x))]


def computed_input_and_output(w, t, h):
    x = fn.relu(w.dense(fn.gather(w.x, fn.dim(w.x, 0) - 1 - t)))
    h = fn.tanh(x + w.dense(h, fn.reduce("sum", w.x, 0)))
    return [h, fn.softmax(w.dense(h, x))]


def masked(w, t, h, held):
    x = fn.gather(w.x, t)
    skips, new = fn.slice_axis(x, 1, 0, 1) < 0, fn.tanh(w.dense(x, h))
    held = fn.where(skips, held, new * 2)
    return [fn.where(skips, h, new), held, held, fn.where(skips, -1, new)]


@pytest.mark.parametrize(
    ("step", "states", "operator"),
    [
        (plain, "h", "RNN"),
        (coupled_gates, "ch", "LSTM"),
        (mirrored_gru, "h", "GRU"),
        (minimal_gru, "h", "GRU"),
        (computed_input_and_output, "h", "RNN"),
        (masked, "hp", "RNN"),
    ],
)
def test_equations_are_recognised(step, states, operator):
    found = mnemonics(optimized(recurrence(step, states), sizes=(0, 1, 5), opsets=(13,), tolerance=1e-4))
    assert operator in found
    assert "Loop" not in found


def test_nothing_but_the_operator_is_left():
    assert mnemonics(optimized(recurrence(plain))) == ["Unsqueeze", "RNN", "Squeeze", "Squeeze"]


def unbalanced_gru(w, t, h):
    x = fn.gather(w.x, t)
    z, r = (fn.sigmoid(w.dense(x, h)) for _ in range(2))
    return [z * h + (1.001 - z) * fn.tanh(w.dense(x, r * h))]


def scanned_cell(w, t, c, h):
    c, h, _ = coupled_gates(w, t, c, h)
    return [c, h, c]


def unmasked_output(w, t, h):
    x = fn.gather(w.x, t)
    new = fn.tanh(w.dense(x, h))
    return [fn.where(fn.slice_axis(x, 1, 0, 1) < 0, h, new), new]


def mask_from_state(w, t, h):
    return [fn.where(fn.slice_axis(h, 1, 0, 1) < 0, h, plain(w, t, h)[0])]


def mask_for_each_unit(w, t, h):
    return [fn.where(w.dense(fn.gather(w.x, t)) < 0, h, plain(w, t, h)[0])]


def rows_mixed(w, t, h):
    x = fn.gather(w.x, t)
    skips, new = fn.slice_axis(x, 1, 0, 1) < 0, fn.tanh(w.dense(x, h))
    return [fn.where(skips, h, new), fn.where(skips, 0, fn.softmax(new, 0))]


@pytest.mark.parametrize(
    ("step", "states", "dtype", "reason"),
    [
        (unbalanced_gru, "h", DType.F32, "not those of an LSTM"),
        (scanned_cell, "ch", DType.F32, "a state at every step"),
        (unmasked_output, "h", DType.F32, "at masked steps"),
        (mask_from_state, "h", DType.F32, "mask depends on its state"),
        (mask_for_each_unit, "h", DType.F32, "its step has Select"),
        (rows_mixed, "h", DType.F32, "mix masked rows"),
        (lambda w, t, h: [fn.sin(w.dense(fn.gather(w.x, t), h))], "h", DType.F32, "its step has Sin"),
        (lambda w, t, h: [h + w.dense(fn.gather(w.x, t))], "h", DType.F32, "a product of the state"),
        (plain, "h", DType.F64, "carries f64"),
    ],
)
def test_near_misses_stay_loops_and_say_why(step, states, dtype, reason):
    notes = []
    assert "Loop" in mnemonics(passes.optimize(recurrence(step, states, dtype), explain=notes.append))
    assert len(notes) == 1
    assert "stays a loop, because" in notes[0]
    assert reason in notes[0]


def two_directions(*, result, second=ops.GRU(direction="reverse")):  # noqa: B008
    w = Writer()
    halves = []
    for op in (ops.GRU(), second):
        value = op.apply(Operands(w.x, w.weights(1, 6, FEATURES), w.weights(1, 6, 2), w.weights(1, 12)))[result]
        halves.append(fn.squeeze(value, -3))
    return w.finish([fn.concat(halves, -1)])


@pytest.mark.parametrize("result", [0, 1])
def test_directions_are_joined(result):
    assert mnemonics(optimized(two_directions(result=result), sizes=(0, 3))).count("GRU") == 1


def test_different_layers_are_not_joined():
    graph = two_directions(result=0, second=ops.GRU(direction="reverse", reset_after=True))
    assert mnemonics(optimized(graph)).count("GRU") == 2
