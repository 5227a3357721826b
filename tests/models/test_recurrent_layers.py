"""Keras 2 and 3 layers and TF1 cells become recurrent operators that agree with TensorFlow."""

import keras
import numpy as np
import pytest
import tensorflow as tf
import tf_keras
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2
from tf_keras.src.layers.rnn import legacy_cells as cells
from tf_keras.src.layers.rnn.legacy_cell_wrappers import ResidualWrapper

import tfport
from support.runtime import assert_close, count_ops, run_onnx, session

FEATURES, UNITS = 3, 4
MASKS = [
    [[1, 0, 1, 1, 0], [0, 0, 0, 0, 0], [0, 0, 1, 0, 1], [1, 1, 1, 1, 1]],
    [[1]],
    [[0, 1, 0, 0], [1, 0, 1, 0]],
    np.zeros((0, 2)),
]
EVERYTHING = {"return_sequences": True, "return_state": True}


def feeds_for(mask, rng):
    mask = np.asarray(mask, bool)
    return {
        "x": rng.standard_normal((*mask.shape, FEATURES), np.float32),
        "mask": mask,
        "h": rng.standard_normal((len(mask), UNITS), np.float32),
        "c": rng.standard_normal((len(mask), UNITS), np.float32),
    }


def check(graph, outputs, operators, masks=MASKS):
    """`graph` has placeholders named as in `feeds_for`, and no variables."""
    model = tfport.convert(graph, outputs=outputs).to_bytes()
    counts = count_ops(model)
    assert {op: counts[op] for op in ("LSTM", "GRU", "RNN", "Loop") if counts[op]} == operators
    runner, rng = session(model), np.random.default_rng(0)
    config = tf.compat.v1.ConfigProto(intra_op_parallelism_threads=1, inter_op_parallelism_threads=1)
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    with tf.Graph().as_default(), tf.compat.v1.Session(config=config) as oracle:
        tf.import_graph_def(graph, name="")
        for mask in masks:
            data = feeds_for(mask, rng)
            feeds = {x.name: data[x.name.removesuffix(":0")] for x in runner.get_inputs()}
            results = run_onnx(runner, feeds)
            for name, want in zip(outputs, oracle.run(outputs, feeds), strict=True):
                assert_close(results[name], want, 1e-4, name)
    return counts


def randomize(variables):
    rng = np.random.default_rng(1)
    return [0.6 * rng.standard_normal(variable.shape, np.float32) for variable in variables]


def check_layers(layers, operators, *, masked=False, states="", batch=None, steps=None, masks=MASKS):
    def apply(x, mask, h, c):
        options = {"initial_state": [{"h": h, "c": c}[name] for name in states]} if states else {}
        for layer in layers:
            x = layer(x, mask=mask if masked else None, **options)
        return tf.nest.flatten(x)

    specs = [
        tf.TensorSpec([batch, steps, FEATURES], name="x"),
        tf.TensorSpec([batch, steps], tf.bool, name="mask"),
        *(tf.TensorSpec([batch, UNITS], name=name) for name in "hc"),
    ]
    function = tf.function(apply, autograph=False).get_concrete_function(*specs)
    for variable, value in zip(function.variables, randomize(function.variables), strict=True):
        variable.assign(value)
    frozen = convert_variables_to_constants_v2(function, lower_control_flow=False)
    return check(frozen.graph.as_graph_def(), [output.name for output in frozen.outputs], operators, masks)


LAYERS = {
    "lstm": (lambda L: [L.LSTM(UNITS)], {"LSTM": 1}, {}),
    "lstm_states": (lambda L: [L.LSTM(UNITS, **EVERYTHING)], {"LSTM": 1}, {"states": "hc"}),
    "lstm_masked": (lambda L: [L.LSTM(UNITS, **EVERYTHING)], {"LSTM": 1}, {"states": "hc", "masked": True}),
    "lstm_hard": (
        lambda L: [L.LSTM(UNITS, "relu", "hard_sigmoid", use_bias=False, implementation=1, go_backwards=True)],
        {"LSTM": 1}, {"masked": True, "states": "hc"},
    ),
    "gru_backwards": (
        lambda L: [L.GRU(UNITS, go_backwards=True, **EVERYTHING)], {"GRU": 1}, {"masked": True, "states": "h"},
    ),
    "gru_reset_before": (
        lambda L: [L.GRU(UNITS, None, "hard_sigmoid", reset_after=False, zero_output_for_mask=True)],
        {"GRU": 1}, {"masked": True},
    ),
    "rnn": (lambda L: [L.SimpleRNN(UNITS, "elu", return_sequences=True)], {"RNN": 1}, {"masked": True}),
    "bidirectional": (
        lambda L: [L.Bidirectional(L.GRU(UNITS, **EVERYTHING))], {"GRU": 2}, {"masked": True, "states": "hc"},
    ),
    "cells_in_one_loop": (
        lambda L: [L.RNN([L.LSTMCell(5), L.GRUCell(2), L.SimpleRNNCell(3)], **EVERYTHING)],
        {"LSTM": 1, "GRU": 1, "RNN": 1}, {"masked": True},
    ),
    "no_such_activation": (lambda L: [L.LSTM(UNITS, "swish", return_sequences=True)], {"Loop": 1}, {"masked": True}),
}  # fmt: skip


