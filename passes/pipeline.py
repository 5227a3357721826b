"""The order of the passes."""

from __future__ import annotations

from collections.abc import Callable

from tfport.ir import Graph, ops
from tfport.knobs import DEFAULT_TARGET, Knobs, Target
from tfport.passes.analysis.repeats import repeated_products
from tfport.passes.engine import Rewriter, remove_dead_nodes
from tfport.passes.order import ordered_rules
from tfport.passes.rule import Rule, Stage
from tfport.passes.rules.constants import fold_small_constants
from tfport.passes.sweeps.duplicates import merge_duplicates, merge_reads
from tfport.passes.sweeps.layout import optimize_layout
from tfport.passes.sweeps.narrowing import slice_early
from tfport.passes.sweeps.sizes import share_sizes

Explain = Callable[[str], None]


def rewrite(
    graph: Graph, stage: Stage, knobs: Knobs, explain: Explain | None = None, target: Target = DEFAULT_TARGET
) -> Graph:
    """Apply the rules of a stage whose knobs are on, in place."""

    def is_on(rule: Rule) -> bool:
        suits_target = rule.quirk is None or rule.quirk in target.quirks
        return suits_target and (rule.knob is None or knobs.get(rule.knob, True))

    rules = [rule for rule in ordered_rules(graph) if stage & rule.stage and is_on(rule)]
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


def simplify(graph: Graph, knobs: Knobs | None = None, target: Target = DEFAULT_TARGET) -> Graph:
    """Clean the graph up and fold its constants, in place."""
    knobs = knobs or Knobs(defaults=target.knobs)
    if knobs["RemoveDeadNode"]:
        remove_dead_nodes(graph)
    if knobs["MergeDuplicates"]:
        merge_reads(graph)
    if knobs["FoldConstants"]:
        fold_small_constants(graph)
    rewrite(graph, Stage.CLEAN, knobs, None, target)
    return rewrite(graph, Stage.CLEAN, knobs, None, target) if share(graph, knobs) else graph


def optimize(
    graph: Graph, knobs: Knobs | None = None, explain: Explain | None = None, target: Target = DEFAULT_TARGET
) -> Graph:
    """Run every pass whose knob is on, in place. `explain` hears why a pattern was left as it is."""
    knobs = knobs or Knobs(defaults=target.knobs)
    simplify(graph, knobs, target)
    if knobs["FuseRecurrent"] and (products := repeated_products(graph)):
        from tfport.passes.rules.recurrent.unrolled import roll_recurrences  # few models need it

        roll_recurrences(graph, products, explain)
    rewrite(graph, Stage.FUSE, knobs, explain, target)
    if knobs["ShareHashes"] and any(isinstance(node.op, ops.HashBucket) for node in graph.walk()):
        from tfport.passes.sweeps.hashes import share_hashes  # likewise

        share_hashes(graph)
    if knobs["SliceEarly"]:
        slice_early(graph)
    rewrite(graph, Stage.LOWER, knobs, explain, target)
    share(graph, knobs)
    if knobs["OptimizeLayout"]:
        optimize_layout(graph)
    rewrite(graph, Stage.LATE, knobs, explain, target)
    if share(graph, knobs):
        rewrite(graph, Stage.LATE, knobs, None, target)
    return graph
