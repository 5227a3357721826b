"""For each fault, a graph that ONNX Runtime gets right with the guard, and wrong without it."""

import itertools
import subprocess
import sys

import numpy as np
import pytest

from support.runtime import IS_OLDEST_RUNTIME, assert_close, optimized, run_onnx
from tfport import converter, ir
from tfport.converter.registry import WORKAROUNDS
from tfport.knobs import DEFAULT_TARGET, Fault

NAN, BIG = np.nan, 2**60 + 1
LSTM = "%x = Pull : {0}[t,b,1]\n%w = ConstGen value={0}[1,4,1]{{all 0.5}}\n%c = ConstGen value={0}[1,8]{{all 0.5}}\n"
SCATTER = '%x = Pull : {0}[2]\n%i = Pull : i64[2]\n%u = Pull : {0}[2]\n%y = ScatterRows %x %i %u combine="{1}"'

# IR text that computes %y, the feeds, and perhaps the opset.
CASES = {
    Fault.NO_FLOAT64_FUNCTIONS: ("%x = Pull : f64[1]\n%y = Atan %x", [[0.123456789]]),
    Fault.COARSE_SIGMOID: ("%x = Pull : f32[1]\n%y = Sigmoid %x", [[-30]]),
    Fault.TANH_ABOVE_ONE: ("%x = Pull : f32[400]\n%t = Tanh %x\n%a = Acos %t\n%y = IsNan %a", [np.linspace(8, 9, 400)]),
    Fault.FLOAT64_RELU: ("%x = Pull : f64[1]\n%r = Relu %x\n%y = Clip %r low=0.0 high=6.0", [[7]]),
    Fault.SHARED_HALF: (
        "%x = Pull : f32[n]\n%h = ConstGen value=f32[]{0.5}\n%r = ConstGen value=f32[]{0.7978846}\n"
        "%o = ConstGen value=f32[]{1}\n%t = ConstGen value=f32[]{3}\n%c = ConstGen value=f32[]{0.044715}\n"
        "%p = Pow %x %t\n%q = Mul %p %c\n%s = Add %x %q\n%d = Mul %s %r\n%e = Tanh %d\n%a = Add %e %o\n"
        "%m = Mul %x %h\n%g = Mul %m %a\n%y = Sub %g %m",
        [[1, -2]],
    ),
    Fault.INTEGER_RECIPROCAL: (
        "%a = Pull : i32[1]\n%b = Pull : i32[1]\n%o = ConstGen value=i32[]{1}\n%r = Div %o %a\n%y = Mul %r %b",
        [[2], [6]],
    ),
    Fault.ZERO_DIVISOR: ("%x = Pull : i32[n]\n%z = ConstGen value=i32[]{0}\n%y = Div %x %z", [[]]),
    Fault.INTEGER_POW: ("%x = Pull : i64[2]\n%p = Pull : i64[2]\n%y = Pow %x %p", [[3, 7], [39, 22]]),
    Fault.INTEGER_FMOD: ("%x = Pull : i64[1]\n%p = Pull : i64[1]\n%y = TruncateMod %x %p", [[BIG], [2]]),
    Fault.FLOAT64_COSINE: ("%x = Pull : f64[1]\n%y = Cos %x", [[0.123456789]]),
    Fault.NAN_ERF: ("%x = Pull : f32[1]\n%y = Erf %x", [[NAN]]),
    Fault.INT64_EXTREMUM: ("%x = Pull : i64[8]\n%z = Pull : i64[8]\n%y = Maximum %x %z", [[2**31] * 8, [1] * 8]),
    Fault.EMPTY_EXTREMUM: ('%x = Pull : i32[n]\n%y = Reduce %x kind="min" axes=(0)', [[]]),
    Fault.EMPTY_TOP_K: (
        "%x = Pull : f32[n,2]\n%k = ConstGen value=i64[1]{1}\n%y, %i = TopK %x %k axis=1",
        [np.ones((0, 2))],
    ),
    Fault.FLOAT64_TRANSPOSED_PRODUCT: (
        "%x = Pull : f64[1,2]\n%t = Transpose %x perm=(1,0)\n%y = MatMul %t %x",
        [[[1, 2]]],
    ),
    Fault.HALF_SIGN: ("%x = Pull : f16[1]\n%y = Sign %x", [[NAN]]),
    Fault.INTEGER_REDUCTION: ('%x = Pull : i64[2]\n%y = Reduce %x kind="sum" axes=(0)', [[BIG, 2]]),
    Fault.NAN_EXTREMUM: ('%x = Pull : f32[3]\n%y = Reduce %x kind="max" axes=(0)', [[1, NAN, 2]]),
    Fault.GLOBAL_MAX_POOL: ('%x = Pull : f32[1,2,2]\n%y = GlobalPool %x kind="max"', [[[[1, NAN], [-np.inf] * 2]]]),
    Fault.EMPTY_MEAN: ('%x = Pull : f32[n]\n%y = Reduce %x kind="mean" axes=(0)', [[]]),
    Fault.HALF_SCATTER: (SCATTER.format("f16", "sum"), [[1, 2], [0, 0], [3, 4]]),
    Fault.NAN_SCATTER: (SCATTER.format("f32", "max"), [[1, 2], [0, 0], [NAN, 4]]),
    Fault.STRING_GATHER: ("%x = Pull : string[1,2]\n%i = Pull : i64[1]\n%y = Gather %x %i axis=0", [[["a", "b"]], [0]]),
    Fault.STACKED_STRINGS: (
        "%x = Pull : string[2]\n%n = Pull : i64[]\n%go = ConstGen value=bool[]{true}\n"
        "%y = Loop %n %go\n{\n%trip = Pull : i64[]\n%twice = StringConcat %x %x\nPush %go\nPush %twice\n}",
        [["longer than what a string holds in place"] * 2, 9],
    ),
    Fault.BACKWARD_SLICE: (
        "%x = Pull : f32[2]\n%a = ConstGen value=i64[1]{-1}\n%b = Pull : i64[1]\n"
        "%y = Slice %x %a %b axes=(0) steps=(-1)",
        [[1, 2], [2**31 - 1]],
    ),
    Fault.EXPAND_TO_NOTHING: (
        "%x = Pull : f32[1,2]\n%s = ConstGen value=i64[2]{0,2}\n%n = Neg %x\n%b = Broadcast %n %s\n%y = Neg %b",
        [[[1, 2]]],
    ),
    Fault.FLOAT_RANGE: ("%a = Pull : f32[]\n%b = Pull : f32[]\n%c = Pull : f32[]\n%y = Range %a %b %c", [0, 9000, 0.1]),
    Fault.GATHERED_RANGE: (
        "%x = Pull : f32[3]\n%a = Pull : i64[]\n%b = Pull : i64[]\n%c = ConstGen value=i64[]{1}\n"
        "%r = Range %a %b %c\n%y = Gather %x %r axis=0",
        [[1, 2, 3], -1, 2],
    ),
    Fault.SAME_PADDING: (
        "%x = Pull : f32[1,1,n]\n%w = ConstGen value=f32[1,1,2]{1,2}\n"
        '%y = Conv %x %w strides=(1) pads="same" dilations=(2)',
        [[[[1, 2, 3]]]],
    ),
    Fault.PAD_BEFORE_MAX_POOL: (
        "%x = Pull : f32[1,1,2]\n%n = ConstGen value=i64[1]{1}\n%z = ConstGen value=f32[]{0}\n"
        "%p = Pad %x %n %n %z axes=(2)\n%y = MaxPool %p strides=(1) pads=((0,0)) kernel=(2)",
        [[[[-1, -2]]]],
    ),
    Fault.CONV_INTO_BRANCH: (
        "%x = Pull : f32[1,3,2,2]\n%p = Pull : bool[]\n%b = Not %p\n%w = ConstGen value=f32[4,3,1,1]{all 2}\n"
        "%c = Conv %x %w strides=(1,1) pads=((0,0),(0,0)) dilations=(1,1)\n"
        "%y = If %b\n{\n%n = Neg %c\nPush %n\n}\n{\n%a = Abs %c\nPush %a\n}",
        [np.ones((1, 3, 2, 2)), True],
    ),
    Fault.NO_WINDOWS: (
        "%x = Pull : f32[1,1,1]\n%w = ConstGen value=f32[1,1,2]{1,2}\n"
        "%y = Conv %x %w strides=(1) pads=((0,0)) dilations=(1)",
        [[[[1]]]],
    ),
    Fault.EMPTY_INSTANCE_NORM: (
        "%x = Pull : f32[2,n,3,2]\n%s = ConstGen value=f32[2,1,1]{1,2}\n%t = Transpose %x perm=(0,3,1,2)\n"
        "%y = Normalize %t %s %s axes=(2,3) epsilon=0.1",
        [np.zeros((2, 0, 3, 2))],
    ),
    Fault.ATTENTION_MASK: (
        "%x = Pull : f32[1,1,2,2]\n%m = Pull : f32[1,1,2,2]\n%y = Attention %x %x %x %m scale=1.0",
        [[[[[1, 2], [3, 4]]]], np.full((1, 1, 2, 2), np.finfo(np.float32).min)],
        23,
    ),
    Fault.QUANTIZED_WEIGHTS: (
        "%x = Pull : u8[1,2,1,1]\n%s = ConstGen value=f32[]{1}\n%z = ConstGen value=u8[]{0}\n%d = Dequantize %x %s %z\n"
        "%w = ConstGen value=f32[1,2,1,1]{100,0.3}\n"
        "%c = Conv %d %w strides=(1,1) pads=((0,0),(0,0)) dilations=(1,1)\n%y = Quantize %c %s %z",
        [[[[[0]], [[200]]]]],
    ),
    Fault.DEQUANTIZED_INTO_REGION: (
        "%x = Pull : u8[2,3]\n%c = Pull : bool[]\n%s = ConstGen value=f32[]{1}\n%z = ConstGen value=u8[]{0}\n"
        "%d = Dequantize %x %s %z\n%t = Transpose %d perm=(1,0)\n"
        "%b = If %c\n{\n%n = Neg %t\nPush %n\n}\n{\n%e = Abs %t\nPush %e\n}\n%y = Add %b %t",
        [np.ones((2, 3)), True],
    ),
    Fault.QUANTIZED_PRODUCT: (
        "%x = Pull : f32[1,64]\n%w = ConstGen value=u8[64,32]{all 9}\n%s = ConstGen value=f32[]{0.5}\n"
        "%z = ConstGen value=u8[]{1}\n%d = Dequantize %w %s %z\n%y = MatMul %x %d",
        [np.random.default_rng(0).normal(size=(1, 64))],
    ),
    Fault.COARSE_DFT: (
        '%x = Pull : f32[1031]\n%n = ConstGen value=i64[]{1031}\n%y, %i = Fourier %n %x kind="half"',
        [np.random.default_rng(0).normal(size=1031)],
    ),
    Fault.EMPTY_RECURRENCE: (LSTM.format("f32") + "%y, %h, %s = LSTM %x %w %w %c", [np.zeros((2, 0, 1))]),
    Fault.ROWS_WITHOUT_STEPS: (
        LSTM.format("f32") + "%n = Pull : i32[b]\n%f = Pull : f32[1,b,1]\n"
        "%o, %y, %s = LSTM %x %w %w %c %n %f %f has_lengths=true has_states=true",
        [np.ones((1, 2, 1)), [0, 1], np.ones((1, 2, 1))],
    ),
    Fault.FLOAT64_RECURRENCE: (
        LSTM.format("f64") + "%o, %h, %s = LSTM %x %w %w %c\n%y = Cast %o to=f32",
        [np.ones((1, 1, 1))],
    ),
}
# The newest ONNX Runtime is free of these, and the oldest that is supported has them.
MENDED = (
    Fault.INTEGER_FMOD, Fault.FLOAT64_COSINE, Fault.NAN_ERF, Fault.INT64_EXTREMUM, Fault.EMPTY_EXTREMUM,
    Fault.EMPTY_TOP_K, Fault.FLOAT64_TRANSPOSED_PRODUCT, Fault.STACKED_STRINGS, Fault.PAD_BEFORE_MAX_POOL,
    Fault.CONV_INTO_BRANCH,
)  # fmt: skip
# Without their guards, these end the process.
FATAL = (
    Fault.EMPTY_INSTANCE_NORM,
    Fault.EMPTY_RECURRENCE,
    Fault.EMPTY_TOP_K,
    Fault.STACKED_STRINGS,
    Fault.CONV_INTO_BRANCH,
    Fault.DEQUANTIZED_INTO_REGION,
)


