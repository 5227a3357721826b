"""Nodes that cannot be converted. They block what depends on them, and count only if an output does."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from tfport.ir import TfportError, UnsupportedError


class Obstacle(NamedTuple):
    op: str
    node: str  # within a function, the path of calls comes first
    top_node: str  # the node of the main graph that is, or leads to, this one
    error: TfportError

    def __str__(self) -> str:
        return f"{self.op} {self.node!r}: {self.error}"


class Blocked:
    """Stands in the symbol table for a tensor that has no value."""

    __slots__ = ("causes", "obstacles")

    def __init__(self, obstacles: Sequence[Obstacle] = (), causes: Sequence[Blocked] = ()) -> None:
        self.obstacles, self.causes = obstacles, causes


class BlockedError(Exception):
    """Raised inside a lowering that needs blocked tensors. The node's update catches it."""

    def __init__(self, causes: Sequence[Blocked]) -> None:
        self.causes = causes


class RefusedError(UnsupportedError):
    """The model cannot be converted; `obstacles` holds every reason."""

    def __init__(self, model: str, obstacles: Sequence[Obstacle]) -> None:
        self.model, self.obstacles = model, list(obstacles)
        groups: dict[tuple[str, str], list[Obstacle]] = {}
        for obstacle in obstacles:
            groups.setdefault((obstacle.op, str(obstacle.error)), []).append(obstacle)
        lines = [f"{first}{f' (and {len(rest)} more like it)' if rest else ''}" for first, *rest in groups.values()]
        if len(lines) == 1:
            super().__init__(f"{model}: {lines[0]}")
        else:
            super().__init__("\n  ".join([f"{model}: {len(obstacles)} nodes cannot be converted:", *lines]))


def obstacles_behind(blocked: Iterable[Blocked]) -> list[Obstacle]:
    """Without repeats, and causes before what they block."""
    found: dict[tuple[str, str], Obstacle] = {}
    seen: set[Blocked] = set()
    pending = [(item, False) for item in blocked][::-1]
    while pending:
        item, causes_done = pending.pop()
        if causes_done:
            for obstacle in item.obstacles:
                found.setdefault((obstacle.op, obstacle.node), obstacle)
        elif item not in seen:
            seen.add(item)
            pending += [(item, True), *((cause, False) for cause in reversed(item.causes))]
    return list(found.values())
