import numpy as np
import tensorflow as tf

from support.oracle import Case, Given, f32, rename, weights

F32, I64 = np.finfo(np.float32), np.iinfo(np.int64)


def after(op, x):
    with tf.control_dependencies([op]):
        return tf.identity(x)


CASES = [
    Case("Add Placeholder Identity", lambda x, y: tf.raw_ops.Add(x=x, y=y), x=f32("n", 3), y=f32(3)),
    Case("Sub", lambda x, y: x - y, x=f32("n", 3), y=f32(3)),
    Case("Const", lambda: [tf.constant(x) for x in (F32.min, F32.max, F32.tiny, np.int64(I64.min), np.int64(I64.max))],
         id="scalars", tolerance=0),
    Case("Const", lambda: [tf.constant([F32.min, F32.max, F32.smallest_subnormal]), tf.constant([I64.min, I64.max])],
         id="vectors", tolerance=0),
    Case("Const", lambda: [tf.constant(7, dtype, [2, 3]) for dtype in ("int8", "uint16", "uint64", "half", "double")],
         id="filled"),
    Case("Const", lambda: [tf.constant(["", "é\n"]), tf.constant([True, False]), tf.constant([], tf.float32, [0, 2])],
         id="other_types"),
    Case("Const", lambda x: [x + 1, tf.constant(weights(30, 20))], id="weight_as_output", x=f32("n")),
    Case("Reshape Shape", lambda x, shape: tf.shape(tf.reshape(x, shape)), x=f32(2, 6),
         shape=Given([3, 4], [-1, 2], np.int32)),
    Case("PlaceholderWithDefault", lambda x: x * tf.compat.v1.placeholder_with_default(2.0, []), x=f32("n")),
    Case("PlaceholderV2", lambda x: x + 1, edit=rename("Placeholder", "PlaceholderV2"), x=f32("n")),
    Case("RefIdentity", lambda x: x + 1, edit=rename("Identity", "RefIdentity"), x=f32("n")),
    Case("IdentityN", lambda x, y: tf.identity_n([x, y]), x=f32("n"), y=f32(2)),
    Case("EnsureShape", lambda x: tf.ensure_shape(x, [None, 3]), x=f32("n", "k"), sizes={"k": (3, 3)}),
    Case("NoOp", lambda x: after(tf.no_op(), x), x=f32("n")),
    Case("Assert", lambda x: after(tf.raw_ops.Assert(condition=tf.size(x) > 0, data=[x]), x), x=f32("n")),
    Case("PrintV2", lambda x: after(tf.print("", end=""), x), x=f32("n")),
    Case("Print", lambda x: tf.compat.v1.Print(x, [x], first_n=0), x=f32("n")),
    Case("CheckNumerics", lambda x: tf.raw_ops.CheckNumerics(tensor=x, message=""), x=f32("n")),
    Case("CheckNumericsV2", lambda x: tf.raw_ops.CheckNumericsV2(tensor=x, message=""), x=f32("n")),
    Case("PartitionedCall", lambda x: tf.function(lambda x: tf.function(tf.tanh)(x) + x)(x), x=f32("n")),
    Case("PartitionedCall", lambda x: tf.function(lambda x: x * x, jit_compile=True)(x), id="jit", x=f32("n")),
    Case("DeepCopy", lambda x: tf.raw_ops.DeepCopy(x=x), x=f32("n")),
    *(
        Case(op, lambda x, op=op: getattr(tf.raw_ops, op)(input=x), x=f32("n"))
        for op in ("StopGradient", "PreventGradient", "Snapshot", "GuaranteeConst")
    ),
]  # fmt: skip
