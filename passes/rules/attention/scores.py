"""Reads the operand of a softmax as a scaled product with masks."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from tfport.ir import DType, Node, Shape, Value, ops
from tfport.ir.facts import is_large_result
from tfport.passes.analysis.algebra import affine_forms
from tfport.passes.analysis.match import either_order, producer, same_shape
from tfport.passes.analysis.neighbours import before_views

_MAX_MASKS = 3


class Multiple(NamedTuple):
    """scale * base"""

    base: Value
    scale: float


class Scores(NamedTuple):
    """scale * product * gate + added - subtracted, where the product may first be reshaped to `view`."""

    product: Node[ops.MatMul]
    scale: float
    view: Shape | None = None
    gate: Value | None = None
    added: tuple[Value, ...] = ()
    subtracted: tuple[Value, ...] = ()


def unscaled(value: Value) -> Multiple:
    """`value` as a multiple of the earliest value that nothing else uses."""
    found = Multiple(value, 1.0)
    for form in affine_forms(value):
        if form.shift or not same_shape(form.base, value):
            break
        found = Multiple(form.base, form.scale)
        if len(form.base.uses) > 1:
            break
    return found


def _holds_flags(x: Value) -> bool:
    source, _ = before_views(x)
    if (cast := producer(source, ops.Cast)) is not None:
        return cast.inputs[0].dtype is DType.BOOL
    return not is_large_result(source) and source.const is not None and bool(np.isin(source.const, (0, 1)).all())


def read_scores(value: Value, depth: int = _MAX_MASKS) -> Scores | None:
    base, scale = unscaled(value)
    reshape = producer(base, ops.Reshape, only_use=True)
    if product := producer(reshape.inputs[0] if reshape else base, ops.MatMul, only_use=True):
        return Scores(product, scale, base.shape if reshape else None)
    if not depth or (node := producer(value, ops.Add, ops.Sub, ops.Mul, only_use=True)) is None:
        return None
    for inner, mask in either_order(node):
        if isinstance(node.op, ops.Mul):
            if (found := read_scores(inner, 0)) and _holds_flags(mask):
                return found._replace(gate=mask)
        elif found := read_scores(inner, depth - 1):
            if isinstance(node.op, ops.Add):
                return found._replace(added=(*found.added, mask))
            return found._replace(subtracted=(*found.subtracted, mask)) if inner is node.inputs[0] else None
    return None
