"""Each TFLite operator against LiteRT, in every type for which LiteRT has a kernel."""

import struct
from dataclasses import dataclass

import numpy as np
import pytest
from flatbuffers import flexbuffers

import tfport
from support.lite_models import Op, T, assert_matches, build, convert, interpreter, options
from support.runtime import assert_close, count_ops, run_onnx
from tfport.importer.tflite.builders import OPERATORS

TYPES = ["float32", "int32", "int64", "int8", "uint8", "int16", "bool", "uint32", "S3"]
QUANTIZED = {"int8": (1 / 32, -3), "uint8": (1 / 32, 120), "int16": (1 / 8192, 0)}
CASES = []


@dataclass
class X:
    """An input in the type under test."""

    shape: tuple = (2, 3, 4)
    low: float = -3
    is_constant: bool = False


def tensor(dtype, shape, low=-3, seed=0):
    reals = np.random.default_rng(seed).uniform(low, 3, shape)
    if dtype in QUANTIZED:
        scale, zero = QUANTIZED[dtype]
        return T(np.asarray(np.rint(reals / scale) + zero, dtype), scale, zero)
    whole = np.where(np.abs(reals) < 1, 1, reals * 2) if dtype != "uint32" else np.abs(reals) * 9 + 1
    return T(np.asarray(reals if dtype == "float32" else reals > 0 if dtype == "bool" else whole).astype(dtype))


def case(names, *operands, given=None, results=(None,), types=TYPES, steps=1, ranges=None):
    """A result of None has the type under test. Lists and integers are int32 constants."""
    for name in names.split():
        CASES.append(pytest.param(name, operands, given, results, types, steps, ranges, id=name))


def f32(*shape, seed=5):
    return tensor("float32", shape, seed=seed)


IMAGE, POSITIVE, FLOAT, BOOL = X((2, 5, 6, 4)), X(low=0.3), ["float32"], ["bool"]
UNIT = {"int8": (1 / 256, -128), "uint8": (1 / 256, 0), "int16": (1 / 32768, 0)}
SIGNED_UNIT = {"int8": (1 / 128, 0), "uint8": (1 / 128, 128), "int16": (1 / 32768, 0)}
LOOKED_UP = 256  # int16 kernels interpolate in a table

case("ABS CEIL COS FLOOR HARD_SWISH NEG RELU RELU6 RELU_0_TO_1 RELU_N1_TO_1 ROUND SIGN SIN SQUARE ZEROS_LIKE", X())
case("ELU EXP", X(), steps=LOOKED_UP)
case("LOG SQRT RSQRT", POSITIVE, steps=LOOKED_UP)
case("LOGISTIC", X(), ranges=UNIT, steps=LOOKED_UP)
case("TANH", X(), ranges=SIGNED_UNIT, steps=LOOKED_UP)
case("SOFTMAX", X(), given=options("Softmax", beta=0.7), ranges=UNIT, steps=LOOKED_UP)
case("LOG_SOFTMAX", X(), ranges={"int8": (1 / 16, 127), "uint8": (1 / 16, 255)})
case("L2_NORMALIZATION", X(), given=options("L2Norm"), ranges=SIGNED_UNIT)
case("LEAKY_RELU", X(), given=options("LeakyRelu", alpha=0.3))
case("PRELU", IMAGE, X((1, 1, 4), is_constant=True), types=TYPES[:5])
case("PRELU", IMAGE, tensor("int8", (1, 1, 4)), types=["int16"])
case("LOGICAL_NOT", X(), types=BOOL)
case("LOGICAL_AND LOGICAL_OR", X(), X((3, 1)), types=BOOL)
for flag in (False, True):
    case("GELU", X(), given=options("Gelu", approximate=flag), steps=LOOKED_UP)
    case("CUMSUM", X(), 1, given=options("Cumsum", exclusive=flag, reverse=flag))
    case("MIRROR_PAD", X(), [[0, 1], [2, 1], [0, 2]], given=options("MirrorPad", mode=int(flag)))
    case("MEAN SUM REDUCE_MAX REDUCE_MIN", X(), [0, -1], given=options("Reducer", keepDims=flag), types=TYPES[:6])
    case("REDUCE_ALL REDUCE_ANY", X(), [1], given=options("Reducer", keepDims=flag), types=BOOL)
    case("BATCH_MATMUL", X((2, 3, 3)), X((3, 3)), given=options("BatchMatMul", adjX=flag, adjY=not flag))
    for kind in ("Bilinear", "NearestNeighbor"):
        name, fields = f"RESIZE_{kind.replace('tN', 't_N').upper()}", {"alignCorners": flag}
        case(name, IMAGE, [7, 4], given=options(f"Resize{kind}", **fields, halfPixelCenters=not flag), steps=LOOKED_UP)
