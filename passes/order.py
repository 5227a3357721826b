"""The order of the rules. Of those that could rewrite a node, the first that applies wins."""

from __future__ import annotations

import importlib

from tfport.ir import Graph, Op, ops
from tfport.passes.analysis.neighbours import WINDOWS
from tfport.passes.rule import RULES, Rule

_ANY = (Op,)
_SOFTMAX = (ops.Softmax, ops.Exp, ops.Attention)
_CONTROL_FLOW = (ops.If, ops.Loop, ops.Recurrent, ops.ListNew, ops.ListFromTensor)

MODULES: dict[str, tuple[type[Op], ...]] = {
    "rules.attention.masks": _SOFTMAX,
    "rules.attention.fusion": _SOFTMAX,
    "rules.attention.heads": _SOFTMAX,
    "rules.broadcasts": _ANY,
    "rules.cleanup": _ANY,
    "rules.constants": _ANY,
    "rules.dropout": (ops.Random,),
    "tuning.dropout": (ops.Random,),
    "rules.convolution.activations": _ANY,
    "rules.convolution.pooling": WINDOWS,
    "rules.convolution.fewer_positions": WINDOWS,
    "tuning.volumes": WINDOWS,
    "tuning.averages": (ops.AvgPool,),  # takes only the pools that those before it have left
    "tuning.blocked": WINDOWS,
    "rules.convolution.dilation": (ops.BatchToSpace,),
    "rules.convolution.padding": (ops.Pad,),
    "rules.convolution.resampling": _ANY,
    "tuning.resizing": (ops.Resize,),
    "rules.convolution.one_dimensional": _ANY,
    "tuning.rows": WINDOWS,
    "rules.convolution.scale_shift": _ANY,
    "tuning.upsampled": (ops.Resize,),
    "tuning.rectifiers": (ops.PRelu, *WINDOWS),
    "tuning.few_filters": WINDOWS,
    "tuning.tall_maps": WINDOWS,
    "tuning.pixels": WINDOWS,
    "rules.einsum": (ops.Einsum, ops.MatMul),
    "rules.gelu": (ops.Erf, ops.Erfc, ops.Tanh, ops.Sigmoid),
    "rules.transposes": _ANY,
    "rules.loops.hoisting": _CONTROL_FLOW,
    "rules.loops.branches": _CONTROL_FLOW,
    "tuning.branches": _CONTROL_FLOW,
    "rules.loops.carried": _CONTROL_FLOW,
    "rules.loops.counters": _CONTROL_FLOW,
    "rules.loops.lists": _CONTROL_FLOW,
    "rules.loops.sequences": _CONTROL_FLOW,
    "rules.normalization": (ops.Sqrt, ops.Pow, ops.Normalize),
    "rules.quantization": (ops.Dequantize, ops.FakeQuant),
    "rules.recurrent.bidirectional": _CONTROL_FLOW,
    "rules.recurrent.fusion": _CONTROL_FLOW,  # reads a loop only once the loop rules have tidied it
    "rules.reshapes": _ANY,
    "rules.fourier": (ops.Fourier,),
    "rules.sign_bits": (ops.Bitcast,),
    "rules.slices": _ANY,
    "rules.softmax": (ops.Exp,),
}
"""A module is imported, and its rules run as they are written, in each stage that starts with one of its ops."""

_PLACES = {f"tfport.passes.{name}": place for place, name in enumerate(MODULES)}


def ordered_rules(graph: Graph) -> list[Rule]:
    """Other packages' rules come last, in the order of their registration."""
    kinds = {type(node.op) for node in graph.walk()}
    idle = set()
    for module, needs in zip(_PLACES, MODULES.values(), strict=True):
        if any(issubclass(kind, needs) for kind in kinds):
            importlib.import_module(module)
        else:
            idle.add(module)
    rules = [rule for rule in RULES if rule.rewrite.__module__ not in idle]
    return sorted(rules, key=lambda rule: _PLACES.get(rule.rewrite.__module__, len(_PLACES)))
