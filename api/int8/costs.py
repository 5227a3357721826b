"""What integers gain, by rule: nanoseconds on one thread of ONNX Runtime, estimated from shapes alone.

The figures are those of an x86 processor without VNNI, on which integers gain least. What gains there gains elsewhere.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

from tfport.int8.float_model import FloatModel, attribute
from tfport.int8.layers import Kind, Layer
from tfport.int8.min_cut import best_subset

Shapes = Mapping[str, Sequence[int]]

_FLOAT_PRODUCT, _INT8_PRODUCT = 0.023, 0.013  # for each multiplication, in a convolution or a matrix product
_FLOAT_RESULT, _INT8_RESULT = 0.4, 0.25  # for each element that a convolution writes
_FLOAT_TAP, _INT8_TAP = 0.11, 0.16  # for each multiplication in a depthwise convolution
_GATHERED_PIXEL, _GATHERED_TAP, _GATHERED_RESULT = 25, 1.5, 1.2  # where a convolution must first copy its windows
_BLOCK = 16  # the channels that a kernel computes at once
_WEIGHT = 0.06  # saved for each weight, which takes a quarter of the time to fetch
_DYNAMIC_ELEMENT = 0.35  # for each element that a dynamic layer reads or writes
_CROSSING = 1.3  # for each element that goes from float to integers or back, which changes its layout too
_NODE = 2000
_LOSSES = {"Add": 0.2, "Concat": 0.3, "LeakyRelu": 0.8, "MaxPool": 0.5, "Mul": 0.2, "Resize": 3.3, "Sigmoid": 0.3}

_ALWAYS_FLOAT = ""  # stands for the model's inputs and outputs, and for every node that is no calibrated layer


class Costs:
    def __init__(self, model: FloatModel, layers: Sequence[Layer], shapes: Shapes) -> None:
        self.gains = {layer.name: _gain(layer, shapes) for layer in layers}
        self.crossings = _crossings(model, layers, shapes)

    def best(self, penalties: Mapping[str, float]) -> frozenset[str]:
        """The layers that together gain most, less their penalties."""
        worths = {name: gain - penalties.get(name, 0) for name, gain in self.gains.items()}
        return frozenset(best_subset(worths | {_ALWAYS_FLOAT: -math.inf}, self.crossings))

    def gain(self, names: Collection[str]) -> float:
        crossed = [price for sides, price in self.crossings if len({name in names for name in sides}) > 1]
        return math.fsum(self.gains[name] for name in names) - sum(crossed)


def _crossings(model: FloatModel, layers: Sequence[Layer], shapes: Shapes) -> list[tuple[list[str], float]]:
    """For each value of a calibrated layer: who writes and reads it, and the price if only some of them are in int8."""
    calibrated = {layer.name: layer for layer in layers if layer.is_calibrated}
    writers = {layer.result: layer.name for layer in calibrated.values()}
    users = defaultdict(list)
    for layer in calibrated.values():
        for value in (*layer.operands, layer.result):
            users[value].append(layer.name)
    crossings = []
    for value, names in users.items():
        is_read_in_float = value in model.results or any(x.name not in calibrated for x in model.readers[value])
        sides = [*names, _ALWAYS_FLOAT] if is_read_in_float or value not in writers else names
        crossings.append((sides, _NODE + _CROSSING * math.prod(shapes[value])))
    return crossings


def _gain(layer: Layer, shapes: Shapes) -> float:
    if layer.weight is None:
        return -_LOSSES.get(layer.node.op_type, 0) * math.prod(shapes[layer.result])
    if layer.kind is Kind.CONVOLUTION:
        pixels = math.prod(shapes[layer.result]) // len(layer.weight)
        pixel_gain = _pixel_gain(layer.weight.shape, attribute(layer.node, "group", 1))
        return pixels * pixel_gain + _WEIGHT * layer.weight.size - _NODE
    if layer.kind is Kind.TABLE:  # a lookup takes no time to speak of; the table is fetched when the model is loaded
        return _WEIGHT * layer.weight.size - 3 * _NODE
    *rows, _ = shapes.get(layer.operands[0], [1])  # in a loop or branch, one row is assumed
    if layer.kind is Kind.PRODUCT:
        return _product_gain(math.prod(rows), *layer.weight.shape)
    directions, gates, features = map(int, layer.weight.shape)
    steps, batch = rows or (1, 1)
    recurrence = steps * _product_gain(batch, gates // 4, gates)
    return directions * (_product_gain(steps * batch, features, gates) + recurrence)


def _pixel_gain(kernel: Sequence[int], groups: int) -> float:
    """For one position of a convolution's result."""
    filters, channels, taps = kernel[0], kernel[1], math.prod(kernel[2:])
    if groups == filters > 1 and channels == 1:
        int8_tap = _INT8_TAP if filters % _BLOCK == 0 else 2 * _INT8_TAP
        return filters * taps * (_FLOAT_TAP - int8_tap)
    products = groups * math.ceil(filters / groups / _BLOCK) * _BLOCK * channels * taps
    gain = products * (_FLOAT_PRODUCT - _INT8_PRODUCT) + filters * _FLOAT_RESULT
    if groups == 1 and channels % 4 == 0 and filters % 4 == 0:
        return gain - filters * _INT8_RESULT
    return gain - groups * (_GATHERED_PIXEL + _GATHERED_TAP * taps) - filters * _GATHERED_RESULT


def _product_gain(rows: int, inputs: int, outputs: int) -> float:
    row_gain = inputs * outputs * (_FLOAT_PRODUCT - _INT8_PRODUCT) - (inputs + outputs) * _DYNAMIC_ELEMENT
    return rows * row_gain + _WEIGHT * inputs * outputs - _NODE
