"""Stateful ops are compared by what does not depend on their streams; test_random.py checks their distributions."""

import numpy as np
import tensorflow as tf

from support.oracle import Case, Given, f32, i32
from support.values import INF, each, extremes

SHAPE = Given([3, 5], [0, 2], np.int32)
FLOATS, INTEGERS = ("half", "float32", "float64"), ("int32", "int64")


def within(x, low, high):
    return (x >= low) & (x < high)


def old_dropout(x, keep):
    return x / keep * tf.floor(keep + tf.random.uniform(tf.shape(x), dtype=x.dtype))


def both_versions(op, dtypes, *bounds):
    def draw(seed, shape):
        state = [*tf.raw_ops.StatelessRandomGetKeyCounter(seed=seed), tf.raw_ops.StatelessRandomGetAlg()]
        results = []
        for dtype in dtypes:
            ends = [tf.constant(bound, dtype) for bound in bounds]
            options = {} if bounds else {"dtype": dtype}
            results += each(op, shape, seed, *ends, **options) + each(f"{op}V2", shape, *state, *ends, **options)
        return results

    ops = f"{op} {op}V2 StatelessRandomGetKeyCounter StatelessRandomGetAlg"
    return Case(ops, draw, seed=extremes("int64", 2), shape=SHAPE, constant=["seed", "shape"], since=18)


def carried(key):
    return each("StatelessRandomUniformFullIntV2", [9], key, np.uint64([2**64 - 1, 5]), 1, dtype=tf.uint32)


CASES = [
    Case("RandomUniform", lambda shape: [within(tf.random.uniform(shape, dtype=t), 0, 1) for t in FLOATS], shape=SHAPE),
    Case("RandomUniform", old_dropout, id="keep_all", x=f32("n", 9), keep=Given(1)),
    Case("RandomUniform", old_dropout, id="keep_all_half", x=Given([1] * 9000, dtype="half"),
         keep=Given(1, dtype="half")),
    Case("RandomUniform", lambda x, rate: tf.nn.dropout(x, rate), id="drop_none", x=f32("n", 9), rate=Given(0)),
    Case("RandomStandardNormal", lambda shape: within(tf.random.normal(shape), -9, 9), shape=SHAPE),
    Case("TruncatedNormal", lambda x: within(tf.random.truncated_normal(tf.shape(x)), -2, 2), x=f32("z", 99)),
    Case("RandomUniformInt", lambda low: tf.random.uniform([3], low, low + 1, low.dtype),
         low=Given(-7, 2**60 + 1, "int64")),
    Case("Multinomial", lambda x, count: tf.random.categorical(x, count), x=Given([[-INF, 0, INF], [500, 0, 0]]),
         count=Given(4, 0, np.int32)),
    Case("RandomShuffle", lambda x: tf.sort(tf.random.shuffle(x), 0), x=i32("z", 3)),
    both_versions("StatelessRandomUniform", ["half", "float64"]),
    both_versions("StatelessRandomNormal", ["float32", "float64"]),
    both_versions("StatelessRandomUniformInt", INTEGERS, -5, 1000),
    both_versions("StatelessRandomUniformFullInt", ["uint64"]),
    Case("StatelessRandomUniformFullIntV2", carried, id="carry", key=extremes("uint64", 1), since=18),
    Case("StatelessRandomGetKeyCounterAlg", lambda seed: each("StatelessRandomGetKeyCounterAlg", seed), seed=i32(2),
         since=18),
    Case("StatelessRandomUniformV2", lambda x: tf.nn.experimental.stateless_dropout(x, 0.5, [1, -2]), id="dropout",
         x=f32("n", 7), since=18),
]  # fmt: skip
