"""Takes strings apart and joins them. In between, each string is a row of a padded matrix."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from tfport.ir import fn, ops, regex
from tfport.ir.dtype import DType
from tfport.ir.node import Value
from tfport.ir.op import expansion
from tfport.ir.ops.strings import decoded
from tfport.ir.tensor import Tensor

WHITESPACE = [bytes([byte]) for byte in b" \t\n\v\f\r"]
NO_BYTE = 256
_BYTE_STRINGS = [*(bytes([byte]) for byte in range(NO_BYTE)), b""]


class Pieces(NamedTuple):
    """Strings cut at delimiters, a row each. Past a row's end there are empty pieces, each numbered as a last one."""

    texts: Value
    ends: Value  # the number of the delimiter that follows each piece; the last piece has one more than any
    counts: Value


def concat(*parts: Any) -> Value:
    """Joins strings element by element, with broadcasting. At least one part is a value; others may be constants."""
    g = next(part.graph for part in parts if isinstance(part, Value))
    result, *rest = (g.as_value(part, DType.STRING) for part in parts if isinstance(part, Value) or part)
    for part in rest:
        result = g.emit(ops.StringConcat(), result, part)
    return result


def choose(strings: Sequence[bytes | str], numbers: Value) -> Value:
    return fn.gather(numbers.graph.const(strings, DType.STRING), numbers)


def is_empty(x: Value) -> Value:
    return fn.apply(ops.RegexMatch(""), x)


def count(mask: Value) -> Value:
    """How many elements of each row are true."""
    return fn.reduce("sum", fn.cast(mask, DType.I64), -1)


def running_count(mask: Value, *, exclusive: bool = False, reverse: bool = False) -> Value:
    return fn.cumsum(fn.cast(mask, DType.I64), -1, exclusive=exclusive, reverse=reverse)


def longest(counts: Value) -> Value:
    """The greatest of a vector of counts of characters or words; 0 if it is empty."""
    return fn.cast(fn.reduce("max", fn.pad(fn.cast(counts, DType.I32), [1], [0])), counts.dtype)


def within(counts: Value) -> Value:
    """A matrix in which the first `counts` elements of each row are true."""
    return fn.arange(counts.graph, longest(counts)) < fn.unsqueeze(counts, 1)


def rows(items: Value, starts: Value, counts: Value, fill: Any) -> Value:
    """A row for each run of `items` along their first axis, padded with `fill`."""
    g = items.graph
    steps = fn.arange(g, longest(counts))
    places = fn.where(steps < fn.unsqueeze(counts, 1), fn.unsqueeze(starts, 1) + steps, -1)
    return fn.gather(fn.concat([items, fn.full(g, [1, *fn.sizes(items)[1:]], fill, items.dtype)]), places)


def join(x: Value, separator: Any = b"", counts: Value | None = None) -> Value:
    """Joins along the last axis. With `counts`, each row has only so many strings, and then empty ones."""
    g, width = x.graph, fn.dim(x, -1)
    if isinstance(separator, Value) or separator:
        steps = fn.arange(g, width)
        is_separated = steps > 0 if counts is None else (steps > 0) & (steps < fn.unsqueeze(counts, -1))
        x = concat(fn.where(is_separated, separator, b"", DType.STRING), x)
    blank = fn.full(g, [*fn.sizes(x)[:-1], 1], b"", DType.STRING)

    def pair_up(x: Value) -> Value:
        """Halves the width, so that each byte is copied only a logarithmic number of times."""
        if not isinstance(size := x.shape[-1], int) or size % 2:
            x = fn.concat([x, blank], -1)
        return concat(fn.slice_axis(x, -1, 0, -1, step=2), fn.slice_axis(x, -1, 1, step=2))

    def step(trip: Value, x: Value) -> list[Value]:
        x = pair_up(x)
        return [g.as_value(fn.dim(x, -1) > 1), x]

    if isinstance(width, int):
        for _ in range((width - 1).bit_length() if width else 0):
            x = pair_up(x)
        return fn.squeeze(x if width else blank, -1)
    return fn.gather(fn.loop(g, step, [fn.concat([x, blank], -1)])[0], 0, -1)


def shaped_like(flat: Value, x: Value) -> Value:
    """One result for each element of `x`, in its shape."""
    result = fn.reshape(flat, fn.shape_of(x))
    result.type = result.type.with_shape(x.shape)
    return result


