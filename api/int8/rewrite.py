"""Writes the model in which some layers compute in integers.

A calibrated layer stays a float operator between DequantizeLinear and QuantizeLinear, which runtimes fuse.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from typing import Any

import numpy as np
import onnx

from tfport.converter import OnnxModel
from tfport.converter.onnx_graph import MAX_LOCAL_ELEMENTS
from tfport.converter.writing.serialize import Names
from tfport.converter.writing.writer import Weight
from tfport.int8.calibration import Calibration
from tfport.int8.float_model import FloatModel, attribute
from tfport.int8.layers import Kind, Layer
from tfport.int8.rounding import FULL_LIMIT, PAIRED_LIMIT, Rounded, round_convolution, round_weights
from tfport.ir import Array, Tensor
from tfport.verification.runtime import all_graphs

_MICROSOFT = "com.microsoft"
_QUANTIZED_ON_LOADING = ("Conv", "ConvTranspose", "Gemm")
_ROUNDED_EARLIER = ("MaxPool", "Reshape", "Slice", "Squeeze", "Transpose", "Unsqueeze")  # by ONNX Runtime's optimizer


class Rewriter:
    """Makes many models from one, and rounds each layer's weights only once."""

    def __init__(self, model: FloatModel, calibration: Calibration) -> None:
        self.model, self.calibration = model, calibration
        self.taken_names = model.names()
        self._rounded: dict[str, Sequence[Rounded]] = {}

    def quantized(self, layers: Collection[Layer]) -> OnnxModel:
        return _Draft(self, layers).finish()

    def rounded(self, layer: Layer) -> Sequence[Rounded]:
        if layer.name not in self._rounded:
            self._rounded[layer.name] = self._round(layer)
        return self._rounded[layer.name]

    def _round(self, layer: Layer) -> Sequence[Rounded]:
        weight, third = layer.weight, self.model.constant(layer.node, 2)
        assert weight is not None
        match layer.kind:
            case Kind.CONVOLUTION:
                (x,) = layer.operands
                bias = np.zeros(len(weight), np.float32) if third is None else third
                groups = attribute(layer.node, "group", 1)
                return round_convolution(weight, bias, groups, self.calibration.grids[x], self.calibration.means[x])
            case Kind.LSTM:
                assert third is not None
                return [round_weights(matrices.swapaxes(1, 2), (1,), PAIRED_LIMIT) for matrices in (weight, third)]
            case Kind.TABLE:
                return [round_weights(weight, (0 if attribute(layer.node, "axis", 0) % 2 else 1,), FULL_LIMIT)]
        return [round_weights(weight, (0,), PAIRED_LIMIT)]


class _Draft:
    """One model that is being written."""

    def __init__(self, rewriter: Rewriter, layers: Collection[Layer]) -> None:
        self.rewriter, self.model = rewriter, rewriter.model
        self.layers = {layer.name: layer for layer in layers}
        self.absorbed = {layer.relu.name for layer in layers if layer.relu is not None}
        self.dequantized = {layer.result for layer in layers if layer.is_calibrated}
        self.quantized = {x for layer in layers if layer.is_calibrated for x in layer.operands}
        for node in reversed(self.model.graph.node):
            if node.op_type in _ROUNDED_EARLIER and node.output[0] in self.quantized:
                self.quantized.add(node.input[0])
        self.names = Names()
        for name in rewriter.taken_names:
            self.names.unique(name)
        self.proto = onnx.ModelProto()
        self.proto.CopyFrom(self.model.onnx.skeleton)
        self.weights = list(self.model.onnx.weights)
        self.nodes: list[onnx.NodeProto] = []  # of the graph that is being rewritten
        self.grids: dict[str, list[str]] = {}  # by float value, the names of its scale and zero point
        self.integers: dict[str, str] = {}  # by float value, its uint8 form on that grid
        self.dynamic: dict[str, list[str]] = {}  # by float value, its uint8 form with a scale and zero point of its own

    def finish(self) -> OnnxModel:
        for graph in reversed(list(all_graphs(self.proto.graph))):
            self.nodes, self.dynamic = [], {}
            for node in graph.node:
                if layer := self.layers.get(node.name):
                    _WRITERS[layer.kind](self, layer)
                elif node.name not in self.absorbed:
                    self._keep(node)
            _replace(graph.node, self.nodes)
        used = _prune(self.proto.graph)
        return OnnxModel(self.proto, [weight for weight in self.weights if weight.name in used])

    def add(self, op_type: str, hint: str, *inputs: str, output: str = "", **attributes: Any) -> str:
        name = self.names.unique(f"{hint}/{op_type}")
        self.nodes.append(onnx.helper.make_node(op_type, inputs, [output or name], name, **attributes))
        return output or name

    def copy(self, node: onnx.NodeProto, inputs: Sequence[str], outputs: Sequence[str]) -> onnx.NodeProto:
        copy = onnx.NodeProto(
            op_type=node.op_type, name=node.name, input=inputs, output=outputs, attribute=node.attribute
        )
        self.nodes.append(copy)
        return copy

    def constant(self, hint: str, array: Array) -> str:
        name = self.names.unique(hint)
        if array.size > MAX_LOCAL_ELEMENTS:
            self.weights.append(Weight(name, Tensor(array)))
        else:
            self.proto.graph.initializer.append(onnx.numpy_helper.from_array(array, name))
        return name

    def grid(self, value: str) -> list[str]:
        if value not in self.grids:
            parts = self.rewriter.calibration.grids[value]._asdict()
            self.grids[value] = [self.constant(f"{value}/{part}", array) for part, array in parts.items()]
        return self.grids[value]

    def _keep(self, node: onnx.NodeProto) -> None:
        """Beside integer layers, ONNX Runtime would take a float one for such too; a copy in between hides it.

        It would round weights coarsely, and give a pool a kernel that takes ten times as long.
        """
        if node.op_type in _QUANTIZED_ON_LOADING and node.input[0] in self.dequantized:
            node.input[0] = self.add("Sum", node.name, node.input[0])
        self.nodes.append(node)
        if node.op_type == "MaxPool" and (result := node.output[0]) in self.quantized:
            node.output[0] = self.names.unique(f"{result}/float")
            self.add("Sum", node.name, node.output[0], output=result)


