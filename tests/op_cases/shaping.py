import numpy as np
import tensorflow as tf

from support.arrays import in_types, ints, longs, spelled_out, unranked, with_shape, words
from support.oracle import Case, Given, f32, f64, i32, i64, u8

raw = tf.raw_ops


def rearranged(x):
    stacked = tf.stack(tf.unstack(tf.transpose(x), 3), -1)
    joined = tf.concat(tf.split(stacked, [1, -1], 1)[::-1], -1)
    return tf.squeeze(tf.reshape(tf.expand_dims(joined, 0), [-1, 1, 3]), [-2])


def filled(x):
    corner = x[0, 0]
    return [tf.tile(x, [2, 1]), tf.broadcast_to(x[:1], [2, 2, 3]), tf.fill(tf.shape(x), corner), raw.ZerosLike(x=x),
            raw.Pad(input=x, paddings=[[1, 0], [0, 2]]),
            raw.PadV2(input=x, paddings=[[0, 1], [2, 1]], constant_values=corner)]  # fmt: skip


def on_unknown_rank(x):
    y = unranked(x)
    wider = tf.expand_dims(y, -1)
    results = [wider, tf.squeeze(wider, [-1]), tf.concat([y, y], 1), y[0, 1:, ...], tf.stack([y, x], -1),
               tf.pad(y, [[1, 0], [0, 1]]), tf.tile(y, [1, 2]), tf.slice(y, [1, 0], [1, -1]), tf.gather(y, [1]),
               *tf.split(y, 3, 1), tf.gather_nd(y, [[0, 1]])]  # fmt: skip
    return raw.Rank(input=y), raw.Size(input=y), [spelled_out(result) for result in results]


