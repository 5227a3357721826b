"""Functions that write branches and loops."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from tfport.ir import dims
from tfport.ir.dtype import DType
from tfport.ir.fn.shapes import Size, cast
from tfport.ir.graph import Graph
from tfport.ir.node import Region, Value
from tfport.ir.ops.control import If, Loop
from tfport.ir.ops.indexing import END
from tfport.ir.shape import VARIES, Kind, Shape, TensorType

__all__ = ["cond", "loop", "repeat", "write_region"]


def write_region(g: Graph, write: Callable[..., Sequence[Value]], parameters: Sequence[TensorType] = ()) -> Region:
    """A region whose results are `write(*parameters)`. If `write` raises, no trace of it stays."""
    with g.inside(Region()) as region, _cleared_on_error(region):
        for result in write(*[g.parameter(type) for type in parameters]):
            g.push(result)
    return region


@contextmanager
def _cleared_on_error(region: Region) -> Iterator[Region]:
    """A region that no node comes to own must give up its uses of outer values."""
    try:
        yield region
    except BaseException:
        region.clear()
        raise


def cond(
    condition: Value, then: Callable[[], Sequence[Value]], otherwise: Callable[[], Sequence[Value]]
) -> Sequence[Value]:
    """`then()` or `otherwise()`. With a constant condition, only that branch is written."""
    if condition.const is not None:
        return then() if condition.const else otherwise()
    g = condition.graph
    with _cleared_on_error(write_region(g, then)) as first, _cleared_on_error(write_region(g, otherwise)) as second:
        return g.emit_all(If(), condition, regions=[first, second])


def loop(
    g: Graph,
    body: Callable[..., Sequence[Value]],
    carried: Sequence[Value],
    *,
    limit: Size = END,
    condition: Value | bool = True,
) -> Sequence[Value]:
    """See `ops.Loop`: `body(trip, *carried)` returns the next condition, the carried values, then scanned ones.

    `body` is called again, with wider types, until the carried types hold for every trip.
    """
    operands = cast(g.as_value(limit, DType.I64), DType.I64), g.as_value(condition, DType.BOOL), *carried
    start, types = dims.next_serial(), [value.type for value in carried]
    while True:
        with _cleared_on_error(write_region(g, body, [TensorType(DType.I64, Shape([])), *types])) as region:
            widened = [_widen(type, last.type, start) for type, last in zip(types, region.results[1:], strict=False)]
            if widened == types or len(widened) < len(types):
                return g.emit_all(Loop(), *operands, regions=[region])
        region.clear()
        types = widened


def repeat(g: Graph, count: Size, body: Callable[..., Sequence[Value]], carried: Sequence[Value]) -> Sequence[Value]:
    """A counted `loop`, whose body returns no condition."""
    return loop(g, lambda *parameters: [g.const(True), *body(*parameters)], carried, limit=count)


def _widen(entry: TensorType, result: TensorType, start: int) -> TensorType:
    """A type for both. Symbols made since `start` belong to one trip, so they already stand for any size."""

    def is_local(size: dims.Dim) -> bool:
        return any(atom.serial > start for atom in dims.symbols(size))

    joined = entry.join(result)
    if not joined.shape.is_ranked:
        return joined
    if joined.kind is not Kind.TENSOR:
        return joined.with_shape(VARIES if is_local(size) else size for size in joined.shape)
    return joined.with_shape(old if is_local(old) else new for old, new in zip(entry.shape, joined.shape, strict=True))
