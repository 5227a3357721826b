import numpy as np
import tensorflow as tf

from support.oracle import Case, Given, f32, weights

FEATURES, UNITS = 3, 4
STATE = {"cs_prev": f32("n", UNITS), "h_prev": f32("n", UNITS)}
PARAMETERS = {
    "w": f32(FEATURES + UNITS, 4 * UNITS), "wci": f32(UNITS), "wcf": f32(UNITS), "wco": f32(UNITS), "b": f32(4 * UNITS),
}  # fmt: skip
SETTINGS = {
    "plain": {"cell_clip": -1, "use_peephole": False},
    "peepholes": {"cell_clip": 0, "use_peephole": True},
    "clipped": {"cell_clip": 0.4, "use_peephole": True},
}


def whole_sequence(op, **attributes):
    return lambda x, **operands: op(seq_len_max=tf.shape(x, tf.int64)[0], x=x, **operands, **attributes)


def first_steps(x, steps, **operands):
    results = tf.raw_ops.BlockLSTM(seq_len_max=steps, x=x, cell_clip=-1, **operands)
    return results.h, results.cs


def output_only(x, **states):
    parameters = {name: weights(*operand.shape) for name, operand in PARAMETERS.items()}
    return whole_sequence(tf.raw_ops.BlockLSTM, **SETTINGS["peepholes"])(x, **states, **parameters).h


CASES = [
    *(
        Case("LSTMBlockCell", lambda s=s, **operands: tf.raw_ops.LSTMBlockCell(**operands, **s, forget_bias=0.5),
             id=name, x=f32("n", FEATURES), **STATE, **PARAMETERS)
        for name, s in SETTINGS.items()
    ),
    *(
        Case(op, whole_sequence(getattr(tf.raw_ops, op), **SETTINGS[name]), id=name,
             x=f32("t", "n", FEATURES), **STATE, **PARAMETERS)
        for op, name in [("BlockLSTM", "plain"), ("BlockLSTM", "clipped"), ("BlockLSTMV2", "peepholes")]
    ),
    Case("BlockLSTM", first_steps, id="first_steps", x=f32("t", "n", FEATURES), steps=Given(2, 0, np.int64),
         **STATE, **PARAMETERS),
    Case("BlockLSTM", output_only, id="output_only", x=f32("t", "n", FEATURES), **STATE),
    *(
        Case("", lambda x, reverse=reverse: tf.scan(lambda a, b: a * b + 1, x, reverse=reverse),
             id=f"scan_from_first_row_{reverse=}", x=f32("m", "n"))
        for reverse in (False, True)
    ),
    Case("GRUBlockCell", tf.raw_ops.GRUBlockCell, x=f32("n", FEATURES), h_prev=f32("n", UNITS),
         w_ru=f32(FEATURES + UNITS, 2 * UNITS), w_c=f32(FEATURES + UNITS, UNITS), b_ru=f32(2 * UNITS), b_c=f32(UNITS)),
]  # fmt: skip
