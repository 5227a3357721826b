"""Reads model files into a `SourceModel`."""

from __future__ import annotations

import os
from functools import partial
from pathlib import Path

from tfport.importer.formats import saved_model
from tfport.importer.formats.bundle import Bundle
from tfport.importer.formats.files import read_inside
from tfport.importer.formats.meta_graph import collected_nodes, restore
from tfport.importer.formats.protos import read_proto
from tfport.importer.source import SourceModel


def read_model(
    path: str | os.PathLike[str], *, format: str | None = None, tag: str | None = None, signature_def: str | None = None
) -> SourceModel:
    """`format` is "graphdef", "saved_model" or "checkpoint"; by default the path tells."""
    file = Path(path)
    file = next(file.glob("saved_model.pb*"), file) if file.is_dir() else file
    if file.stem == "saved_model":
        meta_graph = saved_model.choose_meta_graph(read_proto(file, "SavedModel"), tag)
        model = SourceModel(str(path), meta_graph.graph_def)
        saved_model.complete(model, meta_graph, file.parent, signature_def)
        return model
    if file.suffix == ".meta":
        meta_graph = read_proto(file, "MetaGraphDef")
        model = SourceModel(str(path), meta_graph.graph_def)
        restore(model, meta_graph, Bundle(file.with_suffix("")))
        model.initializers += collected_nodes(meta_graph, "table_initializer")
    else:
        model = SourceModel.of_graph_def(str(path), read_proto(file, "GraphDef"))
    model.read_asset = partial(read_inside, file.parent, file.parent)
    return model
