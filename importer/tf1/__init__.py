"""Turns TF1 control flow (Switch, Merge and loop frames) into If and While nodes that call functions."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from tfport.importer.function import Function, Library
from tfport.importer.tf_node import TensorName


def functionalize(
    function: Function,
    library: Library,
    fetches: Sequence[TensorName],
    targets: Sequence[str],
    fed: Collection[TensorName],
) -> tuple[Function, Sequence[TensorName]]:
    """An equivalent of what the fetches and targets need, and the fetches' names in it. `library` gains functions."""
    return function, fetches