def check(fault, target):
    text, arrays, *opset = CASES[fault]
    graph = ir.parse(f"{text}\nPush %y")
    feeds = {name: np.asarray(a, x.dtype.numpy) for (name, x), a in zip(graph.inputs.items(), arrays, strict=True)}
    (got,) = run_onnx(converter.to_onnx(graph, *opset, target=target).to_bytes(), feeds).values()
    assert_close(got, *ir.run(graph, feeds).values())


def without(fault):
    return DEFAULT_TARGET._replace(quirks=DEFAULT_TARGET.quirks - {fault})


def test_every_fault_has_a_guard_and_a_case():
    assert set(Fault) == CASES.keys() <= {guard.quirk for guards in WORKAROUNDS.values() for guard in guards}


@pytest.mark.filterwarnings("ignore::tfport.TfportWarning")
@pytest.mark.parametrize("fault", Fault, ids=lambda fault: fault.name)
def test_the_guard_is_needed_and_enough(fault):
    if CASES[fault][2:] and IS_OLDEST_RUNTIME:
        pytest.skip("this release lacks the opset")
    check(fault, DEFAULT_TARGET)
    if (fault in MENDED) != IS_OLDEST_RUNTIME:
        return
    if fault in FATAL:
        code = f"import sys; sys.path[:] = {sys.path}; exec(open({__file__!r}).read()); f = Fault.{fault.name}"
        assert (
            subprocess.run([sys.executable, "-c", f"{code}; check(f, without(f))"], capture_output=True).returncode < 0
        )
    else:
        with pytest.raises(Exception, match=r"ONNXRuntimeError|[Mm]ismatch|assert|shape"):
            check(fault, without(fault))


