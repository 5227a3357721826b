"""Every knob: name, default, meaning."""

from __future__ import annotations

from typing import NamedTuple

PREFIX = "TFPORT_"


class Knob(NamedTuple):
    name: str
    default: bool
    doc: str

    @property
    def variable(self) -> str:
        return PREFIX + self.name


def import_as_tf(op: str) -> Knob:
    """The knob that every registered TensorFlow op has."""
    return Knob(f"ImportAsTF{op}", False, f"Keep {op} in its TensorFlow form at import.")


KNOBS = [
    import_as_tf("BiasAdd"),
    import_as_tf("Conv2D"),
    Knob("RemoveDeadNode", True, "Remove nodes whose results nothing uses."),
    Knob("RemoveForwardNode", True, "Remove identities."),
    Knob("FoldConstants", True, "Compute what depends only on constants, unless that would inflate the file."),
    Knob("FoldShapes", True, "Replace shape arithmetic by what symbolic shapes prove."),
    Knob("Simplify", True, "Drop neutral operations, and merge chains of reshapes, transposes, slices and casts."),
    Knob("MergeDuplicates", True, "Merge common subexpressions and identical weights."),
    Knob("ShareHashes", True, "Hash the strings of all columns that do not depend on one another in one go."),
    Knob("FoldScaleAndShift", True, "Fold batch norm, biases and scales into convolutions and matrix products."),
    Knob("MergePadIntoConv", True, "Merge zero padding into the convolution that follows."),
    Knob("FuseDilatedConv", True, "Turn SpaceToBatch, convolution, BatchToSpace into one dilated convolution."),
    Knob("FuseConv1D", True, "Turn a 2-D convolution or pool over a single row into a 1-D one."),
    Knob("FuseActivations", True, "Recognise PRelu, LeakyRelu, Clip, HardSigmoid and HardSwish."),
    Knob("FuseGlobalPool", True, "Turn a reduction over all spatial axes into a global pool."),
    Knob("FuseResampling", True, "Recognise upsampling and pixel shuffle."),
    Knob("ReduceConvWork", True, "Subsample and pool before a convolution, and upsample after it or within it."),
    Knob("ShapeConvForRuntime", True, "Give convolutions the rank and channel counts of ONNX Runtime's fast kernels."),
    Knob("SpellOutPRelu", True, "Compute a large PRelu with the operators that ONNX Runtime vectorises."),
    Knob("SkipIdleDropout", True, "Draw no mask for a dropout that keeps everything."),
    Knob("OptimizeLayout", True, "Move transposes until they cancel."),
    Knob("FuseNormalization", True, "Recognise layer, RMS, group and instance normalization."),
    Knob("FuseGelu", True, "Recognise Gelu, exact and approximate."),
    Knob("EinsumToMatMul", True, "Turn Einsum and Tensordot's reshapes into matrix products."),
    Knob("FuseAttention", True, "Give attention the form that ONNX Runtime runs fastest."),
    Knob("SliceEarly", True, "Compute only the rows that a later slice keeps, such as a class token."),
    Knob("UnsignedWeights", True, "Hold TFLite's int8 weights as uint8, so that x86 without VNNI does not saturate."),
    Knob("FuseQuantization", False, "Leave FakeQuant's rounding to integer kernels; results may differ by a level."),
    Knob("SimplifyControlFlow", True, "Hoist loop invariants, count trips, and remove bookkeeping and dead results."),
    Knob("ScanLists", True, "Turn a loop's list reads and writes into indexing and scanned outputs."),
    Knob("FuseRecurrent", True, "Turn loops and unrolled steps of an LSTM, GRU or plain RNN into that operator."),
]


PLUGIN_KNOBS: dict[str, Knob] = {}
"""By name, the knobs that other packages' rules have declared."""
