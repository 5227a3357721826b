"""The base class of canonical ops."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeVar, dataclass_transform

from tfport.ir.dtype import DType
from tfport.ir.errors import InvalidModelError
from tfport.ir.shape import TensorType

if TYPE_CHECKING:
    from tfport.ir.node import Value

OPS: dict[str, type[Op]] = {}  # by mnemonic, for the parser
_EXPANSIONS: dict[type[Op], Callable[..., Value | Sequence[Value] | None]] = {}
_Expand = TypeVar("_Expand", bound=Callable[..., Any])


@dataclass_transform(frozen_default=True)
class Op:
    """What a node computes. A subclass lists its attributes as a frozen dataclass would, and defines:

    - `infer(*operands)`: the result's `TensorType`, or a list of them. Operands are `Value`s.
    - `evaluate(*arrays)`: the result in NumPy, or a list of them; for constant folding and the interpreter.
    - `permuted(perm)`, if the op can work in another layout.

    A composite op has an expansion instead of `evaluate`. Ours are in `ir.expansions`; others override `expand`.
    """

    # Real dataclasses would cost a millisecond each at every start.
    fields: ClassVar[tuple[str, ...]] = ()
    _name: ClassVar[str] = "Op"

    data_operands: ClassVar[int | None] = None
    """How many leading operands are data, as opposed to indices or sizes; None for all."""

    moves_data: ClassVar[bool] = False
    """The op only rearranges the elements of its data operands, so `evaluate` works for any element type."""

    is_pinned: ClassVar[bool] = False
    """The op is never folded, merged or hoisted: two runs may differ, or it has to reach the file."""

    has_declared_types: ClassVar[bool] = False
    """The op has no type rule and no evaluation: whoever makes the node states its result types."""

    def __init_subclass__(cls, *, abstract: bool = False) -> None:
        declared = [name for name, kind in cls.__annotations__.items() if "ClassVar" not in str(kind)]
        cls.fields = tuple(dict.fromkeys([*cls.fields, *declared]))
        taken = OPS.get(cls.__name__, cls)
        is_shadowing = taken is not cls and taken.__module__.startswith("tfport.")
        cls._name = f"{cls.__module__}_{cls.__name__}".replace(".", "_") if is_shadowing else cls.__name__
        if not abstract:
            OPS[cls._name] = cls

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        state = self.__dict__
        state.update(zip(self.fields, args, strict=False), **kwargs)
        if not kwargs and len(args) == len(self.fields):
            return
        if len(state) != len(args) + len(kwargs) or any(name not in self.fields for name in kwargs):
            raise TypeError(f"{type(self).__name__} has the attributes ({', '.join(self.fields)})")
        for name in self.fields[len(args) :]:
            if not hasattr(self, name):
                raise TypeError(f"{type(self).__name__} needs the attribute {name}")

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError("ops are immutable; use replace()")

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and self.attributes == other.attributes

    def __hash__(self) -> int:
        return hash((type(self), *self.attributes.values()))

    def __repr__(self) -> str:
        return f"{self.mnemonic}({', '.join(f'{name}={value!r}' for name, value in self.attributes.items())})"

    @property
    def mnemonic(self) -> str:
        """The op's name in IR text: that of its class, after that of its module if one of our ops has the same."""
        return self._name

    @property
    def attributes(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.fields}

    def replace(self, **changes: Any) -> Self:
        return type(self)(**self.attributes | changes)

    def infer(self, *operands: Any, **unused: Any) -> TensorType | list[TensorType]:
        raise NotImplementedError(f"{self.mnemonic} has no type rule")

    def evaluate(self, *arrays: Any, **unused: Any) -> Any:
        from tfport.ir.interpreter import evaluate_expansion

        return evaluate_expansion(self, arrays)

    def expand(self, *operands: Any, **unused: Any) -> Value | Sequence[Value] | None:
        """Emit the op's meaning in simpler ops. The converter uses this where an opset has no operator for it."""
        from tfport.ir.expansions import register_all

        register_all()
        kind = next((kind for kind in type(self).__mro__ if kind in _EXPANSIONS), None)
        return None if kind is None else _EXPANSIONS[kind](self, *operands)

    def evaluate_symbolic(self, *operands: Any, **unused: Any) -> Any:
        """Like `evaluate`, for small integer tensors whose elements are dimensions; None if unknown.

        Operands are `Value`s, and the result is an object array of `Dim`s, or a list of such arrays.
        """
        if not self.moves_data:
            return None
        count = len(operands) if self.data_operands is None else self.data_operands
        is_partly_known = any(value.elements is not None or value.is_const for value in operands[:count])
        if not is_partly_known or not all(value.is_const for value in operands[count:]):
            return None
        data = [value.symbolic() for value in operands[:count]]
        if any(array is None for array in data):
            return None
        return self.evaluate(*data, *(value.const for value in operands[count:]))

    def permuted(self, perm: tuple[int, ...]) -> Op | None:
        """The op that, given the data operands transposed by `perm`, gives the results transposed by `perm`."""
        return None


def expansion(kind: type[Op]) -> Callable[[_Expand], _Expand]:
    """Register `expand(op, *operands)` for `kind` and its subclasses. It returns None where it has no form."""

    def register(expand: _Expand) -> _Expand:
        _EXPANSIONS[kind] = expand
        return expand

    return register


def require(condition: object, message: str) -> None:
    """For type rules: reject operands that the op cannot take. Common ops raise instead, since shapes print slowly."""
    if not condition:
        raise InvalidModelError(message)


def common_dtype(*operands: Value) -> DType:
    dtype = operands[0].dtype
    for operand in operands[1:]:
        if operand.dtype is not dtype:
            raise InvalidModelError(f"operands are {dtype} and {operand.dtype}; expected one type")
    return dtype


def check_axes(value: Value, axes: Sequence[int]) -> None:
    """Canonical axes are distinct, never negative, and within the rank."""
    if len(set(axes)) != len(axes) or any(a < 0 or (value.shape.is_ranked and a >= value.rank) for a in axes):
        raise InvalidModelError(f"axes {list(axes)} do not suit a tensor of shape {value.shape}")


def permute_axes(axes: Sequence[int], perm: Sequence[int]) -> tuple[int, ...]:
    """Where `axes` are after a transposition by `perm`."""
    return tuple(perm.index(axis) for axis in axes)


def invert_permutation(perm: Sequence[int]) -> tuple[int, ...]:
    return permute_axes(range(len(perm)), perm)
