"""Functions that a model applies to its tensors: Keras 3's operations, and TensorFlow's inside Keras 2.

The functions take TensorFlow's defaults, since Keras 3 saves every argument.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from functools import partial, reduce
from itertools import pairwise
from typing import Any

import numpy as np

from tfport.importer.keras.layers.activations import ACTIVATIONS, KEEP_INTEGERS, check_sparsemax, relu
from tfport.importer.keras.layers.normalization import unit_length
from tfport.importer.keras.layers.reshaping import repeated, resized
from tfport.importer.keras.model import leaves
from tfport.importer.keras.promotion import (
    countable,
    factors,
    floats_of_keras_3,
    promoted,
    together,
    true_quotient,
    widened,
)
from tfport.importer.keras.table import DTYPES, Call, call_with, layer
from tfport.importer.refusals import NeedsFrameworkError
from tfport.importer.tensorflow.single_ops import tf_op
from tfport.ir import DType, Value, fn, ops

Function = Callable[..., Any]

# Other names for parameters.
_SYNONYMS = {
    "b": "y", "clip_value_max": "x_max", "clip_value_min": "x_min", "keep_dims": "keepdims",
    "multiples": "repeats", "newshape": "shape", "paddings": "pad_width", "perm": "axes", "reduction_indices": "axis",
    "squeeze_dims": "axis", "x2": "y", "x1": "x",
}  # fmt: skip


def _exact_floor_quotient(x: Any, y: Any) -> Value:
    """Of floats as Python has it, where 1 // 0.1 is 9."""
    x, y = together(x, y)
    if not x.dtype.is_float:
        return fn.apply(ops.FloorDiv(), x, y)
    dtype, (x, y) = x.dtype, (z if z.dtype.bits >= 32 else fn.cast(z, DType.F32) for z in (x, y))
    rest = fn.apply(ops.TruncateMod(), x, y)
    quotient = fn.rint((x - rest) / y) - fn.cast_like(fn.not_equal(rest, 0) & ((rest < 0) ^ (y < 0)), x)
    return fn.cast(fn.where(fn.equal(y, 0), x / y, quotient), dtype)


def _of_tensors(function: Function) -> Function:
    """A Python number counts as a tensor of 32 bits."""

    def typed(x: Any) -> Any:
        return np.asarray(x, np.float32 if isinstance(x, float) else np.int32) if type(x) in (int, float) else x

    return lambda x, y: function(*map(countable, together(typed(x), typed(y))))


def _binary(function: Function, convert: Callable[[Value], Value] = lambda x: x) -> Function:
    return lambda x, y: function(*map(convert, together(x, y)))


def _unary(op: Any) -> Function:
    return lambda x: fn.apply(op(), x)


def _truth(x: Value) -> Value:
    return fn.cast(x, DType.BOOL)


def _reduction(kind: str, convert: Callable[[Value], Value] = lambda x: x) -> Function:
    return lambda x, axis=None, keepdims=False: fn.reduce(kind, convert(x), axis, keepdims=bool(keepdims))


def _variance(x: Value, axis: Any = None, keepdims: bool = False) -> Value:
    centred = x - fn.reduce("mean", x, axis, keepdims=True)
    return fn.reduce("mean", centred * centred, axis, keepdims=keepdims)


def _log_sum_exp(x: Value, axis: Any = None, keepdims: bool = False) -> Value:
    peak = fn.reduce("max", x, axis, keepdims=True)
    peak = fn.where(fn.is_finite(peak), peak, 0)
    total = fn.log(fn.reduce("sum", fn.exp(x - peak), axis, keepdims=True)) + peak
    return total if keepdims else fn.squeeze(total, range(x.rank) if axis is None else axis)


def _position(find: Function, x: Value, axis: int | None = None, keepdims: bool = False) -> Value:
    if axis is None and keepdims:
        raise NeedsFrameworkError("it keeps all the axes")
    found = fn.cast(find(fn.flatten(x), 0) if axis is None else find(x, axis), DType.I32)
    return fn.unsqueeze(found, fn.normal_axis(x, axis or 0)) if keepdims else found


