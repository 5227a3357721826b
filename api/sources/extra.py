"""Imports the packages of the `tensorflow` extra."""

from __future__ import annotations

import importlib
import os
from typing import Any

from tfport.ir import UnsupportedError


def import_extra(module: str, purpose: str) -> Any:
    """`purpose` starts the message if the module is missing, as in "reading model.keras"."""
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise UnsupportedError(
            f"{purpose} needs TensorFlow and Keras ({error}); install them with "
            '`pip install ".[tensorflow]"` in a clone of tfport, or with `pip install tensorflow tf-keras`'
        ) from error
