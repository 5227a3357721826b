"""The emitters, by canonical op."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from tfport.ir import Node, Op

_Emit = TypeVar("_Emit", bound=Callable[..., Any])


class Emitter(NamedTuple):
    emit: Callable[..., Any]
    since: int
    when: Callable[[Node], bool] | None


EMITTERS: dict[type[Op], list[Emitter]] = {}


def emitter(*kinds: type[Op], since: int = 13, when: Callable[[Node], bool] | None = None) -> Callable[[_Emit], _Emit]:
    """Register `emit(out, op, *operands)`, which writes ONNX nodes and returns one `Ref` for each result.

    Below opset `since`, or where `when` says no, the op's next emitter is tried, and last of all its expansion.
    """

    def register(emit: _Emit) -> _Emit:
        for kind in kinds:
            EMITTERS.setdefault(kind, []).append(Emitter(emit, since, when))
        return emit

    return register


def emitter_for(node: Node, opset: int) -> Emitter | None:
    for candidate in EMITTERS.get(type(node.op), ()):
        if candidate.since <= opset and (candidate.when is None or candidate.when(node)):
            return candidate
    return None
