"""Variables."""

from __future__ import annotations

from tfport.importer.builder import Results, registry
from tfport.importer.context import GraphBuilderContext
from tfport.importer.resources import REFERENCE_VARIABLES, make_handle, name_of
from tfport.importer.tf_node import TFNode
from tfport.ir import Graph, Value


@registry.lowering("VarHandleOp", needs_context=True)
def handle(context: GraphBuilderContext, node: TFNode) -> Results:
    return make_handle(context.graph, context.prefix + node.name)


@registry.lowering(*REFERENCE_VARIABLES, needs_context=True)
def reference_variable(context: GraphBuilderContext, node: TFNode) -> Results:
    return context.run.resources.read(context.graph, context.prefix + node.name)


@registry.lowering("ReadVariableOp", needs_context=True)
def read(context: GraphBuilderContext, node: TFNode, variable: Value) -> Results:
    return context.run.resources.read(context.graph, name_of(variable))


@registry.lowering("AssignVariableOp", needs_context=True, writes_state=True, limits="needs --expose-state")
def assign(context: GraphBuilderContext, node: TFNode, variable: Value, value: Value) -> Results:
    context.run.resources.write(name_of(variable), value)
    return []


@registry.lowering("VarIsInitializedOp")
def is_initialized(g: Graph, node: TFNode, variable: Value) -> Results:
    return g.const(True)
