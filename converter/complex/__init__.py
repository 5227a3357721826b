"""ONNX Runtime has no complex tensors, so each complex value becomes a pair of real ones."""

from tfport.converter.complex.rewrite import without_complex

__all__ = ["without_complex"]