for function in range(4):
    for kind in ("Add", "Sub", "Mul"):
        fields = {"fusedActivationFunction": function} | ({} if kind == "Mul" else {"potScaleInt16": False})
        case(kind.upper(), X(), X((3, 1)), given=options(kind, **fields), types=TYPES[:6])
    case("DIV", X(), X((3, 1), 1), given=options("Div", fusedActivationFunction=function))
    window = options("Pool2D", padding=function % 2, strideW=2, strideH=1, filterWidth=3, filterHeight=2)
    window.fusedActivationFunction = function
    case("AVERAGE_POOL_2D MAX_POOL_2D L2_POOL_2D", IMAGE, given=window)
case("REDUCE_PROD", X((3, 2), 0.5), [1], given=options("Reducer"), steps=LOOKED_UP, types=TYPES[:6])
case("MAXIMUM MINIMUM SQUARED_DIFFERENCE FLOOR_DIV FLOOR_MOD", X(), X((3, 1)))
case("ATAN2 ADD_N", X(), X())
case("POW", POSITIVE, POSITIVE)
case("BITWISE_XOR RIGHT_SHIFT", X(low=0), X(low=0), types=["int32", "uint32"])
case("EQUAL NOT_EQUAL LESS LESS_EQUAL GREATER GREATER_EQUAL", X(), X((3, 1)), results=BOOL)
case("ARG_MAX", X(), [1], given=options("ArgMax", outputType=2), results=["int32"])
case("ARG_MIN", X(), -1, given=options("ArgMin", outputType=4), results=["int64"])
case("TOPK_V2", X(), 2, results=[None, "int32"])
case("UNIQUE", X((9,)), given=options("Unique"), results=[None, "int32"])
case("WHERE", X(), results=["int64"], types=["bool", "float32", "int32", "int64"])
case("SELECT SELECT_V2", tensor("bool", (2, 3, 4)), X(), X())
case("SHAPE", X(), given=options("Shape", outType=2), results=["int32"])
case("RANK", X(), results=["int32"])
case("CAST", X(low=0), results=["int32"])
case("CAST", X(), results=FLOAT)
case("BITCAST", X(), results=["uint32"], types=["int32"])
case("RESHAPE", X(), [4, -1])
case("RESHAPE", X(), given=options("Reshape", newShape=[6, 4]))
case("EXPAND_DIMS", X(), [1])
case("SQUEEZE", X((2, 1, 3, 1)), given=options("Squeeze", squeezeDims=[-1]))
case("TRANSPOSE", X(), [2, 0, 1])
case("CONCATENATION", X(), X((2, 1, 4)), given=options("Concatenation", axis=-2))
case("PACK", X(), X(), given=options("Pack", valuesCount=2, axis=1))
case("UNPACK", X(), given=options("Unpack", num=3, axis=1), results=[None] * 3)
case("SPLIT", -1, X(), given=options("Split", numSplits=2), results=[None] * 2)
case("SPLIT_V", X(), [1, -1], 2, given=options("SplitV", numSplits=2), results=[None] * 2)
case("SLICE", X(), [0, 1, 1], [-1, 2, 2])
case("STRIDED_SLICE", X(), [1, 2, 0], [0, 0, 3], [1, -1, 2], given=options("StridedSlice", shrinkAxisMask=1, endMask=2))
case("STRIDED_SLICE", X(), [0, 1, 1], [1, 2, 2], [1, 1, 1], given=options("StridedSlice", offset=True))
case("GATHER", X(), [[2, 0], [1, 1]], given=options("Gather", axis=1, batchDims=1))
case("GATHER_ND", X(), [[1, 2], [0, 0]])
case("EMBEDDING_LOOKUP", [2, 0], X((3, 4)), types=FLOAT)
case("TILE", X(), [1, 2, 2])
case("BROADCAST_TO", X((3, 1)), [2, 3, 4])
case("BROADCAST_ARGS", [2, 1, 4], [3, 1], results=["int32"], types=FLOAT)
case("REVERSE_V2", X(), [1])
case("REVERSE_SEQUENCE", X(), [2, 3], given=options("ReverseSequence", seqDim=1))
case("PAD", X(), [[0, 1], [2, 1], [0, 2]])
case("PADV2", X(), [[0, 1], [2, 1], [0, 2]], X((1,), is_constant=True))
case("DEPTH_TO_SPACE", IMAGE, given=options("DepthToSpace", blockSize=2))
case("SPACE_TO_DEPTH", X((1, 4, 6, 2)), given=options("SpaceToDepth", blockSize=2))
case("SPACE_TO_BATCH_ND", IMAGE, [2, 3], [[1, 0], [1, 2]])
case("BATCH_TO_SPACE_ND", X((4, 2, 3, 2)), [2, 2], [[1, 0], [0, 1]])
case("DYNAMIC_UPDATE_SLICE", X(), X((1, 2, 2)), [1, 2, 1])
case("FILL", [2, 3], X(()))
case("RANGE", X((), 2), T(np.float32(9)), T(np.float32(1.5)), types=FLOAT)
case("RANGE", 9, 2, -3, results=["int32"], types=FLOAT)
case("ONE_HOT", [2, -1, 0], 3, X(()), X((), 1), given=options("OneHot", axis=0), types=TYPES[:3])
case("MATRIX_DIAG", X(), types=TYPES[:3])
case("MATRIX_SET_DIAG", X(), X((2, 3)), types=TYPES[:5])  # LiteRT takes any other type for float32
case("SCATTER_ND", [[2], [0], [2]], X((3, 2)), [4, 2], types=TYPES[:3])
case("SPARSE_TO_DENSE", [[0, 1], [2, 0]], [3, 2], X((2,)), X(()), given=options("SparseToDense"))
case("SEGMENT_SUM", X((3, 2)), [0, 0, 1])
case("UNSORTED_SEGMENT_MAX UNSORTED_SEGMENT_MIN UNSORTED_SEGMENT_PROD UNSORTED_SEGMENT_SUM", X((3, 2)), [2, 0, 2], 4)
case("BUCKETIZE", X(), given=options("Bucketize", boundaries=[-1.0, 0.5, 2.0]), results=["int32"])
case("FAKE_QUANT", X(), given=options("FakeQuant", min=-2.0, max=2.5, numBits=8), types=FLOAT)
normalizing = options("LocalResponseNormalization", radius=1, bias=1.0, alpha=0.3, beta=0.6)
case("LOCAL_RESPONSE_NORMALIZATION", IMAGE, given=normalizing, types=FLOAT)
case("DEQUANTIZE", X(), results=FLOAT, types=list(QUANTIZED))
case("QUANTIZE", f32(2, 3), types=list(QUANTIZED))
case("QUANTIZE", tensor("int8", (2, 3)), ranges=SIGNED_UNIT, types=list(QUANTIZED))


