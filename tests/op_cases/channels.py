import numpy as np
import tensorflow as tf
from tensorflow import raw_ops as raw
from tensorflow.python.framework import test_util

from op_cases.convolution import IMAGES, input_gradient
from support.oracle import Case, Given, f16, f32, i32

STATISTICS = {"scale": f32(4), "offset": f32(4), "mean": f32(4), "variance": f32(4, low=0.5, high=2)}
LRNS = [{}, {"depth_radius": 1, "bias": 2, "alpha": 0.7, "beta": 0.6}, {"depth_radius": 0}, {"beta": -1.0}]
FORMATS = [("NHWC", "NCHW"), ("NCHW", "HWNC")]


def batch_norm(op, count=3, **options):
    return lambda **operands: getattr(raw, op)(**operands, **options)[:count]


def batch_norm_gradients(op, **options):
    def gradients(x, **statistics):
        y = getattr(raw, op)(x=x, **statistics, **options)[0]
        return tf.gradients(y, [x, statistics["scale"], statistics["offset"]], tf.sin(x))

    return gradients


def old_batch_norm(x, scale, offset, mean, variance):
    test_util.set_producer_version(x.graph, 8)  # the last that has the op
    operands = {"t": x, "m": mean, "v": variance, "beta": offset, "gamma": scale, "variance_epsilon": 0.01}
    return [raw.BatchNormWithGlobalNormalization(**operands, scale_after_normalization=flag) for flag in (False, True)]


CASES = [
    Case("BiasAdd", lambda x, b: [tf.nn.bias_add(x, b), tf.nn.bias_add(x[0, 0], b)], x=IMAGES, b=f32(4)),
    Case("BiasAdd", lambda x, b: [tf.nn.bias_add(y, b, "NCHW") for y in (x, x[..., 0])],
         id="channels_first", x=f32("n", 3, "h", 3), b=f32(3)),
    Case("BiasAddV1", lambda x, b: raw.BiasAddV1(value=x, bias=b), x=i32("z", 3), b=i32(3)),
    Case("BiasAddGrad", lambda x: [raw.BiasAddGrad(out_backprop=x, data_format=f) for f in ("NHWC", "NCHW")], x=IMAGES),
    *(
        Case(op, batch_norm(op, is_training=training), id=f"training={training}", x=IMAGES, **STATISTICS)
        for op in ("FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3")
        for training in (False, True)
    ),
    Case("FusedBatchNormV3", batch_norm("FusedBatchNormV3", 5, exponential_avg_factor=0.25, data_format="NCHW"),
         id="running_average", x=f32("n", 4, "h", 3), **STATISTICS),
    Case("FusedBatchNormV3", lambda x: tf.compat.v1.nn.fused_batch_norm(x, [2.0, 3.0], [0.5, 1.0]), id="one_pixel",
         x=f32(1, 1, 1, 2), tolerance=1e-4),
    Case("FusedBatchNormV3", batch_norm("FusedBatchNormV3", is_training=False, data_format="NCDHW"), id="5d",
         x=f32("n", 4, 2, "h", 3), **STATISTICS),
    Case("FusedBatchNormV3", batch_norm("FusedBatchNormV3", is_training=False), id="float16", x=f16("n", 2, "h", 4),
         **STATISTICS),
    *(
        Case(gradient, batch_norm_gradients(op, is_training=training), id=f"training={training}", x=IMAGES,
             **STATISTICS)
        for op, gradient, training in (
            ("FusedBatchNorm", "FusedBatchNormGrad", False), ("FusedBatchNormV2", "FusedBatchNormGradV2", True),
            ("FusedBatchNormV3", "FusedBatchNormGradV3", False), ("FusedBatchNormV3", "FusedBatchNormGradV3", True),
        )
    ),
    Case("BatchNormWithGlobalNormalization", old_batch_norm, x=IMAGES, **STATISTICS),
    Case("LRN", lambda x: [tf.nn.lrn(x, **options) for options in LRNS], x=f32("n", "h", 3, 7)),
    Case("LRN", tf.nn.lrn, id="float16", input=f16("n", 2, 3, "k")),
    Case("LRNGrad", lambda x: input_gradient(lambda x: tf.nn.lrn(x, **LRNS[1]), x), x=IMAGES),
    Case("DataFormatDimMap", lambda x: [raw.DataFormatDimMap(x=x, src_format=a, dst_format=b) for a, b in FORMATS],
         x=Given(range(-4, 4), dtype=np.int32)),
    Case("DataFormatVecPermute",
         lambda x: [raw.DataFormatVecPermute(x=y, src_format=a, dst_format=b)
                    for a, b in [*FORMATS, ("NHWC", "NCWH")] for y in (x, x[:, 0], x[:2, 0])],
         x=i32(4, 2)),
]  # fmt: skip
