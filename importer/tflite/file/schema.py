"""The numbers that TFLite's schema gives to operators, types and options."""

from __future__ import annotations

from functools import cache
from typing import Any, NamedTuple

from tfport.importer.tflite.file.flatbuffer import Table
from tfport.ir import DType

OPERATORS = """
    ADD AVERAGE_POOL_2D CONCATENATION CONV_2D DEPTHWISE_CONV_2D DEPTH_TO_SPACE DEQUANTIZE EMBEDDING_LOOKUP FLOOR
    FULLY_CONNECTED HASHTABLE_LOOKUP L2_NORMALIZATION L2_POOL_2D LOCAL_RESPONSE_NORMALIZATION LOGISTIC
    LSH_PROJECTION LSTM MAX_POOL_2D MUL RELU RELU_N1_TO_1 RELU6 RESHAPE RESIZE_BILINEAR RNN SOFTMAX SPACE_TO_DEPTH
    SVDF TANH CONCAT_EMBEDDINGS SKIP_GRAM CALL CUSTOM EMBEDDING_LOOKUP_SPARSE PAD UNIDIRECTIONAL_SEQUENCE_RNN GATHER
    BATCH_TO_SPACE_ND SPACE_TO_BATCH_ND TRANSPOSE MEAN SUB DIV SQUEEZE UNIDIRECTIONAL_SEQUENCE_LSTM STRIDED_SLICE
    BIDIRECTIONAL_SEQUENCE_RNN EXP TOPK_V2 SPLIT LOG_SOFTMAX DELEGATE BIDIRECTIONAL_SEQUENCE_LSTM CAST PRELU MAXIMUM
    ARG_MAX MINIMUM LESS NEG PADV2 GREATER GREATER_EQUAL LESS_EQUAL SELECT SLICE SIN TRANSPOSE_CONV SPARSE_TO_DENSE
    TILE EXPAND_DIMS EQUAL NOT_EQUAL LOG SUM SQRT RSQRT SHAPE POW ARG_MIN FAKE_QUANT REDUCE_PROD REDUCE_MAX PACK
    LOGICAL_OR ONE_HOT LOGICAL_AND LOGICAL_NOT UNPACK REDUCE_MIN FLOOR_DIV REDUCE_ANY SQUARE ZEROS_LIKE FILL
    FLOOR_MOD RANGE RESIZE_NEAREST_NEIGHBOR LEAKY_RELU SQUARED_DIFFERENCE MIRROR_PAD ABS SPLIT_V UNIQUE CEIL
    REVERSE_V2 ADD_N GATHER_ND COS WHERE RANK ELU REVERSE_SEQUENCE MATRIX_DIAG QUANTIZE MATRIX_SET_DIAG ROUND
    HARD_SWISH IF WHILE NON_MAX_SUPPRESSION_V4 NON_MAX_SUPPRESSION_V5 SCATTER_ND SELECT_V2 DENSIFY SEGMENT_SUM
    BATCH_MATMUL PLACEHOLDER_FOR_GREATER_OP_CODES CUMSUM CALL_ONCE BROADCAST_TO RFFT2D CONV_3D IMAG REAL COMPLEX_ABS
    HASHTABLE HASHTABLE_FIND HASHTABLE_IMPORT HASHTABLE_SIZE REDUCE_ALL CONV_3D_TRANSPOSE VAR_HANDLE READ_VARIABLE
    ASSIGN_VARIABLE BROADCAST_ARGS RANDOM_STANDARD_NORMAL BUCKETIZE RANDOM_UNIFORM MULTINOMIAL GELU
    DYNAMIC_UPDATE_SLICE RELU_0_TO_1 UNSORTED_SEGMENT_PROD UNSORTED_SEGMENT_MAX UNSORTED_SEGMENT_SUM ATAN2
    UNSORTED_SEGMENT_MIN SIGN BITCAST BITWISE_XOR RIGHT_SHIFT STABLEHLO_LOGISTIC STABLEHLO_ADD STABLEHLO_DIVIDE
    STABLEHLO_MULTIPLY STABLEHLO_MAXIMUM STABLEHLO_RESHAPE STABLEHLO_CLAMP STABLEHLO_CONCATENATE
    STABLEHLO_BROADCAST_IN_DIM STABLEHLO_CONVOLUTION STABLEHLO_SLICE STABLEHLO_CUSTOM_CALL STABLEHLO_REDUCE
    STABLEHLO_ABS STABLEHLO_AND STABLEHLO_COSINE STABLEHLO_EXPONENTIAL STABLEHLO_FLOOR STABLEHLO_LOG
    STABLEHLO_MINIMUM STABLEHLO_NEGATE STABLEHLO_OR STABLEHLO_POWER STABLEHLO_REMAINDER STABLEHLO_RSQRT
    STABLEHLO_SELECT STABLEHLO_SUBTRACT STABLEHLO_TANH STABLEHLO_SCATTER STABLEHLO_COMPARE STABLEHLO_CONVERT
    STABLEHLO_DYNAMIC_SLICE STABLEHLO_DYNAMIC_UPDATE_SLICE STABLEHLO_PAD STABLEHLO_IOTA STABLEHLO_DOT_GENERAL
    STABLEHLO_REDUCE_WINDOW STABLEHLO_SORT STABLEHLO_WHILE STABLEHLO_GATHER STABLEHLO_TRANSPOSE DILATE
    STABLEHLO_RNG_BIT_GENERATOR REDUCE_WINDOW STABLEHLO_COMPOSITE STABLEHLO_SHIFT_LEFT STABLEHLO_CBRT STABLEHLO_CASE
""".split()


