"""Finds the --inputs or --outputs that leave unconvertible nodes out of a model."""

from __future__ import annotations

import shlex
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import NamedTuple

from tfport.importer.signature import Endpoint, ModelSignature, TensorName
from tfport.importer.source import Source, SourceNode, needed_nodes

_MAX_TENSORS = 8  # a longer list helps nobody
_MAX_LOST_WEIGHTS = 0.1  # as a share of all


class _Cut(NamedTuple):
    kept_nodes: int
    flag: str
    tensors: list[TensorName]


class CutFinder:
    def __init__(self, source: Source, signature: ModelSignature) -> None:
        self.source, self.signature = source, signature
        self.inputs, self.outputs = signature.tensors()
        self.nodes = needed_nodes(source.nodes, self.outputs, self.inputs)
        self.users: dict[str, list[str]] = defaultdict(list)
        for node in self.nodes.values():
            for name in node.inputs:
                self.users[name.node].append(node.name)
        self.varying = _closure((name.node for name in self.inputs), self.users.__getitem__)

    def enclosing(self, origin: str) -> SourceNode | None:
        """The node that is, or whose functions hold, the node of this origin."""
        while origin and origin not in self.nodes:
            origin = origin.rpartition("/")[0]
        return self.nodes.get(origin)

    def avoiding(self, origins: Iterable[str]) -> str:
        """Flags that keep as much of the model as possible, or "" if none keep nearly all its weights."""
        found = [self.enclosing(origin) for origin in origins]
        names = [node.name for node in found if node is not None]
        cuts = [self._before(names), self._behind(names)] if len(names) == len(found) else []
        usable = list(filter(self._is_usable, cuts))
        if not usable:
            return ""
        _, flag, tensors = max(usable)
        return f"{flag} {shlex.quote(','.join(map(self._spelling, tensors)))}"

    def _spelling(self, tensor: TensorName) -> str:
        """The name that the file gives it, unless another tensor has that name too."""
        name = self.source.find_tensor(str(tensor)).name
        return name if name and self.source.find_tensor(name).tensor == tensor else str(tensor)

    def _is_usable(self, cut: _Cut) -> bool:
        if not cut.kept_nodes or not 0 < len(cut.tensors) <= _MAX_TENSORS:
            return False
        if not all(self.source.can_cut(tensor, self.inputs) for tensor in cut.tensors):
            return False
        return self._weights_in(self._left_out(cut)) <= _MAX_LOST_WEIGHTS * self._all_weights

    def _left_out(self, cut: _Cut) -> ModelSignature:
        """The other side of the cut. A weight that both sides use is lost too, as when a model generates in a loop."""
        ends = [Endpoint(tensor, str(tensor)) for tensor in cut.tensors if tensor not in self.inputs]
        if cut.flag == "--inputs":
            return self.signature._replace(outputs=ends)
        return self.signature._replace(inputs=[*(self.signature.inputs or ()), *ends])

    @cached_property
    def _all_weights(self) -> int:
        return self._weights_in(self.signature)

    def _weights_in(self, part: ModelSignature) -> int:
        return sum(count for _, count in self.source.inventory(part))

    def _behind(self, names: list[str]) -> _Cut:
        """Feed what these nodes, and whatever they need of the inputs, would compute."""
        dropped = _closure(names, lambda name: [x.node for x in self._sources(name) if x.node in self.varying])
        if any(name.node in dropped for name in self.outputs):
            return _Cut(0, "", [])
        kept = _closure(
            (x.node for x in self.outputs), lambda n: [x.node for x in self._sources(n) if x.node not in dropped]
        )
        read = {name for node in kept if node in self.nodes for name in self.nodes[node].inputs}
        tensors = sorted(name for name in read if name.node in dropped or name in self.inputs)
        return _Cut(self._work(kept), "--inputs", tensors)

    def _before(self, names: list[str]) -> _Cut:
        """Stop at what these nodes, and all that follows them, would read."""
        dropped = _closure(names, self.users.__getitem__)
        read = {name for node in dropped for name in self._sources(node)} | set(self.outputs)
        tensors = sorted(x for x in read if x.node not in dropped and x.node in self.varying and x not in self.inputs)
        return _Cut(self._work(set(self.nodes) - dropped), "--outputs", tensors)

    def _sources(self, name: str) -> list[TensorName]:
        return [x for x in self.nodes[name].inputs if x not in self.inputs] if name in self.nodes else []

    def _work(self, names: set[str]) -> int:
        return sum(name in self.nodes and self.nodes[name].op != "Identity" for name in names & self.varying)


def _closure(starts: Iterable[str], neighbours: Callable[[str], Iterable[str]]) -> set[str]:
    found, pending = set[str](), list(starts)
    while pending:
        if (name := pending.pop()) not in found:
            found.add(name)
            pending += neighbours(name)
    return found
