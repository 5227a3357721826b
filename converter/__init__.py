"""Writes canonical IR as ONNX. This is the only part of tfport that knows opsets."""

from tfport.converter import emitters as _emitters  # noqa: F401  (fills the registry)
from tfport.converter.model import DEFAULT_OPSET, MAX_OPSET, MIN_OPSET, to_onnx
from tfport.converter.registry import emitter
from tfport.converter.writer import OnnxModel

__all__ = ["DEFAULT_OPSET", "MAX_OPSET", "MIN_OPSET", "OnnxModel", "emitter", "to_onnx"]
