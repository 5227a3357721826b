"""Reads model files into a `SourceModel`."""

from __future__ import annotations

import os
from pathlib import Path

from tfport.importer import schema
from tfport.importer.source import SourceModel


def read_model(
    path: str | os.PathLike[str], *, format: str | None = None, tag: str | None = None, signature_def: str | None = None
) -> SourceModel:
    """`format` is "graphdef", "saved_model" or "checkpoint"; by default the path tells."""
    file, graph_def = Path(path), schema.message("GraphDef")()
    if file.suffix.lower() == ".pbtxt":
        from google.protobuf import text_format

        text_format.Parse(file.read_text(encoding="utf-8-sig"), graph_def)
    else:
        graph_def.ParseFromString(file.read_bytes())
    return SourceModel(str(path), graph_def)