class ElementType(NamedTuple):
    name: str
    dtype: DType | None  # what holds an element once it is read; None if nothing does
    packed_bits: int = 0  # for the types of which a byte holds several


_TYPES = [
    ("FLOAT32", DType.F32), ("FLOAT16", DType.F16), ("INT32", DType.I32), ("UINT8", DType.U8), ("INT64", DType.I64),
    ("STRING", DType.STRING), ("BOOL", DType.BOOL), ("INT16", DType.I16), ("COMPLEX64", DType.C64), ("INT8", DType.I8),
    ("FLOAT64", DType.F64), ("COMPLEX128", DType.C128), ("UINT64", DType.U64), ("RESOURCE", DType.RESOURCE),
    ("VARIANT", DType.VARIANT), ("UINT32", DType.U32), ("UINT16", DType.U16), ("INT4", DType.I8, 4),
    ("BFLOAT16", DType.BF16), ("INT2", DType.I8, 2), ("UINT4", DType.U8, 4), ("FLOAT8_E4M3FN", None),
    ("FLOAT8_E5M2", None),
]  # fmt: skip


@cache
def element_type(number: int) -> ElementType:
    row: Any = _TYPES[number] if 0 <= number < len(_TYPES) else (f"number {number}", None)
    return ElementType(*row)