@pytest.mark.parametrize("name, operands, given, results, types, steps, ranges", CASES)
def test_operator(name, operands, given, results, types, steps, ranges, tmp_path):
    checked = []
    for dtype in types:
        tensors = [
            tensor(dtype, x.shape, x.low, place) if isinstance(x, X) else x if isinstance(x, T) else T(np.int32(x))
            for place, x in enumerate(operands)
        ]
        inputs = [y for x, y in zip(operands, tensors, strict=True) if isinstance(x, X) and not x.is_constant]
        outputs = [tensor(result or dtype, ()) for result in results]
        if ranges and dtype in ranges:
            outputs[0].scale, outputs[0].zero = ranges[dtype]
        if name in ON_PLAIN_INTEGERS:
            for x in (*tensors, *outputs):
                x.scale = None
        subgraph = inputs, [Op(name, tensors, outputs, given)], outputs
        try:
            interpreter(build(subgraph))([x.array for x in inputs])
        except (RuntimeError, ValueError):  # LiteRT has no kernel for this type
            continue
        checked.append(dtype)
        try:
            assert_matches(tmp_path, subgraph, steps=steps if dtype == "int16" else 1)
        except BaseException as error:
            error.add_note(f"in {dtype}")
            raise
    assert checked


ON_PLAIN_INTEGERS = ("FLOOR_DIV", "FLOOR_MOD", "UNIQUE")
BELOW = """ASSIGN_VARIABLE BIDIRECTIONAL_SEQUENCE_LSTM BIDIRECTIONAL_SEQUENCE_RNN CALL_ONCE COMPLEX_ABS CONV_2D CONV_3D
    CONV_3D_TRANSPOSE Convolution2DTransposeBias DENSIFY DEPTHWISE_CONV_2D FULLY_CONNECTED Flex... HASHTABLE
    HASHTABLE_FIND HASHTABLE_IMPORT HASHTABLE_SIZE IF IMAG LSTM MULTINOMIAL MaxPoolingWithArgmax2D MaxUnpooling2D
    NON_MAX_SUPPRESSION_V4 NON_MAX_SUPPRESSION_V5 RANDOM_STANDARD_NORMAL RANDOM_UNIFORM READ_VARIABLE REAL RFFT2D RNN
    STABLEHLO_COMPOSITE SVDF TFLite_Detection_PostProcess TRANSPOSE_CONV UNIDIRECTIONAL_SEQUENCE_LSTM
    UNIDIRECTIONAL_SEQUENCE_RNN VAR_HANDLE WHILE FlexHashTableV2 FlexLookupTableFindV2 FlexLookupTableImportV2"""


