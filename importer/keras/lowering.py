"""Calls a model's layers on IR values, as Keras calls them on tensors."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tfport.importer.keras.layers import LAYERS
from tfport.importer.keras.layers.core import input_type
from tfport.importer.keras.layers.operations import lower_operation
from tfport.importer.keras.model import Dialect, Layer, LayerCall, Network, leaves, substituted
from tfport.importer.keras.networks import running_order
from tfport.importer.keras.table import Call, call_with, reading_config
from tfport.importer.plain_graphs import PlainImport
from tfport.importer.refusals import NeedsFrameworkError
from tfport.importer.signature import TensorName
from tfport.importer.source import needed_nodes
from tfport.importer.symbols import SymbolTable, values_of
from tfport.ir import DType, InvalidModelError, Value, fn, ops

_WITHOUT_AUTOCAST = (
    "BatchNormalization",
    "Embedding",
    "ReversibleEmbedding",
    "Identity",
    "TFOpLambda",
    "SlicingOpLambda",
    "TensorFlowOpLayer",
)


class Lowering:
    """See `Run`."""

    def __init__(self, plain: PlainImport, dialect: Dialect, scope: str = "") -> None:
        self.plain, self.dialect, self.scope = plain, dialect, scope
        self.masks: dict[Value, Value] = {}
        self.outdated: set[str] = set()

    def lower_network(
        self, network: Network, feeds: dict[TensorName, Value], wanted: Sequence[TensorName], prefix: str = ""
    ) -> SymbolTable:
        needed = needed_nodes(network.calls, wanted, feeds)
        nodes = [*(name for name in running_order(network) if name in needed), *needed]
        return self.plain.lower_nodes(network.calls, feeds, nodes, self._lower_call, prefix)

    def apply(self, layer: Layer, *args: Any, **kwargs: Any) -> Any:
        """The layer's results, nested as it gives them."""
        if layer.is_operation:
            return lower_operation(Call(self, layer), *args, **kwargs)
        if kwargs.pop("training", None) and not self.dialect.overrides_training:
            raise NeedsFrameworkError("it is called with training=True")
        kwargs = {key: value for key, value in kwargs.items() if any(x is not None for x in leaves(value))}
        if layer.network is not None:
            return self._apply_model(layer.network, *args, **kwargs)
        kind, call = LAYERS[layer.kind], Call(self, layer)
        if call.policy and layer.kind not in _WITHOUT_AUTOCAST and layer.config.get("autocast", True):
            args, kwargs = self._cast(list(args), call.policy), self._cast(kwargs, call.policy)
        if not args:
            args = (kwargs.pop(next(key for key in ("inputs", "query", "sequences", "x") if key in kwargs)),)
        given, first = kwargs.pop("mask", None), next(leaves(args[0]), None)
        attached = self.masks.get(first) if isinstance(first, Value) else None
        mask = attached if given is None else next(leaves(given))
        call.previous_mask = attached if mask is not attached and self._ignores_given_mask(call) else mask
        if kind.takes_mask:  # Keras 3 fills it in only where a single argument holds tensors
            tensors = sum(any(isinstance(x, Value) for x in leaves(item)) for item in (*args, *kwargs.values()))
            kwargs["mask"] = None if given is None and self.dialect.major >= 3 and tensors > 1 else mask
        if isinstance(given, list):
            self.masks |= {x: each for x, each in zip(leaves(args[0]), given, strict=False) if each is not None}
        result = call_with(kind.lower, call, *args, **kwargs)
        if isinstance(result, Value) and any(result is x for x in leaves(args[0])) and self.masks:
            is_same = kind.keeps_mask and call.previous_mask is attached
            result = result if is_same else call.g.emit(ops.Forward(), result)  # a mask belongs to one tensor
        if kind.keeps_mask and call.previous_mask is not None:
            self.masks[next(leaves(result))] = call.previous_mask
        return result

    def _ignores_given_mask(self, call: Call) -> bool:
        """Whether what a layer passes on is the mask of its input, even if it is called with another."""
        return self.dialect.major >= 3 and call.is_before(3, 11)

    def _lower_call(self, call: LayerCall, operands: list[Value]) -> list[Value]:
        args, kwargs = substituted([call.args, call.kwargs], dict(zip(call.inputs, operands, strict=True)))
        with reading_config():
            return list(leaves(self.apply(call.layer, *args, **kwargs)))

    def _apply_model(self, network: Network, inputs: Any, mask: Any = None) -> Any:
        values, wanted = list(leaves(inputs)), list(leaves(network.outputs))
        if len(values) != len(network.inputs):
            raise InvalidModelError(f"it takes {len(network.inputs)} inputs, but gets {len(values)}")
        feeds = {
            name: self._as_input(x, network.calls[name.node].layer)
            for name, x in zip(network.inputs, values, strict=True)
        }
        self.masks |= {x: given for x, given in zip(feeds.values(), leaves(mask), strict=False) if given is not None}
        symbols = self.lower_network(network, feeds, wanted, f"{self.plain.graph.origin}/")
        return substituted(
            network.outputs, dict(zip(wanted, values_of([symbols[name] for name in wanted]), strict=True))
        )

    def _as_input(self, x: Value, declared: Layer) -> Value:
        """A nested model casts its input, and adds or drops a last axis of size 1."""
        type, given = input_type(declared), x
        if type.shape.is_ranked and x.rank == type.shape.rank + 1 and x.shape[-1] == 1:
            x = fn.squeeze(x, -1)
        elif type.shape.is_ranked and x.rank == type.shape.rank - 1 and type.shape[-1] == 1:
            x = fn.unsqueeze(x, -1)
        x = fn.cast(x, type.dtype) if declared.config.get("dtype") else x
        if given in self.masks:
            self.masks[x] = self.masks[given]
        return x

    def _cast(self, nested: Any, dtype: DType) -> Any:
        if isinstance(nested, Value) and nested.dtype.is_float and nested.dtype is not dtype:
            result = fn.cast(nested, dtype)
            self.masks |= {result: self.masks[nested]} if nested in self.masks else {}
            return result
        if isinstance(nested, dict):
            return {key: self._cast(item, dtype) for key, item in nested.items()}
        return [self._cast(item, dtype) for item in nested] if isinstance(nested, list) else nested
