"""tfport converts TensorFlow models to ONNX: right, or refused with the reason."""

from tfport.conversion import Conversion, convert, load
from tfport.ir import InvalidModelError, TfportError, TfportWarning, UnsupportedError, UsageError

__all__ = [
    "Conversion", "InvalidModelError", "TfportError", "TfportWarning", "UnsupportedError", "UsageError", "convert",
    "load",
]  # fmt: skip
