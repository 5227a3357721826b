"""Turns whatever the user passes as a model into a `SourceModel`."""

from __future__ import annotations

import os
from typing import Any

from tfport.importer import SourceModel, read_model


def open_source(
    source: Any,
    *,
    format: str | None = None,
    tag: str | None = None,
    signature_def: str | None = None,
    input_signature: Any = None,
    safe_mode: bool = True,
) -> SourceModel:
    """`format` is "graphdef", "saved_model", "checkpoint" or "keras"; by default the path tells."""
    if isinstance(source, str | os.PathLike):
        return read_model(source, format=format, tag=tag, signature_def=signature_def)
    return SourceModel.of_graph_def("the GraphDef", source)
