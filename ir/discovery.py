"""Loads the modules that register builders, rules and emitters."""

from __future__ import annotations

import importlib
import os
from collections.abc import Iterable


def import_submodules(package: str, path: Iterable[str]) -> None:
    """Import every module and package in `package`, in a fixed order, so that a new file needs no other edit."""
    for folder in path:
        for entry in sorted(os.listdir(folder)):
            name = entry.removesuffix(".py")
            if name.isidentifier() and not name.startswith("_"):
                importlib.import_module(f"{package}.{name}")
