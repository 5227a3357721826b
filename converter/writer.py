"""Writes a model, streaming its weights."""

from __future__ import annotations

import io
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np
import onnx

from tfport.converter.serialize import fill_tensor
from tfport.ir import Array, Tensor
from tfport.ir.tensor import release_pages

_CHUNK_BYTES = 1 << 25
_GRAPH_FIELD, _INITIALIZER_FIELD, _RAW_DATA_FIELD = 7, 5, 9


class Weight(NamedTuple):
    name: str
    tensor: Tensor


class OnnxModel:
    """An ONNX model whose weights are still views of the source. `skeleton` is the model without them."""

    def __init__(self, skeleton: onnx.ModelProto, weights: Sequence[Weight]) -> None:
        self.skeleton, self.weights = skeleton, weights

    def to_bytes(self) -> bytes:
        with io.BytesIO() as buffer:
            self._write_inline(buffer)
            return buffer.getvalue()

    def to_proto(self) -> onnx.ModelProto:
        return onnx.ModelProto.FromString(self.to_bytes())

    def save(self, path: str | os.PathLike[str]) -> None:
        target = Path(path)
        partial = target.with_name(f".{target.name}.{os.getpid()}.partial")
        try:
            with partial.open("wb") as file:
                self._write_inline(file)
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)

    def _write_inline(self, file: BinaryIO) -> None:
        """Fields may come in any order, so each weight's bytes follow a header that is written by hand."""
        header = onnx.ModelProto()
        for field, value in self.skeleton.ListFields():
            if field.number != _GRAPH_FIELD:
                header.MergeFrom(onnx.ModelProto(**{field.name: value}))
        graph = self.skeleton.graph.SerializeToString()
        prefixes = [_initializer_prefix(weight) for weight in self.weights]
        size = len(graph) + sum(map(len, prefixes)) + sum(weight.tensor.array.nbytes for weight in self.weights)
        file.write(header.SerializeToString() + _field_header(_GRAPH_FIELD, size) + graph)
        for prefix, weight in zip(prefixes, self.weights, strict=True):
            file.write(prefix)
            _write_array(file, weight.tensor.array)


def _initializer_prefix(weight: Weight) -> bytes:
    proto, array = onnx.TensorProto(), weight.tensor.array
    fill_tensor(proto, weight.name, array, weight.tensor.dtype, data=False)
    head = proto.SerializeToString() + _field_header(_RAW_DATA_FIELD, array.nbytes)
    return _field_header(_INITIALIZER_FIELD, len(head) + array.nbytes) + head


def _field_header(number: int, length: int) -> bytes:
    header = bytearray([number << 3 | 2])
    while length >= 0x80:
        header.append(length & 0x7F | 0x80)
        length >>= 7
    return bytes([*header, length])


def _write_array(file: BinaryIO, array: Array) -> None:
    for chunk in _chunks(array):
        file.write(np.ascontiguousarray(chunk).reshape(-1).view(np.uint8).data)
        release_pages(array)


def _chunks(array: Array) -> Iterator[Array]:
    if array.nbytes <= _CHUNK_BYTES:
        yield array
    elif len(array) == 1:
        yield from _chunks(array[0])
    else:
        for half in np.array_split(array, 2):
            yield from _chunks(half)