def test_every_operator_has_a_case():
    assert {row.id for row in CASES} | set(BELOW.split()) == OPERATORS.keys()


def like(x, dtype=None):
    return T(np.zeros(x.array.shape, dtype or x.array.dtype))


def single(name, operands, given=None, results=1):
    """The first operand that is not a list of sizes is the input."""
    outputs = [f32() for _ in range(results)] if isinstance(results, int) else results
    return [next(x for x in operands if x.array.ndim > 1)], [Op(name, operands, outputs, given)], outputs


@pytest.mark.parametrize("dtype", ["float32", "int8", "uint8", "int16", "hybrid", "int4"])
@pytest.mark.parametrize("padding", [0, 1])
@pytest.mark.parametrize(
    "name, kind, shape, axis, fields",
    [
        ("CONV_2D", "Conv2D", (6, 3, 2, 4), 0, {"strideW": 2, "strideH": 1, "dilationHFactor": 2}),
        ("CONV_2D", "Conv2D", (6, 1, 1, 2), 0, {"strideW": 1, "strideH": 1, "fusedActivationFunction": 2}),
        ("DEPTHWISE_CONV_2D", "DepthwiseConv2D", (1, 3, 3, 4), 3, {"strideW": 2, "strideH": 2, "depthMultiplier": 1}),
        ("DEPTHWISE_CONV_2D", "DepthwiseConv2D", (1, 2, 3, 8), 3, {"strideW": 1, "strideH": 1, "depthMultiplier": 2}),
        ("TRANSPOSE_CONV", "TransposeConv", (3, 3, 3, 4), 0, {"strideW": 2, "strideH": 2}),
        ("FULLY_CONNECTED", "FullyConnected", (5, 4), 0, {"fusedActivationFunction": 1}),
    ],
)
def test_layers_with_weights(name, kind, shape, axis, fields, padding, dtype, tmp_path):
    activations = {"hybrid": "float32", "int4": "int8"}.get(dtype, dtype)
    x, y, count = tensor(activations, (2, 5, 6, 4)), tensor(activations, ()), shape[axis]
    weights, bias, rng = f32(*shape), f32(count), np.random.default_rng(3)
    if dtype != "float32":
        most, scale = (7, 0.04) if dtype == "int4" else (127, 0.002)
        scales = scale if dtype == "uint8" else np.float32(rng.uniform(0.5, 1.5, count) * scale)
        weights = T(rng.integers(-most, most + 1, shape, np.int8), scales, axis=axis)
    if dtype == "uint8":
        weights = T(weights.array.view(np.uint8), scales, 130)
    if dtype == "int4":
        halves = weights.array.view(np.uint8).ravel() & 15
        weights.stored = "INT4", (halves[::2] | halves[1::2] << 4).tobytes()
    if activations != "float32":
        bias = T((bias.array / x.scale / scales / 3).astype("int64" if dtype == "int16" else "int32"), x.scale * scales)
    given = options(kind, **fields, **({"keepNumDims": bool(padding)} if "Fully" in kind else {"padding": padding}))
    sizes = T(np.int32([2, 9 + 2 * padding, 12 + padding, 3]))
    operands = [sizes, weights, x, bias] if "Transpose" in kind else [x, weights, bias]
    subgraph = [x], [Op(name, operands, [y], given)], [y]
    if dtype in ("hybrid", "int4") and "Transpose" in kind:
        weights.stored = None
    counts = count_ops(assert_matches(tmp_path, subgraph, tolerance=5e-2 if dtype == "hybrid" else 1e-4))
    assert bool(counts["QuantizeLinear"]) == (activations != "float32")


