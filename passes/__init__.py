"""Rewrites canonical IR into IR that computes the same, faster."""

from tfport.passes import rules as _rules  # noqa: F401  (fills the registry)
from tfport.passes.pipeline import optimize, simplify
from tfport.passes.precision import to_half_precision
from tfport.passes.rule import Skip, Stage, rule

__all__ = ["Skip", "Stage", "optimize", "rule", "simplify", "to_half_precision"]
