"""Ops that split strings into tokens or characters."""

from __future__ import annotations

import numpy as np

from tfport.importer.builder import Results, registry
from tfport.importer.builders.strings.limits import OPSET_20, READS_BYTES
from tfport.importer.tf_node import TFNode
from tfport.ir import DType, Graph, Value, fn
from tfport.ir.fn import text

_UTF8_ONLY = f"UTF-8 only; {READS_BYTES}"


@registry.lowering("StringSplit", ranks=(1, 0), limits=f"constant delimiters; with none, {READS_BYTES}")
def split_at_characters(g: Graph, node: TFNode, x: Value, delimiters: Value) -> Results:
    characters = sorted(set(node.const(delimiters, "the delimiter").item()))
    if not characters:
        codes, _ = text.to_bytes(x)
        return _sparse(x, text.byte_strings(codes), codes < text.NO_BYTE)
    pieces = text.cut(x, [bytes([code]) for code in characters])
    if node.attr("skip_empty"):
        return _sparse(x, pieces.texts, ~text.is_empty(pieces.texts))
    return _sparse(x, pieces.texts, text.within(pieces.counts) & ~fn.unsqueeze(text.is_empty(x), 1))


@registry.lowering("StringSplitV2", ranks=(1, 0), limits=f"{OPSET_20}, and a constant separator")
def split(g: Graph, node: TFNode, x: Value, separator: Value) -> Results:
    word, limit = node.const(separator, "the separator").item(), node.attr("maxsplit")
    if limit == 0:
        column = fn.unsqueeze(x, 1)
        return _sparse(x, column, fn.full_like(column, True, DType.BOOL))
    delimiters = [word] if word else text.WHITESPACE
    pieces = text.cut(x, delimiters)
    is_token = text.within(pieces.counts) if word else ~text.is_empty(pieces.texts)
    if limit < 0:
        return _sparse(x, pieces.texts, is_token)
    is_rest = text.running_count(is_token) > limit
    rest = text.join(fn.where(is_rest, text.concat(pieces.texts, text.choose([*delimiters, b""], pieces.ends)), b""))
    has_rest = text.count(is_token) > (limit if word else limit - 1)  # after white space, even an empty one counts
    tokens = fn.concat([pieces.texts, fn.unsqueeze(rest, 1)], 1)
    return _sparse(x, tokens, fn.concat([is_token & ~is_rest, fn.unsqueeze(has_rest, 1)], 1))


def _sparse(x: Value, tokens: Value, is_kept: Value) -> list[Value]:
    """The indices, values and shape of the sparse matrix that has the kept tokens at the start of each row."""
    places = fn.nonzero(is_kept)
    columns = fn.gather_nd(text.running_count(is_kept, exclusive=True), places)
    shape = fn.vector(x.graph, [fn.dim(x, 0), text.longest(text.count(is_kept))])
    return [fn.stack([fn.gather(places, 0, 1), columns], 1), fn.gather_nd(tokens, places), shape]


@registry.lowering("UnicodeDecode", "UnicodeDecodeWithOffsets", limits=_UTF8_ONLY)
def decode(g: Graph, node: TFNode, x: Value) -> Results:
    _require_utf8(node, "input_encoding")
    codes, _ = text.to_bytes(x)
    is_first = text.starts_character(codes)
    places, padded = fn.nonzero(is_first), fn.pad(codes, [0], [3], [1])
    first = fn.gather_nd(codes, places)
    points = fn.gather(g.const(np.arange(256) % np.repeat([128, 32, 16, 8], [0xC0, 32, 16, 16])), first)
    for offset, least in enumerate((0xC0, 0xE0, 0xF0), 1):
        points = fn.where(
            first >= least, points * 64 + fn.gather_nd(padded, places + np.array([0, offset])) - 0x80, points
        )
    if node.attr("replace_control_characters"):
        points = fn.where(points < 0x20, node.attr("replacement_char"), points)
    splits = fn.cast(fn.pad(fn.cumsum(text.count(is_first)), [1], [0]), node.attr("Tsplits"))
    return [splits, fn.cast(points, DType.I32), fn.gather(places, 1, 1)][: node.output_count()]


@registry.lowering("UnicodeEncode", ranks=(1, 1), limits=f"UTF-8 only; {OPSET_20}")
def encode(g: Graph, node: TFNode, points: Value, splits: Value) -> Results:
    _require_utf8(node, "output_encoding")
    points, splits = fn.cast(points, DType.I64), fn.cast(splits, DType.I64)
    is_valid = (points >= 0) & (points <= 0x10FFFF) & ((points < 0xD800) | (points > 0xDFFF))
    points = fn.unsqueeze(fn.where(is_valid, points, node.attr("replacement_char")), 1)
    extra = fn.unsqueeze(text.count(points >= np.array([0x80, 0x800, 0x10000])), 1)
    later = np.arange(3, -1, -1)  # for each of four bytes, how many follow it
    bits = points // 64**later
    codes = fn.where(fn.equal(extra, later), bits + fn.gather(g.const([0, 0xC0, 0xE0, 0xF0]), extra), bits % 64 + 0x80)
    characters = text.join(text.byte_strings(fn.where(extra >= later, codes, text.NO_BYTE)))
    if node.attr("errors") == "ignore":
        characters = fn.where(is_valid, characters, b"")
    starts = fn.slice_axis(splits, 0, 0, -1)
    return text.join(text.rows(characters, starts, fn.slice_axis(splits, 0, 1) - starts, b""))


def _require_utf8(node: TFNode, attribute: str) -> None:
    if (name := node.attr(attribute)).upper() not in ("UTF-8", "UTF8"):
        raise node.unsupported(f"{attribute} is {name!r}, but the strings of ONNX are UTF-8")
