"""Small questions that rules ask of values."""

from __future__ import annotations

from collections.abc import Iterator

from tfport.ir import Node, Op, Value
from tfport.ir.tensor import compact


def producer(value: Value, *kinds: type[Op], only_use: bool = False) -> Node | None:
    """The node that makes `value`, if its op is one of `kinds` and, with `only_use`, the value has a single use."""
    node = value.producer
    return node if isinstance(node.op, kinds) and (not only_use or len(value.uses) == 1) else None


def either_order(node: Node) -> Iterator[tuple[Value, Value]]:
    """The two operands of a commutative op, both ways round."""
    a, b = node.inputs
    yield a, b
    yield b, a


def uniform(value: Value) -> float | None:
    """The number that fills a real constant, if one does."""
    if not value.is_const or (const := value.const) is None or const.size == 0 or const.dtype.kind in "Oc":
        return None
    data = compact(const)
    first = data.flat[0]
    if data.size > 1 and (data.flat[-1] != first or not (data == first).all()):
        return None
    number: float = first.item()
    return number