@pytest.mark.parametrize("padding", [0, 1])
def test_volumes(padding, tmp_path):
    x, given = f32(1, 4, 5, 6, 2), options("Conv3D", padding=padding, strideD=1, strideH=2, strideW=2)
    assert_matches(tmp_path, single("CONV_3D", [x, f32(2, 3, 2, 2, 3), f32(3)], given))
    sizes, y = T(np.int32([1, 4 + padding, 10 + padding, 12, 3])), f32()
    assert_matches(tmp_path, ([x], [Op("CONV_3D_TRANSPOSE", [sizes, f32(2, 3, 2, 3, 2), x, f32(3)], [y], given)], [y]))


def test_spectra(tmp_path):
    x, spectrum, outputs = f32(2, 3, 6), T(np.zeros((2, 4, 5), np.complex64)), [f32() for _ in range(3)]
    parts = [Op(name, [spectrum], [y]) for name, y in zip(["REAL", "IMAG", "COMPLEX_ABS"], outputs, strict=True)]
    assert_matches(tmp_path, ([x], [Op("RFFT2D", [x, T(np.int32([4, 8]))], [spectrum]), *parts], outputs))


@pytest.mark.parametrize("version, sigma", [(4, []), (5, [0.0]), (5, [0.4])])
def test_suppression(version, sigma, tmp_path):
    boxes, scores = T(np.sort(f32(9, 2, 2).array, 1).reshape(9, 4)), f32(9)
    settings = [T(np.int32(8)), *(T(np.float32(x)) for x in (1.0 if any(sigma) else 0.2, -1, *sigma))]
    outputs = [T(np.int32(0)), *[f32()] * (version - 4), T(np.int32(0))]
    operator = Op(f"NON_MAX_SUPPRESSION_V{version}", [boxes, T(abs(scores.array)), *settings], outputs)
    assert_matches(tmp_path, ([boxes], [operator], outputs))


