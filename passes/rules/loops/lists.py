"""Replaces lists, which ONNX Runtime copies at every write, by tensors."""

from __future__ import annotations

from typing import NamedTuple

from tfport.ir import DType, Graph, Node, Shape, Value, dims, fn, ops
from tfport.ir.shape import VARIES
from tfport.passes.analysis.loop_parts import Carried, LoopParts, Scanned, without_casts
from tfport.passes.analysis.match import integers, producer, uniform
from tfport.passes.rule import Replacement, Stage, rule
from tfport.passes.rules.loops.counters import Linear, linear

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


def _padded(x: Value, length: Value) -> Value:
    """With rows of zeros at the end, if it has fewer than `length`."""
    if dims.is_nonnegative(x.shape[0] - length.as_dims()[0]):
        return x
    missing = fn.maximum(length - fn.dim(x, 0), 0)
    return fn.concat([x, fn.full(x.graph, [missing, *fn.sizes(x)[1:]], 0, x.dtype)])


class Filling(NamedTuple):
    """A new list that gets `earlier` items before a loop and one more in each trip, and is then only read."""

    value: Carried
    new: Node  # the ListNew
    earlier: list[Node]  # the ListSets before the loop
    write: Node

    @property
    def length(self) -> Value:
        return self.new.inputs[0]

    @property
    def item(self) -> Value:
        return self.write.inputs[2]


def _as_filling(value: Carried) -> Filling | None:
    write = producer(value.next, ops.ListSet, only_use=True)
    if write is None or write.inputs[0] is not value.current or not write.inputs[2].shape.is_ranked:
        return None
    if not all(user is write or isinstance(user.op, ops.ListLength) for user in value.current.users):
        return None
    source, earlier = value.first.producer, []
    while isinstance(source.op, ops.ListSet):
        earlier.append(source)
        source = source.inputs[0].producer
    if not isinstance(source.op, ops.ListNew) or not all(isinstance(user.op, _READERS) for user in value.last.users):
        return None
    return Filling(value, source, earlier[::-1], write)


def _direction(loop: LoopParts, filling: Filling) -> int | None:
    """1 if the slots are written in order from the first, -1 if from the last."""
    length, count = filling.length.as_dims()[0], len(filling.earlier)
    writes = [*filling.earlier, filling.write]
    if len(filling.value.current.uses) > 1 and length != 0:
        return None  # the body asks for a length that is not the number of items
    for step, origin in ((1, 0), (-1, length - 1)):
        expected = [*(Linear(0, origin + step * i) for i in range(count)), Linear(step, origin + step * count)]
        if all(
            linear(loop, write.inputs[1]) == line or (step == 1 and length == 0 and _appends(write))
            for write, line in zip(writes, expected, strict=True)
        ):
            return step
    return None


def _appends(write: Node) -> bool:
    measured = producer(without_casts(write.inputs[1]), ops.ListLength)
    return measured is not None and measured.inputs[0] is write.inputs[0]


def _unwritten_shape(g: Graph, filling: Filling) -> Value | None:
    """The shape of an unwritten slot, with -1 for an unknown size; None if it is not there before the loop."""
    if filling.earlier:
        return fn.shape_of(filling.earlier[0].inputs[2])
    declared, rank = filling.new.inputs[1], filling.item.rank
    readers = [user for user in filling.value.last.users if not isinstance(user.op, ops.ListLength)]
    shape = g.const([-1] * rank, DType.I64)
    for hint in [declared, *(user.inputs[-1] for user in readers)]:
        if hint.shape == Shape([rank]) and (hint.is_const or hint is declared):
            shape = fn.maximum(shape, g.const(hint.const) if hint.is_const else hint)
        elif hint.shape != Shape([]):
            return None
    return shape


@rule(ops.Loop, knob="ScanLists")
def scan_lists(g: Graph, node: Node) -> Replacement:
    """All of a loop's lists at once, since each new loop is a copy of the body."""
    loop = LoopParts(node)
    slots: list[tuple[Filling, Value]] = []
    scans: list[tuple[Filling, Value, int]] = []
    for filling in filter(None, map(_as_filling, loop.carried)):
        if (shape := _unwritten_shape(g, filling)) is None:
            continue
        has_one_slot = uniform(filling.length) == 1 and uniform(filling.write.inputs[1]) == 0
        if has_one_slot and not filling.earlier and len(filling.value.current.uses) == 1:
            slots.append((filling, shape))
        elif _has_one_shape(filling) and (step := _direction(loop, filling)):
            scans.append((filling, shape, step))
    if not slots and not scans:
        return None
    for filling, _, _ in scans:
        _count_items_by_trip(g, loop, filling)
    loop = LoopParts(node)
    lists = {found[0].value.last for group in (slots, scans) for found in group}
    loop.carried = [value for value in loop.carried if value.last not in lists]
    twins = {value.next: value.last for value in loop.carried}
    holders = [_carry_item(g, loop, filling, shape, twins.get(filling.item)) for filling, shape in slots]
    loop.scanned += [Scanned(filling.item, filling.value.last) for filling, _, _ in scans]
    results = loop.emit(g)
    for (filling, _), holder in zip(slots, holders, strict=True):
        results[filling.value.last] = _list_of_one(g, filling, results[holder])
    for filling, shape, step in scans:
        stacked = _with_element_shape(g, loop, filling, results[filling.value.last], shape)
        results[filling.value.last] = _list_of_rows(g, filling, stacked, step)
    return loop.results_from(results)