@pytest.mark.parametrize("opset", [13, 17, None])
@pytest.mark.parametrize("direction", ["forward", "reverse", "bidirectional"])
@pytest.mark.parametrize("kind", [ir.ops.LSTM, ir.ops.GRU, ir.ops.RNN])
@pytest.mark.parametrize("beside_gru", [False, True])
def test_recurrent_layers_on_empty_input(beside_gru, kind, direction, opset):
    count, rng = 1 + (direction == "bidirectional"), np.random.default_rng(0)
    for has_lengths, has_states in itertools.product((False, True), repeat=2):
        g, op = ir.Graph(), kind(direction=direction, has_lengths=has_lengths, has_states=has_states)
        x, rows = g.pull("x", ir.DType.F32, ["t", "b", 2]), 2 * kind.gate_count
        shapes = [count, rows, 2], [count, rows, 2], [count, 2 * rows]
        others = [g.const(rng.standard_normal(shape, np.float32)) for shape in shapes]
        others += [g.pull("lengths", ir.DType.I32, ["b"])] if has_lengths else []
        others += [g.pull("state", ir.DType.F32, [count, "b", 2])] * kind.state_count if has_states else []
        results = g.emit_all(op, x, *others)
        for result in (*results, *(g.emit_all(op, ir.fn.squeeze(results[0], 1), *others) if count == 1 else ())):
            g.push(result)
        if beside_gru:  # then all pad both the steps and the batch
            ones = [g.const(np.ones(shape, np.float32)) for shape in ([1, 3, 2], [1, 3, 1], [1, 6])]
            g.push(g.emit_all(ir.ops.GRU(), x, *ones)[1])
        model = converter.to_onnx(g, opset).to_bytes()
        for steps, batch in itertools.product((2, 0), (3, 0)):
            feeds = {
                "x": rng.standard_normal((steps, batch, 2), np.float32),
                "lengths": np.arange(batch, dtype=np.int32) % (steps + 1),
                "state": rng.standard_normal((count, batch, 2), np.float32),
            }
            feeds = {name: feeds[name] for name in g.inputs}
            for got, want in zip(run_onnx(model, feeds).values(), ir.run(g, feeds).values(), strict=True):
                assert_close(got, want, 1e-4)


@pytest.mark.parametrize(
    "text",
    [
        "%n = ConstGen value=i64[2]{1,1}\n%z = ConstGen value=f32[]{0}\n%p = Pad %x %n %n %z axes=(2,3)\n"
        "%y = AvgPool %p strides=(1,1) pads=((0,0),(0,0)) kernel=(1,1)",
        "%p = Pull : bool[]\n%b = Not %p\n%w = ConstGen value=f32[4,3,1,1]{all 2}\n"
        '%c = Conv %x %w strides=(2,2) pads="same" dilations=(1,1)\n'
        "%y = If %b\n{\n%n = Neg %c\nPush %n\n}\n{\n%a = Abs %c\nPush %a\n}",
    ],
    ids=["padding wider than an average", "padded convolution into a branch"],
)
def test_relatives_of_the_faults_of_older_runtimes(text):
    optimized(f"%x = Pull : f32[1,3,h,w]\n{text}\nPush %y", "Simplify")