def cut(x: Value, delimiters: Sequence[bytes]) -> Pieces:
    """A row for each element of `x`, of any shape."""
    texts, ends = x.graph.emit_all(ops.Cut(Tensor(delimiters, DType.STRING)), fn.flatten(x))
    starts, counts = _runs(ends, len(delimiters))
    return Pieces(rows(texts, starts, counts + 1, b""), rows(ends, starts, counts + 1, len(delimiters)), counts + 1)


def flat_bytes(x: Value) -> tuple[Value, Value, Value]:
    """The bytes of all the strings, with `NO_BYTE` after each; where each string starts; and its length."""
    codes = x.graph.emit(ops.Bytes(), fn.flatten(x))
    return codes, *_runs(codes, NO_BYTE)


def to_bytes(x: Value) -> tuple[Value, Value]:
    """A row of bytes for each element of `x`, padded with `NO_BYTE`, and their counts."""
    codes, starts, counts = flat_bytes(x)
    return rows(codes, starts, counts, NO_BYTE), counts


def byte_strings(codes: Value) -> Value:
    """Each byte as a string; `NO_BYTE` as an empty one."""
    return choose(_BYTE_STRINGS, codes)


def starts_character(codes: Value) -> Value:
    """Whether each byte is the first of a character in UTF-8."""
    return (codes < 0x80) | ((codes >= 0xC0) & (codes < NO_BYTE))


def _runs(codes: Value, terminator: int) -> tuple[Value, Value]:
    """Where each run starts, and how many codes it has before its terminator."""
    stops = fn.positions(fn.equal(codes, terminator))
    starts = fn.slice_axis(fn.pad(stops + 1, [1], [0]), 0, 0, -1)
    return starts, stops - starts


def replace_simple(x: Value, pattern: str, rewrite: str) -> Value | None:
    """RE2's global replacement, if the pattern is a literal, or one character of a class, or a run of such."""
    if (form := regex.single_character(pattern)) is not None:
        expression, takes_runs = form
        members = [chr(code) for code in range(128) if expression.fullmatch(chr(code))]
    elif (word := regex.literal(pattern)) is not None and (translation := regex.translate(pattern)) is not None:
        expression, takes_runs, members = translation, False, [word]
    else:
        return None
    is_open = form is not None and expression.fullmatch("\x80") is not None  # all that is not ASCII matches too
    if (takes_runs or is_open) and "\\" in rewrite:
        return None
    if is_open:
        return shaped_like(_replace_in_bytes(x, members, rewrite, takes_runs), x)
    found = filter(None, map(expression.fullmatch, members))
    replacements = Tensor([*(regex.rewritten(rewrite, match) for match in found), ""], DType.STRING).array.tolist()
    pieces = cut(x, Tensor(members, DType.STRING).array.tolist())
    if not rewrite:
        return shaped_like(join(pieces.texts), x)
    ends = pieces.ends
    if takes_runs:
        is_later = fn.arange(x.graph, fn.dim(ends, 1)) > 0
        ends = fn.where(is_empty(pieces.texts) & is_later, len(members), ends)
    return shaped_like(join(concat(pieces.texts, choose(replacements, ends))), x)


def _replace_in_bytes(x: Value, ascii_members: Sequence[str], rewrite: str, takes_runs: bool) -> Value:
    codes, _ = to_bytes(x)
    members = np.array([chr(code) in ascii_members or 0x80 <= code < NO_BYTE for code in range(NO_BYTE + 1)])
    is_member = fn.gather(x.graph.const(members), codes)
    is_first = is_member & starts_character(codes)
    if takes_runs:
        is_first = is_first & ~fn.slice_axis(fn.pad(is_member, [1], [0], [1], fill=False), 1, 0, -1)
    return join(fn.where(is_first, rewrite, byte_strings(fn.where(is_member, NO_BYTE, codes))))


@expansion(ops.RegexReplace)
def _regex_replace(op: ops.RegexReplace, x: Value, pattern: Value, rewrite: Value) -> Value | None:
    if pattern.const is None or rewrite.const is None or not op.everywhere:
        return None
    return replace_simple(x, decoded(pattern.const.item()), decoded(rewrite.const.item()))
