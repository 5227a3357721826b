import itertools

import numpy as np
import tensorflow as tf

from support.oracle import Case, Given, bools, f16, f32, f64, i32, i64
from support.values import INF, INTEGERS, NAN, each, extremes

REDUCTIONS = "Sum Prod Mean Max Min EuclideanNorm"
SCANS = "Cumsum Cumprod CumulativeLogsumexp"
TIES = Given([[1, 3, 3, 0, 0], [2, 2, 2, 2, 2], [-INF, INF, INF, -INF, 0]])
TENTHS = np.arange(-40, 80) / 10
WITH_NAN = np.where(np.eye(5, 20, dtype=bool) | np.eye(5, 20, 17, dtype=bool), NAN, 1) * [[1], [INF], [1], [-1], [1]]


def over(ops, *choices):
    return lambda x: [each(ops, x, np.int32(axes), keep_dims=bool(i % 2)) for i, axes in enumerate(choices)]


def directions(ops, x, axis):
    return [each(ops, x, axis, exclusive=e, reverse=r) for e, r in itertools.product((False, True), repeat=2)]


def of_unknown_rank(x, shape):
    x = tf.reshape(x, shape)
    results = [tf.reduce_sum(x), tf.reduce_max(x, -1, keepdims=True), tf.reduce_mean(x, 1), tf.nn.softmax(x)]
    return [(tf.reshape(result, [-1]), tf.shape(result)) for result in results]


def first_top_k(node):
    if node.op == "TopKV2":
        node.op, node.attr["k"].i = "TopK", 2
        del node.input[1]


def buckets(x):
    return [each("Bucketize", x, boundaries=edges) for edges in ([], [0, 2, 2, 2**24 + 4], list(range(-40, 40)))]


def histograms(x, bins):
    return [tf.histogram_fixed_width(x, tf.constant(ends, x.dtype), bins) for ends in ([0, 1], [-3, 4], [1, 7])]