def _write_calibrated(draft: _Draft, layer: Layer) -> None:
    inputs = list(layer.node.input)
    for position, x in enumerate(layer.operands):
        if x not in draft.integers:
            draft.integers[x] = draft.add("QuantizeLinear", x, x, *draft.grid(x))
        inputs[position] = draft.add("DequantizeLinear", x, draft.integers[x], *draft.grid(x))
    if layer.kind is Kind.CONVOLUTION:
        inputs[1:] = [
            draft.add("DequantizeLinear", layer.name, *_constants(draft, layer, rounded, -1), axis=0)
            for rounded in draft.rewriter.rounded(layer)
        ]
    result, grid = layer.result, draft.grid(layer.result)
    draft.copy(layer.node, inputs, [unrounded := draft.names.unique(f"{result}/unrounded")])
    draft.integers[result] = draft.add("QuantizeLinear", result, unrounded, *grid)
    draft.add("DequantizeLinear", result, draft.integers[result], *grid, output=result)


def _write_product(draft: _Draft, layer: Layer) -> None:
    (x,), (rounded,), name = layer.operands, draft.rewriter.rounded(layer), layer.name
    if x not in draft.dynamic:
        draft.dynamic[x] = [draft.names.unique(f"{x}/{part}") for part in ("integers", "scale", "zero_point")]
        draft.add("DynamicQuantizeLinear", x, x, output=draft.dynamic[x][0])
        draft.nodes[-1].output.extend(draft.dynamic[x][1:])
    integers, scale, zero_point = draft.dynamic[x]
    matrix, matrix_scales, matrix_zero_points = _constants(draft, layer, rounded, -1)
    product = draft.add("MatMulInteger", name, integers, matrix, zero_point, matrix_zero_points)
    factors = draft.add("Cast", name, product, to=onnx.TensorProto.FLOAT), draft.add("Mul", name, scale, matrix_scales)
    if bias := "".join(layer.node.input[2:]):
        draft.add("Add", name, draft.add("Mul", name, *factors), bias, output=layer.result)
    else:
        draft.add("Mul", name, *factors, output=layer.result)


def _write_lstm(draft: _Draft, layer: Layer) -> None:
    shape = (len(draft.rewriter.rounded(layer)[0].scales), -1)
    kernel, recurrence = (_constants(draft, layer, rounded, shape) for rounded in draft.rewriter.rounded(layer))
    optional = [*layer.node.input[3:], *[""] * (8 - len(layer.node.input))]
    inputs = [*layer.operands, kernel[0], recurrence[0], *optional, *kernel[1:], *recurrence[1:]]
    node = draft.copy(layer.node, inputs, layer.node.output)
    node.op_type, node.domain = "DynamicQuantizeLSTM", _MICROSOFT
    if all(entry.domain != _MICROSOFT for entry in draft.proto.opset_import):
        draft.proto.opset_import.add(domain=_MICROSOFT, version=1)


def _write_table(draft: _Draft, layer: Layer) -> None:
    (rounded,), name = draft.rewriter.rounded(layer), layer.name
    indices, axis = layer.node.input[1], attribute(layer.node, "axis", 0)
    rows = draft.add("Gather", name, draft.constant(f"{name}/integers", rounded.integers), indices, axis=axis)
    scales = draft.add("Gather", name, draft.constant(f"{name}/scales", rounded.scales), indices, axis=axis)
    draft.add("Mul", name, draft.add("Cast", name, rows, to=onnx.TensorProto.FLOAT), scales, output=layer.result)


_WRITERS: dict[Kind, Callable[[_Draft, Layer], None]] = {
    **dict.fromkeys((Kind.CONVOLUTION, Kind.ARITHMETIC, Kind.MOVEMENT), _write_calibrated),
    Kind.PRODUCT: _write_product,
    Kind.LSTM: _write_lstm,
    Kind.TABLE: _write_table,
}


def _constants(draft: _Draft, layer: Layer, rounded: Rounded, scales_shape: int | tuple[int, ...]) -> list[str]:
    scales = rounded.scales.reshape(scales_shape)
    parts = {"integers": rounded.integers, "scales": scales, "zeros": np.zeros_like(scales, rounded.integers.dtype)}
    return [draft.constant(f"{layer.name}/{part}", array) for part, array in parts.items()]


def _prune(graph: onnx.GraphProto) -> set[str]:
    """Drop what the outputs no longer need. Returns the names that they do."""
    used = {value.name for value in graph.output}
    kept = []
    for node in reversed(graph.node):
        if not used.isdisjoint(node.output):
            kept.append(node)
            used.update(node.input, *(_prune(attribute.g) for attribute in node.attribute if attribute.HasField("g")))
    _replace(graph.node, kept[::-1])
    for field in (graph.initializer, graph.value_info):
        _replace(field, [entry for entry in field if entry.name in used])
    return used


def _replace(field: Any, messages: Sequence[Any]) -> None:
    del field[:]
    field.extend(messages)
