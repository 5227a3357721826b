"""Reads a protobuf file, binary or text."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from google.protobuf.message import DecodeError

from tfport.importer import schema
from tfport.importer.formats.files import map_file
from tfport.importer.formats.recognize import refuse_foreign
from tfport.ir import InvalidModelError


def read_proto(path: Path, type: str) -> Any:
    data, proto = map_file(path), schema.message(type)()
    refuse_foreign(path, data)
    if path.suffix.lower() == ".pbtxt":
        from google.protobuf import text_format

        return text_format.Parse(str(data, "utf-8-sig"), proto)
    try:
        proto.ParseFromString(data)
    except DecodeError:
        raise InvalidModelError(f"{path} is cut short or damaged, or is not a {type}") from None
    return proto