@rule(ops.Loop, knob="ScanLists", stage=Stage.LOWER)
def concatenate_as_it_goes(g: Graph, node: Node) -> Replacement:
    """A list that grows by items of various lengths, which are then joined, is the tensor of those so far."""
    loop = LoopParts(node)
    growing = [x for x in map(_as_filling, loop.carried) if x and _is_only_joined(x) and _direction(loop, x) == 1]
    lists = {filling.value.last for filling in growing}
    loop.carried = [value for value in loop.carried if value.last not in lists]
    for filling in growing:
        item = filling.item
        with g.inside(loop.body):
            so_far = g.parameter(item.type.with_shape([None, *item.shape[1:]]))
            joined = fn.concat([so_far, item])
        no_rows = fn.full(g, [0, *(Shape(item.shape[1:]).static or ())], 0, item.dtype)
        loop.carried.append(Carried(no_rows, so_far, joined, filling.value.last))
    if not growing:
        return None
    replaced = loop.emit(g)
    return loop.results_from(
        replaced | {x: g.emit(ops.ListFromTensor(), fn.unsqueeze(replaced[x], 0)) for x in replaced if x in lists}
    )


def _is_only_joined(filling: Filling) -> bool:
    item, value = filling.item, filling.value
    starts_empty = uniform(filling.length) == 0 and not filling.earlier and len(value.current.uses) == 1
    has_rows = item.rank > 0 and Shape(item.shape[1:]).static is not None
    return starts_empty and has_rows and all(isinstance(user.op, ops.ListConcat) for user in value.last.users)


def _has_one_shape(filling: Filling) -> bool:
    """Stacking fails unless the elements agree."""
    value = filling.value
    if not all(write.inputs[2].shape.admits(filling.item.shape) for write in filling.earlier):
        return False
    shape, readers = value.last.shape, value.last.users
    is_stacked = any(
        isinstance(user.op, ops.ListStack) and user.parent is value.last.producer.parent for user in readers
    )
    return is_stacked or (shape.is_ranked and VARIES not in shape.dims)


def _carry_item(g: Graph, loop: LoopParts, filling: Filling, shape: Value, twin: Value | None) -> Value:
    """A list of one slot is its element. Returns the `last` that holds it; `twin` is one that gets the same item."""
    if twin is not None and (loop.always_runs or -1 in (integers(shape) or ())):
        return twin  # TensorFlow cannot read an unwritten slot of unknown shape
    item, last = filling.item, filling.value.last
    known_sizes = [size if isinstance(size, int) else 0 for size in item.shape]
    first = fn.full(g, fn.maximum(abs(shape), known_sizes), 0, item.dtype)
    with g.inside(loop.body):
        loop.carried.append(Carried(first, g.parameter(first.type.join(item.type)), item, last))
    return last


def _list_of_one(g: Graph, filling: Filling, element: Value) -> Value:
    element.type = element.type.with_shape(_element_shape(filling.value, element.shape))
    return g.emit(ops.ListFromTensor(), fn.unsqueeze(element, 0))


def _count_items_by_trip(g: Graph, loop: LoopParts, filling: Filling) -> None:
    for user in filling.value.current.users:
        if user is not filling.write:
            with g.before(user):
                user.output.replace_uses(loop.trip + len(filling.earlier))


def _with_element_shape(g: Graph, loop: LoopParts, filling: Filling, stacked: Value, shape: Value) -> Value:
    if not loop.always_runs and filling.item.shape.static is None and -1 not in (integers(shape) or ()):
        sizes = fn.maximum(fn.shape_of(stacked), fn.vector(g, [0, shape]))  # without trips, they are 0
        stacked = fn.reshape(stacked, sizes)
    element_shape = _element_shape(filling.value, Shape(stacked.shape[1:]))
    stacked.type = stacked.type.with_shape([stacked.shape[0], *element_shape])
    return stacked


def _list_of_rows(g: Graph, filling: Filling, stacked: Value, step: int) -> Value:
    earlier = [fn.unsqueeze(write.inputs[2], 0) for write in filling.earlier]
    whole = _padded(fn.concat([*earlier, stacked]), filling.length)
    return g.emit(ops.ListFromTensor(), whole if step == 1 else fn.reverse(whole, 0))


def _element_shape(value: Carried, inferred: Shape) -> Shape:
    """Sizes that the list's type has, and that the loop loses only because it may have no trips."""
    if not (value.last.shape.is_ranked and inferred.is_ranked):
        return inferred
    sizes = zip(value.last.shape, inferred, strict=True)
    return Shape(size if known == VARIES or isinstance(size, int) else known for known, size in sizes)
