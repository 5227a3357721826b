"""`inspect`: what a model holds, and what stands in the way of converting it."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, Unpack

from tfport.conversion import Conversion
from tfport.importer import Endpoint, TFNode
from tfport.importer.attributes import decode_dtype, decode_shape
from tfport.importer.inlining import inline_calls
from tfport.importer.inputs import input_type
from tfport.importer.source import VARIABLES
from tfport.ir import DType, Obstacle, RefusedError, Shape, UnsupportedError
from tfport.ir.obstacles import group_obstacles
from tfport.job import Job
from tfport.options import Options


class Inspection(NamedTuple):
    """Types are text, as in "float32[batch,3]". Counts cover the nodes that the outputs need."""

    model: str
    signatures: dict[str, dict[str, dict[str, str]]]  # by key: "inputs" and "outputs", each with types by name
    inputs: dict[str, str]
    outputs: dict[str, str]
    parameters: int  # elements of variables, and of floating-point constants that are not scalars
    ops: dict[str, int]  # the most frequent first
    obstacles: list[Obstacle]
    problem: str  # why the model cannot be converted, if no single node is the reason

    @property
    def convertible(self) -> bool:
        return not self.obstacles and not self.problem

    def to_json(self) -> dict[str, Any]:
        fields = {name: value for name, value in self._asdict().items() if name != "obstacles"}
        unsupported = [
            {"op": x.op, "count": 1 + len(rest), "example": x.node, "reason": str(x.error), "cut": x.cut or None}
            for x, *rest in group_obstacles(self.obstacles)
        ]
        return fields | {"convertible": self.convertible, "unsupported": unsupported, "problem": self.problem or None}


def inspect(source: Any, **options: Unpack[Options]) -> Inspection:
    """Describe a model. It is converted in memory, so the obstacles are those that `convert` would report."""
    job = Job(source, options)
    model = job.model
    signatures = {
        key: {"inputs": _declared(job, signature.inputs), "outputs": _declared(job, signature.outputs)}
        for key, signature in model.signatures.items()
    }
    if model.why_no_signature and options.get("outputs") is None:
        return Inspection(model.name, signatures, {}, {}, 0, {}, [], model.why_no_signature)
    signature, nodes = job.signature, _needed_nodes(job)
    obstacles, problem = list[Obstacle](), ""
    try:
        conversion = Conversion(job, job.onnx())
        inputs, outputs = conversion.inputs, conversion.outputs
    except UnsupportedError as error:
        obstacles, problem = (error.obstacles, "") if isinstance(error, RefusedError) else ([], str(error))
        inputs, outputs = _declared(job, signature.inputs), _declared(job, signature.outputs)
    counts = sorted(Counter(node.op for node in nodes).items(), key=lambda item: (-item[1], item[0]))
    parameters = sum(_parameter_count(node) for node in nodes)
    return Inspection(model.name, signatures, inputs, outputs, parameters, dict(counts), obstacles, problem)


def _declared(job: Job, endpoints: Iterable[Endpoint] | None) -> dict[str, str]:
    def text(endpoint: Endpoint) -> str:
        node = job.model.graph.nodes.get(endpoint.tensor.node)
        if node is None or (dtype := node.output_dtype(endpoint.tensor.port) or endpoint.dtype) is None:
            return "unknown"
        if dtype in (DType.RESOURCE, DType.VARIANT):
            return str(dtype)
        shape = input_type(job.model, endpoint, lambda _: None).shape
        return f"{dtype if dtype is DType.STRING else dtype.numpy.name}{shape}"

    return {endpoint.name: text(endpoint) for endpoint in endpoints or ()}


def _needed_nodes(job: Job) -> Sequence[TFNode]:
    library, signature = job.model.library, job.signature
    fed = {endpoint.tensor for endpoint in signature.inputs or ()}
    graph = inline_calls(job.model.graph, library)
    nodes = graph.reach([endpoint.tensor for endpoint in signature.outputs or ()], (), fed, controls=False).values()
    functions = {function.name: function for node in nodes for function in library.reachable_from(node)}
    placeholders = [graph.nodes[name.node] for name in fed if graph.nodes[name.node].op.startswith("Placeholder")]
    return [*placeholders, *nodes, *(node for function in functions.values() for node in function.nodes.values())]


def _parameter_count(node: TFNode) -> int:
    if node.op in VARIABLES:
        sizes = node.attr("shape", Shape(None)).static
        return 0 if sizes is None else math.prod(sizes)
    if node.op != "Const" or "value" not in node.protos:
        return 0
    proto = node.protos["value"].tensor
    sizes = decode_shape(proto.tensor_shape).static
    return math.prod(sizes) if sizes and decode_dtype(proto.dtype).is_float else 0
