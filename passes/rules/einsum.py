"""Einsum and Tensordot as plain matrix products, whose weights a runtime packs once."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import reduce
from operator import mul
from typing import NamedTuple

from tfport.ir import Graph, Node, Value, dims, fn, ops
from tfport.passes.analysis.cheap_reshape import reshaped
from tfport.passes.analysis.match import either_order, likely_size, producer, same_shape, without_bias
from tfport.passes.rule import Replacement, Stage, rule

_MAX_SIZE_STEPS = 6  # from a ShapeOf to the target of a Reshape
_MAX_MASKING_STEPS, _MASKING = 4, (ops.Einsum, ops.Add, ops.Mul, ops.Div, ops.Select)


class _Operand(NamedTuple):
    value: Value
    labels: str

    def size(self, label: str) -> fn.Size:
        return fn.dim(self.value, self.labels.index(label))


class _Plan(NamedTuple):
    """result[batch, rows, columns] = sum over inner of a[batch, rows, inner] * b[batch, inner, columns]"""

    a: _Operand
    b: _Operand
    batch: str
    rows: str
    inner: str
    columns: str


def _only(labels: str, wanted: set[str]) -> str:
    return "".join(label for label in labels if label in wanted)


def _plans(first: _Operand, second: _Operand, result: str) -> Iterator[_Plan]:
    """Each group of labels takes its order from one of the tensors that have it."""
    for a, b in ((first, second), (second, first)):
        left, right, kept = set(a.labels), set(b.labels), set(result)
        for outer in (result, a.labels + _only(b.labels, right - left)):
            for inner in (a.labels, b.labels):
                batch, rows, columns = (
                    _only(outer, group) for group in (left & right & kept, left - right, right - left)
                )
                yield _Plan(a, b, batch, rows, _only(inner, left - kept), columns)


def _cost(plan: _Plan, result: _Operand) -> tuple[bool, int]:
    """Whether weights miss the side on which they are packed, and the elements that are transposed."""
    a, b, batch, rows, inner, columns = plan
    orders = (a, batch + rows + inner), (b, batch + inner + columns), (result, batch + rows + columns)
    moved = [x.value.shape for x, order in orders if x.labels != order and not x.value.is_const]
    elements = sum(map(likely_size, moved))
    return a.value.is_const and not batch and elements > 0, elements


def _arranged(x: _Operand, order: str) -> Value:
    return x.value if order == x.labels else fn.transpose(x.value, map(x.labels.index, order))


def _grouped(x: _Operand, groups: Sequence[str]) -> Value:
    """`x` with one axis for each group of labels."""
    value = _arranged(x, "".join(groups))
    sizes = [dims.product(x.value.shape[x.labels.index(label)] for label in group) for group in groups]
    if (result := reshaped(value, sizes)) is not None:
        return result
    return fn.reshape(value, [reduce(mul, map(x.size, group)) if group else 1 for group in groups])


def _multiply(plan: _Plan, result: _Operand) -> Value:
    a, b, batch, rows, inner, columns = plan
    row_groups = [rows] if batch or not rows else list(rows)  # against one matrix, rows may keep all their axes
    matrices = fn.matmul(_grouped(a, [*batch, *row_groups, inner]), _grouped(b, [*batch, inner, columns]))
    order = batch + rows + columns
    owners = [_Operand(matrices, batch)] * len(batch) + [a] * len(rows) + [b] * len(columns)
    pairs = list(zip(owners, order, strict=True))
    if (value := reshaped(matrices, [x.value.shape[x.labels.index(label)] for x, label in pairs])) is None:
        value = fn.reshape(matrices, [x.size(label) for x, label in pairs])
    return _arranged(_Operand(value, order), result.labels)


def _attends(node: Node) -> bool:
    """Whether the product gives scores to a softmax or takes its weights, with at most masks and scales between."""
    before = after = node
    for _ in range(_MAX_MASKING_STEPS):
        after = after.output.users[0] if isinstance(after.op, _MASKING) and after.output.uses else after
        if isinstance(before.op, _MASKING):
            before = before.inputs[isinstance(before.op, ops.Select)].producer
    return isinstance(before.op, ops.Softmax) or isinstance(after.op, ops.Softmax)


def _multiply_by_groups(plan: _Plan, result: _Operand) -> Value:
    """For grouped heads: the rows keep both their axes, so that attention is recognised."""
    a, b, batch, rows, inner, columns = plan
    product = fn.matmul(_arranged(a, batch + rows + inner), fn.unsqueeze(_arranged(b, batch + inner + columns), 2))
    return _arranged(_Operand(product, batch + rows + columns), result.labels)


def _summed(x: _Operand, needed: str) -> _Operand:
    axes = [axis for axis, label in enumerate(x.labels) if label not in needed]
    return _Operand(fn.reduce("sum", x.value, axes), _only(x.labels, set(needed))) if axes else x


def _spread(x: _Operand, labels: str) -> Value:
    """`x` with its axes where they are in `labels`, and axes of size 1 elsewhere."""
    missing = [axis for axis, label in enumerate(labels) if label not in x.labels]
    return fn.unsqueeze(_arranged(x, _only(labels, set(x.labels))), missing)


@rule(ops.Einsum, knob="EinsumToMatMul", stage=Stage.FUSE)
def einsum_as_matmul(g: Graph, node: Node[ops.Einsum]) -> Replacement:
    operands = list(map(_Operand, node.inputs, node.op.operand_labels))
    result = _Operand(node.output, node.op.result_labels)
    if len(operands) > 2 or any(len(set(x.labels)) < len(x.labels) for x in (*operands, result)):
        return None
    if len(operands) == 1:
        return _arranged(_summed(operands[0], result.labels), result.labels)
    a = _summed(operands[0], operands[1].labels + result.labels)
    b = _summed(operands[1], operands[0].labels + result.labels)
    inner = [label for label in a.labels if label not in result.labels]
    if not inner:
        return _spread(a, result.labels) * _spread(b, result.labels)
    if any((a.value.shape[a.labels.index(k)] == 1) != (b.value.shape[b.labels.index(k)] == 1) for k in inner):
        return None
    plan = min(_plans(a, b, result.labels), key=lambda plan: _cost(plan, result))
    if len(plan.batch) == len(plan.rows) == 2 and len(plan.inner) == len(plan.columns) == 1 and _attends(node):
        return _multiply_by_groups(plan, result)
    return _multiply(plan, result)


@rule(ops.Transpose, knob="EinsumToMatMul", stage=Stage.FUSE)
def swap_factors(g: Graph, node: Node[ops.Transpose]) -> Replacement:
    """(a @ b).T = b.T @ a.T, which saves a transpose where both factors come from one."""
    matmul, rank = producer(node.inputs[0], ops.MatMul, only_use=True), len(node.op.perm)
    if matmul is None or node.op.perm != (*range(rank - 2), rank - 1, rank - 2):
        return None
    if not all(producer(x, ops.Transpose, only_use=True) and x.rank == rank for x in matmul.inputs):
        return None
    return fn.matmul(*(g.emit(node.op, x) for x in reversed(matmul.inputs)))


def _views(x: Value, sizes: Sequence[Value]) -> Iterator[Value]:
    """`x`, and the reshapes of it that `sizes` are read from. Merging reshapes hides these from their other users."""
    yield x
    for _ in range(_MAX_SIZE_STEPS):
        nodes = dict.fromkeys(value.producer for value in sizes)
        for node in nodes:
            view = producer(node.inputs[0], ops.Reshape) if isinstance(node.op, ops.ShapeOf) else None
            if view is not None and view.inputs[0] is x:
                yield view.output
        sizes = [value for node in nodes if not isinstance(node.op, ops.ShapeOf) for value in node.inputs]


@rule(ops.Reshape, ops.Unsqueeze, knob="EinsumToMatMul", stage=Stage.FUSE)
def multiply_without_flattening(g: Graph, node: Node) -> Replacement:
    """Tensordot flattens rows, multiplies and restores them. MatMul takes the rows as they are."""
    product, *bias = without_bias(node.inputs[0]) or node.inputs[:1]
    matmul, shape = producer(product, ops.MatMul, only_use=True), node.output.shape
    if matmul is None or not shape.is_ranked or not shape.rank > 2:
        return None
    flat, weights = matmul.inputs
    if (flatten := producer(flat, ops.Reshape, ops.Squeeze)) is None or not matmul.output.shape.is_ranked:
        return None
    if matmul.output.rank != 2:
        return None
    for x in _views(flatten.inputs[0], node.inputs[1:]):
        for rank in range(shape.rank, 2, -1) if x.shape.is_ranked else ():  # the last axes may split the columns
            rows, columns = shape[: rank - 1], dims.product(shape[rank - 1 :])
            if columns == weights.shape[1] and x.shape[: rank - 1] == rows and dims.product(rows) == flat.shape[0]:
                if (unflattened := reshaped(x, [*rows, flat.shape[1]])) is None:
                    return None
                return reshaped(sum(map(fn.flatten, bias), fn.matmul(unflattened, weights)), shape.dims)
    return None


@rule(ops.Add, knob="EinsumToMatMul", stage=Stage.FUSE)
def add_bias_before_reshape(g: Graph, node: Node) -> Replacement:
    """A bias for each head is one for each column, which the product can take along."""
    for value, bias in either_order(node):
        reshape = producer(value, ops.Reshape, only_use=True) if bias.is_const else None
        if reshape is None or not producer(x := reshape.inputs[0], ops.MatMul, only_use=True):
            continue
        sizes = bias.shape.dims[next((axis for axis, size in enumerate(bias.shape) if size != 1), 0) :]
        if not (sizes and x.shape.is_ranked and same_shape(value, node.output)):
            continue
        if value.shape[-len(sizes) :] == sizes and bias.shape.size == x.shape[-1]:
            return g.emit(reshape.op, x + fn.flatten(bias), reshape.inputs[1])
    return None