def _squeeze(x: Value, axis: Any = None) -> Value:
    if axis is None and x.shape.static is None:
        raise NeedsFrameworkError("it names no axis, and not all sizes are known")
    return fn.squeeze(x, [place for place, size in enumerate(x.shape) if size == 1] if axis is None else axis)


def _swap_axes(x: Value, axis1: int, axis2: int) -> Value:
    order = list(range(x.rank))
    order[axis1], order[axis2] = order[axis2], order[axis1]
    return fn.transpose(x, order)


def _split(x: Value, indices_or_sections: Any, axis: int = 0) -> list[Value]:
    if isinstance(indices_or_sections, int):
        return list(fn.split(x, [fn.dim(x, axis) // indices_or_sections] * indices_or_sections, axis))
    return [fn.slice_axis(x, axis, *span) for span in pairwise([0, *map(int, indices_or_sections), ops.END])]


def _split_by_sizes(x: Value, num_or_size_splits: Any, axis: int = 0, num: Any = None) -> list[Value]:
    if isinstance(sizes := num_or_size_splits, int):
        return _split(x, sizes, axis)
    return list(fn.split(x, [fn.dim(x, axis) - sum(sizes) - 1 if size == -1 else size for size in sizes], axis))


def _pad(x: Value, pad_width: Any, mode: str = "constant", constant_values: Any = 0) -> Value:
    amounts = np.broadcast_to(pad_width, (x.rank, 2))
    if mode.lower() == "constant":
        return fn.pad(x, amounts[:, 0].tolist(), amounts[:, 1].tolist(), fill=constant_values)
    return tf_op("MirrorPad", x, x.graph.const(amounts, DType.I64), mode=mode.upper())


def _matmul(x: Any, y: Any, transpose_a: bool = False, transpose_b: bool = False, **flags: Any) -> Value:
    x, y = factors(x, y)
    if any(flags.values()) or min(x.rank, y.rank) < 2:
        raise NeedsFrameworkError("it multiplies vectors, or has options that tfport does not know")
    return fn.matmul(fn.moveaxis(x, -1, -2) if transpose_a else x, fn.moveaxis(y, -1, -2) if transpose_b else y)


def _take(x: Any, indices: Any, axis: int | None = None) -> Value:
    g = next(item for item in (x, indices) if isinstance(item, Value)).graph
    (x,), (indices,) = promoted(g, x), promoted(g, indices)
    return fn.gather(fn.flatten(x), indices) if axis is None else fn.gather(x, indices, axis)


def _one_hot(x: Value, num_classes: int, axis: int = -1, dtype: str | None = None, sparse: bool = False) -> Value:
    places = fn.equal(fn.unsqueeze(fn.cast(x, DType.I64), -1), fn.arange(x.graph, num_classes))
    return fn.moveaxis(fn.cast(places, DTYPES[dtype or "float32"]), -1, -1 if axis is None else axis)


def _where(condition: Value, x: Any, y: Any) -> Value:
    x, y = promoted(condition.graph, x, y)
    return fn.where(_truth(condition), x, y)


def _cast(x: Value, dtype: str | None = None) -> Value:
    return x if dtype is None else fn.cast(x, DTYPES[dtype])


def index(x: Value, key: Any) -> Value:
    """`x[key]`, for integers, slices, None and an ellipsis."""
    keys = key if isinstance(key, list) else [key]
    uncounted = x.rank - sum(item is not None and item is not ... for item in keys)
    axis = 0
    for item in keys:
        if item is ...:
            axis += uncounted
        elif item is None:
            x, axis = fn.unsqueeze(x, axis), axis + 1
        elif isinstance(item, slice) and not isinstance(item.step, Value):
            near, far = (0, ops.END) if (item.step or 1) > 0 else (-1, -ops.END)
            bounds = near if item.start is None else item.start, far if item.stop is None else item.stop
            x, axis = x if item == slice(None) else fn.slice_axis(x, axis, *bounds, item.step or 1), axis + 1
        elif type(item) is int or (isinstance(item, Value) and item.dtype.is_integer and not item.rank):
            x = fn.gather(x, item, axis)
        else:
            raise NeedsFrameworkError("it indexes with a tensor or a list")
    return x


def _joined(join: Function) -> Function:
    return lambda parts, axis=0: join(together(*parts), axis)


def _sizes(shape: Any) -> fn.Sizes:
    return [shape] if isinstance(shape, int) else shape if isinstance(shape, Value) else list(shape)


# By the names in Keras 3 and in TensorFlow. Where the two differ, each has a row.
_FUNCTIONS: dict[str, Function] = {
    "Abs Absolute abs": lambda x: abs(x),
    "Add add __operators__.add": _binary(operator.add),
    "All reduce_all": _reduction("min", _truth),
    "Any reduce_any": _reduction("max", _truth),
    "Amax Max reduce_max": _reduction("max"),
    "Amin Min reduce_min": _reduction("min"),
    "Argmax": partial(_position, fn.argmax),
    "Argmin": partial(_position, fn.argmin),
    "argmax": lambda x, axis=0, output_type="int64": _cast(fn.argmax(x, axis), output_type),
    "argmin": lambda x, axis=0, output_type="int64": _cast(fn.argmin(x, axis), output_type),
    "Arctan2": _of_tensors(partial(fn.apply, ops.Atan2())),
    "atan2": _binary(partial(fn.apply, ops.Atan2())),
    "BroadcastTo broadcast_to": lambda x, shape: fn.broadcast_to(x, _sizes(shape)),
    "Cast cast": _cast,
    "ConvertToTensor convert_to_tensor": lambda x, dtype=None, sparse=None, ragged=None: _cast(x, dtype),
    "Clip clip_by_value": lambda x, x_min, x_max: fn.clip(countable(x), x_min, x_max),
    "Concatenate concat": _joined(fn.concat),
    "Copy StopGradient identity stop_gradient": lambda x: x.graph.emit(ops.Forward(), x),
    "Cumsum": lambda x, axis=None: fn.cumsum(countable(fn.flatten(x) if axis is None else x), axis or 0),
    "cumsum": lambda x, axis=0, exclusive=False, reverse=False: fn.cumsum(
        x, axis, exclusive=exclusive, reverse=reverse
    ),
    "Divide TrueDivide divide truediv": true_quotient,
    "DivideNoNan divide_no_nan": _binary(partial(tf_op, "DivNoNan")),
    "Einsum": lambda *operands, subscripts: tf_op(
        "Einsum", *factors(*operands), equation=subscripts.replace(" ", ""), N=len(operands)
    ),
    "Equal equal __operators__.eq": _binary(fn.equal),
    "ExpandDims expand_dims": lambda x, axis: fn.unsqueeze(x, axis),
    "Flip reverse": lambda x, axis=None: fn.reverse(x, range(x.rank) if axis is None else axis),
    "FloorDivide floordiv floor_div": _binary(operator.floordiv),
    "GetItem": index,
    "__operators__.getitem": lambda x, slice_spec, var=None: index(x, slice_spec),
    "Greater greater": _binary(operator.gt),
    "GreaterEqual greater_equal": _binary(operator.ge),
    "Isfinite is_finite": lambda x: fn.is_finite(x),
    "Less less": _binary(operator.lt),
    "LessEqual less_equal": _binary(operator.le),
    "LogicalAnd logical_and": _binary(operator.and_, _truth),
    "LogicalNot logical_not": lambda x: ~_truth(x),
    "LogicalOr logical_or": _binary(operator.or_, _truth),
    "LogicalXor logical_xor": _binary(operator.xor, _truth),
    "Logsumexp reduce_logsumexp": _log_sum_exp,
    "Matmul matmul": _matmul,
    "Maximum maximum": _binary(fn.maximum),
    "Mean": _reduction("mean"),
    "reduce_mean": lambda x, axis=None, keepdims=False: tf_op(
        "Mean", x, x.graph.const(list(range(x.rank)) if axis is None else axis), keep_dims=bool(keepdims)
    ),
    "Minimum minimum": _binary(fn.minimum),
    "Mod": _of_tensors(operator.mod),
    "floormod": _binary(operator.mod),
    "Moveaxis": lambda x, source, destination: fn.moveaxis(x, source, destination),
    "Multiply multiply": _binary(operator.mul),
    "Negative negative": lambda x: -x,
    "Normalize": lambda x, axis, order, epsilon=None: (
        unit_length(x, axis, (epsilon or 1e-7) ** 2) if order == 2 else _unknown("order")
    ),
    "l2_normalize": lambda x, axis=None, epsilon=1e-12: unit_length(x, axis, epsilon),
    "NotEqual not_equal __operators__.ne": _binary(fn.not_equal),
    "OneHot": _one_hot,
    "one_hot": lambda x, depth, axis=-1, dtype=None: _one_hot(x, depth, axis, dtype),
    "OnesLike ones_like": lambda x, dtype=None: fn.full_like(x, 1, DTYPES[dtype] if dtype else None),
    "Pad pad": _pad,
    "Power pow": _binary(operator.pow),
    "Prod": _reduction("prod", widened),
    "reduce_prod": _reduction("prod"),
    "Ravel": lambda x: fn.flatten(x),
    "Repeat repeat": lambda x, repeats, axis=None: (
        repeated(fn.flatten(x) if axis is None else x, repeats, axis or 0)
        if type(repeats) is int
        else _unknown("repeats")
    ),
    "Reshape reshape": lambda x, shape: fn.reshape(x, _sizes(shape)),
    "image.resize": lambda x, size, method="bilinear", antialias=False, preserve_aspect_ratio=False: (
        _unknown("preserve_aspect_ratio")
        if preserve_aspect_ratio
        else resized(x, fn.elements(size) if isinstance(size, Value) else size, method, False, antialias=antialias)
    ),
    "Round round": lambda x, decimals=0: _unknown("decimals") if decimals else fn.rint(x),
    "Rsqrt rsqrt": lambda x: fn.reciprocal(fn.sqrt(x)),
    "shape": lambda x, out_type="int32": _cast(fn.shape_of(x), out_type),
    "Sign sign": lambda x: fn.sign(x),
    "Split": _split,
    "split": _split_by_sizes,
    "Square square": lambda x: countable(x) * countable(x),
    "squared_difference": _binary(lambda x, y: (x - y) ** 2),
    "Squeeze squeeze": _squeeze,
    "Stack stack": _joined(fn.stack),
    "Std reduce_std": lambda x, axis=None, keepdims=False: fn.sqrt(_variance(x, axis, keepdims)),
    "Subtract subtract": _binary(operator.sub),
    "Sum": _reduction("sum", widened),
    "reduce_sum": _reduction("sum"),
    "add_n": lambda parts: reduce(operator.add, together(*parts)),
    "bias_add": lambda x, bias, data_format="NHWC": (
        _unknown("data_format") if data_format[1] == "C" else x + together(x, bias)[1]
    ),
    "Swapaxes": _swap_axes,
    "Take": _take,
    "gather": lambda x, indices, axis=0, batch_dims=0: (
        _unknown("batch_dims") if batch_dims else _take(x, indices, axis)
    ),
    "Tile tile": lambda x, repeats: (
        fn.tile(x, repeats)
        if isinstance(repeats, Value) or len(list(leaves(repeats))) == x.rank
        else _unknown("repeats")
    ),
    "Transpose transpose": lambda x, axes=None, conjugate=False: fn.transpose(
        x, range(x.rank)[::-1] if axes is None else fn.normal_axes(x, axes)
    ),
    "Unstack unstack": lambda x, num=None, axis=0: fn.unstack(x, num or x.shape[axis], axis),
    "Var reduce_variance": _variance,
    "Where where": _where,
    "ZerosLike zeros_like": lambda x, dtype=None: fn.full_like(x, 0, DTYPES[dtype] if dtype else None),
    "depth_to_space": lambda x, block_size, data_format="NHWC": tf_op(
        "DepthToSpace", x, block_size=block_size, data_format=data_format
    ),
    "space_to_depth": lambda x, block_size, data_format="NHWC": tf_op(
        "SpaceToDepth", x, block_size=block_size, data_format=data_format
    ),
}
_OF_FLOATS: dict[str, Function] = {
    **{f"Arc{x[1:]} {x}": _unary(getattr(ops, x.capitalize())) for x in "acos acosh asin asinh atan atanh".split()},
    **{
        f"{x.capitalize()} {x}": _unary(getattr(ops, x.capitalize()))
        for x in "ceil cos cosh erf erfc exp expm1 floor log log1p reciprocal sin sinh sqrt tan".split()
    },
    **{f"{x.title().replace('_', '')} {x}": function for x, function in ACTIVATIONS.items()},
    "Isinf is_inf": _unary(ops.IsInf),
    "Isnan is_nan": _unary(ops.IsNan),
}
_FUNCTIONS |= _OF_FLOATS
_FUNCTIONS["leaky_relu"] = lambda x, alpha=0.2: relu(x if x.dtype.is_float else fn.cast(x, DType.F32), alpha)
_MAKE_FLOATS = {
    *"Arctan2 Divide DivideNoNan Isfinite Logsumexp Mean Normalize Rsqrt Std TrueDivide Var".split(),
    *(names.split()[0] for names in _OF_FLOATS if names.split()[1] not in KEEP_INTEGERS),
}

OPERATIONS = {name: function for names, function in _FUNCTIONS.items() for name in names.split()}
"""Keras 3's start with a capital, and TensorFlow's do not."""


def _unknown(argument: str) -> Value:
    raise NeedsFrameworkError(f"tfport does not know this function with that value of {argument}")


def _apply(function: Function, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    """An argument that is None has its default."""
    own = getattr(function, "__code__", None) and function.__code__.co_varnames
    renamed = {key if key in (own or ()) else _SYNONYMS.get(key, key): value for key, value in kwargs.items()}
    return call_with(function, *args, **{key: x for key, x in renamed.items() if x is not None and key != "name"})


def lower_operation(call: Call, *args: Any, **kwargs: Any) -> Any:
    """Its configuration has the arguments that are no tensors."""
    kind, operands = call.layer.kind, [*args, *kwargs.values()]
    if kind in ("Softmax", "LogSoftmax") and call.config.get("axis", -1) is None:
        return _unknown("axis")
    check_sparsemax(call, kind)
    if kind in _MAKE_FLOATS and not any(map(_is_float, operands)):
        operands = [floats_of_keras_3(call, x) if isinstance(x, Value) else x for x in operands]
    function = _exact_floor_quotient if kind == "FloorDivide" and not call.is_before(3, 16) else OPERATIONS[kind]
    keywords = dict(zip(kwargs, operands[len(args) :], strict=True))
    return _apply(function, operands[: len(args)], {**call.config, **keywords})


def _is_float(operand: Any) -> bool:
    return operand.dtype.is_float if isinstance(operand, Value) else isinstance(operand, float)


@layer("TFOpLambda SlicingOpLambda", "function", limits="the functions at the end of docs/ops.md")
def tensorflow_function(call: Call, *args: Any, **kwargs: Any) -> Any:
    """A few functions have another meaning, or other parameters, in TensorFlow 1."""
    path = call.config["function"]
    name = path.removeprefix("compat.v1.")
    name = name.partition(".")[2] if name.startswith(("math.", "nn.", "linalg.")) else name
    is_old = path.startswith("compat.v1.") and name in ("where", "image.resize", "softmax", "log_softmax")
    if name not in OPERATIONS or name[0].isupper() or is_old:
        raise NeedsFrameworkError(f"tfport's table lacks the function tf.{path}")
    return _apply(OPERATIONS[name], args, kwargs)
