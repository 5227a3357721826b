import numpy as np
import tensorflow as tf

from support.arrays import in_types, ints, longs
from support.oracle import Case, Given, f32, f64, i32, i64, u8

raw, math = tf.raw_ops, tf.math
NAN, INF = np.nan, np.inf
KINDS = ("Sum", "Prod", "Max", "Min")
SORTED, UNSORTED = [f"Segment{kind}" for kind in (*KINDS, "Mean")], [f"UnsortedSegment{kind}" for kind in KINDS]
SPARSE = [f"SparseSegment{kind}" for kind in ("Sum", "Mean", "SqrtN")]
COUNTED = [f"{op}WithNumSegments" for op in SPARSE]


def each(names, **operands):
    """A case for ops that take the same operands."""
    return Case(" ".join(names), lambda **fed: [getattr(raw, op)(**fed) for op in names], **operands)


def sparse_counts(x, weights, **options):
    sparse = tf.sparse.from_dense(x)
    weighted = sparse.with_values(tf.gather_nd(weights, sparse.indices))
    return [math.bincount(sparse, axis=-1, **options), math.bincount(sparse, weighted, axis=-1, **options),
            math.bincount(tf.sparse.reshape(sparse, [-1]), axis=-1, binary_output=True, **options)]  # fmt: skip


def counted_sparsely(x, weights):
    count, ragged = tf.sparse.bincount, tf.RaggedTensor.from_row_lengths(x[0], [2, 0, 4], validate=False)
    return [count(x, weights, -1, maxlength=3), count(x[0], minlength=9, binary_output=True),
            count(tf.sparse.from_dense(x), axis=-1), count(ragged, axis=-1)]  # fmt: skip


def ragged_counts(x, lengths):
    ragged = tf.RaggedTensor.from_row_lengths(x, lengths, validate=False)
    return [math.bincount(ragged, axis=-1, maxlength=3), math.bincount(ragged, ragged * 2, axis=-1)]


CASES = [
    each(SORTED, data=f32(6, "n"), segment_ids=ints([0, 0, 0, 2, 2, 3], [1, 1, 1, 1, 1, 4])),
    each(SORTED, id="integers", data=ints([-3, -4, 5, 2], []), segment_ids=longs([0, 0, 2, 2], [])),
    each(SORTED, id="nan", data=Given([NAN, 3, 3, NAN, -INF, INF]), segment_ids=ints([0, 0, 1, 1, 3, 4])),
    each(UNSORTED, data=f64(4, 3, "n"), segment_ids=i32(4, 3, low=-1, high=3), num_segments=ints(5, 3)),
    each(UNSORTED, id="integers", data=i32("z", 2), segment_ids=i64("z", low=0, high=2), num_segments=longs(2, 3)),
    each(UNSORTED, id="nan", data=Given([NAN, 3, 3, NAN, -INF, INF]), segment_ids=ints([0, 0, 1, 1, 3, 4]),
         num_segments=ints(6)),
    each(UNSORTED[:1], id="one_id", data=f32("n"), segment_ids=ints(1, -1), num_segments=ints(2)),
    Case("UnsortedSegmentMax", lambda x, ids: in_types(lambda x: [math.unsorted_segment_max(x, ids, 4),
         math.unsorted_segment_sum(x, ids, 4)], x, (tf.int8, tf.float16)), id="types", x=u8(7),
         ids=i32(7, low=0, high=3)),
    Case("UnsortedSegmentSum", lambda x, ids: [math.unsorted_segment_mean(x, ids, 4),
         math.unsorted_segment_sqrt_n(x, ids, 4)], id="means", x=f32("h", 2), ids=i32("h", low=-1, high=3)),
    Case(" ".join(f"Segment{kind}V2" for kind in KINDS), tf.function(lambda x, ids: [getattr(raw, f"Segment{kind}V2")(
         data=x, segment_ids=ids, num_segments=4) for kind in KINDS], jit_compile=True, autograph=False), x=f32(4, 2),
         ids=ints([0, 0, 2, 2], [1, 1, 3, 5])),
    each(SPARSE, data=f32(4, "n"), indices=i32(5, low=0, high=4), segment_ids=ints([0, 0, 0, 2, 2], [1, 1, 2, 3, 3])),
    each(COUNTED, data=f32(4, 2), indices=longs([3, 3, 0], []), segment_ids=longs([1, 1, 2], []),
         num_segments=ints(4, 2)),
    each([f"{op}Grad" for op in SPARSE], grad=f32(4, "n"), indices=i32(5, low=0, high=3),
         segment_ids=ints([0, 0, 0, 2, 2], [1, 1, 2, 3, 3]), output_dim0=ints(3, 4)),
    Case("DenseCountSparseOutput SparseCountSparseOutput RaggedCountSparseOutput", counted_sparsely,
         x=i64("n", 6, low=0, high=5), weights=f32("n", 6)),
    Case("Bincount", lambda x, weights, size: [raw.Bincount(arr=x, size=size, weights=w) for w in
         (weights, tf.zeros([0], tf.int64))], x=i32("h", 2, low=0, high=6), weights=f32("h", 2), size=ints(4, 8)),
    Case("Bincount", raw.Bincount, id="optional_weights", arr=ints([1, 1, 0], [2, 0]), size=ints(3),
         weights=Given([0.5, 2, 4], [])),
    Case("DenseBincount", lambda x, weights: [math.bincount(x, axis=-1),
         math.bincount(x, weights, axis=-1, maxlength=3),
         math.bincount(x, axis=-1, binary_output=True, minlength=7), math.bincount(x[0], axis=-1)],
         x=i64("n", 6, low=0, high=5), weights=f32("n", 6)),
    Case("SparseBincount", lambda x, weights: sparse_counts(x, weights, maxlength=3), x=i32("n", 6, low=0, high=5),
         weights=f32("n", 6)),
    Case("RaggedBincount", ragged_counts, x=i64(6, low=0, high=5), lengths=longs([2, 0, 4], [6, 0])),
]  # fmt: skip
