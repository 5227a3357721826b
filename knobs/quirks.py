"""What is special to a runtime. A target lists its quirks, and the code for each runs only for such a target."""

from enum import StrEnum


class Fault(StrEnum):
    """What a runtime gets wrong. converter/guards works around each; tests/converter/test_guards.py shows each."""

    NO_FLOAT64_FUNCTIONS = "ONNX Runtime has no float64 kernels for many functions"
    COARSE_SIGMOID = "ONNX Runtime's Sigmoid is exact only to a fraction of 1: in float32 it is 0 from -18 down"
    TANH_ABOVE_ONE = "ONNX Runtime's float32 Tanh exceeds 1 near 8.5"
    FLOAT64_RELU = "ONNX Runtime's optimizer fails on a float64 Relu before a Clip"
    SHARED_HALF = "ONNX Runtime's optimizer fuses the 0.5 * x of a Gelu away, even if something else uses it"
    INTEGER_RECIPROCAL = "ONNX Runtime's optimizer takes (1 / a) * b for b / a, even for integers"
    ZERO_DIVISOR = "ONNX Runtime does not load an integer division by a constant 0, even in a branch that is not taken"
    INTEGER_POW = "ONNX Runtime raises integers to a power in float64"
    INTEGER_FMOD = "Older ONNX Runtimes take the remainder of integers in float64"
    FLOAT64_COSINE = "Older ONNX Runtimes have no float64 Cos"
    NAN_ERF = "Older ONNX Runtimes give 1 as the Erf of NaN"
    INT64_EXTREMUM = "Older ONNX Runtimes misjudge the greater of two int64s that differ first in bit 31"
    HALF_SIGN = "ONNX Runtime's Sign turns NaN into 0 in half precision"

    INTEGER_REDUCTION = "ONNX Runtime reduces integers in float64, which rounds beyond 2**53, and saturates the result"
    NAN_EXTREMUM = "ONNX Runtime's ReduceMax and ReduceMin skip most NaNs"
    GLOBAL_MAX_POOL = "ONNX Runtime's GlobalMaxPool skips NaN, and gives the lowest finite number for minus infinity"
    EMPTY_MEAN = "ONNX Runtime gives 0 for the mean of nothing"
    EMPTY_EXTREMUM = "Older ONNX Runtimes give 0 as the greatest or least of no integers"
    EMPTY_TOP_K = "Older ONNX Runtimes end the process on a TopK without rows"
    HALF_SCATTER = "ONNX Runtime's ScatterElements cannot add or multiply in half precision"
    NAN_SCATTER = "ONNX Runtime's ScatterElements lets a later number replace a NaN"

    STRING_GATHER = "ONNX Runtime's Gather copies only the first of each slice of strings"
    STACKED_STRINGS = "Older ONNX Runtimes free the strings that a loop stacks twice, which ends the process"
    BACKWARD_SLICE = "ONNX Runtime reads the greatest stop of a backward Slice as the start of the axis"
    EXPAND_TO_NOTHING = "ONNX Runtime's optimizer drops an Expand from 1 to 0 as if it changed nothing"
    FLOAT_RANGE = "ONNX Runtime counts a Range of floats in another precision, and adds up rounding errors"
    GATHERED_RANGE = "ONNX Runtime turns a Gather of a Range into a Slice, which counts negative bounds from the end"

    SAME_PADDING = (
        "ONNX Runtime's SAME padding takes no dilation, and goes negative where the stride exceeds the window"
    )
    PAD_BEFORE_MAX_POOL = "Older ONNX Runtimes merge zero padding into a pool, which may ignore it or refuse it"
    CONV_INTO_BRANCH = "Older ONNX Runtimes end the process on a convolution that only an If uses"
    NO_WINDOWS = "ONNX Runtime's convolutions and pools have no empty results"
    EMPTY_INSTANCE_NORM = "ONNX Runtime's InstanceNormalization ends the process on a channel without elements"
    ATTENTION_MASK = (
        "ONNX Runtime's Attention does not broadcast a mask's positions, and zeros rows that are all masked"
    )
    QUANTIZED_WEIGHTS = "ONNX Runtime rounds the float weights of a layer that lies between quantized tensors"
    DEQUANTIZED_INTO_REGION = "ONNX Runtime ends the process on a dequantized tensor that is moved, for a subgraph"
    QUANTIZED_PRODUCT = "ONNX Runtime fuses a dequantized matrix into a product that rounds the other operand too"
    FLOAT64_TRANSPOSED_PRODUCT = "Older ONNX Runtimes fuse Transpose and MatMul into an operator that lacks float64"
    COARSE_DFT = "ONNX Runtime's float32 DFT keeps three or four digits, unless the length is a power of 2"

    EMPTY_RECURRENCE = "ONNX Runtime's recurrent kernels end the process when the batch or the sequence is empty"
    ROWS_WITHOUT_STEPS = "ONNX Runtime's recurrent kernels give zeros as the last state of a row of length 0"
    FLOAT64_RECURRENCE = "ONNX Runtime registers float64 recurrent kernels, but they raise"


class Gap(StrEnum):
    """What other runtimes lack or get wrong. converter/guards/portable.py works around each, at some cost in speed."""

    UNKNOWN_RANK = "Most runtimes need the rank of every input"
    SEQUENCE_LENGTHS = "OpenCV ignores the lengths of a recurrent layer's rows, and tract takes only constant ones"
    GRU_WITHOUT_STATE = "OpenCV 4 needs a GRU's first state, and does not give its last"
    EMPTY_CONSTANT = "OpenVINO takes an empty constant for a scalar, if a loop starts from it or a branch gives it"
    UNEVEN_PADDING = "OpenCV 4 takes no uneven padding in a 1-D or a transposed convolution"


TENSORRT = "TensorRT has fewer types and operators than ONNX; converter/targets/tensorrt.py lists what it documents"


class Tuning(StrEnum):
    """What only makes a runtime faster. The code is in passes/tuning and converter/tuning.py."""

    BLOCKED_LAYOUT = "ONNX Runtime's fast convolutions and pools take two spatial axes, and channels in blocks"
    FAST_TRANSPOSED_CONV = "ONNX Runtime's ConvTranspose is one matrix product, and multiplies no zeros"
    COSTLY_IF = "ONNX Runtime takes longer to enter a branch than to run a few small operators"
    SLOW_SKIP_NORMALIZATION = "ONNX Runtime fuses Add and LayerNormalization into a slower, less precise kernel"
    SLOW_PRELU = "ONNX Runtime's PRelu branches on each element, and takes several times as long as plain operators"
    SLOW_RNN = "ONNX Runtime's plain RNN activates element by element, and on large batches loses to a Scan"
    SLOW_RANDOM = "ONNX Runtime takes longer to draw a mask than to test whether a dropout is switched off"
    SLOW_RESIZE = "ONNX Runtime's Resize takes longer than Expand to repeat a single pixel"
    NAMED_SIZES = "ONNX Runtime fuses a sum with a convolution only if their dynamic sizes have the same names"
