"""Finds the --inputs or --outputs that leave unconvertible nodes out of a model."""

from __future__ import annotations

import shlex
from collections import defaultdict
from collections.abc import Callable, Iterable

from tfport.importer.function import Function
from tfport.importer.signature import ModelSignature
from tfport.importer.tf1.extraction import inside_control_flow
from tfport.importer.tf_node import TensorName, TFNode
from tfport.ir import DType

_MAX_TENSORS = 8  # a longer list helps nobody


class CutFinder:
    def __init__(self, graph: Function, signature: ModelSignature) -> None:
        self.graph = graph
        self.inputs = [endpoint.tensor for endpoint in signature.inputs or ()]
        self.outputs = [endpoint.tensor for endpoint in signature.outputs or ()]
        self.nodes = graph.reach(self.outputs, (), set(self.inputs), controls=False)
        self.users: dict[str, list[str]] = defaultdict(list)
        for node in self.nodes.values():
            for name in node.inputs:
                self.users[name.node].append(node.name)
        self.varying = _closure((name.node for name in self.inputs), self.users.__getitem__)

    def enclosing(self, origin: str) -> TFNode | None:
        """The node that is, or whose functions hold, the node of this origin."""
        while origin and origin not in self.nodes:
            origin = origin.rpartition("/")[0]
        return self.nodes.get(origin)

    def avoiding(self, origins: Iterable[str]) -> str:
        """Flags that keep as much of the model as possible, or "" if nothing of it would stay."""
        found = [self.enclosing(origin) for origin in origins]
        names = [node.name for node in found if node is not None]
        cuts = [self._before(names), self._behind(names)] if len(names) == len(found) else []
        usable = [cut for cut in cuts if cut[0] and 0 < len(cut[2]) <= _MAX_TENSORS and all(map(self._can_cut, cut[2]))]
        if not usable:
            return ""
        _, flag, tensors = max(usable)
        return f"{flag} {shlex.quote(','.join(map(str, tensors)))}"

    def _behind(self, names: list[str]) -> tuple[int, str, list[TensorName]]:
        """Feed what these nodes, and whatever they need of the inputs, would compute."""
        dropped = _closure(names, lambda name: [x.node for x in self._sources(name) if x.node in self.varying])
        if any(name.node in dropped for name in self.outputs):
            return 0, "", []
        kept = _closure(
            (x.node for x in self.outputs), lambda n: [x.node for x in self._sources(n) if x.node not in dropped]
        )
        read = {name for node in kept if node in self.nodes for name in self.nodes[node].inputs}
        tensors = sorted(name for name in read if name.node in dropped or name in self.inputs)
        return self._work(kept), "--inputs", tensors

    def _before(self, names: list[str]) -> tuple[int, str, list[TensorName]]:
        """Stop at what these nodes, and all that follows them, would read."""
        dropped = _closure(names, self.users.__getitem__)
        read = {name for node in dropped for name in self._sources(node)} | set(self.outputs)
        tensors = sorted(x for x in read if x.node not in dropped and x.node in self.varying and x not in self.inputs)
        return self._work(set(self.nodes) - dropped), "--outputs", tensors

    def _sources(self, name: str) -> list[TensorName]:
        return [x for x in self.nodes[name].inputs if x not in self.inputs] if name in self.nodes else []

    def _work(self, names: set[str]) -> int:
        return sum(name in self.nodes and self.nodes[name].op != "Identity" for name in names & self.varying)

    def _can_cut(self, tensor: TensorName) -> bool:
        """Not at a handle, a list or a complex number, nor inside TF1 control flow."""
        dtype = self.graph.nodes[tensor.node].output_dtype(tensor.port)
        is_plain = dtype is None or not (dtype.is_complex or dtype in (DType.RESOURCE, DType.VARIANT))
        return is_plain and not inside_control_flow(self.graph, [tensor.node], self.inputs)


def _closure(starts: Iterable[str], neighbours: Callable[[str], Iterable[str]]) -> set[str]:
    found, pending = set[str](), list(starts)
    while pending:
        if (name := pending.pop()) not in found:
            found.add(name)
            pending += neighbours(name)
    return found
