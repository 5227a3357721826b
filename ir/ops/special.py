"""Elementwise functions for which ONNX has no operator. Each expands into a formula that keeps its precision."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from tfport.ir.ops.elementwise import Elementwise

if TYPE_CHECKING:
    from tfport.ir.node import Value

__all__ = ["Erfc", "Expm1", "Log1p"]


class Special(Elementwise, abstract=True):
    """It stays one op up to the converter, so that no pass reorders the formula's roundings."""

    formula: ClassVar[str]  # a function of `fn.special`

    def expand(self, *operands: Any, **unused: Any) -> Value:
        from tfport.ir.fn import special

        result: Value = getattr(special, self.formula)(*operands)
        return result


# fmt: off
class Log1p(Special): function, formula = np.log1p, "log1p"
class Expm1(Special): function, formula = np.expm1, "expm1"
class Erfc(Special): function, formula = np.vectorize(math.erfc, otypes=[np.float64]), "erfc"
# fmt: on
