import numpy as np
import tensorflow as tf

from support.arrays import in_types, ints, words
from support.oracle import Case, Given, f32, i32, i64, u8

raw = tf.raw_ops
NAN = np.nan
SCATTERS = [getattr(tf, f"tensor_scatter_nd_{name}") for name in ("update", "add", "sub", "max", "min")]
NAMES = "TensorScatterUpdate TensorScatterAdd TensorScatterSub TensorScatterMax TensorScatterMin"


def scattered(x, indices, updates):
    return [scatter(x, indices, updates) for scatter in SCATTERS]


CASES = [
    Case(NAMES, scattered, id="elements", x=f32("n", 2), indices=i32(4, 3, 2, low=0, high=2), updates=f32(4, 3)),
    Case(NAMES, scattered, id="rows", x=f32(3, "k", 2), indices=i64(7, 1, low=0, high=3), updates=f32(7, "k", 2)),
    Case(NAMES, scattered, id="nothing", x=i32(3, 2, 2), indices=i32("z", 2, low=0, high=2), updates=i32("z", 2)),
    Case(NAMES, scattered, id="distinct", x=f32("k", 2), indices=ints([[2], [0]], [[1], [2]]), updates=f32(2, 2)),
    Case(NAMES, scattered, id="nan", x=Given([0, 0, NAN, 1]), indices=ints([[0], [0], [1], [1], [2]]),
         updates=Given([NAN, 3, 3, NAN, 1], [np.inf, -np.inf, NAN, NAN, 0])),
    Case("TensorScatterUpdate", lambda x, y: tf.reshape(x, tf.tensor_scatter_nd_update(tf.shape(x), [[1], [2]], [1, 6]))
         + y, id="of_shape", x=f32("n", 2, 3), y=f32(6)),
    Case("TensorScatterUpdate", tf.tensor_scatter_nd_update, id="strings", tensor=words(3, 2),
         indices=i32(5, 1, low=0, high=3), updates=words(5, 2)),
    Case("ScatterNd", lambda updates, indices: in_types(lambda x: tf.scatter_nd(indices, x, [4, 2]), updates),
         id="types", updates=u8(6, 2), indices=i32(6, 1, low=0, high=3)),
    Case("ScatterNd", tf.scatter_nd, updates=f32("z", 2), indices=i32("z", 2, low=0, high=2),
         shape=ints([2, 3, 2], [4, 2, 2])),
    Case("ScatterNd", lambda x, i: tf.scatter_nd(i, x, [3]), id="strings", x=words(5), i=i32(5, 1, low=0, high=3),
         since=16),
    Case("ScatterNd", lambda x, i: tf.scatter_nd(i, x, [2, 3], bad_indices_policy="IGNORE"), id="ignoring", x=f32(12),
         i=i32(12, 2, low=-1, high=4)),
    Case("ScatterNdNonAliasingAdd", raw.ScatterNdNonAliasingAdd, input=f32(3), indices=i32(5, 1, low=0, high=3),
         updates=f32(5)),
    *(
        Case(op, lambda x, i, v, op=op: getattr(raw, op)(x=raw.DeepCopy(x=x), i=i, v=v), x=f32("k", 2),
             i=ints([1, 1, 0], [2, -1, 4]), v=f32(3, 2))
        for op in ("InplaceUpdate", "InplaceAdd", "InplaceSub")
    ),
    Case("DynamicStitch", lambda x, i, y, j: tf.dynamic_stitch([i, j], [x, y]), x=f32(2, 2, "n"),
         i=ints([[3, 0], [1, 2]], [[0, 0], [1, 2]]), y=f32("n"), j=ints(1, 3)),
    Case("ParallelDynamicStitch", lambda x, ids: raw.ParallelDynamicStitch(
         indices=tf.dynamic_partition(tf.range(tf.size(ids)), ids, 2), data=tf.dynamic_partition(x, ids, 2)),
         x=words("z"), ids=i32("z", low=0, high=2)),
]  # fmt: skip
