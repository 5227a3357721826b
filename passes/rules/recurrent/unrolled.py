"""Rolls up cells that a graph repeats for each step, as `static_rnn` does, and makes recurrent operators of them."""

from __future__ import annotations

import heapq
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TypeAlias

from tfport.ir import Graph, Node, Region, Value, fn, ops
from tfport.ir.node import has_op
from tfport.passes.analysis.loop_parts import LoopParts, MismatchError, content_key, same_value
from tfport.passes.analysis.match import filling, producer, same_shape
from tfport.passes.engine import erase_if_dead
from tfport.passes.rules.loops.sequences import Sequences
from tfport.passes.rules.recurrent.forms import width_of
from tfport.passes.rules.recurrent.fusion import Layers
from tfport.passes.rules.recurrent.recognition import Recurrence
from tfport.passes.rules.recurrent.twins import STEPWISE, TwinReader, Twins

_MIN_STEPS = 3
_MAX_STEP_NODES, _MAX_SEARCHED_NODES = 100, 1000

Step: TypeAlias = dict[Value, Value]
"""One step's values, by those of the `Pattern`."""


def roll_recurrences(graph: Graph, explain: Callable[[str], None] | None = None) -> None:
    """Steps are found by the weights that they share. Those that no operator can replace stay as they are."""
    products = defaultdict(list)
    for node in graph.walk():
        if isinstance(node.op, ops.MatMul) and node.inputs[1].is_const and node.output.shape.is_ranked:
            products[node.parent, content_key(node.inputs[1])].append(node)
    places: dict[Node, int] = {}
    changed: dict[Region, None] = {}
    for (region, _), anchors in products.items():
        anchors = [node for node in anchors if node.parent is not None]
        if region is None or len(anchors) < _MIN_STEPS:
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


class Pattern:
    """The nodes of one step: those on the ways from a state to the next, one of which is the product `anchor`."""

    def __init__(self, anchor: Node, state: Value, nodes: Sequence[Node], carried: Mapping[Value, Value]) -> None:
        self.anchor, self.state, self.nodes = anchor, state, dict.fromkeys(nodes)
        self.carried = carried  # for each leaf that the step before gives: its next value
        self.leaves = [*dict.fromkeys(x for node in nodes for x in node.inputs if x.producer not in self.nodes)]

    @staticmethod
    def around(anchors: Sequence[Node], places: Mapping[Node, int]) -> Pattern | None:
        """From a late step, since the first starts from zeros, and may have been simplified."""
        anchor = anchors[-2]
        for position, state in enumerate(_joined(anchor)):
            reached, following = _up_to_next(state, anchor, {*anchors}, places)
            if following is None or len(_joined(following)) <= position:
                continue
            needed = {_joined(following)[position].producer}
            for node in reversed(reached):
                needed.update(x.producer for x in node.inputs if node in needed)
            draft = Pattern(anchor, state, [node for node in reached if node in needed], {})
            if anchor in draft.nodes and len(draft.nodes) <= _MAX_STEP_NODES and (step := draft.match(following)):
                carried = {x: step[x] for x in draft.leaves if step[x].producer in draft.nodes}
                sources = dict.fromkeys(x.producer for x in draft.leaves if x not in carried)
                peepholes = [node for node in sources if node.op == ops.Mul() and carried.keys() & node.inputs]
                return Pattern(anchor, state, [*peepholes, *draft.nodes], carried)
        return None

    def match(self, anchor: Node) -> Step | None:
        step: Step = {}
        if not self._bind(step, self.anchor.output, anchor.output):
            return None
        for node in self.nodes:
            known = next((x for x in node.inputs if x in step and (x is self.state or x.producer in self.nodes)), None)
            if known is not None and node.outputs[0] not in step:
                trials = ((dict(step), user) for user in step[known].users if user.op == node.op)
                found = next((new for new, user in trials if self._bind(new, node.outputs[0], user.outputs[0])), None)
                if found is None:
                    return None
                step = found
        return step

    def _bind(self, step: Step, own: Value, other: Value) -> bool:
        node, twin = own.producer, other.producer
        if own in step or own.is_const:
            bound = step.setdefault(own, own)
            is_zero_state = own is self.state and other.shape.static == () and filling(bound) == filling(other) == 0
            return is_zero_state or same_value(bound, other)  # arithmetic drops the broadcast of a first state
        if node not in self.nodes:
            step[own] = other
            return own.dtype is other.dtype
        if (node.op, node.parent, own.index) != (twin.op, twin.parent, other.index):
            return False
        if (len(node.inputs), len(node.outputs)) != (len(twin.inputs), len(twin.outputs)):
            return False
        step.update(zip(node.outputs, twin.outputs, strict=True))
        return all(self._bind(step, *pair) for pair in zip(node.inputs, twin.inputs, strict=True))

    def chains(self, anchors: Sequence[Node]) -> list[list[Step]]:
        """Each is a run of steps that hand their states on. Weights may serve several."""
        by_last_states: dict[Twins, list[Step]] = {}
        for step in filter(None, map(self.match, anchors)):
            chain = by_last_states.pop(tuple(step[old] for old in self.carried), [])
            chain.append(step)
            by_last_states[tuple(step[new] for new in self.carried.values())] = chain
        return [chain for chain in by_last_states.values() if len(chain) >= _MIN_STEPS]


def _joined(product: Node) -> list[Value]:
    """The product's operand; TensorFlow 1's cells join the input and the state."""
    concat = producer(product.inputs[0], ops.Concat)
    return concat.inputs if concat else product.inputs[:1]


def _up_to_next(
    state: Value, anchor: Node, anchors: set[Node], places: Mapping[Node, int]
) -> tuple[list[Node], Node | None]:
    """The nodes that depend on `state`, in order, until one is another of the `anchors`; and that one."""
    reached: dict[Node, None] = {}
    pending = [(places[user], user) for user in state.users]
    heapq.heapify(pending)
    while pending and len(reached) < _MAX_SEARCHED_NODES:
        _, node = heapq.heappop(pending)
        if node in anchors and node is not anchor:
            return list(reached), node
        if node not in reached and node.parent is anchor.parent and isinstance(node.op, STEPWISE):
            reached[node] = None
            for user in (user for value in node.outputs for user in value.users):
                heapq.heappush(pending, (places[user], user))
    return [], None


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
    is_regular = len(parts) >= _MIN_STEPS and all(same_shape(part, parts[0]) for part in parts)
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
