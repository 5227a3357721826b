"""A TensorFlow model as a `Source`."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path

from tfport.importer.builder import GraphBuilder, registry
from tfport.importer.endpoints import choose_signature
from tfport.importer.signature import Endpoint, ModelSignature, TensorName
from tfport.importer.source import Decoding, ImportedModel, ImportOptions, Oracle, Source
from tfport.importer.tensorflow.custom_ops import builders_for
from tfport.importer.tensorflow.graph.ends import PLACEHOLDERS, open_tensors, terminal_tensors
from tfport.importer.tensorflow.graph.function import CALLS
from tfport.importer.tensorflow.graph.input_types import input_type
from tfport.importer.tensorflow.graph.node import TFNode
from tfport.importer.tensorflow.graph.program import VARIABLES, Program
from tfport.importer.tensorflow.graph.tf1.extraction import inside_control_flow
from tfport.importer.tensorflow.importing import import_program
from tfport.importer.tensorflow.schema.attributes import decode_dtype, decode_shape
from tfport.ir import DType, InvalidModelError, Shape, TensorType

_OPAQUE = (DType.RESOURCE, DType.VARIANT)


class SourceModel(Program, Source):
    """A GraphDef, SavedModel or checkpoint. Its calls are inlined only for those who ask what lies inside them."""

    aliases: Mapping[str, TensorName] = {}
    """Further names for tensors: in a traced Keras model, those of the layers."""

    @property
    def nodes(self) -> Mapping[str, TFNode]:
        return self.inlined_graph.nodes

    def files(self) -> Sequence[Path]:
        return self.paths

    def to_ir(self, signature: ModelSignature, options: ImportOptions) -> ImportedModel:
        knobs = dict(options.knobs) | {f"ImportAsTF{op}": False for op in options.custom_ops}
        return import_program(self, signature, options._replace(knobs=knobs), builders_for(options.custom_ops))

    def decoding(self, signature: ModelSignature, options: ImportOptions) -> Decoding | None:
        from tfport.importer.tensorflow.decoding.model import find_decoding

        return find_decoding(self, signature, options)

    def oracle(self) -> Oracle:
        from tfport.importer.tensorflow.oracle import TensorFlowOracle

        return TensorFlowOracle(self)

    def find_tensor(self, text: str) -> Endpoint:
        tensor = TensorName.parse(text)
        if (node := self._node(tensor)) is None:
            return Endpoint(self.aliases[text], text) if text in self.aliases else super().find_tensor(text)
        if node.lacks_output(tensor.port):
            raise InvalidModelError(f"{self.name} has no tensor {text!r}: {node} has {node.output_count()} outputs")
        return Endpoint(tensor, str(tensor))

    def graph_signature(self) -> ModelSignature:
        """A TF2 signature is one call, whose function's own names are used."""
        names: dict[TensorName, TensorName] = {}
        for name in {endpoint.tensor.node for endpoint in self.signature.outputs or ()}:
            if (call := self.graph.node(name, "the signature")).op in CALLS:
                function = self.library[call.attr("f")]
                names.update(zip(call.inputs, map(TensorName, function.parameters), strict=False))
                names.update((TensorName(name, port), result) for port, result in enumerate(function.results))

        def renamed(endpoint: Endpoint) -> Endpoint:
            return endpoint._replace(name=str(names.get(endpoint.tensor, endpoint.tensor)))

        return ModelSignature(*(side and list(map(renamed, side)) for side in self.signature))

    def default_outputs(self) -> Sequence[Endpoint]:
        return terminal_tensors(self)

    def open_inputs(self, outputs: Sequence[TensorName], fed: Collection[TensorName]) -> dict[TensorName, str]:
        graph = self.graph_with([*outputs, *fed])
        tensors = open_tensors(graph, outputs, set(fed))
        return {x: "placeholder" if graph.nodes[x.node].op in PLACEHOLDERS else "input pipeline's" for x in tensors}

    def has_default(self, tensor: TensorName) -> bool:
        node = self._node(tensor)
        return node is not None and node.op == "PlaceholderWithDefault"

    def declared_type(self, endpoint: Endpoint) -> TensorType | None:
        node = self._node(endpoint.tensor)
        if node is None or (dtype := node.output_dtype(endpoint.tensor.port) or endpoint.dtype) is None:
            return None
        return TensorType(dtype, Shape(None)) if dtype in _OPAQUE else input_type(self, endpoint)

    def can_cut(self, tensor: TensorName, inputs: Collection[TensorName]) -> bool:
        """Not at a handle, a list or a complex number, nor inside TF1 control flow."""
        node = self.nodes[tensor.node]
        if node.lacks_output(tensor.port):
            return False
        dtype = node.output_dtype(tensor.port)
        is_plain = dtype is None or not (dtype.is_complex or dtype in _OPAQUE)
        return is_plain and not inside_control_flow(self.inlined_graph, [tensor.node], inputs)

    def inventory(self, signature: ModelSignature) -> list[tuple[str, int]]:
        inputs, outputs = signature.tensors()
        nodes = list(self.inlined_graph.reach(outputs, (), set(inputs), controls=False).values())
        functions = {function.name: function for node in nodes for function in self.library.reachable_from(node)}
        nodes += [node for function in functions.values() for node in function.nodes.values()]
        nodes += [node for tensor in inputs if (node := self.nodes[tensor.node]).op.startswith("Placeholder")]
        return [(node.op, _parameter_count(node)) for node in nodes]

    def _node(self, tensor: TensorName) -> TFNode | None:
        return self.graph_with([tensor]).nodes.get(tensor.node)


def import_model(
    model: SourceModel,
    signature: ModelSignature | None = None,
    *,
    knobs: Mapping[str, bool] | None = None,
    builders: Mapping[str, GraphBuilder] = registry,
    expose_state: bool = False,
    on_progress: Callable[[int], None] | None = None,
) -> ImportedModel:
    """The IR of what the signature's outputs need. `on_progress` hears how many nodes have been lowered."""
    options = ImportOptions(knobs or {}, {}, expose_state, on_progress or (lambda count: None))
    return import_program(model, signature or choose_signature(model), options, builders)


def _parameter_count(node: TFNode) -> int:
    if node.op in VARIABLES:
        sizes = node.attr("shape", Shape(None)).static
        return 0 if sizes is None else math.prod(sizes)
    if node.op != "Const" or "value" not in node.protos:
        return 0
    proto = node.protos["value"].tensor
    sizes = decode_shape(proto.tensor_shape).static
    return math.prod(sizes) if sizes and decode_dtype(proto.dtype).is_float else 0
