"""Where graphs start and end, and nodes in TensorFlow's form."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from tfport.ir.dtype import Array
from tfport.ir.errors import UnsupportedError
from tfport.ir.op import Op
from tfport.ir.shape import TensorType
from tfport.ir.tensor import Tensor

if TYPE_CHECKING:
    from tfport.ir.node import Value

__all__ = ["ConstGen", "Forward", "Pull", "Push", "TFOp"]


class Pull(Op):
    """An input of the graph, or a parameter of a region."""

    name: str = ""
    has_declared_types = True


class Push(Op):
    """An output of the graph, or a result of a region.

    `rank` is what to declare for an output whose rank only the run tells. It is no fact, and no pass relies on it.
    """

    name: str = ""
    rank: int | None = None

    def infer(self, x: Value) -> list[TensorType]:
        return []


class ConstGen(Op):
    value: Tensor

    def infer(self) -> TensorType:
        return self.value.type

    def evaluate(self) -> Array:
        return self.value.array


class Forward(Op):
    """The identity."""

    moves_data = True

    def infer(self, x: Value) -> TensorType:
        return x.type

    def evaluate(self, x: Any) -> Any:
        return x

    def permuted(self, perm: tuple[int, ...]) -> Op:
        return self


class TFOp(Op, abstract=True):
    """A TensorFlow node as it was, spelled `TF<tf_op>`. The importer's `canonicalize` expands it.

    An op whose meaning depends on more than the node (a function, a variable) carries its expansion as a region.
    With a `domain` it is a custom op: it stays in this form, up to the ONNX file.
    """

    tf_op: str
    attrs: tuple[tuple[str, Any], ...] = ()
    domain: str | None = None
    has_declared_types = True
    is_pinned = True  # no pass can tell what it does

    @property
    def mnemonic(self) -> str:
        return f"TF{self.tf_op}"

    def evaluate(self, *arrays: Array, **context: Any) -> Any:
        raise UnsupportedError(f"{self.mnemonic} is in TensorFlow's form; canonicalize the graph before running it")
