"""Puts into a function's graph what it captures: tensors, variables and tables."""

from __future__ import annotations

from collections.abc import Container, Iterable
from contextlib import suppress
from functools import partial
from typing import Any

from tfport.importer import SourceModel, TensorName, TFNode
from tfport.importer.attributes import decode_dtype
from tfport.ir import DType, Shape, Tensor, UnsupportedError


def bind_captures(tf: Any, model: SourceModel, function: Any) -> None:
    """Replace the placeholder of each capture. Variables stay variables, so the importer sees what is assigned."""
    captured = function.captured_inputs
    parts = [part for variable in function.variables for part in getattr(variable, "values", [variable])]
    names = {id(part.handle): part.name.removesuffix(":0") for part in parts}
    for placeholder, value in zip(function.inputs[len(function.inputs) - len(captured) :], captured, strict=True):
        name = placeholder.op.name
        if tf.is_symbolic_tensor(value):
            raise UnsupportedError(f"{model.name} captures {value.name!r} from a TF1 graph; pass the Session instead")
        if value.dtype != tf.resource:
            model.add_variable(name, partial(_tensor, value))
        elif (handle_data := getattr(value, "_handle_data", None)) and handle_data.shape_and_type:
            dtype = handle_data.shape_and_type[0].dtype
            variable = unique(names.get(id(value), "variable"), model.graph.nodes)
            model.graph.nodes[variable] = TFNode(variable, "VarHandleOp", attrs={"dtype": decode_dtype(dtype)})
            model.graph.nodes[name] = TFNode(name, "Identity", [TensorName(variable)])
            model.variables[variable] = partial(_read_variable, tf, value, dtype)
        else:
            _bind_table(model, name, *_export_table(tf, function, value, model.name))


def unique(name: str, taken: Container[str]) -> str:
    """`name`, else `name_1`, `name_2` and so on."""
    candidate, count = name, 0
    while candidate in taken:
        candidate = f"{name}_{(count := count + 1)}"
    return candidate


def _tensor(value: Any) -> Tensor:
    if (dtype := decode_dtype(value.dtype.as_datatype_enum)) is DType.VARIANT:
        raise UnsupportedError("a captured tensor is a variant, such as a dataset or a list")
    return Tensor(value.numpy(), dtype)


def _read_variable(tf: Any, handle: Any, dtype: int) -> Tensor:
    return _tensor(tf.raw_ops.ReadVariableOp(resource=handle, dtype=dtype))


def _export_table(tf: Any, function: Any, handle: Any, owner: str) -> tuple[Tensor, Tensor]:
    """A handle does not tell its table's types, but the export succeeds only with the right ones."""
    for key_type, value_type in _table_types(tf, function.graph.as_graph_def()):
        with suppress(tf.errors.OpError):
            keys, values = tf.raw_ops.LookupTableExportV2(table_handle=handle, Tkeys=key_type, Tvalues=value_type)
            if keys.shape.rank == 1:  # a dense table exports its buckets, the empty ones too
                order = keys.numpy().argsort()  # the export's own order differs from run to run
                return _tensor(tf.gather(keys, order)), _tensor(tf.gather(values, order))
    raise UnsupportedError(
        f"{owner} captures a resource that is neither a variable nor an initialized hash table; "
        "export it as a SavedModel, and convert that"
    )


def _table_types(tf: Any, graph_def: Any) -> Iterable[tuple[int, int]]:
    nodes = [*graph_def.node, *(node for function in graph_def.library.function for node in function.node_def)]
    used = {(node.attr["Tin"].type, node.attr["Tout"].type) for node in nodes if node.op == "LookupTableFindV2"}
    common = (tf.string.as_datatype_enum, tf.int64.as_datatype_enum)
    return [*sorted(used), *((key, value) for key in common for value in common)]


def _bind_table(model: SourceModel, name: str, keys: Tensor, values: Tensor) -> None:
    nodes = model.graph.nodes
    attrs: dict[str, Any] = {"key_dtype": keys.dtype, "value_dtype": values.dtype}
    if values.array.ndim > 1:
        attrs["value_shape"] = Shape(values.array.shape[1:])
    nodes[name] = TFNode(name, "MutableHashTableOfTensorsV2" if "value_shape" in attrs else "HashTableV2", attrs=attrs)
    operands = [TensorName(name)]
    for role, tensor in (("keys", keys), ("values", values)):
        operands.append(TensorName(const := unique(f"{name}/{role}", nodes)))
        nodes[const] = TFNode(const, "Const", attrs={"value": tensor, "dtype": tensor.dtype})
    fill = unique(f"{name}/fill", nodes)
    nodes[fill] = TFNode(fill, "LookupTableImportV2", operands, attrs={"Tin": keys.dtype, "Tout": values.dtype})
    model.initializers.append(fill)
