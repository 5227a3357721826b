import numpy as np
import tensorflow as tf

from support.oracle import Case, Given, f32, tensor, weights

raw = tf.raw_ops
DTYPES = ("float16", "float64", "uint8", "int8", "int32", "int64")


def ints(first, second=None, dtype=np.int32):
    return Given(first, second, dtype)


def to_batch(x, block, amounts):
    return raw.SpaceToBatchND(input=x, block_shape=block, paddings=amounts)


def to_space(x, block, amounts):
    return raw.BatchToSpaceND(input=x, block_shape=block, crops=amounts)


CASES = [
    Case("SpaceToBatchND", to_batch, id="fed", x=f32("n", 5, 4, 3), block=ints([2, 3], [3, 1]),
         amounts=ints([[1, 0], [0, 2]], [[2, 2], [1, 0]])),
    Case("SpaceToBatchND", lambda x, amounts: to_batch(x, np.int64([3]), amounts), id="one_axis", x=f32("n", "t"),
         amounts=ints([[1, 0]], [[2, 2]], np.int64)),
    Case("SpaceToBatchND", lambda x: to_batch(x, [2, 1, 2], [[0, 0], [1, 0], [0, 1]]), id="three_axes",
         x=f32("n", 4, "m", 3, 2, 2)),
    Case("SpaceToBatchND", lambda x: to_batch(x, [2], [[0, 0]]), id="empty", x=f32("z", 4, 3), since=14),
    Case("BatchToSpaceND", to_space, id="fed", x=f32(12, "h", 2, 3), block=ints([2, 3], [4, 1]),
         amounts=ints([[1, 0], [0, 2]], [[2, 3], [0, 0]])),
    Case("BatchToSpaceND", lambda x: to_space(x, [3], [[2, 1]]), id="one_axis", x=f32("b", "t"), sizes={"b": (3, 6)}),
    Case("BatchToSpaceND", lambda x: to_space(x, [2, 1, 2], [[0, 0], [1, 0], [0, 1]]), id="three_axes",
         x=f32(8, 2, "k", 3, 2)),
    Case("SpaceToBatch", lambda x, amounts: raw.SpaceToBatch(input=x, paddings=amounts, block_size=2),
         x=f32("n", 3, 4, "k"), amounts=ints([[1, 0], [0, 2]], [[2, 1], [0, 0]])),
    Case("BatchToSpace", lambda x, amounts: raw.BatchToSpace(input=x, crops=amounts, block_size=2),
         x=f32(8, "h", 4, 3), amounts=ints([[1, 0], [0, 2]], [[2, 1], [0, 0]])),
    Case("SpaceToBatchND BatchToSpaceND",
         lambda *, x: [y for dtype in DTYPES for y in (to_batch(tf.cast(x, dtype), [2], [[1, 0]]),
                                                       to_space(tf.cast(x, dtype), [2], [[1, 0]]))],
         id="dtypes", x=tensor("uint8", 4, 3, "k")),
    Case("SpaceToBatchND BatchToSpaceND", lambda x: tf.nn.atrous_conv2d(x, weights(3, 2, 3, 4), 3, "SAME"),
         id="atrous", x=f32("n", "h", "w", 3)),
    Case("DepthToSpace", lambda x: tf.nn.depth_to_space(x, 3), x=f32("n", "m", 2, 18)),
    Case("SpaceToDepth", lambda x: tf.nn.space_to_depth(x, 3), x=f32("n", "s", 3, "k"), sizes={"s": (6, 3)}),
    Case("DepthToSpace SpaceToDepth",
         lambda x: [move(tf.cast(x, dtype), 2) for dtype in (*DTYPES, "bool")
                    for move in (tf.nn.depth_to_space, tf.nn.space_to_depth)],
         id="dtypes", x=tensor("uint8", "n", 2, 4, 8, high=3)),
]  # fmt: skip
