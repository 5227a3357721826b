"""Finds where a mismatch starts, and what cures it.

Each probe converts the model up to one tensor. Making all tensors outputs at once would be quicker, but would stop the
very rewrites that may be at fault.
"""

from __future__ import annotations

import math
import tempfile
from collections.abc import Mapping
from pathlib import Path

from tfport.importer import Endpoint, ModelSignature, TensorName
from tfport.importer.cuts import CutFinder
from tfport.importer.tf1.extraction import in_order
from tfport.ir import Array, TfportError
from tfport.job import Job
from tfport.verification.feeds import Feed
from tfport.verification.pair import Pair
from tfport.verification.report import Comparison, Diagnosis, compare
from tfport.verification.runtime import OnnxRuntimeError, OnnxSource, Runtime

_CHART_ROWS = 12


def diagnose(pair: Pair, model: OnnxSource, feed: Feed, output: str, contrib: bool) -> Diagnosis:
    job = pair.job
    want = pair.expected(feed)[list(pair.outputs).index(output)]
    prober = _Prober(pair, feed, contrib)

    def is_right_with(knobs: Mapping[str, bool]) -> bool:
        return prober.compare(job.variant(job.signature, knobs=knobs), output, want).ok

    unoptimized = prober.run(model, output, want, optimize=False).ok
    if is_right_with({}):
        note = "converting again gives a right model: the file is stale or damaged, or was made from another model"
        return Diagnosis("", "", [], [], False, unoptimized, note)
    passes = [knob.name for knob in job.knobs.table if knob.default and job.knobs[knob.name]]
    without_passes = is_right_with(dict.fromkeys(passes, False))
    cures = [name for name in passes if is_right_with({name: False})] if without_passes else []
    job.inline_calls()
    first, layers = prober.bisect(pair.outputs[output])
    return Diagnosis(first.node, job.model.graph.nodes[first.node].op, layers, cures, without_passes, unoptimized)


class _Prober:
    def __init__(self, pair: Pair, feed: Feed, contrib: bool) -> None:
        self.pair, self.feed, self.contrib = pair, feed, contrib
        self.probes: dict[TensorName, Comparison | None] = {}

    def run(self, model: OnnxSource, name: str, want: Array, *, optimize: bool = True) -> Comparison:
        try:
            (got,) = Runtime(model, optimize=optimize, contrib=self.contrib).run([name], self.feed)
        except OnnxRuntimeError as error:
            return Comparison(name, 0, want.shape, math.inf, False, str(error))
        return compare(name, 0, got, want, self.pair.tolerance)

    def compare(self, job: Job, name: str, want: Array) -> Comparison:
        with tempfile.TemporaryDirectory() as folder:
            job.onnx().save(path := Path(folder, "probe.onnx"))
            return self.run(path, name, want)

    def probe(self, tensor: TensorName) -> Comparison | None:
        """None for a tensor that cannot be an output."""
        if tensor not in self.probes:
            job, self.probes[tensor] = self.pair.job, None
            signature = ModelSignature(job.signature.inputs, [Endpoint(tensor, f"probe of {tensor}")])
            try:
                (want,) = self.pair.tensors([tensor], self.feed)
                found = self.compare(job.variant(signature, outputs_as_nchw=()), f"probe of {tensor}", want)
            except TfportError:
                return None
            self.probes[tensor] = found._replace(name=str(tensor))
        return self.probes[tensor]

    def bisect(self, wrong: TensorName) -> tuple[TensorName, list[Comparison]]:
        """A wrong tensor whose sources are right, and the probes in the order of the graph."""
        order = self._ancestors(wrong)
        for step in range(_CHART_ROWS):
            self.probe(order[(len(order) - 1) * step // (_CHART_ROWS - 1)])
        suspects = order[:-1]
        while True:
            wrong = next((name for name in suspects if (found := self.probes.get(name)) and not found.ok), wrong)
            ancestors = self._ancestors(wrong)[:-1]
            cleared = {x for name in ancestors if self.probes.get(name) for x in self._ancestors(name)}
            node = self.pair.job.model.graph.nodes[wrong.node]
            open_ones = [name for name in ancestors if name not in self.probes]
            suspects = [x for x in open_ones if x not in cleared] or [x for x in open_ones if x in node.inputs]
            if not suspects:
                return wrong, [found for name in order if (found := self.probes.get(name))]
            self.probe(suspects[len(suspects) // 2])

    def _ancestors(self, tensor: TensorName) -> list[TensorName]:
        """The tensors that `tensor` needs and that can be probed, in order, and then itself."""
        job = self.pair.job
        finder = CutFinder(job.model.graph, ModelSignature(job.signature.inputs, [Endpoint(tensor, "")]))
        fed = set(finder.inputs)
        read = {name for node in finder.nodes.values() for name in node.inputs} - fed
        nodes = job.model.graph.reach([tensor], (), fed, controls=True)
        places = {node.name: place for place, node in enumerate(in_order(nodes, fed))}
        computed = [name for name in read if nodes[name.node].inputs and nodes[name.node].op != "ReadVariableOp"]
        return [*sorted(computed, key=lambda name: (places[name.node], name.port)), tensor]
