"""Random chains of cheap ops compute the same after the passes."""

import random

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from support.ir_graphs import graph_of, weights
from support.runtime import assert_close, run_onnx
from tfport import converter, ir, passes
from tfport.ir import DType, fn, ops


def an_axis(rng, x):
    return rng.randrange(x.rank)


def regrouped(rng, x):
    sizes, axis = fn.sizes(x), an_axis(rng, x)
    merged = [*sizes[: axis - 1], sizes[axis - 1] * sizes[axis], *sizes[axis + 1 :]] if axis else sizes
    rng.shuffle(sizes)
    return fn.reshape(x, rng.choice([sizes, merged, [*merged, 1]]))


def squeezed(rng, x):
    return fn.squeeze(x, [axis for axis, size in enumerate(x.shape) if size == 1][: x.rank - 1])


def sliced(rng, x):
    start, step = rng.choice([0, 0, 1, -1, -2]), rng.choice([1, 1, 1, 2, -1])
    return fn.slice_axis(x, an_axis(rng, x), start, rng.choice([1, 2, -1, 9, ops.END if step > 0 else -ops.END]), step)


def picked(rng, x):
    axis = an_axis(rng, x)
    is_safe = x.rank > 1 and isinstance(x.shape[axis], int) and x.shape[axis]
    return fn.gather(x, rng.choice([0, -1]), axis) if is_safe else x


def cut_and_joined(rng, x):
    axis = an_axis(rng, x)
    size = fn.dim(x, axis)
    parts = fn.split(x, [size // 2, size - size // 2], axis)
    return fn.concat(rng.choice([parts, parts[::-1], parts[1:], (x, -x)]), axis)


def with_filled(rng, x):
    other = fn.full_like(x, rng.choice([0, 1, 2]), x.dtype)
    return rng.choice([x + other, other * x, other - x, fn.where(other > 0, x, other), other])


def with_reduced(rng, x):
    total = fn.reduce("sum", x, an_axis(rng, x), keepdims=True)
    return rng.choice([total, fn.broadcast_to(total, fn.shape_of(x)), x - fn.broadcast_to(total, fn.shape_of(x))])


def contracted(rng, x):
    labels, size = "abcdefgh"[: x.rank], x.shape[axis := an_axis(rng, x)]
    if not isinstance(size, int) or not size:
        return x
    result = rng.sample(labels.replace(labels[axis], "yz"), x.rank + 1)
    return x.graph.emit(
        ops.Einsum(f"{labels},y{labels[axis]}z->{''.join(result)}"), x, weights(x.graph, 2, size, rng.choice([1, 2]))
    )


GROWING = [
    regrouped,
    contracted,
    lambda rng, x: fn.unsqueeze(x, rng.randrange(x.rank + 1)),
    lambda rng, x: fn.broadcast_to(x, [rng.choice([1, 2]), *[1] * x.rank]),
]
STEPS = [
    squeezed,
    sliced,
    picked,
    cut_and_joined,
    with_filled,
    with_reduced,
    lambda rng, x: fn.transpose(x, rng.sample(range(x.rank), x.rank)),
    lambda rng, x: fn.tile(x, [rng.choice([1, 2])], an_axis(rng, x)),
    lambda rng, x: fn.softmax(x, an_axis(rng, x)),
    lambda rng, x: x + fn.cast(x.graph.as_value(fn.dim(x, an_axis(rng, x))), DType.F32),
]


def random_chain(seed):
    rng = random.Random(seed)

    def chain(g, x):
        values = [x]
        for _ in range(rng.randint(2, 8)):
            values.append(rng.choice(STEPS + GROWING * (values[-1].rank < 5))(rng, values[-1]))
        return values[-1], fn.shape_of(rng.choice(values)), rng.choice([x, *values])

    return graph_of(chain, [rng.choice(["n", "m", 1, 2, 3, 4]) for _ in range(rng.randint(1, 4))])


@given(st.integers(0, 2**32))
def test_random_chains(seed):
    before, after = random_chain(seed), passes.optimize(random_chain(seed))
    ir.verify(after)
    model = converter.to_onnx(after, None).to_bytes()
    for sizes in ({"n": 3, "m": 2}, {"n": 1, "m": 5}, {"n": 0, "m": 1}):
        shape = [ir.dims.substitute(size, lambda atom: sizes[atom.name]) for size in before.inputs["x0"].shape]  # noqa: B023
        feeds = {"x0": np.random.default_rng(seed).uniform(1, 2, shape).astype(np.float32)}
        for got in (ir.run(after, feeds), run_onnx(model, feeds)):
            for name, want in ir.run(before, feeds).items():
                assert_close(got[name] + 1, want + 1, 1e-3, name)
