import tensorflow as tf

from support.oracle import Case, f32


def batched(x):
    offset = tf.constant([1.0, 2.0])
    return tf.nondifferentiable_batch_function(1, 4, 0)(lambda x: tf.tanh(x) + offset)(x)


def on_device(x):
    indices = [tf.raw_ops.DeviceIndex(device_names=names) for names in (["GPU", "CPU", "TPU"], ["GPU"], ["CPU"])]
    return [tf.switch_case(index, [lambda: x + 1, lambda: x * 2, lambda: -x]) for index in indices]


CASES = [Case("BatchFunction", batched, x=f32("n", 2)), Case("DeviceIndex", on_device, x=f32("n"))]
