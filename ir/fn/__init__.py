"""NumPy-like functions that emit ops at their operands' cursor. Axes may be negative; sizes may be values."""

from tfport.ir.fn.control import *
from tfport.ir.fn.math import *
from tfport.ir.fn.segments import *
from tfport.ir.fn.shapes import *
