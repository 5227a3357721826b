"""Element types."""

from __future__ import annotations

from enum import Enum
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt

from tfport.ir.errors import UnsupportedError

Array: TypeAlias = npt.NDArray[Any]
_NOT_IN_NUMPY = ("bfloat16", "int4")


class DType(Enum):
    """An element type. Its `value` is its spelling in IR text.

    Strings are NumPy object arrays of `bytes`. Quantized types are stored as the integers of their width.
    A resource is the name of a variable or table; a variant is opaque. Neither reaches an ONNX file.
    Nothing computes with `I4`: it is only how an ONNX file stores some weights.
    """

    BOOL = "bool", "bool", "b"
    I4 = "i4", "int4", "n"
    I8 = "i8", "int8", "i"
    I16 = "i16", "int16", "i"
    I32 = "i32", "int32", "i"
    I64 = "i64", "int64", "i"
    U8 = "u8", "uint8", "u"
    U16 = "u16", "uint16", "u"
    U32 = "u32", "uint32", "u"
    U64 = "u64", "uint64", "u"
    F16 = "f16", "float16", "f"
    BF16 = "bf16", "bfloat16", "f"
    F32 = "f32", "float32", "f"
    F64 = "f64", "float64", "f"
    C64 = "c64", "complex64", "c"
    C128 = "c128", "complex128", "c"
    STRING = "string", "object", "s"
    QI8 = "qi8", "int8", "q"
    QU8 = "qu8", "uint8", "q"
    QI16 = "qi16", "int16", "q"
    QU16 = "qu16", "uint16", "q"
    QI32 = "qi32", "int32", "q"
    RESOURCE = "resource", "object", "o"
    VARIANT = "variant", "object", "o"

    _storage: str
    is_float: bool
    is_integer: bool
    is_unsigned: bool
    is_complex: bool
    is_quantized: bool

    def __new__(cls, text: str, storage: str = "", kind: str = "") -> DType:
        member = object.__new__(cls)
        member._value_, member._storage = text, storage
        member.is_float, member.is_complex, member.is_quantized = kind == "f", kind == "c", kind == "q"
        member.is_integer, member.is_unsigned = kind in "iu", kind == "u"
        return member

    __hash__ = object.__hash__  # Enum's own is written in Python, and dtypes key many tables

    def __str__(self) -> str:
        return str(self._value_)

    @cached_property
    def numpy(self) -> np.dtype[Any]:
        if self._storage in _NOT_IN_NUMPY:
            import ml_dtypes

            return np.dtype(getattr(ml_dtypes, self._storage))  # type: ignore[no-any-return]
        return np.dtype(self._storage)

    @property
    def bits(self) -> int:
        return self.numpy.itemsize * 8

    @property
    def lowest(self) -> float:
        """The least value of a real type: minus infinity for floats."""
        return -np.inf if self.is_float else False if self is DType.BOOL else int(np.iinfo(self.numpy).min)

    @property
    def highest(self) -> float:
        """The greatest value of a real type: infinity for floats."""
        return np.inf if self.is_float else True if self is DType.BOOL else int(np.iinfo(self.numpy).max)

    @staticmethod
    def of(dtype: np.dtype[Any]) -> DType:
        """The type of a NumPy array's elements; never a quantized one."""
        if dtype.kind in "OSU":
            return DType.STRING
        if dtype not in _BY_NUMPY:
            if dtype.name != "bfloat16":
                raise UnsupportedError(f"NumPy type {dtype} has no counterpart in tfport")
            return DType.BF16
        return _BY_NUMPY[dtype]


FRACTION_BITS = {DType.BF16: 7, DType.F16: 10, DType.F32: 23, DType.F64: 52}


def largest_finite(dtype: DType) -> float:
    """Of a float type. NumPy's `finfo` does not know bfloat16."""
    return float(np.nextafter(*np.array([np.inf, 0], dtype.numpy)))


_BY_NUMPY = {dtype.numpy: dtype for dtype in DType if dtype._storage not in _NOT_IN_NUMPY and not dtype.is_quantized}
