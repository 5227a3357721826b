"""The order of the rules. Of those that could rewrite a node, the first that applies wins."""

from __future__ import annotations

import importlib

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
    "tuning.volumes",
    "tuning.rectifiers",
    "tuning.few_filters",
    "tuning.tall_maps",
    "rules.einsum",
    "rules.gelu",
    "rules.transposes",
    "rules.loops.hoisting",
    "rules.loops.branches",
    "tuning.branches",
    "rules.loops.carried",
    "rules.loops.counters",
    "rules.loops.lists",
    "rules.loops.reversals",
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
_PLACES = {importlib.import_module(f"tfport.passes.{name}").__name__: place for place, name in enumerate(MODULES)}


def ordered_rules() -> list[Rule]:
    """Other packages' rules come last, in the order of their registration."""
    return sorted(RULES, key=lambda rule: _PLACES.get(rule.rewrite.__module__, len(_PLACES)))
