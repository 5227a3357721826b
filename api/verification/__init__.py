"""`verify`: TensorFlow against ONNX Runtime, on the same inputs."""

from tfport.verification.check import verify
from tfport.verification.report import Comparison, Diagnosis, Verification

__all__ = ["Comparison", "Diagnosis", "Verification", "verify"]
