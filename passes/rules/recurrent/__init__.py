"""Recognises recurrent layers by their equations."""

from tfport.passes.rules.recurrent import bidirectional, fusion  # noqa: F401  (fills the registry)