@pytest.mark.parametrize("name", LAYERS)
def test_keras_3_layer(name):
    make, operators, options = LAYERS[name]
    check_layers(make(keras.layers), operators, **options)


@pytest.mark.parametrize("name", ["lstm_masked", "lstm_hard", "gru_reset_before", "rnn", "cells_in_one_loop"])
def test_keras_2_layer(name):
    make, operators, options = LAYERS[name]
    check_layers(make(tf_keras.layers), operators, **options)


def test_stacked_layers_stay_time_major():
    layers = [keras.layers.LSTM(UNITS, return_sequences=True), keras.layers.GRU(UNITS)]
    counts = check_layers(layers, {"LSTM": 1, "GRU": 1}, batch=4, steps=5, masks=MASKS[:1])
    assert counts == {"Transpose": 1, "LSTM": 1, "GRU": 1, "Squeeze": 2}


def test_time_distributed_layer_leaves_no_loop():
    layers = [keras.layers.GRU(UNITS, return_sequences=True), lambda x, mask: head(x)]
    head = keras.layers.TimeDistributed(keras.layers.Dense(2))
    check_layers(layers, {"GRU": 1}, masks=MASKS[:3])


def test_block_lstm_of_which_only_the_outputs_and_the_last_cell_are_read():
    shapes = {"w": [FEATURES + UNITS, 4 * UNITS], "b": [4 * UNITS], "wci": [UNITS], "wcf": [UNITS], "wco": [UNITS]}
    parameters = dict(zip(shapes, randomize(map(np.empty, shapes.values())), strict=True))
    with tf.Graph().as_default() as graph:
        x = tf.transpose(tf.compat.v1.placeholder(tf.float32, [None, None, FEATURES], "x"), [1, 0, 2])
        h, c = (tf.compat.v1.placeholder(tf.float32, [None, UNITS], name) for name in "hc")
        results = tf.raw_ops.BlockLSTM(
            seq_len_max=tf.shape(x, tf.int64)[0], x=x, cs_prev=c, h_prev=h, cell_clip=-1, **parameters
        )
        outputs = [results.h.name, results.cs[-1].name]
    check(graph.as_graph_def(), outputs, {"LSTM": 1}, MASKS[:3])


def check_tf1(write, operators, masks=(*MASKS[:3], [[0, 0]]), shape=(None, None)):
    """`write(x, lengths)` gives the results."""
    tf.compat.v1.disable_control_flow_v2()
    try:
        with tf.Graph().as_default() as graph, tf.compat.v1.Session() as run:
            x = tf.compat.v1.placeholder(tf.float32, [*shape, FEATURES], "x")
            mask = tf.compat.v1.placeholder(tf.bool, [None, None], "mask")
            results = tf.nest.flatten(write(x, tf.reduce_sum(tf.cast(mask, tf.int32), 1)))
            outputs = [tf.identity(result, f"out{i}") for i, result in enumerate(results)]
            variables = tf.compat.v1.global_variables()
            values = zip(variables, randomize(variables), strict=True)
            run.run([v.initializer for v in variables], {v.initializer.inputs[1]: value for v, value in values})
            names = [output.op.name for output in outputs]
            frozen = tf.compat.v1.graph_util.convert_variables_to_constants(run, graph.as_graph_def(), names)
    finally:
        tf.compat.v1.enable_control_flow_v2()
    return check(frozen, [output.name for output in outputs], operators, masks)


CELLS = {
    "basic_lstm": (lambda: cells.BasicLSTMCell(UNITS), {"LSTM": 1}),
    "packed_state": (lambda: cells.BasicLSTMCell(UNITS, state_is_tuple=False), {"LSTM": 1}),
    "peepholes": (lambda: cells.LSTMCell(UNITS, use_peepholes=True, forget_bias=0.3), {"LSTM": 1}),
    "stack": (
        lambda: cells.MultiRNNCell([cells.GRUCell(UNITS), ResidualWrapper(cells.BasicRNNCell(UNITS))]),
        {"GRU": 1, "RNN": 1},
    ),
    "projection": (lambda: cells.LSTMCell(UNITS, num_proj=2), {"Loop": 1}),
    "clipped_cell": (lambda: cells.LSTMCell(UNITS, cell_clip=0.3), {"Loop": 1}),
}


@pytest.mark.filterwarnings("ignore:.*deprecated")
@pytest.mark.parametrize("name", CELLS)
def test_dynamic_rnn(name):
    make, operators = CELLS[name]
    check_tf1(lambda x, lengths: tf.compat.v1.nn.dynamic_rnn(make(), x, lengths, dtype=tf.float32), operators)


