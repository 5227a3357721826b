"""The layout sweep."""

from __future__ import annotations

from tfport.ir import Graph


def optimize_layout(graph: Graph) -> None:
    """Move transposes until they cancel."""