@pytest.mark.parametrize("name, mean", [("RANDOM_UNIFORM", 0.5), ("RANDOM_STANDARD_NORMAL", 0), ("MULTINOMIAL", 0.75)])
def test_random_numbers(name, mean, tmp_path):
    is_drawn = name == "MULTINOMIAL"
    operands = [T(np.log(np.float32([[1, 3]]))), T(np.int32(9000))] if is_drawn else [T(np.int32([1, 9000]))]
    y = T(np.zeros((1, 9000), "int64" if is_drawn else "float32"))
    content = build(([], [Op(name, operands, [y], options("Random", seed=1, seed2=2))], [y]))
    (got,), (want,) = run_onnx(convert(content, tmp_path).to_bytes(), {}).values(), interpreter(content)([])
    assert (got.shape, got.dtype) == (want.shape, want.dtype)
    assert abs(got.mean() - mean) < 0.05 and abs(got.std() - want.std()) < 0.05


def state(*shape):
    return T(np.zeros(shape, np.float32), is_state=True)


def small(*shape, seed):
    return T(f32(*shape, seed=seed).array / 4)


def lstm_weights(variant, seed=0):
    seeds, size = iter(range(seed, seed + 30)), 2 if variant == "projected" else 3

    def some(count, *shape, present=True):
        return [small(*shape, seed=next(seeds)) if present else None for _ in range(count)]

    weights = [*some(4, 3, 4), *some(4, 3, size), *some(3, 3, present=variant == "peepholes"), *some(4, 3)]
    weights += [*some(1, size, 3, present=size == 2), *some(1, size, present=size == 2)]
    if variant == "coupled":
        weights[0] = weights[4] = weights[11] = None
    if variant == "saturated":  # the cell grows until it is clipped, and then has to shrink
        weights[11:14] = [T(np.full(3, 9, np.float32)) for _ in range(2)] + [T(np.zeros(3, np.float32))]
        weights[2] = T(np.full((3, 4), 9, np.float32))
    return weights, [state(2, size), state(2, 3)], some(4, 3, present=variant == "normalized")


@pytest.mark.parametrize("calls", [1, 3])
@pytest.mark.parametrize("variant", ["plain", "saturated", "coupled", "peepholes", "projected", "normalized"])
def test_lstm(variant, calls, tmp_path):
    (weights, states, norms), x = lstm_weights(variant), f32(2, 30, 4)
    if variant == "saturated":
        x.array[:, :18], x.array[:, 18:] = 1, -1
    given = options("UnidirectionalSequenceLSTM", fusedActivationFunction=4, cellClip=10.0, projClip=0.3)
    model = assert_matches(
        tmp_path, single("UNIDIRECTIONAL_SEQUENCE_LSTM", [x, *weights, *states, *norms], given), calls=calls
    )
    assert count_ops(model)["LSTM"] == 1 or variant not in ("plain", "saturated")
    given = options("LSTM", fusedActivationFunction=4, cellClip=0.5)
    assert_matches(tmp_path, single("LSTM", [f32(2, 4), *weights, *states, *norms], given), calls=3)


@pytest.mark.parametrize("function", [0, 1, 4])
def test_rnn(function, tmp_path):
    weights = [small(3, 4, seed=1), small(3, 3, seed=2), small(3, seed=3), state(2, 3)]
    given = options("SequenceRNN", fusedActivationFunction=function, timeMajor=True)
    assert_matches(tmp_path, single("UNIDIRECTIONAL_SEQUENCE_RNN", [f32(5, 2, 4), *weights], given), calls=2)
    given = options("RNN", fusedActivationFunction=function)
    assert_matches(tmp_path, single("RNN", [f32(2, 4), *weights], given), calls=3)


