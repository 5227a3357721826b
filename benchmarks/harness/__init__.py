"""Measures converters on cases, and reports the figures. Nothing here imports TensorFlow."""
