import numpy as np
import tensorflow as tf

from support.arrays import in_types, ints, longs, with_shape, words
from support.oracle import Case, Given, bools, f32, i32, i64, tensor, u8

raw = tf.raw_ops
NAN = np.nan


def gathered(x):
    return [tf.gather(x, [[2, 0]], axis=-1), tf.gather(x[None], [[1, 0]], axis=1), tf.gather_nd(x, [[1]]),
            tf.one_hot([1, 5], 2, x[0, 0], x[1, 1])]  # fmt: skip


def set_operations(a, b):
    return [tf.sets.union(a, b), tf.sets.intersection(a, b), tf.sets.difference(a, b), tf.sets.difference(a, b, False)]


CASES = [
    Case("GatherV2 GatherNd OneHot", lambda x: in_types(gathered, x), id="types", x=u8("n", 3)),
    Case("GatherV2", gathered, id="strings", x=words("n", 3)),
    Case("Gather", lambda x, i: raw.Gather(params=x, indices=i), x=f32(4, 2), i=i64("z", 2, low=0, high=4)),
    Case("GatherV2", lambda x: tf.gather(x, tf.range(tf.shape(x)[0] - 1, -1, -1)), id="of_range", x=f32("z", 2)),
    Case("GatherV2", lambda x, i, axis: tf.gather(x, i, axis=axis), id="fed", x=f32("n", 3, 4),
         i=i32(5, low=0, high=2), axis=ints(-1, 0)),
    Case("GatherV2", lambda x, i: [with_shape(raw.GatherV2(params=x, indices=i, axis=axis, batch_dims=batch))
         for axis, batch in ((1, 1), (2, 1), (-1, 1), (2, 2), (3, -1))], id="batched", x=f32("z", 3, 4, 3),
         i=i32("z", 3, 2, low=0, high=3)),
    Case("GatherV2", lambda x, i: [tf.gather(x, i, batch_dims=1), tf.gather(x, i[:, 0], batch_dims=1)], id="per_row",
         x=f32("n", 4), i=tensor(np.int16, "n", 6, low=0, high=4)),
    Case("GatherNd", lambda x, i: [tf.gather_nd(x, j) for j in (i, i[..., :1], i[..., :0], [1, 1, 1])],
         x=f32("n", 3, 4), i=i32("z", 2, 2, low=0, high=2)),
    Case("GatherNd", lambda x, i: tf.gather_nd(x, i, batch_dims=1), id="batched", x=f32("n", 3, 4),
         i=i32("n", 5, 1, low=0, high=3)),
    Case("GatherNd", lambda x, i: tf.gather_nd(x, i, bad_indices_policy="IGNORE"), id="ignoring", x=f32("n", 3, 4),
         i=i32(12, 2, low=-1, high=4)),
    Case("Where", lambda x: [tf.where(x), tf.where(x > 0), tf.where(x[:0])],
         x=Given([[1, 0, NAN], [-0.0, -2, 0]], [[0, 0, 0]])),
    Case("Where", lambda x, mask: [tf.boolean_mask(x, mask), tf.boolean_mask(x, mask[0], axis=1)], id="boolean_mask",
         x=f32("n", 3, 2), mask=bools("n", 3)),
    Case("OneHot", lambda x, depth: [with_shape(tf.one_hot(x, depth)), tf.one_hot(x, depth, 2, 3, 0),
         tf.one_hot(x, depth, NAN, -1.0, 1), tf.one_hot(tf.cast(x, tf.uint8), 256), tf.one_hot(depth, 6)],
         x=i32("z", 3), depth=ints(5, 3)),
    Case("InvertPermutation", tf.math.invert_permutation, x=ints([2, 0, 1], [])),
    Case("UnravelIndex", lambda x, shape: [tf.unravel_index(x, shape), tf.unravel_index(x[0], shape)],
         x=i32("k", low=0, high=24), shape=ints([2, 3, 4], [6, 1, 5])),
    Case("DynamicPartition", lambda x, ids: [tf.dynamic_partition(x, ids, 4), tf.dynamic_partition(x, 1, 2)],
         x=f32("z", 3, 2), ids=i32("z", 3, low=0, high=3)),

    Case("Unique UniqueWithCounts", lambda x: [in_types(tf.unique, x), tf.unique_with_counts(x, tf.int64)],
         x=ints([3, 1, 3, 0, 1, 3, 7], [])),
    Case("UniqueWithCounts", tf.unique_with_counts, id="nan",
         x=Given([2, NAN, 0, -0.0, NAN, 1, 2], [NAN, 0, np.inf, np.inf])),
    Case("Unique", tf.unique, id="strings", x=words("h")),
    Case("UniqueV2 UniqueWithCountsV2", lambda x, axis: [raw.UniqueV2(x=x, axis=axis),
         raw.UniqueWithCountsV2(x=x > 0, axis=axis), raw.UniqueV2(x=x[0], axis=tf.zeros([0], tf.int32))],
         x=Given([[1, 0, 1], [NAN, 2, NAN], [1, 0, 1], [NAN, 2, NAN]], [[3, 0, 3], [2, 0, 2]]), axis=ints([0], [-1])),
    Case("ListDiff", raw.ListDiff, x=longs([5, 1, 5, 2, 7, 1], [3, 3]), y=longs([1, 9, 1], [])),
    Case("ListDiff", raw.ListDiff, id="strings", x=words("h"), y=words(2)),
    Case("DenseToDenseSetOperation", set_operations, a=i32("n", 2, 4, low=-2, high=3),
         b=i32("n", 2, "z", low=0, high=3)),
    Case("DenseToDenseSetOperation", set_operations, id="strings", a=words("n", 3), b=words("n", 2)),
    Case("DenseToSparseSetOperation SparseToSparseSetOperation SetSize", lambda a, b: [tf.sets.union(a, sparse :=
         tf.sparse.from_dense(b)), tf.sets.difference(tf.sparse.from_dense(a), sparse), tf.sets.size(sparse)],
         a=i64("n", 4, low=0, high=4), b=i64("n", 5, low=0, high=3)),
]  # fmt: skip
