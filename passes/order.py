"""The order of the rules. Of those that could rewrite a node, the first that applies wins."""

from __future__ import annotations

import importlib

from tfport.ir import Graph, Node, ops
from tfport.passes.rule import RULES, Rule

# Within a module, rules come as they are written.
MODULES = [
    "rules.attention.masks",
    "rules.attention.fusion",
    "rules.attention.heads",
    "rules.broadcasts",
    "rules.cleanup",
    "rules.constants",
    "rules.dropout",
    "tuning.dropout",
    "rules.convolution.activations",
    "rules.convolution.pooling",
    "rules.convolution.fewer_positions",
    "tuning.averages",  # takes only the pools that the two before it have left
    "tuning.blocked",
    "rules.convolution.dilation",
    "rules.convolution.padding",
    "rules.convolution.resampling",
    "tuning.resizing",
    "rules.convolution.one_dimensional",
    "tuning.rows",
    "rules.convolution.scale_shift",
    "tuning.upsampled",
    "tuning.volumes",
    "tuning.rectifiers",
    "tuning.few_filters",
    "tuning.tall_maps",
    "tuning.pixels",
    "rules.einsum",
    "rules.gelu",
    "rules.transposes",
    "rules.loops.hoisting",
    "rules.loops.branches",
    "tuning.branches",
    "rules.loops.carried",
    "rules.loops.counters",
    "rules.loops.lists",
    "rules.loops.sequences",
    "rules.normalization",
    "rules.quantization",
    "rules.recurrent.bidirectional",
    "rules.recurrent.fusion",  # reads a loop only once the loop rules have tidied it
    "rules.reshapes",
    "rules.fourier",
    "rules.sign_bits",
    "rules.slices",
    "rules.softmax",
]
_PLACES = {f"tfport.passes.{name}": place for place, name in enumerate(MODULES)}

# These have nothing to do in a graph without branches, loops, lists or recurrent layers, and are then not imported.
_FOR_CONTROL_FLOW = {name for name in MODULES if name.startswith(("rules.loops", "rules.recurrent", "tuning.branches"))}


def _has_control_flow(node: Node) -> bool:
    return bool(node.regions) or isinstance(node.op, ops.Recurrent) or any(x.type.is_list for x in node.inputs)


def ordered_rules(graph: Graph) -> list[Rule]:
    """Other packages' rules come last, in the order of their registration."""
    skipped = set() if any(map(_has_control_flow, graph.walk())) else _FOR_CONTROL_FLOW
    for name in MODULES:
        if name not in skipped:
            importlib.import_module(f"tfport.passes.{name}")
    rules = [rule for rule in RULES if rule.rewrite.__module__.removeprefix("tfport.passes.") not in skipped]
    return sorted(rules, key=lambda rule: _PLACES.get(rule.rewrite.__module__, len(_PLACES)))