CASES = [
    Case(REDUCTIONS, over(REDUCTIONS, -1, [0, 2], [], [2, 1, 0]), x=f32("n", 3, "k")),
    Case(REDUCTIONS, over(REDUCTIONS, 0, 1, [0, 1]), id="empty", x=f32("z", 2)),
    Case(REDUCTIONS, over(REDUCTIONS, []), id="scalar", x=f64()),
    Case(REDUCTIONS, over(REDUCTIONS, 0), id="half", x=f16("z", 2, low=0.5, high=2)),
    Case("Max Min Sum", over("Max Min Sum", 0, 1, [0, 1]), id="nan", x=Given(WITH_NAN)),
    Case("Max Min", lambda x: [each("Max Min", f(x), 1) for f in (tf.nn.relu, tf.nn.softmax, tf.nn.log_softmax)],
         id="nan_after_activation", x=Given(WITH_NAN)),
    Case("Max Min", over("Max Min", 1), id="infinities", x=TIES),
    *(
        Case("Sum Prod Mean Max Min", over("Sum Prod Mean Max Min", 0, 1), id=dtype, x=extremes(dtype, "z", 9))
        for dtype in INTEGERS
    ),
    Case("Sum Prod", lambda x: [tf.reduce_sum(tf.cast(x > 0, tf.int32)), tf.reduce_prod(tf.shape(x))], id="counts",
         x=f32("n", "k")),
    Case("EuclideanNorm", over("EuclideanNorm", 1), id="int32", x=i32("n", 4)),
    Case("Any All", over("Any All", 0, 1), id="never_empty", x=bools(3, 2)),
    Case("Any All", over("Any All", 0, 1, [], [0, 1]), x=bools("z", 2)),
    Case(REDUCTIONS, lambda x, axes: [each(REDUCTIONS, x, axes, keep_dims=keep) for keep in (False, True)],
         id="fed_axes", x=f32("n", 3, 4), axes=Given([0, -1], [1, 0], np.int32)),
    Case("Sum", lambda x, axes: tf.reduce_sum(x, axes, keepdims=True), id="fed_for_scalar", x=f32(), axes=i32("z"),
         sizes={"z": (0, 0)}),
    Case("Sum", lambda x, axes: tf.reduce_sum(x, axes, keepdims=True), id="fed_count", x=f32("n", 3),
         axes=Given([], [1], np.int64)),
    Case("Sum", lambda x, axes: tf.reshape(tf.reduce_sum(x, axes), [-1]), id="unknown_rank", x=f32("n", 3),
         axes=Given([], [1, 0], np.int64)),
    Case("Sum Softmax", of_unknown_rank, id="operand_of_unknown_rank", x=f32(12),
         shape=Given([3, 4], [2, 2, 3], np.int32)),
    Case("ArgMax ArgMin", lambda x: each("ArgMax ArgMin", x, -1) + each("ArgMax", x, 0, output_type=tf.int32), x=TIES),
    *(
        Case("ArgMax ArgMin", lambda x: each("ArgMax ArgMin", x, 1), id=x.dtype.name, x=x)
        for x in (bools("z", 4), f16("z", 4), extremes("int64", "z", 9), extremes("uint64", "z", 9))
    ),
    Case("ArgMax Cumsum", lambda x, axis: each("ArgMax Cumsum Cumprod", x, axis), id="fed_axis", x=f32("n", 3, 4),
         axis=Given(-1, 1, np.int32)),
    Case(SCANS, lambda x: directions(SCANS, x, -2), x=f32("t", 2), sizes={"t": (5, 0)}),
    Case("Cumsum Cumprod", lambda x: directions("Cumsum Cumprod", x, 1), id="int64", x=extremes("int64", "n", 5)),
    Case("Cumsum Cumprod", lambda x: each("Cumsum Cumprod", x, 0), id="uint8", x=extremes("uint8", 7)),
    Case("CumulativeLogsumexp", lambda x: each("CumulativeLogsumexp", x, 0), id="extremes",
         x=Given([-INF, -INF, -1000, 1000, 1000, INF, INF])),
    Case("Softmax LogSoftmax", lambda x: each("Softmax LogSoftmax", x * 30), x=f32("z", 2, 5)),
    Case("Softmax LogSoftmax", lambda x: each("Softmax LogSoftmax", x), id="masked",
         x=Given([[-INF, 0], [-INF, -INF]])),
    Case("L2Loss", lambda x: tf.nn.l2_loss(x), x=f32("z", 3)),
    Case("SoftmaxCrossEntropyWithLogits", lambda x, y: each("SoftmaxCrossEntropyWithLogits", x, y), x=f32("n", 4),
         y=f32("n", 4, low=0)),
    Case("SparseSoftmaxCrossEntropyWithLogits", lambda x, y: each("SparseSoftmaxCrossEntropyWithLogits", x, y),
         x=f32("n", 4), y=i64("n", low=0, high=4)),
    Case("TopKV2", lambda x, k: [tf.math.top_k(x, k), tf.math.top_k(x, 5, index_type=tf.int64), tf.argsort(x)], x=TIES,
         k=Given(2, 0, np.int32)),
    *(
        Case("TopKV2", lambda x: tf.math.top_k(x, 3), id=dtype, x=extremes(dtype, "z", 9))
        for dtype in ("int8", "uint32", "int64", "uint64")
    ),
    Case("TopK", lambda x: tf.math.top_k(x, 2), x=TIES, edit=first_top_k),
    Case("ApproxTopK", lambda x: tf.math.approx_max_k(x, 2), x=f32(3, 6)),
    Case("NthElement", lambda x, n: [each("NthElement", x, n, reverse=reverse) for reverse in (False, True)],
         x=f32("n", 5), n=Given(1, 4, np.int32)),
    Case("InTopK InTopKV2", lambda x, targets, k: each("InTopK", x, targets, k=2) + each("InTopKV2", x, targets, k),
         x=Given([[1, 1, 1], [NAN, 1, 0], [INF, 1, 0], [1, 2, 3], [1, 2, 3], [1, 2, 3], [1, 2, 3]]),
         targets=Given([2, 1, 1, 3, -1, 0, 1], dtype=np.int32), k=Given(1, 3, np.int32)),
    *(
        Case("Bucketize", buckets, id=x.dtype.name, x=x)
        for x in (Given([NAN, -INF, 0, 1.5, 2, 39, INF]), Given([[-50, 0, 2, 2**24 + 3]], dtype=np.int64))
    ),
    *(
        Case("LowerBound UpperBound", lambda x, edges: each("LowerBound UpperBound", tf.sort(edges), x), id=str(length),
             x=i32(2, "n"), edges=i32(2, length), sizes={"t": (0, 16)})
        for length in (7, 100, "t")
    ),
    *(
        Case("HistogramFixedWidth", histograms, id=x.dtype.name, x=x, bins=Given(10, 7, np.int32))
        for x in (Given([-INF, INF, *TENTHS]), Given(TENTHS, dtype=np.float64), i32("z", 30))
    ),
]  # fmt: skip
