"""The way of a model: read, import, canonicalize, optimize, convert."""

from __future__ import annotations

import copy
import warnings
from collections.abc import Sequence
from functools import cached_property
from typing import Any, Self, Unpack

from tfport import __version__, converter, importer, passes
from tfport.converter.model import check_opset
from tfport.importer.custom_ops import DEFAULT_DOMAIN, CustomOpBuilder
from tfport.importer.cuts import CutFinder
from tfport.importer.inlining import CALLS, inline_calls
from tfport.importer.model import PartlyImportedError
from tfport.importer.signature import parse_tensor_list
from tfport.ir import Graph, InvalidModelError, Obstacle, RefusedError, TfportError, UsageError
from tfport.ir.errors import did_you_mean
from tfport.ir.obstacles import group_obstacles
from tfport.options import Options, as_list
from tfport.passes import layout
from tfport.plugins import read_knobs
from tfport.sources import open_source

STAGES = ("imported", "canonical", "optimized")
_MAX_CUTS = 20  # finding each takes a pass over the graph


class Job:
    """One model with one set of options. The knobs are read once, here."""

    def __init__(self, source: Any, options: Options) -> None:
        for name in options.keys() - Options.__optional_keys__:
            raise UsageError(f"there is no option {name!r}{did_you_mean(name, Options.__optional_keys__)}")
        self.options = options
        self.opset = check_opset(options.get("opset"))
        self.knobs = read_knobs(options.get("knobs"))
        self.state: Sequence[importer.StateVariable] = ()  # known once the model is imported
        self.report("reading")
        self.model = open_source(source, **self._pick("format", "tag", "signature_def", "input_signature", "safe_mode"))

    def variant(self, signature: importer.ModelSignature, **changes: Unpack[Options]) -> Self:
        """The same model, not read again, with another signature. `knobs` are laid over this job's."""
        other = copy.copy(self)
        other.signature, other.options = signature, self.options | {"progress": None, "explain": None} | changes
        other.knobs = read_knobs(dict(self.knobs) | dict(changes.get("knobs") or {}))
        return other

    @cached_property
    def signature(self) -> importer.ModelSignature:
        model, inputs, outputs = self.model, self.options.get("inputs"), self.options.get("outputs")
        if outputs is None and model.why_no_signature:
            raise InvalidModelError(f"{model.name}: {model.why_no_signature}")
        if self.options.get("use_graph_names"):
            model.signature = _with_graph_names(model)
        keys = {endpoint.name for side in model.signature for endpoint in side or ()}
        named = [name for specs in (inputs, outputs) for name, _ in parse_tensor_list(specs or ())]
        if any(name not in keys and importer.TensorName.parse(name).node not in model.graph.nodes for name in named):
            self.inline_calls()
        naming = self._pick("use_default", "ignore_default", "rename_inputs", "rename_outputs")
        return importer.choose_signature(model, inputs, outputs, **naming)

    def inline_calls(self) -> None:
        """Give names to the tensors inside function calls."""
        self.model.graph = inline_calls(self.model.graph, self.model.library)

    def graph(self, stage: str = "optimized") -> Graph:
        if stage not in STAGES:
            raise UsageError(f"there is no stage {stage!r}; expected {', '.join(STAGES)}")
        try:
            graph = self._import()
        except PartlyImportedError as refusal:
            raise self._refusal([*refusal.obstacles, *self._later_obstacles(refusal.graph)]) from None
        if stage != "imported":
            importer.canonicalize(graph)
        return self._optimize(graph) if stage == "optimized" else graph

    def onnx(self) -> converter.OnnxModel:
        graph = self.graph()
        self.report("checking")
        try:
            model = converter.to_onnx(graph, self.opset, self.options.get("extra_opsets"))
        except RefusedError as refusal:
            raise self._refusal(refusal.obstacles) from None
        model.skeleton.producer_version = __version__
        return model

    def report(self, stage: str, done: int = 0, total: int | None = None) -> None:
        if progress := self.options.get("progress"):
            progress(stage, done, total)

    def _pick(self, *names: str) -> dict[str, Any]:
        return {name: value for name, value in self.options.items() if name in names and value is not None}

    def _import(self) -> Graph:
        custom = self.options.get("custom_ops") or {}
        kept = {
            op: CustomOpBuilder(domain or DEFAULT_DOMAIN, importer.registry.get(op)) for op, domain in custom.items()
        }
        graph, self.state = importer.import_model(
            self.model,
            self.signature,
            knobs=dict(self.knobs) | {f"ImportAsTF{op}": False for op in custom},
            builders={**importer.registry, **kept},
            expose_state=self.options.get("expose_state", False),
            on_progress=lambda count: self.report("importing", count),
        )
        return graph

    def _optimize(self, graph: Graph) -> Graph:
        self.report("optimizing")
        if names := self.as_nchw("inputs_as_nchw"):
            layout.inputs_as_nchw(graph, names)
        if names := self.as_nchw("outputs_as_nchw"):
            layout.outputs_as_nchw(graph, names)
        passes.optimize(graph, self.knobs, self.options.get("explain"))
        if self.options.get("fp16"):
            passes.to_half_precision(graph)
        return graph

    def as_nchw(self, option: str) -> list[str]:
        """The ONNX names of what the option lists, which may go by its TensorFlow name too."""
        side = self.signature.inputs if option == "inputs_as_nchw" else self.signature.outputs
        own = self.model.signature.inputs if option == "inputs_as_nchw" else self.model.signature.outputs
        tensors = {endpoint.name: endpoint.tensor for endpoint in (*(own or ()), *(side or ()))}
        names = {endpoint.tensor: endpoint.name for endpoint in side or ()}
        listed = as_list(self._pick(option).get(option))
        return [names.get(tensors.get(name, importer.TensorName.parse(name)), name) for name in listed]

    def _later_obstacles(self, partial: Graph) -> list[Obstacle]:
        """What the converter would refuse in the part that was imported."""
        with warnings.catch_warnings(action="ignore"):
            try:
                converter.to_onnx(
                    passes.simplify(importer.canonicalize(partial)), self.opset, self.options.get("extra_opsets")
                )
            except TfportError as error:  # any other complaint is about a graph that the user never asked for
                return error.obstacles if isinstance(error, RefusedError) else []
        return []

    def _refusal(self, obstacles: Sequence[Obstacle]) -> RefusedError:
        """Adds the cuts, and speaks of TensorFlow's ops where the converter spoke of canonical ones."""
        finder = CutFinder(inline_calls(self.model.graph, self.model.library), self.signature)
        named = {x.node: x._replace(op=finder.nodes[x.node].op) if x.node in finder.nodes else x for x in obstacles}
        groups = group_obstacles(list(named.values()))
        cuts = [finder.avoiding(x.node for x in group) if i < _MAX_CUTS else "" for i, group in enumerate(groups)]
        return RefusedError(self.model.name, [x._replace(cut=c) for g, c in zip(groups, cuts, strict=True) for x in g])


def _with_graph_names(model: importer.SourceModel) -> importer.ModelSignature:
    """Tensor names for signature keys. A TF2 signature is one call, whose function's own names are used."""
    names: dict[importer.TensorName, importer.TensorName] = {}
    for name in {endpoint.tensor.node for endpoint in model.signature.outputs or ()}:
        if (call := model.graph.node(name, "the signature")).op in CALLS:
            function = model.library[call.attr("f")]
            names.update(zip(call.inputs, map(importer.TensorName, function.parameters), strict=False))
            names.update((importer.TensorName(name, port), result) for port, result in enumerate(function.results))
    sides = (side and [e._replace(name=str(names.get(e.tensor, e.tensor))) for e in side] for side in model.signature)
    return importer.ModelSignature(*sides)
