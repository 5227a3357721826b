"""The way of a model: read, import, canonicalize, optimize, write."""

from __future__ import annotations

import gc
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from tfport import converter, importer, passes
from tfport.ir import Graph
from tfport.knobs import Knobs, import_as_tf
from tfport.sources import open_source

Names = str | Sequence[str]


class Conversion:
    def __init__(self, model: converter.OnnxModel) -> None:
        self._model = model

    def to_bytes(self) -> bytes:
        return self._model.to_bytes()


def read_knobs(settings: Mapping[str, object] | None = None) -> Knobs:
    return Knobs.from_env(settings=settings, extra=map(import_as_tf, importer.registry))


def load(
    source: Any,
    *,
    stage: str = "optimized",
    inputs: Names | None = None,
    outputs: Names | None = None,
    knobs: Mapping[str, object] | None = None,
    format: str | None = None,
    tag: str | None = None,
    signature_def: str | None = None,
    input_signature: Any = None,
    expose_state: bool = False,
    **naming: Any,
) -> Graph:
    settings = read_knobs(knobs)
    model = open_source(source, format=format, tag=tag, signature_def=signature_def, input_signature=input_signature)
    signature = importer.choose_signature(model, inputs, outputs, **naming)
    graph = importer.import_model(model, signature, knobs=settings, expose_state=expose_state).graph
    if stage != "imported":
        importer.canonicalize(graph)
    return passes.optimize(graph, settings) if stage == "optimized" else graph


def convert(
    source: Any,
    output: str | os.PathLike[str] | None = None,
    *,
    opset: int | None = None,
    extra_opsets: Mapping[str, int] | None = None,
    **options: Any,
) -> Conversion:
    with _without_garbage_collection():
        model = converter.to_onnx(load(source, **options), opset, extra_opsets)
        if output is not None:
            model.save(output)
    return Conversion(model)


@contextmanager
def _without_garbage_collection() -> Iterator[None]:
    """The collector would scan the growing graph again and again, and find nothing."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
