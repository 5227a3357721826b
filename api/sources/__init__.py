"""Turns whatever the user passes as a model into a `SourceModel`."""

from __future__ import annotations

import os
from typing import Any

from google.protobuf.message import Message

from tfport.importer import SourceModel, read_model
from tfport.importer.formats import locate
from tfport.ir import UsageError
from tfport.sources.extra import import_extra
from tfport.sources.graphs import from_graph_def
from tfport.sources.keras_files import load_keras
from tfport.sources.objects import from_object

__all__ = ["import_extra", "open_source"]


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
    is_path = isinstance(source, str | os.PathLike)
    if is_path and (found := locate(source, format)).format == "keras":
        model = load_keras(found.path, safe_mode=safe_mode)
        return from_object(model, input_signature, signature_def, os.fspath(source))
    if not is_path and not isinstance(source, Message):
        return from_object(source, input_signature, signature_def)
    if input_signature is not None:
        raise UsageError("input_signature is for Keras models and functions; give a graph's shapes in `inputs`")
    return (
        read_model(source, format=format, tag=tag, signature_def=signature_def) if is_path else from_graph_def(source)
    )
