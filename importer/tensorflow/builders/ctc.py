"""Decoders for connectionist temporal classification. Their logits are [time, batch, class]."""

from __future__ import annotations

import math
from typing import NamedTuple

from tfport.importer.builder import Results, TFNode, registry
from tfport.ir import DType, Graph, Value, fn
from tfport.ir.expansions import text
from tfport.ir.expansions.scans import search_sorted

_NEVER = -math.inf  # the logarithm of a probability of 0
_NO_LABEL = -1
_MAX_BEAM_WIDTH = 4096


def _as_sparse(node: TFNode, labels: Value, is_label: Value) -> list[Value]:
    """The indices, values and shape of the sparse matrix that has each row's labels at its start."""
    if node.attr("merge_repeated"):
        is_label &= fn.not_equal(labels, fn.slice_axis(fn.pad(labels, [1], [0], [1], fill=_NO_LABEL), 1, 0, -1))
    steps = fn.nonzero(is_label)
    rows = fn.gather(steps, 0, 1)
    places = fn.places_in_runs(rows)
    shape = fn.vector(labels.graph, [fn.dim(labels, 0), fn.extent(places)])
    return [fn.stack([rows, places], 1), fn.gather_nd(labels, steps), shape]


@registry.lowering("CTCGreedyDecoder", ranks=(3, 1))
def greedy_decoder(g: Graph, node: TFNode, logits: Value, lengths: Value) -> Results:
    blank = node.attr("blank_index")
    best, scores = (fn.transpose(part, [1, 0]) for part in (fn.argmax(logits, 2), fn.reduce("max", logits, 2)))
    live = fn.row_numbers(logits) < fn.unsqueeze(fn.cast(lengths, DType.I64), 1)
    is_label = live & fn.not_equal(best, blank if blank >= 0 else fn.dim(logits, 2) + blank)
    cost = -fn.reduce("sum", fn.where(live, scores, 0), 1, keepdims=True)
    return [*_as_sparse(node, best, is_label), cost]


class _Beams(NamedTuple):
    """The likeliest label sequences so far, best first. The first two axes of each field are [batch, beam]."""

    total: Value  # the log-probability of the sequence; `_NEVER` for a beam that is not in use
    after_blank: Value  # the part of it whose latest step gave a blank
    after_label: Value  # and the other part
    length: Value
    last: Value  # the last label, or the blank for an empty sequence
    labels: Value  # [batch, beam, time], padded with `_NO_LABEL`
    shared: Value  # [batch, beam, beam]: how many labels two sequences have in common at their start


@registry.lowering(
    "CTCBeamSearchDecoder",
    ranks=(3, 1),
    limits=f"at most {_MAX_BEAM_WIDTH} beams; with ties or infinite logits, other paths may be kept than in TensorFlow",
)
def beam_search_decoder(g: Graph, node: TFNode, logits: Value, lengths: Value) -> Results:
    """The last class is the blank."""
    width, count = node.attr("beam_width"), node.attr("top_paths")
    if not 1 <= count <= width:
        raise node.invalid(f"top_paths is {count}; expected 1 up to beam_width, which is {width}")
    if width > _MAX_BEAM_WIDTH:
        raise node.unsupported(f"beam_width is {width}; the limit is {_MAX_BEAM_WIDTH}")
    steps, _, classes = fn.sizes(logits)
    is_live = fn.unsqueeze(fn.row_numbers(logits), (1, 2)) < fn.unsqueeze(fn.cast(lengths, DType.I64), 1)
    only_blank = fn.where(fn.arange(g, classes) < classes - 1, _NEVER, 0, logits.dtype)  # leaves the beams as they are
    chances = fn.where(is_live, fn.softmax(logits, log=True), only_blank)

    def step(trip: Value, *beams: Value) -> _Beams:
        return _advance(_Beams(*beams), fn.gather(chances, trip), width)

    beams = _Beams(*fn.repeat(g, steps, step, _empty_beams(logits, width)))
    paths = [fn.cast(fn.gather(beams.labels, rank, 1), DType.I64) for rank in range(count)]
    indices, values, shapes = zip(*(_as_sparse(node, path, path >= 0) for path in paths), strict=True)
    return [*indices, *values, *shapes, fn.slice_axis(beams.total, 1, 0, count)]


def _empty_beams(logits: Value, width: int) -> _Beams:
    g, (steps, batch, classes) = logits.graph, fn.sizes(logits)
    certain = fn.broadcast_to(g.const([0] + [_NEVER] * (width - 1), logits.dtype), [batch, width])
    return _Beams(
        total=certain,
        after_blank=certain,
        after_label=fn.full_like(certain, _NEVER),
        length=fn.full_like(certain, 0, DType.I64),
        last=fn.full_like(certain, classes - 1, DType.I64),
        labels=fn.full(g, [batch, width, steps + 1], _NO_LABEL, DType.I32),
        shared=fn.full(g, [batch, width, width], 0, DType.I64),
    )


def _add_logarithms(a: Value, b: Value) -> Value:
    larger, smaller = fn.maximum(a, b), fn.minimum(a, b)
    return fn.where(smaller > _NEVER, larger + fn.log(1 + fn.exp(smaller - larger)), larger)


def _pick(x: Value, beams: Value) -> Value:
    """`x[i, beams[i, j]]`."""
    return fn.gather_nd(x, fn.unsqueeze(beams, 2), batch_dims=1)


