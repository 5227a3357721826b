import tensorflow as tf
from tensorflow.compiler.tf2xla.python import xla

from support.arrays import in_types, ints, longs, with_shape, words
from support.oracle import Case, f32, i32, i64, u8

raw = tf.raw_ops


def sliced(x):
    return x[1:, ::-2], x[-1], tf.slice(x, [1, 0], [-1, 2]), tf.reverse(x, [-1]), tf.roll(x, 1, 0)


def gradient(function, x):
    return tf.gradients(tf.square(function(x)), x)


def compiled(function):
    return tf.function(function, jit_compile=True, autograph=False)


CASES = [
    Case("StridedSlice Slice ReverseV2 Roll", lambda x: in_types(sliced, x),
         id="types", x=u8("n", 3)),
    Case("StridedSlice", sliced, id="strings", x=words("n", 3)),
    Case("StridedSlice", lambda x: [with_shape(y) for y in (x[-3::-1], x[-9:-20:-1], x[:2**31 - 1:-1], x[9::-2],
         x[::-1],
         x[1:-1], x[-1:], x[:9:3])], id="clamping", x=f32("z", 2)),
    Case("StridedSlice", lambda x: [x[..., None], x[None, ..., 1, None], x[1, None, ..., None, 1:3], x[...],
         x[0, 1:, -1],
         x[:, None, 0, None]], id="masks", x=f32("n", 3, 4)),
    Case("StridedSlice", lambda x, i: [x[i[0]:i[1]], x[i[0]:i[1]:-2], x[:, i[2]], x[i[2], i[0]::-1]], id="fed_bounds",
         x=f32("h", 4), i=ints([5, 1, -1], [-12, -20, 2])),
    Case("StridedSlice", lambda x, i: [x[i[0]:i[1]:i[2]], x[:, ::i[2]], x[i[0]::i[2], :i[1]:i[2]]], id="fed_strides",
         x=f32("h", 4), i=longs([-2, -20, -3], [1, 20, 2])),
    Case("Slice", lambda x, begin, size: with_shape(tf.slice(x, begin, size)), x=f32("h", 6),
         begin=i32(2, low=0, high=3), size=ints([-1, 0], [2, -1])),
    Case("Slice", lambda x, i: with_shape(tf.slice(x, [i, 1], [2, -1])), id="window", x=f32("h", 3), i=ints(5, 0)),
    Case("StridedSliceGrad", lambda x: [gradient(f, x) for f in (lambda x: x[::-2, 1], lambda x: x[None, ..., 1:])],
         x=f32("z", 3)),
    Case("TensorStridedSliceUpdate", lambda x, new, begin: raw.TensorStridedSliceUpdate(input=x, begin=begin,
         end=[0, 0],
         strides=[-2, 1], value=new, end_mask=1, shrink_axis_mask=2), x=f32(5, "k"), new=f32(2),
         begin=ints([3, -1], [2, 0])),
    Case("XlaDynamicSlice", compiled(lambda x, starts: xla.dynamic_slice(x, starts, [2, 3])),
         x=f32("h", 4), starts=ints([1, 3], [-2, 0])),
    Case("XlaDynamicUpdateSlice", compiled(lambda x, new, starts: xla.dynamic_update_slice(x, new, starts)),
         x=f32("h", 3, 4), new=f32(2, 3, 1), starts=ints([6, 0, 2], [1, 1, -1])),
    Case("ReverseV2", tf.reverse, id="fed", tensor=f32("n", 2, 3), axis=ints([-1, 0], [1])),
    Case("Reverse", lambda x, dims: raw.Reverse(tensor=x, dims=dims > 0), x=f32("n", 3), dims=ints([0, 1], [1, 1])),
    Case("ReverseSequence", lambda x, lengths: [tf.reverse_sequence(x, lengths, 1), tf.reverse_sequence(x, lengths, 2),
         tf.reverse_sequence(tf.transpose(x), lengths, 1, 2)], x=f32("z", 4, 5), lengths=i64("z", low=0, high=5)),
    Case("Roll", lambda x, shift, axis: with_shape(tf.roll(x, shift, axis)), x=f32("n", 4),
         shift=ints([1, -7, 2], [0, 9, -1]), axis=ints([0, 1, -1], [1, -2, 1])),
    Case("Roll", lambda x: tf.roll(x, [-1, 4], [0, 1]), id="empty", x=f32("z", 4)),
]  # fmt: skip
