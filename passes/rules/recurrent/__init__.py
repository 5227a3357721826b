"""Recognises recurrent layers by their equations."""

from tfport.passes.rules.recurrent import directions, fusion  # noqa: F401  (fills the registry)
