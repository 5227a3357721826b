"""Branches and loops. `fn.cond` and `fn.loop` write them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from tfport.ir import dims
from tfport.ir.dtype import Array, DType
from tfport.ir.op import Op, require
from tfport.ir.shape import Shape, TensorType

if TYPE_CHECKING:
    from tfport.ir.node import Region, Value

__all__ = ["If", "Loop"]

Run = Callable[["Region", Sequence[Any]], list[Any]]


def _check_scalar(value: Value, dtype: DType, role: str) -> None:
    require(value.dtype is dtype and value.shape.admits(Shape([])), f"{role} is {value.type}; expected {dtype}[]")


class If(Op):
    """The results of the first region if the operand is true, else those of the second."""

    def infer(self, condition: Value, *, regions: Sequence[Region]) -> list[TensorType]:
        _check_scalar(condition, DType.BOOL, "the condition")
        then, otherwise = (region.results for region in regions)
        require(len(then) == len(otherwise), "the branches differ in their number of results")
        return [a.type.join(b.type) for a, b in zip(then, otherwise, strict=True)]

    def evaluate(self, condition: Array, *, regions: Sequence[Region], run: Run) -> list[Any]:
        return run(regions[0 if condition else 1], [])


class Loop(Op):
    """Run the region while a condition holds, at most `limit` times (`END` for no limit).

    - operands: limit, the first condition, the carried values
    - the region's parameters: the trip's number from 0, the carried values
    - the region's results: the next condition, the carried values, then any scanned values
    - results: the last carried values, then each scanned value stacked along a new first axis

    A parameter's type holds in every trip. After no trips, a scanned size that is not an integer is 0.
    """

    def infer(self, limit: Value, condition: Value, *carried: Value, regions: Sequence[Region]) -> list[TensorType]:
        (body,) = regions
        parameters, results = body.parameters, body.results
        require(len(parameters) == len(carried) + 1 <= len(results), "the body does not suit the carried values")
        _check_scalar(limit, DType.I64, "the limit")
        for flag in (condition, results[0]):
            _check_scalar(flag, DType.BOOL, "the condition")
        types = [
            first.type.join(parameter.type).join(last.type)
            for first, parameter, last in zip(carried, parameters[1:], results[1:], strict=False)
        ]
        trips = Shape([None])[0]
        if all(flag.is_const and flag.const for flag in (condition, results[0])):
            trips = dims.maximum(limit.as_dims()[0], 0)
        runs = dims.is_nonnegative(trips - 1)
        for value in results[len(carried) + 1 :]:
            shape = value.shape
            if shape.is_ranked:
                shape = Shape([trips, *(size if runs or isinstance(size, int) else None for size in shape)])
            types.append(value.type.with_shape(shape))
        return types

    def evaluate(self, limit: Array, condition: Array, *carried: Any, regions: Sequence[Region], run: Run) -> list[Any]:
        (body,) = regions
        state, trips = list(carried), list[list[Array]]()
        while condition and len(trips) < limit:
            condition, *results = run(body, [np.array(len(trips), np.int64), *state])
            state = results[: len(state)]
            trips.append(results[len(state) :])
        if trips:
            return [*state, *map(np.stack, zip(*trips, strict=True))]
        shapes = [value.shape for value in body.results[len(state) + 1 :]]
        return [*state, *(np.zeros([0, *(d if isinstance(d, int) else 0 for d in shape)]) for shape in shapes)]
