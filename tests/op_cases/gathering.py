import numpy as np
import tensorflow as tf

from support.oracle import Case, Given, bools, f32, i32, i64

CASES = [
    Case("Slice", lambda x, b, s: tf.slice(x, b, s), x=f32("h", 6), b=i32(2, low=0, high=3),
         s=Given([-1, 2], [2, -1], np.int32)),
    Case("SplitV", lambda x, s: tf.split(x, s, 0), x=f32("h", 6),
         s=Given([-1, 2], [2, -1], np.int32)),
    *(Case("MirrorPad", lambda x, p, m=m: tf.pad(x, p, m), id=m, x=f32("h", 6), p=i32(2, 2, low=0, high=4))
      for m in ("REFLECT", "SYMMETRIC")),
    Case("GatherV2", lambda x, i: [tf.gather(x, i, axis=a, batch_dims=1) for a in (1, 2)], x=f32("n", 3, 4),
         i=i32("n", 2, 5, low=0, high=3)),
    Case("GatherNd", lambda x, i: tf.gather_nd(x, i), x=f32("n", 3, 4), i=i32(5, 2, low=0, high=2)),
    Case("Where", lambda x: tf.where(x), x=bools("n", 3)),
    Case("OneHot", lambda x: [tf.one_hot(x, 5), tf.one_hot(x, 4, 2, 3, 0)], x=i32("n", 3)),
    Case("ReverseSequence", lambda x, n: tf.reverse_sequence(x, n, 2, 0), x=f32("n", 3, 4), n=i64("n", low=0, high=5)),
    Case("InvertPermutation", lambda p: tf.math.invert_permutation(p), p=Given([2, 0, 1], [1, 0], np.int32)),
]  # fmt: skip