def _advance(beams: _Beams, chances: Value, width: int) -> _Beams:
    """One step in time: each sequence stays as it is or grows by a label, and the best `width` are kept."""
    g, classes = chances.graph, fn.dim(chances, 1)
    labels, blank = fn.arange(g, classes), classes - 1
    is_repeat = fn.equal(labels, fn.unsqueeze(beams.last, 2))  # which needs a blank in between
    before = fn.where(is_repeat, fn.unsqueeze(beams.after_blank, 2), fn.unsqueeze(beams.total, 2))
    grown = before + fn.unsqueeze(fn.where(labels < blank, chances, _NEVER), 1)  # [batch, beam, class]

    # What grows into another of the beams, its child, adds to that one. The other beams point at a blank here.
    parents, has_parent = _parents(beams)
    births = fn.where(has_parent, parents * classes + beams.last, blank)
    flat = fn.merge_axes(grown, 1, 3)
    repeated = beams.after_label + fn.gather_elements(chances, beams.last, 1)
    after_label = _add_logarithms(repeated, fn.gather_elements(flat, births, 1))
    after_blank = beams.total + fn.slice_axis(chances, 1, -1)
    stayed = _add_logarithms(after_blank, after_label)
    rows = fn.broadcast_to(fn.unsqueeze(fn.row_numbers(chances), 1), fn.shape_of(births))
    flat = fn.scatter_nd(flat, fn.stack([rows, births], 2), fn.full_like(stayed, _NEVER))
    grown = fn.reshape(flat, fn.shape_of(grown))

    best, best_labels = fn.top_k(grown, fn.minimum(g.as_value(classes, DType.I64), width))
    is_barren = _displaced_early(beams, parents, has_parent, stayed, grown, best)
    best = fn.where(fn.unsqueeze(is_barren, 2), _NEVER, best)
    total, choices = fn.top_k(fn.concat([stayed, fn.merge_axes(best, 1, 3)], 1), width)
    grows, growths = choices >= width, fn.maximum(choices - width, 0)
    sources = fn.where(grows, growths / fn.dim(best, 2), choices)
    new_labels = fn.gather_elements(fn.merge_axes(best_labels, 1, 3), growths, 1)
    return _Beams(
        total,
        fn.where(grows, _NEVER, _pick(after_blank, sources)),
        fn.where(grows, total, _pick(after_label, sources)),
        *_sequences(beams, sources, grows, new_labels),
    )


def _parents(beams: _Beams) -> tuple[Value, Value]:
    """For each beam, the one that holds its sequence without the last label, and whether there is one."""
    shorter, is_used = fn.unsqueeze(beams.length - 1, 2), beams.total > _NEVER
    is_parent = fn.equal(beams.shared, shorter) & fn.equal(fn.unsqueeze(beams.length, 1), shorter)
    marks = fn.cast(is_parent & fn.unsqueeze(is_used, 1), DType.F32)
    return fn.argmax(marks, 2), is_used & (fn.reduce("max", marks, 2) > 0)


def _displaced_early(
    beams: _Beams, parents: Value, has_parent: Value, stayed: Value, grown: Value, best: Value
) -> Value:
    """The beams that TensorFlow does not grow.

    It grows one beam after another, label by label, and each new sequence may displace the worst so far. A beam that
    is already displaced when its parent comes to its label loses its own turn.
    """
    batch, width, classes = fn.sizes(grown)
    g, score = grown.graph, fn.unsqueeze(stayed, 2)
    numbers, parent = fn.arange(g, width), fn.unsqueeze(parents, 2)
    comes_first = fn.arange(g, classes) < fn.unsqueeze(beams.last, 2)
    ahead = text.count(fn.unsqueeze(stayed, 1) > score) + text.count((_pick(grown, parents) > score) & comes_first)
    scores = fn.broadcast_to(fn.unsqueeze(stayed, 1), [batch, width, width])
    better = search_sorted(-fn.merge_axes(best, 0, 2), -fn.merge_axes(scores, 0, 2), right=False)
    better = fn.transpose(fn.reshape(better, [batch, width, width]), (0, 2, 1))  # than each beam, among each's growths
    better = fn.where(numbers < parent, better, 0)
    is_at_risk = has_parent & (parents < numbers)

    def refine(trip: Value, is_barren: Value) -> list[Value]:
        """A beam depends only on those before it, so this settles."""
        rivals = ahead + fn.reduce("sum", fn.where(fn.unsqueeze(is_barren, 1), 0, better), 2)
        refined = is_at_risk & (rivals >= width) & ~_pick(is_barren, parents)
        return [text.count(fn.flatten(refined ^ is_barren)) > 0, refined]

    return fn.loop(g, refine, [fn.full_like(is_at_risk, False)])[0]


def _sequences(beams: _Beams, sources: Value, grows: Value, new_labels: Value) -> list[Value]:
    """The last four fields of the beams that come from `sources`."""
    length, labels = _pick(beams.length, sources), _pick(beams.labels, sources)
    is_new = fn.equal(fn.arange(length.graph, fn.dim(labels, 2)), fn.unsqueeze(fn.where(grows, length, -1), 2))
    labels = fn.where(is_new, fn.unsqueeze(fn.cast(new_labels, DType.I32), 2), labels)
    shared = _pick(fn.transpose(_pick(beams.shared, sources), (0, 2, 1)), sources)
    following = fn.gather_elements(labels, shared, 2)
    agrees = fn.equal(following, fn.transpose(following, (0, 2, 1))) & (following >= 0)
    last = fn.where(grows, new_labels, _pick(beams.last, sources))
    return [length + fn.cast(grows, DType.I64), last, labels, shared + fn.cast(agrees, DType.I64)]
