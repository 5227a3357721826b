import numpy as np
import tensorflow as tf

from support.oracle import Case, Given, bools, f16, f32, f64, i32, tensor
from support.values import INF, INTEGERS, NAN, awkward, each, extremes, logarithms

ALGEBRAIC = "Abs Neg Sign Square Sqrt Rsqrt Reciprocal Inv Floor Ceil Round Rint IsNan IsInf IsFinite"
TRANSCENDENTAL = "Exp Expm1 Log Log1p Sin Cos Tan Asin Acos Atan Sinh Cosh Tanh Asinh Acosh Atanh Erfc"
ACTIVATIONS = "Relu Relu6 Elu Selu LeakyRelu Sigmoid Softplus Softsign"
BINARY = "AddV2 Sub Mul Div RealDiv Maximum Minimum SquaredDifference Pow"
ROUNDED = "FloorDiv FloorMod TruncateDiv TruncateMod Mod"
GUARDED = "DivNoNan MulNoNan Xdivy Xlogy Xlog1py"
COMPARISONS = "Equal NotEqual Less LessEqual Greater GreaterEqual"
GRADIENTS = (
    "ReluGrad Relu6Grad EluGrad SeluGrad LeakyReluGrad SoftplusGrad SoftsignGrad SigmoidGrad TanhGrad SqrtGrad "
    "RsqrtGrad ReciprocalGrad InvGrad"
)
GRID = [NAN, -INF, -7, -2, -0.0, 0, 0.5, 3, INF]
FLOATS = ("float32", "float64")


def unary(ops, id, x, **options):
    return Case(ops, lambda x: each(ops, x), id=id, x=x, **options)


def binary(ops, id, x, y, **options):
    return Case(ops, lambda x, y: each(ops, x, y), id=id, x=x, y=y, **options)


def in_bfloat16(x, y):
    x, y = tf.cast(x, tf.bfloat16), tf.cast(y, tf.bfloat16)
    results = each("AddV2 Mul Maximum Less", x, y) + each("Relu Tanh Exp Log1p Sigmoid Abs", abs(x))
    return [tf.cast(result, tf.float32) for result in [*results, tf.reduce_max(x, 0), tf.where(x > y, x, y)]]


def saliency(x):
    return tf.gradients(tf.sigmoid(tf.nn.softplus(tf.nn.elu(tf.tanh(x) + tf.nn.relu(x[0])))), x)


def on_bits(x, y):
    return each("LeftShift RightShift", x, y) + each("RightShift", x, 3) + each("Invert PopulationCount", x)


def truncated(x):
    narrower = ["half", "bfloat16", "float32"][: 2 + (x.dtype == tf.float64)]
    return [tf.cast(tf.raw_ops.Cast(x=x, DstT=dtype, Truncate=True), x.dtype) for dtype in narrower]