@pytest.mark.parametrize("rank", [1, 2])
def test_svdf(rank, tmp_path):
    weights = [small(6, 4, seed=1), small(6, 3, seed=2), small(6 // rank, seed=3), state(2, 18)]
    given = options("SVDF", rank=rank, fusedActivationFunction=rank - 1)
    assert_matches(tmp_path, single("SVDF", [f32(2, 4), *weights], given), calls=4)


def test_integer_svdf(tmp_path):
    rng = np.random.default_rng(0)
    x, y = T(rng.integers(-99, 99, (2, 4), np.int8), 0.01, 3), T(np.zeros((2, 3), np.int8), 0.02, -20)
    by_feature, by_time = (
        T(rng.integers(-99, 99, (6, 4), np.int8), 0.01),
        T(rng.integers(-999, 999, (6, 3), np.int16), 1e-3),
    )
    operands = [
        x,
        by_feature,
        by_time,
        T(np.int32([5e5, 0, -9e4]), 1e-6),
        T(np.zeros((2, 18), np.int16), 1e-3, is_state=True),
    ]
    given = options("SVDF", rank=2, fusedActivationFunction=1)
    assert_matches(tmp_path, ([x], [Op("SVDF", operands, [y], given)], [y]), calls=4)


def test_recurrent_state_inside_a_branch_is_refused(tmp_path):
    weights = [small(3, 4, seed=1), small(3, 3, seed=2), small(3, seed=3), state(2, 3)]
    inner = single("UNIDIRECTIONAL_SEQUENCE_RNN", [f32(5, 2, 4), *weights], options("SequenceRNN", timeMajor=True))
    flag, x, y = T(np.array([True])), f32(5, 2, 4), f32(5, 2, 3)
    main = [flag, x], [Op("IF", [flag, x], [y], options("If", thenSubgraphIndex=1, elseSubgraphIndex=1))], [y]
    for expose_state in (False, True):
        with pytest.raises(tfport.UnsupportedError, match="state inside a branch"):
            convert(build(main, inner), tmp_path, expose_state=expose_state)


@pytest.mark.parametrize("merges", [False, True])
def test_both_directions(merges, tmp_path):
    """LiteRT mixes up the rows of a batch-major LSTM whose outputs are merged."""
    x, fields = f32(2, 2, 4), {"fusedActivationFunction": 4, "mergeOutputs": merges, "timeMajor": merges}
    (first, states, _), (second, more, _) = lstm_weights("plain"), lstm_weights("peepholes", 40)
    operands, given = [x, *first, *second, *states, *more, *[None] * 9], options("BidirectionalSequenceLSTM", **fields)
    assert_matches(tmp_path, single("BIDIRECTIONAL_SEQUENCE_LSTM", operands, given, 2 - merges), calls=2)
    sides = [y for n in (1, 4) for y in (small(3, 4, seed=n), small(3, 3, seed=n), small(3, seed=n), state(2, 3))]
    operands, given = [x, *sides, *[None] * 3], options("BidirectionalSequenceRNN", **fields)
    assert_matches(tmp_path, single("BIDIRECTIONAL_SEQUENCE_RNN", operands, given, 2 - merges), calls=2)


def handle():
    return T(np.int32(0), stored=("RESOURCE", b""))


def adding_to_variable(x, y):
    """y = total = total + x."""
    name, old = handle(), like(x)
    return [
        Op("VAR_HANDLE", [], [name], options("VarHandle", sharedName="total", container="")),
        Op("READ_VARIABLE", [name], [old]),
        Op("ADD", [old, x], [y], options("Add")),
        Op("ASSIGN_VARIABLE", [name, y], []),
    ]


def test_a_variable_in_a_loop_and_a_branch(tmp_path):
    name, once = handle(), Op("CALL_ONCE", [], [], options("CallOnce", initSubgraphIndex=1))
    first = [Op("VAR_HANDLE", [], [name], options("VarHandle", sharedName="total", container=""))]
    start = [], [*first, Op("ASSIGN_VARIABLE", [name, T(np.float32([0.25]))], [])], []
    x, flag, a, b, c, d, e = T(np.float32([0.5])), T(np.array([True])), *(T(np.float32([0])) for _ in range(5))
    below, more = [a], [b]
    condition = below, [Op("LESS", [a, T(np.float32([5]))], [goes_on := like(flag)])], [goes_on]
    body, other = (more, adding_to_variable(b, c), [c]), ([d], [Op("NEG", [d], [e])], [e])
    looped, y = like(x), like(x)
    operators = [
        once,
        Op("WHILE", [x], [looped], options("While", condSubgraphIndex=2, bodySubgraphIndex=3)),
        Op("IF", [flag, looped], [y], options("If", thenSubgraphIndex=3, elseSubgraphIndex=4)),
    ]
    for flag.array[0] in (True, False):
        assert_matches(tmp_path, ([x, flag], operators, [y]), start, condition, body, other, calls=3)


def test_a_composite_is_its_decomposition(tmp_path):
    x, y, a, b = (f32(2, 3) for _ in range(4))
    given = options("StableHLOComposite", name="mine", decompositionSubgraphIndex=1, compositeAttributes=[0])
    assert_matches(
        tmp_path, ([x], [Op("STABLEHLO_COMPOSITE", [x], [y], given)], [y]), ([a], [Op("SIN", [a], [b])], [b])
    )


@pytest.mark.parametrize("has_words_as_keys", [False, True])
def test_tables(has_words_as_keys, tmp_path):
    words, numbers = np.array([b"a", b"bc", b"", b"?"]), np.int64([5, 7, 9, -1])
    keys, values = (words, numbers) if has_words_as_keys else (numbers, words)
    types = {"keyDtype": 4 + has_words_as_keys, "valueDtype": 5 - has_words_as_keys}
    (first, second), given = (handle(), handle()), options("Hashtable", tableId=3, **types)
    start = (
        [],
        [Op("HASHTABLE", [], [first], given), Op("HASHTABLE_IMPORT", [first, T(keys[:3]), T(values[:3])], [])],
        [],
    )
    x, y, size = T(keys[::-1].copy()), T(values), T(np.int64([0]))
    operators = [
        Op("CALL_ONCE", [], [], options("CallOnce", initSubgraphIndex=1)),
        Op("HASHTABLE", [], [second], given),
        Op("HASHTABLE_FIND", [second, x, T(values[3:])], [y]),
        Op("HASHTABLE_SIZE", [second], [size]),
    ]
    assert_matches(tmp_path, ([x], operators, [y, size]), start)


@pytest.mark.parametrize("is_regular, ranks", [(False, 1), (False, 2), (True, 1)])
def test_detections(is_regular, ranks, tmp_path):
    offsets, scores, anchors = f32(1, 20, 4), T(abs(f32(1, 20, 4, seed=1).array) / 3), T(abs(f32(20, 4).array) + 1)
    settings = {"max_detections": 5, "max_classes_per_detection": ranks, "num_classes": 3, "detections_per_class": 3}
    settings |= {"use_regular_nms": is_regular, "nms_score_threshold": 0.3, "nms_iou_threshold": 0.4}
    settings |= {"y_scale": 10.0, "x_scale": 9.0, "h_scale": 5.0, "w_scale": 4.0}
    outputs, given = [f32() for _ in range(4)], bytes(flexbuffers.Dumps(settings))
    operator = Op("TFLite_Detection_PostProcess", [offsets, scores, anchors], outputs, given)
    assert_matches(tmp_path, ([offsets, scores], [operator], outputs))


def test_mediapipe(tmp_path):
    x, y = f32(1, 4, 6, 2), f32(1, 8, 12, 3)
    operator = Op("Convolution2DTransposeBias", [x, f32(3, 2, 2, 2), f32(3)], [y], struct.pack("<3i", 1, 2, 2))
    assert_matches(tmp_path, ([x], [operator], [y]), kernels="AUTO")
    pooled, places, spread = f32(1, 2, 3, 2), f32(1, 2, 3, 2), like(x)
    window = struct.pack("<10i", 1, 2, 2, 2, 2, *[0] * 5)
    operators = [
        Op("MaxPoolingWithArgmax2D", [x], [pooled, places], window),
        Op("MaxUnpooling2D", [pooled, places], [spread], window),
    ]
    (got,) = run_onnx(convert(build(([x], operators, [spread])), tmp_path).to_bytes(), {"t0": x.array}).values()
    peaks = x.array.reshape(1, 2, 2, 3, 2, 2).max((2, 4)).repeat(2, 1).repeat(2, 2)
    assert_close(got, np.where(x.array == peaks, x.array, 0))
