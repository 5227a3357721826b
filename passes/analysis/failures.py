"""Whether a node may fail at run time, which decides whether a rule may run it more often than the model does."""

from __future__ import annotations

from tfport.ir import DType, Node, Shape, dims, ops
from tfport.passes.analysis.match import fits_into, integers, uniform

_TOTAL = (ops.ConstGen, ops.Forward, ops.ShapeOf, ops.Unsqueeze, ops.Permutation, ops.Slice, ops.Softmax, ops.CumSum)
_PARTIAL_ON_INTEGERS = (ops.Div, ops.FloorDiv, ops.FloorMod, ops.TruncateMod, ops.Pow)


def _surely_fits(small: Shape, large: Shape) -> bool:
    """`fits_into` takes for granted that the two broadcast, and so that an unknown size beside a 3 is 1 or 3."""
    sizes = zip(small.dims[::-1], large.dims[::-1], strict=False)
    return fits_into(small, large) and all(isinstance(a, int) or not isinstance(b, int) for a, b in sizes)


def _broadcast_surely(*shapes: Shape) -> bool:
    return any(all(_surely_fits(shape, widest) for shape in shapes) for widest in shapes)


def rejects_some_elements(node: Node) -> bool:
    """Whether the elementwise op rejects some elements: a divisor of 0, a negative power, text that is no number."""
    if isinstance(node.op, _PARTIAL_ON_INTEGERS):
        return node.output.dtype.is_integer and not (uniform(node.inputs[1]) or 0) > 0
    return node.inputs[0].dtype is DType.STRING and not isinstance(node.op, ops.Equal)


def cannot_fail(node: Node) -> bool:
    """Whether the node runs for all operands of their types, so that it may run where it did not have to."""
    op, shapes = node.op, [value.shape for value in node.inputs]
    if op.is_pinned or not all(shape.is_ranked for shape in shapes):
        return False
    match op:
        case ops.Elementwise():
            return _broadcast_surely(*shapes) and not rejects_some_elements(node)
        case ops.MatMul():
            return shapes[0][-1] == shapes[1][-2] and _broadcast_surely(*(Shape(shape[:-2]) for shape in shapes))
        case ops.Concat():
            return len({shape.with_dim(op.axis, 0) for shape in shapes}) == 1
        case ops.Split():
            return isinstance(shapes[0][op.axis], int) and node.inputs[1].is_const
        case ops.Squeeze():
            return all(shapes[0][axis] == 1 for axis in op.axes)
        case ops.Reduce():
            return op.kind == "sum" or all(dims.is_nonnegative(shapes[0][axis] - 1) for axis in op.axes)
        case ops.Gather():
            size, indices = shapes[0][op.axis], integers(node.inputs[1])
            return isinstance(size, int) and indices is not None and all(-size <= index < size for index in indices)
        case ops.Broadcast() | ops.Reshape() if shapes[1].static is not None:
            target = Shape(node.inputs[1].as_dims())
            fits = target.size == shapes[0].size if isinstance(op, ops.Reshape) else _surely_fits(shapes[0], target)
            return fits and all(map(dims.is_nonnegative, target))
    return isinstance(op, _TOTAL)
