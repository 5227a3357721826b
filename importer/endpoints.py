"""Chooses a model's inputs and outputs from its signature, its graph and the user's wishes."""

from __future__ import annotations

from collections.abc import Sequence, Set

from tfport.importer.function import Function
from tfport.importer.pipelines import DELIVERIES
from tfport.importer.signature import Endpoint, ModelSignature, parse_tensor_list
from tfport.importer.source import VARIABLES, SourceModel
from tfport.importer.tf1.extraction import inside_control_flow
from tfport.importer.tf_node import TensorName, TFNode
from tfport.ir import DType, InvalidModelError, UsageError
from tfport.ir.errors import did_you_mean, warn

PLACEHOLDERS = ("Placeholder", "PlaceholderV2")
_SIDE_OUTPUTS = ("batch_mean", "batch_variance", "reserve_space")

Names = str | Sequence[str]


def choose_signature(
    model: SourceModel,
    inputs: Names | None = None,
    outputs: Names | None = None,
    *,
    use_default: Names = (),
    ignore_default: Names = (),
    rename_inputs: Names | None = None,
    rename_outputs: Names | None = None,
) -> ModelSignature:
    """A signature with nothing left open. Names are tensor names, or keys of the model's own signature."""
    own = model.signature
    results = own.outputs if outputs is None else _resolve(model, outputs, own.outputs)
    results = list(results or _terminal_tensors(model))
    results = list(dict.fromkeys(results)) if rename_outputs is None else results
    given = own.inputs if inputs is None else _resolve(model, inputs, own.inputs)
    defaulted = {endpoint.tensor for endpoint in _with_defaults(model, use_default)}
    sources = [endpoint for endpoint in given or () if endpoint.tensor not in defaulted]
    sources += [e for e in _with_defaults(model, ignore_default) if all(e.tensor != s.tensor for s in sources)]

    keys = {endpoint.tensor: endpoint for endpoint in own.inputs or ()}
    for tensor in open_tensors(model.graph, [e.tensor for e in results], {e.tensor for e in sources}):
        sources.append(keys.get(tensor, Endpoint(tensor, str(tensor))))
        if given is not None and tensor not in keys:
            kind = "placeholder" if model.graph.nodes[tensor.node].op in PLACEHOLDERS else "input pipeline's"
            warn(f"the outputs need the {kind} {sources[-1].name!r} too, so it is an input")
    return ModelSignature(_renamed(sources, rename_inputs, "input"), _renamed(results, rename_outputs, "output"))


def open_tensors(graph: Function, fetches: Sequence[TensorName], fed: Set[TensorName]) -> list[TensorName]:
    """What must be fed besides `fed`, in order: the placeholders, and the tensors that input pipelines deliver."""
    deliveries = [node for node in graph.nodes.values() if node.op in DELIVERIES]
    delivered = {TensorName(node.name, port) for node in deliveries for port in range(node.output_count() or 0)}
    needed = graph.reach(fetches, (), fed | delivered, controls=False).values()
    found = [TensorName(node.name) for node in needed if node.op in PLACEHOLDERS]
    if delivered:
        found += delivered.intersection([*fetches, *(tensor for node in needed for tensor in node.inputs)]) - fed
    return sorted(found)


def _resolve(model: SourceModel, specs: Names, own: Sequence[Endpoint] | None) -> list[Endpoint]:
    by_key = {endpoint.name: endpoint for endpoint in own or ()}
    by_tensor = {endpoint.tensor: endpoint for endpoint in own or ()}
    found = []
    for text, shape in parse_tensor_list(specs):
        tensor = TensorName.parse(text)
        endpoint = by_key.get(text) or by_tensor.get(tensor) or Endpoint(tensor, str(tensor))
        if (node := model.graph.nodes.get(endpoint.tensor.node)) is None:
            hint = did_you_mean(tensor.node, [*by_key, *model.graph.nodes]) or "; `tfport inspect` lists candidates"
            raise InvalidModelError(f"{model.name} has no tensor {text!r}{hint}")
        if (count := node.output_count()) is not None and endpoint.tensor.port >= count:
            raise InvalidModelError(f"{model.name} has no tensor {text!r}: {node} has {count} outputs")
        found.append(endpoint._replace(shape=shape))
    return found


def _with_defaults(model: SourceModel, specs: Names) -> list[Endpoint]:
    endpoints = _resolve(model, specs, model.signature.inputs)
    for endpoint in endpoints:
        if (node := model.graph.nodes[endpoint.tensor.node]).op != "PlaceholderWithDefault":
            raise UsageError(f"{node} has no default to use or ignore: it is not a PlaceholderWithDefault")
    return endpoints


def _renamed(endpoints: list[Endpoint], names: Names | None, role: str) -> list[Endpoint]:
    if names is not None:
        new = [name.strip() for name in names.split(",")] if isinstance(names, str) else list(names)
        if len(new) != len(endpoints) or not all(new):
            old = ", ".join(endpoint.name for endpoint in endpoints)
            raise UsageError(f"--rename-{role}s needs one name for each {role} ({old}), but got {new}")
        endpoints = [endpoint._replace(name=name) for endpoint, name in zip(endpoints, new, strict=True)]
    seen: set[object] = set()
    for endpoint in endpoints:
        if endpoint.name in seen or (role == "input" and endpoint.tensor in seen):
            raise UsageError(f"the {role} {endpoint.name!r} is named twice")
        seen.update((endpoint.name, endpoint.tensor))
    return endpoints


def _terminal_tensors(model: SourceModel) -> list[Endpoint]:
    """The outputs of the nodes that nothing uses. Stray constants and placeholders count only if there is no other."""
    graph = model.graph
    used = {name for node in graph.nodes.values() for name in (*node.controls, *(t.node for t in node.inputs))}
    nodes = [node for name, node in sorted(graph.nodes.items()) if name not in used and _gives_result(graph, node)]
    inside = inside_control_flow(graph, (node.name for node in nodes))
    nodes = [node for node in nodes if node.inputs and node.name not in inside] or nodes
    if not nodes:
        raise InvalidModelError(f"{model.name} has no terminal node that could be its output; name one with --outputs")
    tensors = [TensorName(node.name, port) for node in nodes for port in range(_result_count(node))]
    return [Endpoint(tensor, str(tensor)) for tensor in tensors]


def _gives_result(graph: Function, node: TFNode) -> bool:
    """Not so for what assigns or saves variables, waits for that, or manages an input pipeline."""
    if node.op.startswith(("Iterator", "Queue")) or node.op.endswith("Summary"):
        return False
    if node.spec and any(argument.dtype in (DType.RESOURCE, DType.VARIANT) for argument in node.spec.outputs):
        return False
    if node.op in ("Identity", "ReadVariableOp") and any(_op_of(graph, x.node) in VARIABLES for x in node.inputs):
        return False  # TensorFlow adds such a read to every variable
    if node.spec and any(argument.is_reference for argument in node.spec.inputs):
        return node.op.startswith("LookupTable") and node.output_count() != 0
    waits_for = [_op_of(graph, name) for name in node.controls]
    return node.output_count() != 0 and not any(op.startswith(("Save", "MergeV2Checkpoints")) for op in waits_for)


def _op_of(graph: Function, name: str) -> str:
    return graph.nodes[name].op if name in graph.nodes else ""


def _result_count(node: TFNode) -> int:
    side = sum(argument.name.startswith(_SIDE_OUTPUTS) for argument in node.spec.outputs) if node.spec else 0
    return (node.output_count() or 1) - side
