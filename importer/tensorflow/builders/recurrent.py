"""TensorFlow's fused recurrent ops."""

from __future__ import annotations

from collections.abc import Sequence

from tfport.importer.builder import Results, TFNode, registry
from tfport.importer.lowerings.recurrent import lstm_step
from tfport.ir import DType, Graph, Value, fn, ops
from tfport.ir.ops.recurrent import RELU, Operands

# Each op, and where ONNX's gates are in cuDNN's order.
_CUDNN_MODES: dict[str, tuple[ops.Recurrent, tuple[int, ...]]] = {
    "lstm": (ops.LSTM(), (0, 3, 1, 2)),
    "gru": (ops.GRU(reset_after=True), (1, 0, 2)),
    "rnn_tanh": (ops.RNN(), (0,)),
    "rnn_relu": (ops.RNN((RELU,)), (0,)),
}


def _gates(x: Value, h: Value, weights: Value, bias: Value, count: int) -> tuple[Value, ...]:
    product = fn.matmul(fn.concat([x, h], 1), weights) + bias
    return fn.split(product, [fn.dim(product, 1) // count] * count, 1)


def _lstm_step(node: TFNode, x: Value, cell: Value, h: Value, *parameters: Value) -> list[Value]:
    """The seven results of LSTMBlockCell."""
    weights, *peepholes, bias = parameters
    gates = _gates(x, h, weights, bias, 4)
    if node.op != "BlockLSTMV2":
        i, candidate, f, o = gates
        gates = i, f + node.attr("forget_bias"), candidate, o
    peepholes = peepholes if node.attr("use_peephole") else []
    (i, f, candidate, o), cell, squashed, h = lstm_step(gates.__getitem__, cell, peepholes, node.attr("cell_clip"))
    return [i, cell, f, o, candidate, squashed, h]


@registry.lowering("LSTMBlockCell", ranks=(2, 2, 2, 2, 1, 1, 1, 1))
def lstm_block_cell(g: Graph, node: TFNode, *operands: Value) -> Results:
    return _lstm_step(node, *operands)


@registry.lowering(
    "BlockLSTM", "BlockLSTMV2", ranks=(0, 3, 2, 2, 2, 1, 1, 1, 1),
    limits="past seq_len_max the gates are zeros, where TensorFlow leaves them undefined",
)  # fmt: skip
def block_lstm(g: Graph, node: TFNode, steps: Value, x: Value, cell: Value, h: Value, *parameters: Value) -> Results:
    """A loop, because the gates of every step are results. Where only the output is read, a pass makes it an LSTM."""

    def step(trip: Value, cell: Value, h: Value) -> list[Value]:
        results = _lstm_step(node, fn.gather(x, trip), cell, h, *parameters)
        return [results[1], results[6], *results]

    sequences = fn.repeat(g, steps, step, [cell, h])[2:]
    shape = fn.vector(g, [steps, *fn.sizes(h)])  # a loop without trips does not know the size of the batch
    return [fn.pad(fn.reshape(sequence, shape), [0], [fn.dim(x, 0) - steps], [0]) for sequence in sequences]


@registry.lowering("GRUBlockCell", ranks=(2, 2, 2, 2, 1, 1))
def gru_block_cell(g: Graph, node: TFNode, x: Value, h: Value, *parameters: Value) -> Results:
    gate_weights, weights, gate_bias, bias = parameters
    reset, update = map(fn.sigmoid, _gates(x, h, gate_weights, gate_bias, 2))
    candidate = fn.tanh(fn.matmul(fn.concat([x, h * reset], 1), weights) + bias)
    return [reset, update, candidate, update * (h - candidate) + candidate]


@registry.lowering(
    "CudnnRNN", "CudnnRNNV2", "CudnnRNNV3", ranks=(3, 3, None, 1),
    limits="known numbers of features, units and layers; linear_input; no projection, dropout or reserve space",
)  # fmt: skip
def cudnn_rnn(g: Graph, node: TFNode, x: Value, h: Value, cell: Value, packed: Value, *lengths: Value) -> Results:
    op, order = _CUDNN_MODES[node.attr("rnn_mode")]
    if node.attr("direction") == "bidirectional":
        op = op.replace(direction="bidirectional")
    if node.attr("input_mode") != "linear_input":
        raise node.unsupported(f"input_mode is {node.attr('input_mode')}; only linear_input is supported")
    if node.attr("num_proj", 0):
        raise node.unsupported("num_proj is set, and ONNX's LSTM has no projection")
    if node.attr("dropout") and node.attr("is_training"):
        raise node.unsupported("applies dropout; export the model for inference")

    def time_major(value: Value) -> Value:
        return value if node.attr("time_major", True) else fn.moveaxis(value, 0, 1)

    x, states = time_major(x), [time_major(state) for state in (h, cell)[: op.state_count]]
    (cells, _, units), features, directions = states[0].shape, x.shape[2], len(op.reversals)
    if not (isinstance(cells, int) and isinstance(units, int) and isinstance(features, int)):
        raise node.unsupported("the number of features, units or layers is unknown; give the inputs' shapes")
    if not cells or cells % directions:
        raise node.invalid(f"input_h has shape {h.shape}, which does not suit {directions} directions")
    widths = [features if index < directions else directions * units for index in range(cells)]
    parameters, last = _unpack_cudnn(node, packed, order, widths, units), []
    for first in range(0, cells, directions):
        kernel, recurrence, bias = map(fn.concat, zip(*parameters[first : first + directions], strict=True))
        initial = [fn.slice_axis(state, 0, first, first + directions) for state in states]
        outputs, *final = op.apply(Operands(x, kernel, recurrence, bias, lengths[0] if lengths else None, initial))
        x = fn.reshape(fn.moveaxis(outputs, 1, 2), [*fn.sizes(x)[:2], directions * units])
        last.append(final)
    results: list[Value | None] = [time_major(x), *(time_major(fn.concat(parts)) for parts in zip(*last, strict=True))]
    return results + [None] * ((3 if node.op == "CudnnRNN" else 4) + 1 - len(results))


def _unpack_cudnn(
    node: TFNode, packed: Value, order: Sequence[int], widths: Sequence[int], units: int
) -> list[tuple[Value, Value, Value]]:
    """Kernel, recurrence and bias of each cell. cuDNN stores the matrices of all cells, then all the biases."""
    g, rows = packed.graph, len(order) * units
    sizes = [rows * columns for width in widths for columns in (width, units)] + [rows] * (2 * len(widths))
    if isinstance(count := packed.shape[0], int) and count < sum(sizes):
        raise node.invalid(f"params has {count} elements; expected {sum(sizes)}")
    parts = [
        fn.gather(fn.reshape(part, [len(order), -1]), g.const(order, DType.I64))
        for part in fn.split(fn.slice_axis(packed, 0, 0, sum(sizes)), sizes)
    ]
    matrices, biases = parts[: 2 * len(widths)], parts[2 * len(widths) :]
    return [
        (
            fn.reshape(matrices[2 * index], [1, rows, width]),
            fn.reshape(matrices[2 * index + 1], [1, rows, units]),
            fn.reshape(fn.concat(biases[2 * index : 2 * index + 2]), [1, 2 * rows]),
        )
        for index, width in enumerate(widths)
    ]
