"""Function calls, which are inlined."""

from __future__ import annotations

from collections.abc import Sequence

from tfport.importer.builder import TFNode, registry
from tfport.importer.context import GraphBuilderContext
from tfport.importer.symbols import Symbol
from tfport.importer.tensorflow.graph.function import CALLS


@registry.lowering(*CALLS, needs_context=True, forwards_operands=True)
@registry.lowering("BatchFunction", limits="each run is a batch of its own", needs_context=True, forwards_operands=True)
def call(context: GraphBuilderContext, node: TFNode, *arguments: Symbol) -> Sequence[Symbol | None]:
    return context.call(node.attr("f"), arguments, node.used_outputs)