CASES = [
    Case("Shape ShapeN Size Rank", lambda x, y: [raw.Shape(input=x, out_type=tf.int64), raw.ShapeN(input=[x, y]),
         raw.Size(input=x), raw.Size(input=y, out_type=tf.int64), raw.Rank(input=x)], x=f32("z", 3, "n"), y=f32()),
    Case("Transpose Pack Unpack ConcatV2 SplitV ExpandDims Squeeze", lambda x: in_types(rearranged, x), id="types",
         x=u8("z", 3)),
    Case("Transpose", rearranged, id="strings", x=words("n", 3)),
    Case("Rank", on_unknown_rank, id="unknown", x=f32("n", 3)),
    Case("Transpose", lambda x, perm: with_shape(tf.transpose(x, perm)), id="fed", x=f32("n", 3, 4),
         perm=ints([2, 0, 1], [1, 0, 2])),
    Case("Reshape", lambda x: [with_shape(tf.reshape(x, shape)) for n in [tf.shape(x)[0]] for shape in
         ([3, n, 2], [n, -1], [-1, n, 2], [-1], [n, 6], [2 * n, 3])], id="one_zero", x=f32("z", 6)),
    Case("Reshape", lambda x: with_shape(tf.reshape(x, [2, tf.shape(x)[1], tf.shape(x)[0]])), id="two_zeros",
         x=f32("z", "z", 2)),
    Case("Reshape", tf.reshape, id="fed_zeros", tensor=f32("z", 6), shape=ints([0, 5, 0], [-1, 1, 4]), constant=[]),
    Case("Reshape", tf.reshape, id="fed_rest_beside_zero", tensor=f32(0, 6), shape=longs([2, 0, -1], [-1, 0, 2])),
    Case("Reshape", lambda x: [tf.reshape(x, []), tf.reshape(x[0, 0], [1, -1])], id="scalars", x=f32(1, 1)),
    Case("ExpandDims", tf.expand_dims, id="fed", input=f32("n", 3), axis=ints(-1, 1)),
    Case("Squeeze", lambda x, y: [spelled_out(tf.squeeze(x)), tf.squeeze(y)], x=f32("m", 1, 3), y=f32(1, 2, 1)),
    Case("Concat", lambda x, y: with_shape(raw.Concat(concat_dim=0, values=[x, y, x])), x=f32("z", 2), y=f32("n", 2)),
    Case("ConcatV2", lambda x, axis: tf.concat([x, -x], axis), id="fed", x=f32("n", 2, 3), axis=ints(-1, 0)),
    Case("ParallelConcat", lambda x: tf.parallel_stack([x, -x]), x=f32(2, 3)),
    Case("ConcatOffset", lambda x, axis: raw.ConcatOffset(concat_dim=axis, shape=[tf.shape(x)] * 3), x=f32("n", 5),
         axis=ints(0, -1)),
    Case("Split", lambda x, axis: tf.split(x, 2, axis), x=f32("z", 3, 4), axis=ints(-1, 0)),
    Case("SplitV", lambda x, parts: tf.split(x, parts, 0), x=f32("h", 2), parts=ints([-1, 2, 0], [2, 0, 8])),
    Case("SplitV", lambda x, axis: tf.split(x, [3, -1], axis), id="fed", x=f32("h", 2, 3), axis=ints(0, -1)),
    Case("BroadcastArgs", lambda x, y: [tf.broadcast_dynamic_shape(tf.shape(x), other) for other in
         (tf.shape(y), [4, 1, 1], tf.shape(unranked(y)))], x=f32("m", 3), y=f32(2, "m", 1)),
    Case("BroadcastGradientArgs", lambda x, y: [raw.BroadcastGradientArgs(s0=tf.shape(x), s1=other) for other in
         (tf.shape(x), tf.shape(y), [3], [1, 3])], x=f32("m", 3), y=f32("m", 1)),

    Case("Tile BroadcastTo Fill ZerosLike Pad PadV2", lambda x: in_types(filled, x), id="types", x=u8("n", 3)),
    Case("Tile", filled, id="strings", x=words("n", 3)),
    Case("Tile", lambda x, counts: with_shape(tf.tile(x, counts)), x=f32("z", 2), counts=longs([2, 3], [0, 1])),
    Case("BroadcastTo", lambda x, shape: with_shape(tf.broadcast_to(x, shape)), x=f32("m", 1),
         shape=ints([2, 4, 3], [1, 0, 2])),
    Case("BroadcastTo", lambda x: tf.broadcast_to(x, [0, 2]), id="to_nothing", x=f32(1, 2)),
    Case("Fill Empty OnesLike", lambda shape: [tf.fill(shape, 2.5), raw.Empty(shape=shape, dtype=tf.int32, init=True),
         raw.OnesLike(x=tf.fill(shape, False))], shape=ints([2, 3], [0, 1])),
    Case("Range", lambda x: tf.range(x[0], x[1], x[2]), x=longs([3, 11, 4], [5, -3, -2]), constant=["x"]),
    Case("Range", lambda x: with_shape(tf.range(1, tf.shape(x)[0] + 1, 2)), id="of_size", x=f32("z")),
    Case("Range", lambda x: tf.range(x[0], x[1], x[2]), id="floats", x=Given([0, 0.3, 0.1], [1001, 900, -0.1]),
         constant=["x"], tolerance=2e-7),
    Case("LinSpace", lambda x, count: raw.LinSpace(start=x[0], stop=x[1], num=count), x=f64(2), count=ints(7, 1)),
    Case("Range", lambda x, count: tf.linspace(x, 2 * x, count, axis=-1), id="linspace", x=f32("n"), count=ints(4, 1)),
    Case("Pad", lambda x, amounts: with_shape(tf.pad(x, amounts)), x=f32("z", 2), amounts=i64(2, 2, low=0, high=3)),
    Case("PadV2", lambda x, value: tf.pad(x, [[1, 2]], constant_values=value), x=f32("z"), value=Given(-np.inf, 3)),
    *(
        case
        for mode in ("REFLECT", "SYMMETRIC")
        for case in (
            Case("MirrorPad", lambda x, y, amounts, mode=mode: [with_shape(tf.pad(x, amounts, mode)),
                 tf.pad(y, amounts, mode), tf.pad(y, [[0, 1], [1, 0]], mode)], id=mode, x=f32("h", 4), y=words(4, 4),
                 amounts=ints([[3, 0], [1, 3]], [[0, 0], [2, 1]])),
            Case("MirrorPadGrad", lambda x, amounts, mode=mode: raw.MirrorPadGrad(input=x, paddings=amounts, mode=mode),
                 id=mode, x=f32("h", 7), amounts=i32(2, 2, low=0, high=3)),
        )
    ),
]  # fmt: skip
