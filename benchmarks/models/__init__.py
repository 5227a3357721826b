"""Builds the cases: whole models with seeded random weights, and what TensorFlow computes for them."""