@pytest.mark.filterwarnings("ignore:.*deprecated")
def test_time_major_bidirectional_dynamic_rnn():
    def write(x, lengths):
        both = cells.GRUCell(UNITS), cells.LSTMCell(UNITS)
        return tf.compat.v1.nn.bidirectional_dynamic_rnn(*both, x, dtype=tf.float32, time_major=True)

    check_tf1(write, {"GRU": 1, "LSTM": 1})


STEPS = 12
UNROLLED_MASKS = [np.random.default_rng(0).integers(0, 2, (batch, STEPS)) for batch in (2, 1, 0)]
UNROLLED = {
    "lstm": (lambda L: [L.LSTM(UNITS, unroll=True)], {"LSTM": 1}, {}),
    "lstm_states": (lambda L: [L.LSTM(UNITS, unroll=True, **EVERYTHING)], {"LSTM": 1}, {"states": "hc"}),
    "lstm_by_gate": (lambda L: [L.LSTM(UNITS, implementation=1, go_backwards=True, unroll=True)], {"LSTM": 1}, {}),
    "gru_reset_before": (lambda L: [L.GRU(UNITS, reset_after=False, unroll=True, **EVERYTHING)], {"GRU": 1}, {}),
    "rnn": (lambda L: [L.SimpleRNN(UNITS, unroll=True, return_sequences=True)], {"RNN": 1}, {}),
    "stacked": (
        lambda L: [L.Bidirectional(L.GRU(UNITS, unroll=True, return_sequences=True)), L.LSTM(2, unroll=True)],
        {"GRU": 1, "LSTM": 1}, {},
    ),
}  # fmt: skip


@pytest.mark.parametrize("library", [keras, tf_keras], ids=["keras3", "keras2"])
@pytest.mark.parametrize("name", UNROLLED)
def test_unrolled_layer(name, library):
    make, operators, options = UNROLLED[name]
    counts = check_layers(make(library.layers), operators, steps=STEPS, masks=UNROLLED_MASKS, **options)
    assert max(counts.values()) < STEPS


def test_unrolled_layers_whose_first_step_is_folded():
    layers = [keras.layers.LSTM(UNITS, unroll=True, return_sequences=True) for _ in range(2)]
    counts = check_layers(layers, {"LSTM": 2}, batch=2, steps=STEPS, masks=UNROLLED_MASKS[:1])
    assert max(counts.values()) < STEPS


def test_unrolled_layer_that_is_applied_twice():
    layer = keras.layers.GRU(UNITS, unroll=True)
    check_layers([lambda x, mask: layer(x) - layer(x * x)], {"GRU": 2}, steps=STEPS, masks=UNROLLED_MASKS)


def test_unrolled_layer_with_a_mask():
    layers = [keras.layers.LSTM(UNITS, unroll=True, return_state=True)]
    check_layers(layers, {}, masked=True, steps=STEPS, masks=UNROLLED_MASKS)


@pytest.mark.filterwarnings("ignore:.*deprecated")
@pytest.mark.parametrize("name", CELLS)
def test_static_rnn(name):
    make, operators = CELLS[name]

    def write(x, lengths):
        outputs, state = tf.compat.v1.nn.static_rnn(make(), tf.unstack(x, axis=1), dtype=tf.float32)
        return tf.stack([tf.nn.softmax(output) for output in outputs], 1), tf.concat(outputs, 1), state

    counts = check_tf1(write, {} if "Loop" in operators else operators, UNROLLED_MASKS[:2], (None, STEPS))
    assert "Loop" in operators or max(counts.values()) < STEPS


@pytest.mark.filterwarnings("ignore:.*deprecated")
def test_static_bidirectional_rnn_on_a_split_matrix():
    def write(x, lengths):
        rows = tf.split(tf.reshape(tf.transpose(x, [1, 0, 2]), [-1, FEATURES]), STEPS)
        both = cells.BasicLSTMCell(UNITS), cells.GRUCell(UNITS)
        return tf.stack(tf.compat.v1.nn.static_bidirectional_rnn(*both, rows, dtype=tf.float32)[0])

    assert max(check_tf1(write, {"LSTM": 1, "GRU": 1}, UNROLLED_MASKS[:2], (None, STEPS)).values()) < STEPS


@pytest.mark.filterwarnings("ignore:.*deprecated")
@pytest.mark.parametrize("flaw", ["reads_every_cell", "feeds_back_late"])
def test_steps_that_must_stay_unrolled(flaw):
    def write(x, lengths):
        cell, seen = cells.BasicLSTMCell(UNITS), []
        state = cell.zero_state(tf.shape(x)[0], tf.float32)
        for row in tf.unstack(x, axis=1):
            earlier = seen[-2].h[:, :FEATURES] if flaw == "feeds_back_late" and len(seen) > 1 else 0.0
            seen.append(state := cell(row + earlier, state)[1])
        return tf.stack([state.c for state in seen]) if flaw == "reads_every_cell" else state.h

    check_tf1(write, {}, UNROLLED_MASKS[:2], (None, STEPS))
