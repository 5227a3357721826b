"""The float model, indexed for the questions that quantizing asks."""

from __future__ import annotations

from collections import defaultdict
from functools import cached_property
from typing import Any

import numpy as np
import onnx

from tfport.converter import OnnxModel
from tfport.converter.writing.serialize import describe
from tfport.ir import Array
from tfport.verification.runtime import all_graphs


class FloatModel:
    """The converter gives each node and each value a name that is unique in the whole model, subgraphs included."""

    def __init__(self, model: OnnxModel) -> None:
        self.onnx = model
        self.graph = model.skeleton.graph
        self.outputs = [value.name for value in self.graph.output]
        graphs = list(all_graphs(self.graph))
        self.nodes = [node for graph in graphs for node in graph.node]
        self.main_nodes = {node.name for node in self.graph.node}
        self.results = {value.name for graph in graphs for value in graph.output}

        small = [tensor for graph in graphs for tensor in graph.initializer if tensor.data_type == tensor.FLOAT]
        self._constants = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in small}
        self._constants |= {name: tensor.array for name, tensor in model.weights if tensor.array.dtype == np.float32}
        self.writers = {name: node for node in self.nodes for name in node.output}
        self.readers: dict[str, list[onnx.NodeProto]] = defaultdict(list)
        for node in self.nodes:
            for name in node.input:
                self.readers[name].append(node)
            if node.op_type == "Transpose" and (array := self.constant(node, 0)) is not None:  # a tied weight
                self._constants[node.output[0]] = array.transpose(attribute(node, "perm", None))

    def constant(self, node: onnx.NodeProto, position: int) -> Array | None:
        """The node's operand, if that is a float32 constant."""
        return self._constants.get(node.input[position]) if position < len(node.input) else None

    @cached_property
    def fixed_maps(self) -> dict[str, tuple[int, ...]]:
        """The sizes after the batch, of those values of the main graph that have the same ones in every run."""
        inferred = onnx.shape_inference.infer_shapes(with_weights_as_inputs(self.onnx)[0]).graph.value_info
        sizes = {x.name: tuple(dim.dim_value for dim in x.type.tensor_type.shape.dim[1:]) for x in inferred}
        return {name: dims for name, dims in sizes.items() if dims and all(dims)}

    def names(self) -> set[str]:
        """Of all nodes and values."""
        graphs = list(all_graphs(self.graph))
        arguments = {value.name for graph in graphs for value in graph.input}
        arguments |= {tensor.name for graph in graphs for tensor in graph.initializer}
        return arguments | {name for node in self.nodes for name in (node.name, *node.input, *node.output)}


def attribute(node: onnx.NodeProto, name: str, default: Any) -> Any:
    found = next((attribute for attribute in node.attribute if attribute.name == name), None)
    return default if found is None else onnx.helper.get_attribute_value(found)


def with_weights_as_inputs(model: OnnxModel) -> tuple[onnx.ModelProto, dict[str, Array]]:
    """The model and what to feed it besides its inputs. In this form it loads at once, however large it is."""
    proto = onnx.ModelProto()
    proto.CopyFrom(model.skeleton)
    feed = {}
    for name, tensor in model.weights:
        if tensor.array.dtype.kind in "biuf":
            describe(proto.graph.input.add(), name, tensor.type)
            feed[name] = tensor.array
        else:  # ONNX Runtime takes only NumPy's own types
            proto.graph.initializer.append(onnx.numpy_helper.from_array(tensor.array, name))
    return proto, feed
