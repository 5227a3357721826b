"""Operands that strain a kernel, and a way to test many ops in one case."""

import inspect

import numpy as np
import tensorflow as tf

from support.oracle import Given, Input

NAN, INF = np.nan, np.inf
INTEGERS = ("int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64")


def extremes(dtype, *shape, nonzero=False):
    """Integers of every magnitude that the type holds, and its two ends."""
    info = np.iinfo(dtype)

    def make(rng, size):
        data = rng.integers(info.min, info.max, size, dtype) >> rng.integers(0, info.bits, size, dtype)
        data = np.where(rng.random(size) < 0.15, rng.choice(np.array([info.min, info.max], dtype), size), data)
        return np.where((data == 0) | (data == -1), 3, data) if nonzero else data

    return Input(dtype, shape, make)


def awkward(dtype=np.float32):
    """NaN, infinities, zeros, and numbers that are tiny, huge or at the edge of a domain."""
    sizes = [0, 1e-20, 1e-7, 0.3, 0.5, 1, 1.5, 2.5, 6, 20, 80, 1e20, INF]
    return Given([NAN, *sizes, *(-float(size) for size in sizes)], dtype=dtype)


def each(ops, *operands, **attributes):
    """The results of the raw ops, whose names are separated by spaces, for the same operands."""
    functions = [getattr(tf.raw_ops, name) for name in ops.split()]
    return [f(**dict(zip(inspect.signature(f).parameters, operands, strict=False)), **attributes) for f in functions]


def logarithms(results):
    """Comparing these checks each result relative to its own size."""
    return [tf.math.log(tf.cast(abs(result), tf.float64)) for result in results]
