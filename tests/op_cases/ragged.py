import numpy as np
import tensorflow as tf

from support.arrays import ints, longs, words
from support.oracle import Case, Given, f32, i32, tensor

raw, Ragged = tf.raw_ops, tf.RaggedTensor
ROWS = {"inner": longs([2, 0, 3, 1], [0, 6]), "outer": longs([0, 3, 1], [2, 0])}


def by_splits(x, *lengths):
    for row_lengths in lengths:
        x = Ragged.from_row_lengths(x, row_lengths, validate=False)
    return x


def by_ids(x, *lengths):
    for row_lengths in lengths:
        count = tf.size(row_lengths, tf.int64)
        x = Ragged.from_value_rowids(x, tf.repeat(tf.range(count), row_lengths), count, validate=False)
    return x


def densified(partition):
    def function(x, inner, outer, shape):
        nested = partition(x, inner, outer)
        cropped = partition(x, inner).to_tensor(9.0, shape=[None, 2, 2])
        return nested.to_tensor(), nested.to_tensor([7.0, 8.0], shape=shape), cropped

    return function


def round_trips(x, inner, outer):
    def round_trip(ragged, batched):
        variant = raw.RaggedTensorToVariant(
            rt_nested_splits=ragged.nested_row_splits, rt_dense_values=ragged.flat_values, batched_input=batched
        )
        return raw.RaggedTensorFromVariant(
            encoded_ragged=variant, input_ragged_rank=-1, output_ragged_rank=ragged.ragged_rank, Tvalues=x.dtype
        )

    return [round_trip(by_splits(x, inner, outer), batched) for batched in (False, True)]


def filled(x, rows, count):
    return raw.RaggedFillEmptyRows(value_rowids=rows, values=x, nrows=count, default_value=-1.0)


CASES = [
    Case("RaggedRange", lambda x, step: [tf.ragged.range(x), tf.ragged.range(2, x, step, row_splits_dtype=tf.int32),
         tf.ragged.range(step)], x=i32("h"), step=ints(3, -2)),
    Case("RaggedRange", tf.ragged.range, id="floats", starts=Given([0, 5, 1], [2]), limits=Given(2.2),
         deltas=Given([0.5, -1.25, -1], [0.1])),
    Case("RaggedGather", lambda x, inner, outer, i: [tf.gather(by_splits(x, inner, outer), j) for j in (i, i[0],
         i[:0, 0])]
         + [tf.gather(by_splits(x, inner), i[0, 0])], x=f32(6, 2), **ROWS, i=i32("n", 3, low=0, high=2)),
    Case("RaggedTensorToSparse", lambda x, inner, outer: [by_splits(x, inner, outer).to_sparse(),
         by_splits(x[:, 0], inner).to_sparse()], x=f32(6, 2), **ROWS),
    *(
        Case("RaggedTensorToTensor", densified(partition), id=partition.__name__, x=f32(6, 2), **ROWS,
             shape=longs([2, -1, 2, 2], [4, 3, -1, -1]))
        for partition in (by_splits, by_ids)
    ),
    Case("RaggedTensorToTensor", lambda x, lengths: by_splits(x, lengths).to_tensor(), id="strings", x=words("z"),
         lengths=longs([0, 0], [0, 2, 0])),
    Case("RaggedTensorToTensor", lambda x, lengths: by_splits(x, lengths).to_tensor(), id="no_rows", x=f32("z"),
         lengths=longs([], [2])),
    Case("RaggedTensorToVariant RaggedTensorFromVariant", round_trips, x=tensor(np.int64, 6, 2, low=-2**63, high=2**63),
         **ROWS, since=14),
    Case("RaggedTensorToVariant", lambda x, lengths: [tf.map_fn(lambda row: row[::2] * 2,
         rows := by_splits(x, lengths)),
         tf.map_fn(tf.reduce_sum, rows, fn_output_signature=tf.float32)], id="map_fn", x=f32("z"),
         lengths=longs([], [0, 2, 0]), since=14),
    Case("RaggedTensorToVariant", lambda x, inner, outer: tf.map_fn(lambda row: row + 1, by_splits(x, inner, outer)),
         id="nested_map_fn", x=i32(6), **ROWS, since=14),
    Case("RaggedFillEmptyRows", filled, x=f32(4), rows=longs([0, 0, 2, 2], [1, 3, 3, 3]), count=longs(4, 6)),
]  # fmt: skip
