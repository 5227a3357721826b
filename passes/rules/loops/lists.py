"""Replaces lists, which ONNX Runtime copies at every write, by tensors."""

from __future__ import annotations

from tfport.ir import DType, Graph, Node, Shape, Value, dims, fn, ops
from tfport.ir.shape import VARIES
from tfport.passes.loops import Carried, LoopParts, Scanned, without_casts
from tfport.passes.match import integers, producer, uniform
from tfport.passes.rule import Replacement, Skip, rule

_READERS = (ops.ListGet, ops.ListStack, ops.ListConcat, ops.ListLength)


@rule(*_READERS, knob="ScanLists")
def read_tensor(g: Graph, node: Node) -> Replacement:
    if (source := producer(node.inputs[0], ops.ListFromTensor)) is None:
        return None
    x = source.inputs[0]
    match node.op:
        case ops.ListGet():
            return fn.gather(x, node.inputs[1])
        case ops.ListLength():
            return g.as_value(fn.dim(x, 0), DType.I64)
        case ops.ListConcat() if x.shape.is_ranked and x.rank > 1:
            count, rows, *rest = fn.sizes(x)
            return fn.reshape(x, [count * rows, *rest])
        case ops.ListStack():
            return x
    return None


@rule(ops.ListLength, knob="ScanLists")
def length_of_new_list(g: Graph, node: Node) -> Replacement:
    source = producer(node.inputs[0], ops.ListNew)
    return source.inputs[0] if source else None


@rule(ops.ListResize, knob="ScanLists")
def resize_tensor(g: Graph, node: Node) -> Replacement:
    items, length = node.inputs
    if (source := producer(items, ops.ListFromTensor)) is None or not (x := source.inputs[0]).shape.is_ranked:
        return None
    return g.emit(ops.ListFromTensor(), _padded(fn.slice_axis(x, 0, 0, length), length))


def _zeros(g: Graph, shape: fn.Sizes, dtype: DType) -> Value:
    return fn.full(g, shape, b"" if dtype is DType.STRING else 0, dtype)


def _padded(x: Value, length: Value) -> Value:
    """With rows of zeros at the end, if it has fewer than `length`."""
    if dims.is_nonnegative(x.shape[0] - length.as_dims()[0]):
        return x
    missing = fn.maximum(length - fn.dim(x, 0), 0)
    return fn.concat([x, _zeros(x.graph, [missing, *fn.sizes(x)[1:]], x.dtype)])


def _only_write(value: Carried) -> Node | None:
    """The ListSet, if a new list is written once a trip, and otherwise only read after the loop."""
    write = producer(value.next, ops.ListSet, only_use=True)
    if write is None or write.inputs[0] is not value.current or not value.first.made_by(ops.ListNew):
        return None
    if not all(user is write or isinstance(user.op, ops.ListLength) for user in value.current.users):
        return None
    return write if all(isinstance(user.op, _READERS) for user in value.last.users) else None


def _hints(value: Carried) -> list[Value]:
    """The declared shapes of the elements that have a rank."""
    nodes = [value.first.producer, *(user for user in value.last.users if not isinstance(user.op, ops.ListLength))]
    return [node.inputs[-1] for node in nodes if node.inputs[-1].shape != Shape([])]


def _zeros_shape(g: Graph, value: Carried, rank: int) -> Value | None:
    """The shape of an unwritten slot, with -1 for an unknown size; None if it is not there before the loop."""
    shape = g.const([-1] * rank, DType.I64)
    for hint in _hints(value):
        if hint.shape != Shape([rank]) or not (hint.is_const or hint is value.first.producer.inputs[1]):
            return None
        shape = fn.maximum(shape, g.const(hint.const) if hint.is_const else hint)
    return shape


@rule(ops.Loop, knob="ScanLists")
def scan_lists(g: Graph, node: Node) -> Replacement:
    loop = LoopParts(node)
    for value in loop.carried:
        if (write := _only_write(value)) is None or not (item := write.inputs[2]).shape.is_ranked:
            continue
        if (shape := _zeros_shape(g, value, item.rank)) is None:
            continue
        slots, position = uniform(value.first.producer.inputs[0]), write.inputs[1]
        if slots == 1 and uniform(position) == 0 and len(value.current.uses) == 1:
            return _carry_item(g, loop, value, item, shape)
        measured = producer(without_casts(position), ops.ListLength)
        appends = slots == 0 and measured is not None and measured.inputs[0] is value.current
        is_measured = len(value.current.uses) > 1
        if (appends or loop.is_trip(position)) and (slots == 0 or not is_measured) and _has_one_shape(value):
            return _scan_item(g, loop, value, write, shape)
    if any(value.first.type.is_list for value in loop.carried):
        return Skip("keeps a list, because it is not new, written once a trip in order, and then only read", tell=True)
    return None


def _has_one_shape(value: Carried) -> bool:
    """Stacking fails unless the elements agree."""
    shape, readers = value.last.shape, value.last.users
    is_stacked = any(
        isinstance(user.op, ops.ListStack) and user.parent is value.last.producer.parent for user in readers
    )
    return is_stacked or (shape.is_ranked and VARIES not in shape.dims)


def _carry_item(g: Graph, loop: LoopParts, value: Carried, item: Value, shape: Value) -> Replacement:
    """A list of one slot is its element."""
    twin = next((other for other in loop.carried if other.next is item), None)
    loop.carried.remove(value)
    if twin is not None and (loop.always_runs or -1 in (integers(shape) or ())):
        result = twin.last  # TensorFlow cannot read an unwritten slot of unknown shape
    else:
        first = _zeros(
            g, fn.maximum(abs(shape), [size if isinstance(size, int) else 0 for size in item.shape]), item.dtype
        )
        with g.inside(loop.body):
            loop.carried.append(Carried(first, g.parameter(first.type.join(item.type)), item, result := value.last))
    results = loop.emit(g)
    element = results[result]
    element.type = element.type.with_shape(_element_shape(value, element.shape))
    return loop.results_from(results | {value.last: g.emit(ops.ListFromTensor(), fn.unsqueeze(element, 0))})


def _scan_item(g: Graph, loop: LoopParts, value: Carried, write: Node, shape: Value) -> Replacement:
    length = value.first.producer.inputs[0]
    for user in value.current.users:
        if user is not write:
            user.output.replace_uses(loop.trip)
    loop = LoopParts(loop.node)
    loop.carried.remove(value)
    loop.scanned.append(Scanned(item := write.inputs[2], value.last))
    results = loop.emit(g)
    stacked = results[value.last]
    if not loop.always_runs and item.shape.static is None and -1 not in (integers(shape) or ()):
        sizes = fn.maximum(fn.shape_of(stacked), fn.vector(g, [0, shape]))  # without trips, they are 0
        stacked = fn.reshape(stacked, sizes)
    stacked.type = stacked.type.with_shape([stacked.shape[0], *_element_shape(value, Shape(stacked.shape[1:]))])
    return loop.results_from(results | {value.last: g.emit(ops.ListFromTensor(), _padded(stacked, length))})


def _element_shape(value: Carried, inferred: Shape) -> Shape:
    """Sizes that the list's type has, and that the loop loses only because it may have no trips."""
    if not value.last.shape.is_ranked:
        return inferred
    sizes = zip(value.last.shape, inferred, strict=True)
    return Shape(size if known == VARIES or isinstance(size, int) else known for known, size in sizes)
