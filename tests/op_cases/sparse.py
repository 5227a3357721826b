import tensorflow as tf

from support.arrays import in_types, ints, longs, words
from support.oracle import Case, f32, i32, i64, u8, weights

raw, sparse = tf.raw_ops, tf.sparse


def positive(x):
    """The positive elements, as a sparse tensor."""
    return sparse.from_dense(tf.nn.relu(x))


def backwards(x):
    return tf.SparseTensor(x.indices[::-1], x.values[::-1], x.dense_shape)


def lookups(ids, scales):
    table, ids = weights(5, 3), sparse.from_dense(ids)
    scales = ids.with_values(tf.gather_nd(scales, ids.indices))
    return [tf.nn.safe_embedding_lookup_sparse(table, ids, scales, "sqrtn", default_id=1),
            tf.nn.safe_embedding_lookup_sparse(table, ids, max_norm=1.0)]  # fmt: skip


def decoded(logits, lengths):
    return [tf.nn.ctc_greedy_decoder(logits, lengths), tf.nn.ctc_greedy_decoder(logits, lengths, False, blank_index=0)]


CASES = [
    Case("SparseToDense", lambda x: in_types(lambda x: sparse.to_dense(sparse.from_dense(x)), x,
         (tf.int8, tf.int64, tf.float16)), x=u8("z", 3, high=3)),
    Case("SparseToDense", lambda x, i: raw.SparseToDense(sparse_indices=i, output_shape=[4], sparse_values=x,
         default_value="-", validate_indices=False), id="repeats", x=words(5), i=i32(5, low=0, high=3)),
    Case("SparseToDense", lambda i, shape: raw.SparseToDense(sparse_indices=i, output_shape=shape, sparse_values=True,
         default_value=False), id="scalars", i=ints(2, 0), shape=ints([3], [5])),
    Case("SparseReshape", lambda x, shape: [sparse.reshape(positive(x), to) for to in (shape, [-1], [2, -1, 3])],
         x=f32("n", 2, 3), shape=longs([-1, 2], [6, 3])),
    Case("SparseReorder", lambda x: [sparse.reorder(backwards(positive(x))), sparse.transpose(positive(x))],
         x=f32("z", 2, 3)),
    Case("SparseFillEmptyRows", lambda x: [raw.SparseFillEmptyRows(indices=y.indices, values=y.values,
         dense_shape=y.dense_shape, default_value=9.0) for y in (positive(x), backwards(positive(x)), positive(x * 0))],
         x=f32("h", 2)),
    Case("SparseSlice", lambda x, start, size: sparse.slice(positive(x), start, size), x=f32("h", 4),
         start=longs([2, 1], [0, 5]), size=longs([9, 2], [3, 3])),
    Case("SparseSplit", lambda x, axis: sparse.split(positive(x), 3, axis), x=f32("h", 4), axis=longs(0, -1)),
    Case("SparseConcat", lambda x, y: [sparse.concat(axis, [positive(x), positive(y), positive(-x)]) for axis in (0,
         -1)],
         x=f32("n", 3), y=f32("n", 3)),
    Case("SparseTensorDenseMatMul", lambda a, b: [sparse.sparse_dense_matmul(positive(a), b),
         sparse.sparse_dense_matmul(positive(tf.transpose(a)), tf.transpose(b), True, True)], a=f32("n", 4),
         b=f32(4, 3)),
    Case("SparseTensorDenseAdd", lambda a, b: sparse.add(positive(a), b), a=f32("n", 2, 3), b=f32("n", 2, 3)),
    Case("SparseDenseCwiseMul SparseDenseCwiseDiv SparseDenseCwiseAdd", lambda a, b: [(x := positive(a)) * b, x / b[0],
         x * 2.0, raw.SparseDenseCwiseAdd(sp_indices=x.indices, sp_values=x.values, sp_shape=x.dense_shape, dense=b)],
         a=f32("n", 2, 3), b=f32(2, 1)),
    Case("SparseAdd SparseSparseMaximum SparseSparseMinimum", lambda a, b: [function(*map(sparse.from_dense, (a, b)))
         for function in (sparse.add, lambda a, b: sparse.add(a, b, 2), sparse.maximum, sparse.minimum)],
         a=i32("k", 4, low=-2, high=3), b=i32("k", 4, low=-2, high=3)),
    Case("SparseReduceSum SparseReduceMax", lambda x: [sparse.reduce_sum(y := positive(x) * -1.0, [0, -1]),
         sparse.reduce_sum(y, [0, 1, 2]), sparse.reduce_max(y, 2, keepdims=True)], x=f32("n", 3, 2)),
    Case("SparseReduceSumSparse SparseReduceMaxSparse", lambda x: [
         sparse.reduce_sum(positive(x), 1, output_is_sparse=True),
         sparse.reduce_max(positive(x), -1, keepdims=True, output_is_sparse=True)], x=f32("n", 3, 2)),
    Case("SparseSoftmax", lambda x: [sparse.softmax(positive(x)), sparse.softmax(backwards(positive(x)))],
         x=f32("n", 2, 4)),
    Case("SparseFillEmptyRows", lookups, id="embeddings", ids=i64("h", 2, low=-1, high=3), scales=f32("h", 2)),
    Case("CTCGreedyDecoder", decoded, logits=f32("h", 3, 3), lengths=ints([7, 0, 4], [10, 9, 1])),
    Case("CTCGreedyDecoder", decoded, id="nothing", logits=f32(2, "n", 3), lengths=i32("n", low=0, high=1)),
]  # fmt: skip
