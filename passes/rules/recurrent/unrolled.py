"""Rolls up cells that a graph repeats for each step, as `static_rnn` does, and makes recurrent operators of them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager

from tfport.ir import Graph, Node, Region, Value, fn, ops
from tfport.ir.node import has_op
from tfport.passes.analysis.loop_parts import LoopParts, MismatchError
from tfport.passes.analysis.match import same_shape
from tfport.passes.analysis.repeats import MIN_STEPS, Pattern, Step
from tfport.passes.engine import erase_if_dead
from tfport.passes.rules.loops.sequences import Sequences
from tfport.passes.rules.recurrent.forms import width_of
from tfport.passes.rules.recurrent.fusion import Layers
from tfport.passes.rules.recurrent.recognition import Recurrence
from tfport.passes.rules.recurrent.twins import TwinReader, Twins


def roll_recurrences(graph: Graph, products: Sequence[Sequence[Node]], explain: Callable[[str], None] | None) -> None:
    """For `repeated_products`. Steps that no operator can replace stay as they are."""
    places: dict[Node, int] = {}
    changed: dict[Region, None] = {}
    for group in products:
        anchors = [node for node in group if node.parent is not None]
        if len(anchors) < MIN_STEPS or (region := anchors[0].parent) is None:
            continue
        places = places or {node: place for place, node in enumerate(graph.walk())}
        if (pattern := Pattern.around(anchors, places)) is None:
            continue
        for steps in pattern.chains(anchors):
            try:
                _replace_steps(graph, region, pattern, steps)
                changed[region], places = None, {}
            except MismatchError as error:
                if explain is not None:
                    explain(f"{steps[0][pattern.anchor.output].producer}: its steps stay unrolled, because {error}")
    for node in (node for region in changed for node in region):
        if has_op(node, ops.Concat):
            _join_at_once(graph, node)


@contextmanager
def _on_trial(g: Graph, place: Node) -> Iterator[None]:
    """Write before `place`, and erase what has found no use in the end."""
    emitted: list[Node] = []
    g.on_insert = emitted.append
    try:
        with g.before(place):
            yield
    finally:
        g.on_insert = None
        erase_if_dead(emitted)


def _replace_steps(g: Graph, region: Region, pattern: Pattern, steps: Sequence[Step]) -> None:
    def twins(value: Value) -> Twins:
        return tuple(step[value] for step in steps)

    inner = [value for node in pattern.nodes for value in node.outputs]
    nodes = dict.fromkeys(twin.producer for value in inner for twin in twins(value))
    if any(value.producer.parent is None for step in steps for value in step.values()):
        raise MismatchError("they share nodes with other steps")
    firsts = [steps[0][old] for old in pattern.carried]
    inputs = {leaf: twins(leaf) for leaf in pattern.leaves if leaf not in pattern.carried}
    place, readers = _place_after(region, nodes, [*firsts, *(x for values in inputs.values() for x in values)])
    read = {x for value in inner for x in twins(value) if any(user not in nodes for user in x.users)}
    lasts = [steps[-1][new] for new in pattern.carried.values()]
    scanned = [value for value in inner if any(x in read and x not in lasts for x in twins(value))]
    reader = TwinReader(place)

    def body(trip: Value, *states: Value) -> list[Value]:
        mapping = dict(zip(pattern.carried, states, strict=True))
        mapping.update(zip(inputs, map(reader.at(trip), inputs.values()), strict=True))
        g.copy_nodes(pattern.nodes, mapping)
        return [mapping[value] for value in (*pattern.carried.values(), *scanned)]

    with _on_trial(g, place), g.named(steps[0][pattern.anchor.output].producer.origin):
        loop = fn.repeat(g, len(steps), body, list(map(_as_rows, firsts, pattern.carried)))[0].producer
        for last, result in zip(lasts, loop.outputs, strict=False):
            if last in read:
                fn.shape_of(result)  # only results in use are computed
        results = Layers(g, Recurrence(LoopParts(loop))).results()
        replaced = dict(zip(lasts, results, strict=False))
        for value, sequence in zip(scanned, results[len(lasts) :], strict=True):
            assert sequence is not None
            replaced.update((x, fn.gather(sequence, t)) for t, x in enumerate(twins(value)) if x in read)
        for node in readers:
            region.unlink(node)
            region.link(node, place)
        for old, new in replaced.items():
            if new is not None:
                for user, position in [use for use in old.uses if use[0] not in nodes]:
                    user.set_input(position, new)
    erase_if_dead(nodes)


def _as_rows(first: Value, state: Value) -> Value:
    return fn.broadcast_to(first, [1, width_of(state)]) if first.shape.static == () else first


def _place_after(region: Region, steps: Mapping[Node, None], operands: Sequence[Value]) -> tuple[Node, list[Node]]:
    """The node that follows the last of the `steps`, and the others before it that depend on them."""
    readers: dict[Node, None] = {}
    remaining = len(steps)
    for node in region:
        if not remaining:
            break
        if node in steps:
            remaining -= 1
        elif any(x.producer in steps or x.producer in readers for x in node.all_operands()):
            readers[node] = None
    if any(x.producer in steps or x.producer in readers for x in operands):
        raise MismatchError("the input of a step depends on an earlier one")
    return node, list(readers)


def _join_at_once(g: Graph, node: Node[ops.Concat]) -> None:
    """Steps' outputs, and what each goes through, are joined again: compute that from the whole sequence."""
    parts, axis, reader = tuple(node.inputs), node.op.axis, TwinReader(node)
    is_regular = len(parts) >= MIN_STEPS and all(same_shape(part, parts[0]) for part in parts)
    if not is_regular or parts[0].is_const or not reader.are_cut_from_sequences(parts):
        return
    with _on_trial(g, node):
        try:
            loop = LoopParts(fn.repeat(g, len(parts), lambda trip: [reader.at(trip)(parts)], [])[0].producer)
            sequences = Sequences(g, loop)
            sequence = sequences.in_trip_order(sequences.of(loop.scanned[0].item))
        except MismatchError:
            return  # the parts stay apart, which is as right
        if parts[0].shape[axis] == 1:
            node.output.replace_uses(fn.moveaxis(fn.squeeze(sequence, axis + 1), 0, axis))
        else:
            node.output.replace_uses(fn.merge_axes(fn.moveaxis(sequence, 0, axis), axis, axis + 2))
    erase_if_dead([node])