CASES = [
    *(unary(ops, dtype, awkward(dtype)) for ops in (ALGEBRAIC, TRANSCENDENTAL, ACTIVATIONS) for dtype in FLOATS),
    unary("Erf", "float32", awkward()),
    unary("Erf", "float64", f64(50, low=-7, high=7)),  # at infinity TensorFlow gives NaN, and tfport 1
    unary(f"Abs Sign Rsqrt Floor Round IsFinite {ACTIVATIONS} Exp Expm1 Log1p Erfc", "half",
          f16("z", 5, low=0.1, high=3)),
    unary("Sign", "half_nan", Given([NAN, -2, 0], dtype="half")),
    unary("Abs Neg Sign Square Round Relu Relu6", "int64", extremes("int64", "n", 20)),
    unary("Abs Neg Sign Relu Relu6", "int8", extremes("int8", "n", 20)),
    *(
        Case("Erfc Sigmoid Softplus", lambda x: logarithms(each("Erfc", x) + each("Sigmoid Softplus", -8 * x)),
             id=f"tails_{dtype}", x=tensor(dtype, 40, low=1, high=9), tolerance=tolerance)
        for dtype, tolerance in (("float32", 1e-6), ("float64", 1e-11))
    ),
    *(
        Case("Expm1", lambda x: each("Expm1 Log1p Erf Atan Asin Sinh Asinh Atanh", x), id=f"near_zero_{dtype}",
             x=tensor(dtype, 20, low=-1e-9, high=1e-9))
        for dtype in FLOATS
    ),
    Case("Sigmoid", lambda x: tf.squeeze(tf.sigmoid(x), 0), id="tail_as_output", x=f32(1, "n", low=-40, high=-20)),
    *(
        binary(ops, f"grid_{dtype}", Given([[x] for x in GRID], dtype=dtype), Given(GRID, dtype=dtype))
        for ops in (f"{BINARY} {COMPARISONS}", ROUNDED, f"Atan2 {GUARDED}")
        for dtype in FLOATS
    ),
    binary(f"{BINARY} {COMPARISONS} Atan2", "half", f16("z", 1, 3, low=0.5, high=2), f16(2, 1, low=0.5, high=2)),
    *(
        binary(f"AddV2 Sub Mul Div FloorDiv FloorMod TruncateDiv Maximum Minimum {COMPARISONS}", dtype,
               extremes(dtype, "n", 30), extremes(dtype, 30, nonzero=True))
        for dtype in INTEGERS
    ),
    binary("Mod TruncateMod", "int64", extremes("int64", "n", 30), extremes("int64", 30, nonzero=True)),
    Case("FloorDiv", lambda x: [x // 3, x // -3, tf.shape(x) // 2, (tf.shape(x) - 9) // 2], id="by_constant",
         x=extremes("int32", "n", 30)),
    *(
        Case("Pow", lambda x, y: [x**y, x**5, x**0], id=dtype, x=extremes(dtype, "n", 9),
             y=tensor(dtype, 9, low=0, high=100))
        for dtype in ("int32", "int64")
    ),
    Case("Tanh", in_bfloat16, id="bfloat16", x=f32("n", 3), y=f32(3), tolerance=2**-6),  # two steps of bfloat16
    binary("LogicalAnd LogicalOr Equal NotEqual", "", bools("n", 1), bools(4)),
    unary("LogicalNot", "", bools("n", 3)),
    binary("Add Equal NotEqual", "strings", Given([["a"], ["é"], [""]], dtype=object), Given(["a", ""], dtype=object),
           since=20),
    Case("Equal NotEqual", lambda x, y: each("Equal NotEqual", x, y, incompatible_shape_error=False),
         id="incompatible", x=i32("n", 2), y=i32(3)),
    Case("ApproximateEqual", lambda x, y: each("ApproximateEqual", x, y, tolerance=0.5),
         x=Given([0, 0, 0, NAN, INF]), y=Given([0.25, 0.5, -0.75, NAN, INF])),
    Case("AddN", lambda x, y: [tf.add_n([x, y, x]), tf.raw_ops.AddN(inputs=[x])], x=f32(2, 3), y=f32(2, 3)),
    Case("AccumulateNV2", lambda x, y: tf.raw_ops.AccumulateNV2(inputs=[x, y], shape=[3]), x=f32(3), y=f32(3)),
    Case("ClipByValue", lambda x, low, high: each("ClipByValue", x, low, high) + each("ClipByValue", x, high, low),
         x=awkward(), low=Given(-0.4), high=Given(2)),
    Case("ClipByValue", lambda x, low: each("ClipByValue", x, low, 2**60 + 1) + each("ClipByValue", x, -5, 2**60 + 1),
         id="int64", x=extremes("int64", 30), low=extremes("int64", 30)),
    Case("LeakyRelu", lambda x: [tf.nn.leaky_relu(x, alpha) for alpha in (-1.0, 0.0, 2.0)], id="slopes", x=awkward()),
    Case("Select", lambda x, c, y: each("Select", c, x, y) + each("Select", c[0], x, y) + each("Select", x > y, x, y),
         x=f32(3, 3), c=bools(3), y=f32(3, 3)),
    *(
        Case("SelectV2", lambda x, c: tf.where(c, x, x[0]), id=dtype, x=tensor(dtype, "n", 1), c=bools(4))
        for dtype in ("bool", "int16", "uint64", "half")
    ),
    Case("Cross", lambda a, b: tf.linalg.cross(a, b), a=f32("n", 3), b=f32("n", 3)),
    *(
        binary("NextAfter", dtype, Given([[x] for x in (NAN, -INF, INF, -1, 1, 1.9999999, 0.3, 3e38)], dtype=dtype),
               Given([NAN, -INF, 0, 1, INF], dtype=dtype), tolerance=0)
        for dtype in FLOATS
    ),
    binary(GRADIENTS, "", f32("n", 4), f32("n", 4, low=-3, high=8)),
    binary(GRADIENTS, "edges", Given(np.repeat([0, 1, -1, 6], 4), dtype="float64"),
           Given(np.tile([0, 1, -1, 6], 4), dtype="float64")),
    Case("SigmoidGrad", saliency, id="saliency", x=f32("n", 3)),
    Case("Cast", lambda x: [tf.cast(x, dtype) for dtype in (*INTEGERS, "bool", "half", "double")],
         x=Given([0, -0.5, 0.5, 1.5, 2.5, 100.9])),
    Case("Cast", lambda x: [tf.cast(x, dtype) for dtype in (*INTEGERS, "bool", "float32", "double")], id="wraps",
         x=extremes("int64", 30)),
    Case("Cast", lambda x: [tf.cast(tf.cast(x, dtype), x.dtype) * 3 for dtype in ("half", "bfloat16", "int8", "bool")],
         id="round_trip", x=f32("n", 9, low=-99, high=99), tolerance=0),
    *(
        Case("Cast", truncated, id=f"truncate_{dtype}", tolerance=0,
             x=Given([1.9999, -1.9999, 1, 0, 65535, 65536, -1e6, 0.3, 1 / 3, INF, NAN], dtype=dtype))
        for dtype in FLOATS
    ),
    Case("Bitcast", lambda x: [tf.bitcast(x, dtype) for dtype in ("uint32", "int8", "uint16", "int64", "int32")],
         x=extremes("int32", "n", 2)),
    Case("Bitcast", lambda x: [tf.bitcast(x, "int64"), tf.bitcast(tf.bitcast(x, "uint8"), "double")], id="floats",
         x=f64("n")),
    *(
        binary("BitwiseAnd BitwiseOr BitwiseXor", dtype, extremes(dtype, "n", 9), extremes(dtype, 9), since=18)
        for dtype in ("int8", "int32", "uint64")
    ),
    *(
        Case("LeftShift RightShift Invert PopulationCount", on_bits, id=dtype, x=extremes(dtype, "n", 9, 1),
             y=Given(np.array([-1, 0, 1, 7, 15, 31, 32, 63, 64]).astype(dtype), dtype=dtype))
        for dtype in ("int8", "uint16", "int32", "int64", "uint64")
    ),
]  # fmt: skip
