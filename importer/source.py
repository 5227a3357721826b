"""What every file format is read into."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from tfport.importer.function import Library
from tfport.importer.signature import ModelSignature
from tfport.ir import Tensor


class SourceModel:
    """A TensorFlow graph and what it needs in order to run."""

    def __init__(self, name: str, graph_def: Any) -> None:
        self.name = name
        """The file, for messages."""

        self.library = Library(graph_def.library.function)
        self.graph = self.library.decode_graph(graph_def)

        self.signature = ModelSignature()
        """The chosen signature, if the format has one."""

        self.signatures: Mapping[str, ModelSignature] = {}
        """All of them, by key."""

        self.variables: Mapping[str, Callable[[], Tensor]] = {}
        """By the name of its node in `graph`, what reads a variable's value."""

        self.initializers: Sequence[str] = ()
        """Nodes that run once before the model is used, to fill its tables."""

        self.read_asset: Callable[[str], bytes] | None = None
        """Reads a file that the graph names, such as a vocabulary."""
