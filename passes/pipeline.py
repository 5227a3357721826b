"""The order of the passes."""

from __future__ import annotations

from collections.abc import Callable

from tfport.ir import Graph
from tfport.knobs import Knobs
from tfport.passes.duplicates import merge_duplicates
from tfport.passes.engine import Rewriter, remove_dead_nodes
from tfport.passes.layout import optimize_layout
from tfport.passes.rule import RULES, Stage
from tfport.passes.rules.constants import fold_small_constants
from tfport.passes.sizes import share_sizes
from tfport.passes.slicing import slice_early

Explain = Callable[[str], None]


def rewrite(graph: Graph, stage: Stage, knobs: Knobs, explain: Explain | None = None) -> Graph:
    """Apply the rules of a stage whose knobs are on, in place."""
    rules = [rule for rule in RULES if stage & rule.stage and (rule.knob is None or knobs.get(rule.knob, True))]
    rewriter = Rewriter(graph, rules)
    rewriter.run()
    for node, reason in rewriter.notes.items():
        if explain is not None and node.parent is not None:
            explain(f"{node}: {reason}")
    return graph


def share(graph: Graph, knobs: Knobs) -> bool:
    """Compute nothing twice. Returns whether the graph changed, so that rules may have more to do."""
    merged = knobs["MergeDuplicates"] and merge_duplicates(graph)
    return (knobs["FoldShapes"] and share_sizes(graph)) or merged


def simplify(graph: Graph, knobs: Knobs | None = None) -> Graph:
    """Clean the graph up and fold its constants, in place."""
    knobs = knobs or Knobs()
    if knobs["RemoveDeadNode"]:
        remove_dead_nodes(graph)
    if knobs["FoldConstants"]:
        fold_small_constants(graph)
    rewrite(graph, Stage.CLEAN, knobs)
    return rewrite(graph, Stage.CLEAN, knobs) if share(graph, knobs) else graph


def optimize(graph: Graph, knobs: Knobs | None = None, explain: Explain | None = None) -> Graph:
    """Run every pass whose knob is on, in place. `explain` hears why a pattern was left as it is."""
    knobs = knobs or Knobs()
    simplify(graph, knobs)
    rewrite(graph, Stage.FUSE, knobs, explain)
    if knobs["SliceEarly"]:
        slice_early(graph)
    rewrite(graph, Stage.LOWER, knobs, explain)
    share(graph, knobs)
    if knobs["OptimizeLayout"]:
        optimize_layout(graph)
    rewrite(graph, Stage.LATE, knobs, explain)
    if share(graph, knobs):
        rewrite(graph, Stage.LATE, knobs)
    return graph
