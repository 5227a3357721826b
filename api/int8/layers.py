"""Finds the nodes that ONNX Runtime could compute in integers."""

from __future__ import annotations

from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

import numpy as np
import onnx

from tfport.int8.float_model import FloatModel, attribute
from tfport.ir import Array


class Kind(Enum):
    # Calibrated: these read and write 8-bit tensors, whose ranges the samples tell.
    CONVOLUTION = auto()
    ARITHMETIC = auto()  # has no weights, and spares its neighbours the way to float and back
    MOVEMENT = auto()  # likewise, and only picks or moves elements, so it keeps its operand's range
    # Dynamic: these read and write floats, and need no samples.
    PRODUCT = auto()
    LSTM = auto()
    TABLE = auto()


class Layer(NamedTuple):
    """A node, together with the Relu after it if a range that starts at 0 does that work."""

    kind: Kind
    node: onnx.NodeProto
    operands: tuple[str, ...]  # those that become integers while the model runs
    result: str
    weight: Array | None = None  # a product's is [inputs, outputs]
    relu: onnx.NodeProto | None = None

    @property
    def name(self) -> str:
        return str(self.node.name)

    @property
    def is_calibrated(self) -> bool:
        return self.kind in (Kind.CONVOLUTION, Kind.ARITHMETIC, Kind.MOVEMENT)


_MOVEMENTS = ("Flatten", "MaxPool", "Reshape", "Resize", "Squeeze", "Transpose", "Unsqueeze")
_ARITHMETIC = ("Add", "AveragePool", "Concat", "GlobalAveragePool", "LeakyRelu", "Mul", "Sigmoid")
_WEIGHTED = ("Conv", "ConvTranspose", "Gemm", "GRU", "LSTM", "MatMul", "RNN")

NO_KERNEL = "ONNX Runtime has no integer kernel"
NO_FEED = "needs samples, from --feed"
_NOT_STANDARD = "no standard operator computes it in integers"
_IN_REGION = "inside a loop or branch, where nothing is calibrated"
_NOT_CONSTANT = "the weights are not finite float32 constants"


def find_layers(model: FloatModel, *, calibrated: bool, standard_only: bool) -> tuple[list[Layer], dict[str, str]]:
    """The layers in the graph's order; and by name, the reason for each node with weights that is not among them."""
    layers, reasons = {}, {}
    for node in model.nodes:
        if node.domain or not _has_weights(model, node):
            continue
        if reason := _obstacle(model, node, calibrated, standard_only):
            reasons[node.name] = reason
        else:
            layers[node.name] = _weighted_layer(model, node)
    convolutions = [layer for layer in layers.values() if layer.kind is Kind.CONVOLUTION]
    layers |= {layer.name: layer for layer in _layers_after(model, convolutions)}
    return [layers[node.name] for node in model.nodes if node.name in layers], reasons


def _has_weights(model: FloatModel, node: onnx.NodeProto) -> bool:
    if node.op_type == "Gather":
        table = model.constant(node, 0)
        return table is not None and table.ndim == 2
    if node.op_type in ("Gemm", "MatMul"):
        return model.constant(node, 1) is not None
    return node.op_type in _WEIGHTED


def _obstacle(model: FloatModel, node: onnx.NodeProto, calibrated: bool, standard_only: bool) -> str | None:
    positions = {"Gather": [0], "Conv": range(1, len(node.input)), "LSTM": [1, 2]}.get(node.op_type, [1])
    weights = [model.constant(node, position) for position in positions if node.input[position]]
    if node.op_type in ("ConvTranspose", "GRU", "RNN"):
        return NO_KERNEL
    if any(weight is None or not weight.size or not np.isfinite(weight).all() for weight in weights):
        return _NOT_CONSTANT
    match node.op_type:
        case "Conv" if node.name not in model.main_nodes:
            return _IN_REGION
        case "Conv" if not calibrated:
            return NO_FEED
        case "LSTM" if standard_only:
            return _NOT_STANDARD
        case "MatMul" if np.ndim(weights[0]) != 2:  # type: ignore[arg-type]
            return NO_KERNEL
        case "Gemm" if attribute(node, "transA", 0) or {attribute(node, x, 1) for x in ("alpha", "beta")} != {1}:
            return NO_KERNEL
    return None


def _weighted_layer(model: FloatModel, node: onnx.NodeProto) -> Layer:
    if node.op_type == "Gather":
        return Layer(Kind.TABLE, node, (), node.output[0], model.constant(node, 0))
    weight = model.constant(node, 1)
    assert weight is not None
    kind = {"Conv": Kind.CONVOLUTION, "LSTM": Kind.LSTM}.get(node.op_type, Kind.PRODUCT)
    layer = Layer(kind, node, (node.input[0],), node.output[0], weight.T if attribute(node, "transB", 0) else weight)
    return _with_relu(model, layer) if kind is Kind.CONVOLUTION else layer


def _layers_after(model: FloatModel, convolutions: list[Layer]) -> Iterator[Layer]:
    """The layers without weights that the convolutions' results reach. Their operands are float32, as those are."""
    reached = [layer.result for layer in convolutions]
    seen = set()
    for name in reached:
        for node in model.readers[name]:
            if node.name not in seen and (layer := _weightless_layer(model, node)):
                seen.add(node.name)
                reached.append(layer.result)
                yield layer


def _weightless_layer(model: FloatModel, node: onnx.NodeProto) -> Layer | None:
    if node.domain or node.name not in model.main_nodes or len(node.output) > 1:
        return None
    if node.op_type in _MOVEMENTS:
        only_picks = attribute(node, "mode", b"nearest") == b"nearest" and not attribute(node, "extrapolation_value", 0)
        if only_picks and model.constant(node, 0) is None:
            return Layer(Kind.MOVEMENT, node, (node.input[0],), node.output[0])
    elif node.op_type in _ARITHMETIC and all(model.constant(node, i) is None for i in range(len(node.input))):
        operands = _before_spreading(model, *node.input) if node.op_type == "Mul" else tuple(node.input)
        return _with_relu(model, Layer(Kind.ARITHMETIC, node, operands, node.output[0]))
    return None


def _before_spreading(model: FloatModel, x: str, gate: str) -> tuple[str, str]:
    """A gate is upsampled for the float kernel's sake. The integer one broadcasts it, and upsamples slowly."""
    resize = model.writers.get(gate)
    if resize is None or resize.op_type != "Resize" or attribute(resize, "mode", b"nearest") != b"nearest":
        return x, gate
    small, large, whole = map(model.fixed_maps.get, (resize.input[0], gate, x))
    return x, resize.input[0] if large and large == whole and small == (large[0], 1, 1) else gate


def _with_relu(model: FloatModel, layer: Layer) -> Layer:
    """A Clip from 0 counts too: the range that is measured after it ends no later than it does."""
    readers = model.readers[layer.result]
    if len(readers) != 1 or layer.result in model.results or readers[0].name not in model.main_nodes:
        return layer
    (reader,) = readers
    has_fixed_top = len(reader.input) < 3 or model.constant(reader, 2) is not None
    if reader.op_type == "Relu" or (reader.op_type == "Clip" and model.constant(reader, 1) == 0 and has_fixed_top):
        return layer._replace(result=reader.output[0], relu=reader)
    return layer
