"""Finds the steps of a recurrence that a graph holds unrolled, by the weights that they share."""

from __future__ import annotations

import heapq
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import TypeAlias

from tfport.ir import Graph, Node, Value, ops
from tfport.passes.analysis.loop_parts import content_key, same_value
from tfport.passes.analysis.match import filling, producer

MIN_STEPS = 3
STEPWISE = (
    ops.Elementwise, ops.MatMul, ops.Concat, ops.Split, ops.Slice, ops.Gather, ops.Softmax, ops.Squeeze, ops.Unsqueeze,
)  # fmt: skip
_MAX_STEP_NODES, _MAX_SEARCHED_NODES = 100, 1000

Step: TypeAlias = dict[Value, Value]
"""One step's values, by those of the `Pattern`."""


def repeated_products(graph: Graph) -> list[list[Node]]:
    """Groups of products with the same weights, in one region."""
    products = defaultdict(list)
    for node in graph.walk():
        if isinstance(node.op, ops.MatMul) and node.inputs[1].is_const and node.output.shape.is_ranked:
            products[node.parent, content_key(node.inputs[1])].append(node)
    return [group for group in products.values() if len(group) >= MIN_STEPS]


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
        by_last_states: dict[tuple[Value, ...], list[Step]] = {}
        for step in filter(None, map(self.match, anchors)):
            chain = by_last_states.pop(tuple(step[old] for old in self.carried), [])
            chain.append(step)
            by_last_states[tuple(step[new] for new in self.carried.values())] = chain
        return [chain for chain in by_last_states.values() if len(chain) >= MIN_STEPS]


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
