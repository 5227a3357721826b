"""The one update that serves every op: resolve the inputs, call the builder, and define the outputs."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from tfport.importer.blocked import Blocked, BlockedError
from tfport.importer.builder import GraphBuilder, check_operand_types
from tfport.importer.ranks import demand_ranks
from tfport.importer.source import DamagedFileError
from tfport.importer.symbols import Symbol
from tfport.importer.tf_form import emit_tf_form
from tfport.importer.tf_node import TFNode
from tfport.importer.updates import GraphUpdate
from tfport.ir import DType, TfportError, Value

if TYPE_CHECKING:
    from tfport.importer.context import GraphBuilderContext


class LowerNode(GraphUpdate):
    """With an `error`, found when the node was built, the update only blocks the node's outputs."""

    __slots__ = ("builder", "error", "node")

    def __init__(self, node: TFNode, after: Sequence[str], builder: GraphBuilder, error: TfportError | None) -> None:
        super().__init__(node.name, after)
        self.node, self.builder, self.error = node, builder, error

    def apply(self, context: GraphBuilderContext) -> None:
        node, g = self.node, context.graph
        node.used_outputs = context.used_outputs.get(node.name, ())
        operands: list[Symbol] = []
        outer_origin, g.origin = g.origin, context.prefix + node.name
        try:
            operands = [context.symbols[name] for name in node.inputs]
            context.symbols.define(node.name, self._lower(context, operands))
        except BlockedError as stop:
            unvisited = any(isinstance(operand, Blocked) for operand in operands)
            self._block(
                context, operands, Blocked(context.unknown_ops_called_by(node) if unvisited else (), stop.causes)
            )
        except DamagedFileError:
            raise
        except TfportError as error:
            causes = [operand for operand in operands if isinstance(operand, Blocked)]
            self._block(context, operands, Blocked([context.obstacle(node, error)], causes))
        finally:
            g.origin = outer_origin

    def _lower(self, context: GraphBuilderContext, operands: list[Any]) -> list[Symbol]:
        node, builder = self.node, self.builder
        if self.error is not None:
            raise self.error
        blocked = [operand for operand in operands if isinstance(operand, Blocked)]
        if blocked and not builder.forwards_operands:
            raise BlockedError(blocked)
        if not blocked:
            demand_ranks(context.run.input_ranks, node, builder, operands)
            check_operand_types(node, operands)
        if not blocked and context.run.keeps_tf_form(node.op):
            results = emit_tf_form(context, node, builder, operands)
        else:
            results = as_list(builder.lower(context if builder.needs_context else context.graph, node, *operands))
        results += [None] * ((node.output_count() or 0) - len(results))
        return [self._missing(context, port) if result is None else result for port, result in enumerate(results)]

    def _missing(self, context: GraphBuilderContext, port: int) -> Blocked:
        return Blocked([context.obstacle(self.node, self.node.unsupported(f"output {port} is not supported"))])

    def _block(self, context: GraphBuilderContext, operands: Sequence[Symbol], blocked: Blocked) -> None:
        context.symbols.define(self.node.name, blocked)
        context.run.stranded.update(dict.fromkeys(x for x in operands if isinstance(x, Value)))
        if context.may_write(self.node):
            handles = [x for x in operands if isinstance(x, Value) and x.dtype is DType.RESOURCE]
            context.run.resources.lose_write(context, self.node, handles, blocked)


def as_list(results: Any) -> list[Any]:
    return [results] if isinstance(results, Value) else list(results)
