"""The intermediate representation: types, tensors, graphs, canonical ops, their text form and interpreter."""

from tfport.ir import dims, fn, ops
from tfport.ir.dims import Dim
from tfport.ir.dtype import Array, DType
from tfport.ir.errors import InvalidModelError, TfportError, TfportWarning, UnsupportedError, UsageError
from tfport.ir.graph import Graph
from tfport.ir.interpreter import run
from tfport.ir.node import Node, Region, Value
from tfport.ir.obstacles import Obstacle, RefusedError
from tfport.ir.op import Op
from tfport.ir.shape import Shape, TensorType
from tfport.ir.tensor import Tensor
from tfport.ir.text.dot import to_dot
from tfport.ir.text.parser import parse
from tfport.ir.text.printer import to_text
from tfport.ir.verifier import verify

__all__ = [
    "Array", "DType", "Dim", "Graph", "InvalidModelError", "Node", "Obstacle", "Op", "RefusedError", "Region", "Shape",
    "Tensor", "TensorType", "TfportError", "TfportWarning", "UnsupportedError", "UsageError", "Value", "dims",
    "fn", "ops", "parse", "run", "to_dot", "to_text", "verify",
]  # fmt: skip
