import numpy as np
import tensorflow as tf

from support.oracle import Case, Given, f32, weights
from support.values import each

HALVES = Given(np.arange(-140, 140).reshape(-1, 4) / 20)  # many lie midway between two levels
LOWS, HIGHS = Given([-1, 0, 0, -0.73]), Given([1, 6, 0, 1.1])
WIDTHS = [(8, False), (8, True), (4, True), (16, False)]
MODES = ("MIN_COMBINED", "MIN_FIRST", "SCALED")


def widths(op, *operands, **range):
    return [each(op, *operands, num_bits=bits, narrow_range=narrow, **range) for bits, narrow in WIDTHS]


def quantized_weights(kernel):
    spread = np.abs(kernel).reshape(-1, kernel.shape[-1]).max(0)
    return tf.quantization.fake_quant_with_min_max_vars_per_channel(kernel, -spread, spread, narrow_range=True)


def aware_network(x):
    x = tf.quantization.fake_quant_with_min_max_args(x, -3, 3)
    x = tf.nn.relu(tf.nn.conv2d(x, quantized_weights(weights(3, 3, 2, 4)), 1, "SAME") + weights(4))
    x = tf.quantization.fake_quant_with_min_max_vars(x, 0.0, 9.0)
    return tf.reduce_mean(x, [1, 2]) @ quantized_weights(weights(4, 32))


def simulated(x, low, high):
    ops = "QuantizeAndDequantizeV2 QuantizeAndDequantizeV4"
    return [
        each(ops, x, low, high, range_given=True),
        each(ops, x, low, high, range_given=True, signed_input=False, num_bits=3, round_mode="HALF_UP"),
        each(ops, x, 0.0, 0.0, narrow_range=True),
    ]


def simulated_per_channel(x, low, high):
    return [each("QuantizeAndDequantizeV3", x, low, high, 8, axis=1, range_given=given) for given in (False, True)]


def round_trips(dtype, modes=MODES, **options):
    def convert(x, low, high):
        results = []
        for mode in modes:
            levels, *ends = tf.raw_ops.QuantizeV2(input=x, min_range=low, max_range=high, T=dtype, mode=mode, **options)
            results += [*ends, each("Dequantize", levels, *ends, mode=mode, **options)]
        return results

    return convert


def eight_bit(x):
    return tf.raw_ops.QuantizeV2(input=x, min_range=tf.reduce_min(x), max_range=tf.reduce_max(x), T=tf.quint8,
                                 mode="MIN_FIRST")  # fmt: skip


def combined(op, a, b, **attributes):
    return each(op, a[0], b[0], *a[1:], *b[1:], **attributes)[0]


def eight_bit_network(x, kernel, bias, matrix):
    window = {"strides": [1, 2, 2, 1], "padding": "SAME"}
    sums = combined("QuantizedConv2D", eight_bit(x), eight_bit(kernel), **window)
    (y,) = each("Requantize", *sums, *each("RequantizationRange", *sums)[0], out_type=tf.quint8)
    y = combined("QuantizedBiasAdd", y, eight_bit(bias), out_type=tf.qint32)
    (y,) = each("QuantizeDownAndShrinkRange", *y, out_type=tf.quint8)
    rectified = each("QuantizedRelu QuantizedRelu6", *y)
    (pooled,) = each("QuantizedMaxPool", *rectified[0], ksize=[1, 2, 2, 1], **window)
    (rows,) = each("QuantizedReshape", pooled[0], [-1, 4], *pooled[1:])
    results = [sums, *rectified, combined("QuantizedMatMul", rows, eight_bit(matrix), transpose_b=True)]
    return [each("Dequantize", *result, mode="MIN_FIRST") for result in results]


CASES = [
    Case("FakeQuantWithMinMaxArgs", lambda x: [widths("FakeQuantWithMinMaxArgs", x, min=low, max=high)
                                               for low, high in [(0, 6), (-1, 1), (0.5, 3), (-127, 128)]], x=HALVES),
    Case("FakeQuantWithMinMaxVars", lambda x, low, high: widths("FakeQuantWithMinMaxVars", x, low, high), x=HALVES,
         low=Given(-1, 0), high=Given(1, 0)),
    Case("FakeQuantWithMinMaxVarsPerChannel",
         lambda x, low, high: widths("FakeQuantWithMinMaxVarsPerChannel", x, low, high),
         x=HALVES, low=LOWS, high=HIGHS),
    Case("FakeQuantWithMinMaxVarsPerChannel", aware_network, id="network", x=f32("n", 5, 5, 2)),
    Case("FakeQuantWithMinMaxVarsPerChannel", lambda x: x @ quantized_weights(weights(64, 32)), id="weights_only",
         x=f32("n", 64)),
    Case("QuantizeAndDequantizeV2 QuantizeAndDequantizeV4", simulated, x=HALVES, low=Given(-6.4, -1), high=Given(2, 3)),
    Case("QuantizeAndDequantizeV3", simulated_per_channel, id="per_channel", x=HALVES, low=LOWS, high=HIGHS),
    Case("QuantizeAndDequantizeV3", lambda x, bits: each("QuantizeAndDequantizeV3", x, -1.0, 2.0, bits), x=HALVES,
         bits=Given(8, 3, np.int32)),
    *(
        Case("QuantizeV2 Dequantize", round_trips(dtype), id=dtype.name, x=HALVES, low=Given(-1, 2), high=Given(5, 2))
        for dtype in (tf.quint8, tf.qint8, tf.qint16)
    ),
    Case("QuantizeV2 Dequantize", round_trips(tf.qint32), id="qint32", x=HALVES, low=Given(-1), high=Given(8)),
    Case("QuantizeV2 Dequantize", round_trips(tf.qint8, ["SCALED", "MIN_COMBINED"], axis=1, narrow_range=True),
         id="per_channel", x=HALVES, low=LOWS, high=HIGHS),
    Case("QuantizedConv2D Requantize RequantizationRange QuantizedBiasAdd QuantizeDownAndShrinkRange QuantizedRelu "
         "QuantizedRelu6 QuantizedMaxPool QuantizedReshape QuantizedMatMul", eight_bit_network,
         x=f32("n", 6, 7, 2), kernel=f32(3, 3, 2, 4), bias=f32(4), matrix=f32(5, 4)),
]  # fmt: skip
