"""Constants, placeholders and identities."""

from __future__ import annotations

from tfport.importer.builder import DirectBuilder, Results, TFNode, registry
from tfport.ir import DType, Graph, Value, ops

for _op in ("Identity", "RefIdentity", "StopGradient", "PreventGradient", "Snapshot", "DeepCopy", "GuaranteeConst"):
    registry.add(_op, DirectBuilder(ops.Forward()))
registry.add(
    "PlaceholderWithDefault", DirectBuilder(ops.Forward(), "gives its default, unless it is named as an input")
)
registry.add("CheckNumerics", DirectBuilder(ops.Forward(), "the check is dropped"))
registry.add("CheckNumericsV2", DirectBuilder(ops.Forward(), "the check is dropped"))


@registry.lowering("Const")
def const(g: Graph, node: TFNode) -> Results:
    return g.const(node.attr("value"))


@registry.lowering("Placeholder", "PlaceholderV2")
def placeholder(g: Graph, node: TFNode, fed: Value | None = None) -> Results:
    if fed is None:
        raise node.invalid("nothing feeds this placeholder")
    return fed


@registry.lowering("IdentityN", forwards_operands=True)
def identity_n(g: Graph, node: TFNode, *operands: Value) -> Results:
    return operands


@registry.lowering("Print", limits="prints nothing", forwards_operands=True)
def print_(g: Graph, node: TFNode, x: Value, *data: Value) -> Results:
    return [x]


@registry.lowering("NoOp")
@registry.lowering("Assert", "PrintV2", limits="dropped: ONNX can neither fail nor print")
def nothing(g: Graph, node: TFNode, *operands: Value) -> Results:
    return []


@registry.lowering("EnsureShape", limits="the check is dropped")
def ensure_shape(g: Graph, node: TFNode, x: Value) -> Results:
    result = g.emit(ops.Forward(), x)
    result.type = x.type.with_shape(x.shape.unify(node.attr("shape")))
    return result


@registry.lowering("DeviceIndex", limits="as on a CPU")
def device_index(g: Graph, node: TFNode) -> Results:
    return g.const([*node.attr("device_names"), "CPU"].index("CPU"), DType.I32)


@registry.lowering("_SwitchN", limits="must end in a Merge, unless its index is constant")
def switch(g: Graph, node: TFNode, data: Value, index: Value) -> Results:
    """What is left of one that did not become a Case. An index that is out of range picks the last output."""
    outputs = range(node.attr("num_outs"))
    if len(outputs) == 1:
        return data
    if index.const is None:
        raise node.unsupported("an output is needed outside its branch; cut the graph behind the Merge")
    chosen = index.const.item() if index.const.item() in outputs else len(outputs) - 1
    return [data if port == chosen else None for port in outputs]
