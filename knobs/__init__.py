"""Switches that choose how a model is imported and optimized."""

from tfport.knobs.reader import Knobs
from tfport.knobs.table import KNOBS, Knob, import_as_tf

__all__ = ["KNOBS", "Knob", "Knobs", "import_as_tf"]