# For some operators: which member of the union holds their options, and its fields in order, as name:type=default.
# A type is a letter of `struct`, "[" and a letter for a vector, or "s" for text. "_" is a field that does not matter.
# Where TensorFlow's op has the same attribute, the field has its name.
_FIRST_UNION = {
    "ADD": (11, "activation:b"),
    "SUB": (28, "activation:b"),
    "MUL": (21, "activation:b"),
    "DIV": (29, "activation:b"),
    "AVERAGE_POOL_2D L2_POOL_2D MAX_POOL_2D": (5, "padding:b stride_w:i stride_h:i filter_w:i filter_h:i activation:b"),
    "BATCH_MATMUL": (101, "adj_x:? adj_y:?"),
    "BIDIRECTIONAL_SEQUENCE_LSTM": (69, "function:b cell_clip:f proj_clip:f merge_outputs:? time_major:?=1"),
    "BIDIRECTIONAL_SEQUENCE_RNN": (70, "time_major:? function:b merge_outputs:?"),
    "BUCKETIZE": (115, "boundaries:[f"),
    "CALL_ONCE": (103, "subgraph:i"),
    "CONCATENATION": (10, "axis:i activation:b"),
    "CONV_2D": (1, "padding:b stride_w:i stride_h:i activation:b dilation_w:i=1 dilation_h:i=1"),
    "CONV_3D CONV_3D_TRANSPOSE": (
        106,
        "padding:b stride_d:i stride_w:i stride_h:i activation:b dilation_d:i=1 dilation_w:i=1 dilation_h:i=1",
    ),
    "CUMSUM": (102, "exclusive:? reverse:?"),
    "DEPTHWISE_CONV_2D": (2, "padding:b stride_w:i stride_h:i _ activation:b dilation_w:i=1 dilation_h:i=1"),
    "DEPTH_TO_SPACE": (94, "block_size:i"),
    "SPACE_TO_DEPTH": (19, "block_size:i"),
    "FAKE_QUANT": (58, "min:f max:f num_bits:i narrow_range:?"),
    "FULLY_CONNECTED": (8, "activation:b weights_format:b keep_num_dims:?"),
    "GATHER": (23, "axis:i batch_dims:i"),
    "GELU": (116, "approximate:?"),
    "HASHTABLE": (107, "table_id:i key_dtype:b value_dtype:b"),
    "IF": (92, "then_branch:i else_branch:i"),
    "L2_NORMALIZATION": (12, "activation:b"),
    "LEAKY_RELU": (75, "alpha:f"),
    "LOCAL_RESPONSE_NORMALIZATION": (13, "depth_radius:i bias:f alpha:f beta:f"),
    "LSTM": (14, "function:b cell_clip:f proj_clip:f kernel_type:b"),
    "MEAN REDUCE_ALL REDUCE_ANY REDUCE_MAX REDUCE_MIN REDUCE_PROD SUM": (27, "keep_dims:?"),
    "MIRROR_PAD": (77, "is_symmetric:?"),
    "MULTINOMIAL RANDOM_STANDARD_NORMAL RANDOM_UNIFORM": (114, "seed:q seed2:q"),
    "ONE_HOT": (61, "axis:i"),
    "PACK": (59, "_ axis:i"),
    "RESHAPE": (17, "new_shape:[i"),
    "RESIZE_BILINEAR": (15, "_ _ align_corners:? half_pixel_centers:?"),
    "RESIZE_NEAREST_NEIGHBOR": (74, "align_corners:? half_pixel_centers:?"),
    "REVERSE_SEQUENCE": (87, "seq_dim:i batch_dim:i"),
    "RNN": (7, "function:b"),
    "SOFTMAX": (9, "beta:f"),
    "SQUEEZE": (30, "squeeze_dims:[i"),
    "STRIDED_SLICE": (32, "begin_mask:i end_mask:i ellipsis_mask:i new_axis_mask:i shrink_axis_mask:i offset:?"),
    "TRANSPOSE_CONV": (49, "padding:b stride_w:i stride_h:i activation:b"),
    "SVDF": (6, "rank:i function:b"),
    "UNIDIRECTIONAL_SEQUENCE_LSTM": (
        71,
        "function:b cell_clip:f proj_clip:f time_major:? _ diagonal_recurrent_tensors:?",
    ),
    "UNIDIRECTIONAL_SEQUENCE_RNN": (31, "time_major:? function:b"),
    "UNPACK": (64, "_ axis:i"),
    "VAR_HANDLE": (111, "container:s shared_name:s"),
    "WHILE": (93, "cond:i body:i"),
}
_SECOND_UNION = {"STABLEHLO_COMPOSITE": (21, "name:s subgraph:i")}
_LAYOUTS = {
    name: (union_field, member, fields.split())
    for union_field, union in ((3, _FIRST_UNION), (11, _SECOND_UNION))
    for names, (member, fields) in union.items()
    for name in names.split()
}
_NO_FIELDS = Table(memoryview(bytes([8, 0, 0, 0, 4, 0, 4, 0, 4, 0, 0, 0])))


def read_options(name: str, operator: Table) -> dict[str, Any]:
    """Options of another operator's kind count as absent, as they do in TFLite."""
    if name not in _LAYOUTS:
        return {}
    union_field, member, fields = _LAYOUTS[name]
    table = (operator.table(union_field + 1) if operator.number(union_field, "B") == member else None) or _NO_FIELDS
    options: dict[str, Any] = {}
    for number, field in enumerate(fields):
        key, _, kind = field.partition(":")
        code, _, default = kind.partition("=")
        if code == "s":
            options[key] = table.text(number)
        elif code.startswith("["):
            options[key] = table.numbers(number, code[1])
        elif code:
            value = table.number(number, code, int(default or 0))
            options[key] = {"?": bool, "f": float}.get(code, int)(value)
    return options
