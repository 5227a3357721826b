"""Random graphs of many ops, against TensorFlow: passes on and off, TensorFlow forms on and off."""

import random

import numpy as np
import pytest
import tensorflow as tf

from support.oracle import TF_FORMS, Case, Input, Variant, f32
from support.runtime import PASSES_OFF

VARIANTS = [
    Variant(None, interpret=True),
    Variant(None, static=True),
    Variant(13, knobs=TF_FORMS),
    Variant(18, knobs=PASSES_OFF),
]
QUICK_SEEDS, LONG_ROUNDS = 60, 25
STEPS = []


def step(*ranks):
    """A step takes a tensor of one of these ranks, whose last size is known, and gives another such."""

    def register(function):
        STEPS.append((ranks or range(2, 6), function))
        return function

    return register


class Maker(random.Random):
    def __init__(self, seed):
        super().__init__(seed)
        self.numbers = np.random.default_rng(seed)

    def weights(self, *shape):
        return np.float32(self.numbers.standard_normal(shape) / np.sqrt(np.prod(shape[:-1])))

    def broadcastable(self, x):
        sizes = x.shape[self.randrange(len(x.shape) + 1) :]
        return np.float32(
            self.numbers.uniform(0.5, 1.5, [size if size and self.random() < 0.7 else 1 for size in sizes])
        )

    def axis(self, x):
        return self.randrange(-len(x.shape), len(x.shape))

    def simple(self, x):
        """Something else of the same shape."""
        return self.choice([activation, with_constant, softmax, gate, lambda _, x: x])(self, x)


@step()
def activation(r, x):
    return r.choice([
        tf.nn.relu, tf.nn.relu6, tf.tanh, tf.sigmoid, tf.nn.swish, tf.nn.elu, tf.nn.leaky_relu, tf.abs, tf.negative,
        tf.nn.gelu, lambda x: tf.nn.gelu(x, True), lambda x: x * tf.nn.relu6(x + 3) / 6,
        lambda x: tf.maximum(x, 0.3 * x),
        lambda x: tf.clip_by_value(0.2 * x + 0.5, 0, 1), lambda x: tf.nn.relu(x) - r.broadcastable(x) * tf.nn.relu(-x),
    ])(x)  # fmt: skip


@step()
def with_constant(r, x):
    c = r.choice([r.broadcastable(x), r.broadcastable(x), -r.broadcastable(x), 1.0])
    return r.choice(
        [lambda: x + c, lambda: x * c, lambda: c - x, lambda: x - c, lambda: x / c, lambda: tf.minimum(x, c)]
    )()


@step()
def residual(r, x):
    """No plain difference: that of the two Gelus would be nothing but rounding errors."""
    return r.choice([tf.add, tf.multiply, lambda a, b: a - b / 2, tf.maximum])(r.simple(x), r.simple(x))


@step()
def softmax(r, x):
    return tf.nn.softmax(x, r.axis(x))


def some_axes(r, x):
    return r.sample(range(len(x.shape)), r.randint(1, min(2, len(x.shape))))


@step()
def gate(r, x):
    return x * tf.sigmoid(r.choice([tf.reduce_mean, tf.reduce_max])(x, some_axes(r, x), keepdims=True))


@step()
def normalize(r, x):
    mean, variance = tf.nn.moments(x, r.choice([[-1], some_axes(r, x)]), keepdims=True)
    if r.random() < 0.3:
        return x * tf.math.rsqrt(tf.reduce_mean(x * x, -1, keepdims=True) + 0.1) * r.broadcastable(x)
    return tf.nn.batch_normalization(x, mean, variance, r.broadcastable(x), r.broadcastable(x), 0.1)


@step(3, 4, 5)
def reduce(r, x):
    return r.choice([tf.reduce_mean, tf.reduce_max, tf.reduce_min])(x, r.randrange(len(x.shape) - 1))


@step()
def transpose(r, x):
    last = r.choice([axis for axis, size in enumerate(x.shape) if size])
    others = [axis for axis in range(len(x.shape)) if axis != last]
    return tf.transpose(x, [*r.sample(others, len(others)), last])


@step()
def reshape(r, x):
    shape, rank = tf.shape(x), len(x.shape)
    options = [
        [-1, x.shape[-1]],
        [shape[0], -1, x.shape[-1]],
        [shape[0], 1, -1, x.shape[-1]],
        [-1, shape[0], 1, x.shape[-1]],
    ]
    if rank > 2 and x.shape[-2]:
        options.append([*tf.unstack(shape)[:-2], x.shape[-1] * x.shape[-2]])
    return tf.reshape(x, r.choice(options))


@step(2, 3, 4)
def expand(r, x):
    axis = r.randrange(len(x.shape))
    y = r.simple(tf.expand_dims(x, axis))
    return r.choice([y, tf.squeeze(y, axis), tf.stack([x, r.simple(x)], axis)])


@step()
def concat(r, x):
    return tf.concat([r.simple(x), x], r.axis(x))


@step()
def split(r, x):
    axis = r.axis(x)
    first, second = tf.split(tf.concat([x, r.simple(x)], axis), 2, axis)
    return first * tf.tanh(second)


@step()
def cut(r, x):
    choices = [slice(None), slice(None), slice(None, None, 2), slice(None, None, -1), slice(-2, None), slice(3)]
    return x[tuple(r.choice(choices) for _ in x.shape)]


@step(3, 4, 5)
def pick(r, x):
    axis = r.randrange(len(x.shape) - 1)
    return r.choice(
        [lambda: x[(slice(None),) * axis + (r.choice([0, -1]),)], lambda: tf.gather(x, [0, 0], axis=axis)]
    )()


@step()
def pad(r, x):
    amounts = [
        [r.randrange(2), r.randrange(2)] if 0 < axis < len(x.shape) - 1 else [0, 0] for axis in range(len(x.shape))
    ]
    return tf.pad(x, amounts, r.choice(["CONSTANT", "CONSTANT", "SYMMETRIC"]), r.choice([0, 0, 1]))


@step()
def dense(r, x):
    kernel = r.weights(x.shape[-1], r.choice([1, 3, 4]))
    y = r.choice(
        [
            lambda: tf.matmul(x, kernel),
            lambda: tf.tensordot(x, kernel, 1),
            lambda: tf.einsum("...a,ab->...b", x, kernel),
        ]
    )()
    return tf.nn.bias_add(y, r.weights(kernel.shape[1]))


@step(3, 4)
def attend(r, x):
    scores = tf.matmul(x, r.simple(x), transpose_b=True) / x.shape[-1]
    return tf.nn.softmax(scores) @ x


@step(3, 4, 5)
@step(4)
@step(4)
def convolve(r, x):
    spatial = len(x.shape) - 2
    stride, rate = r.choice([(1, 1), (1, 1), (2, 1), (1, 2)] if spatial < 3 else [(1, 1), (2, 1)])
    kernel = r.weights(*[r.randint(1, 3) for _ in range(spatial)], x.shape[-1], r.choice([1, 2, 4, 16]))
    y = tf.nn.convolution(x, kernel, stride, "SAME", dilations=rate)
    return with_constant(r, with_constant(r, y)) if r.random() < 0.5 else y


@step(4)
def padded_convolve(r, x):
    x = tf.pad(with_constant(r, x), [[0, 0], [1, 1], [0, 2], [0, 0]])
    return tf.nn.conv2d(x, r.weights(3, 3, x.shape[-1], 4), r.randint(1, 2), "VALID")


@step(4)
def depthwise(r, x):
    kernel = r.weights(3, 3, x.shape[-1], r.randint(1, 2))
    return tf.nn.depthwise_conv2d(x, kernel, [1] * 4, "SAME", dilations=[r.randint(1, 2)] * 2)


@step(4)
def deconvolve(r, x):
    n, h, w, _ = tf.unstack(tf.shape(x))
    y = tf.nn.conv2d_transpose(x, r.weights(r.randint(2, 3), 2, 3, x.shape[-1]), [n, 2 * h, 2 * w, 3], 2, "SAME")
    return tf.ensure_shape(y, [None, None, None, 3])


@step(3, 4)
def pool(r, x):
    return r.choice([tf.nn.max_pool, tf.nn.avg_pool])(x, r.randint(1, 3), r.randint(1, 2), "SAME")


@step(4)
def batch_norm(r, x):
    statistics = [np.abs(r.weights(x.shape[-1])) + 0.5 for _ in range(4)]
    return tf.compat.v1.nn.fused_batch_norm(x, *statistics, is_training=False)[0]


@step(4)
def upsample(r, x):
    return r.choice([
        lambda: tf.image.resize(x, 2 * tf.shape(x)[1:3], r.choice(["nearest", "bilinear"])),
        lambda: tf.repeat(tf.repeat(x, 2, 1), 2, 2),
        lambda: tf.nn.depth_to_space(tf.concat([x, -x, x * 2, x], 3), 2),
    ])()  # fmt: skip


@step()
def without_rank(r, x):
    """Some ops on a tensor whose rank only the run tells."""
    hidden = tf.cond(tf.size(x) >= 0, lambda: x, lambda: x[None])
    y = r.choice([tf.nn.gelu, tf.nn.swish, lambda y: -y * 2 + 1, lambda y: tf.concat([y, y], 0)[::2]])(x * hidden)
    return tf.ensure_shape(y, x.shape)


@step()
def branch(r, x):
    return tf.cond(tf.shape(x)[0] > 2, lambda: r.simple(x), lambda: residual(r, x))


@step()
def loop(r, x):
    other = r.simple(x)
    return tf.while_loop(
        lambda i, _: i < tf.shape(x)[0] % 4, lambda i, y: (i + 1, tf.tanh(r.simple(y) + other)), (0, x)
    )[1]


@step(3)
def scan(r, x):
    recurrent = r.weights(x.shape[-1], x.shape[-1])
    return tf.scan(lambda state, row: tf.tanh(state @ recurrent + row), x, reverse=r.random() < 0.3)


def random_graph(seed, steps=STEPS, make_input=f32):
    def build(x):
        r = Maker(seed)
        values = [x]
        for _ in range(r.randint(4, 10)):
            source = r.choice(values[-2:]) if r.random() < 0.2 else values[-1]
            result = r.choice([function for ranks, function in steps if len(source.shape) in ranks])(r, source)
            if result.shape.rank and result.shape[-1] and result.shape[-1] <= 64:
                values.append(result)
        return [values[-1], *([r.choice(values)] if r.random() < 0.3 else [])]

    shape = random.Random(seed).choice([("n", "h", "w", 3), ("n", 6, 5, 4), (1, "h", "w", 16), ("n", "t", 4)])
    return Case(
        "", build, x=make_input(*shape), tolerance=3e-4, tf1=seed % 5 == 0
    )  # rounding adds up over some forty ops


@pytest.mark.parametrize("seed", range(QUICK_SEEDS))
def test_random_graph(seed, long_mode):
    for round in range(LONG_ROUNDS if long_mode else 1):
        random_graph(seed + round * QUICK_SEEDS).check(VARIANTS)


def with_special_values(*shape):
    def make(rng, sizes):
        x = rng.standard_normal(sizes) * (rng.random(sizes) < 0.9)
        x.flat[rng.integers(x.size, size=2)] = rng.choice([np.inf, -np.inf, np.nan], 2)
        return x

    return Input(np.float32, shape, make)


def with_empty_batch(*shape):
    return f32("z", *shape[1:])


# The steps that would move an empty batch to a spatial axis are left out.
# docs/limits.md says what max pools, recurrent layers and resizing do with NaN, and what fails on empty tensors.
EDGES = {
    with_special_values: (pool, scan, upsample),
    with_empty_batch: (reshape, reduce, pick, scan, transpose, expand),
}


@pytest.mark.parametrize("make_input", EDGES)
@pytest.mark.parametrize("seed", range(QUICK_SEEDS))
def test_random_graph_at_the_edges(seed, make_input, long_mode):
    steps = [(ranks, function) for ranks, function in STEPS if function not in EDGES[make_input]]
    for round in range(LONG_ROUNDS if long_mode else 1):
        random_graph(seed + round * QUICK_SEEDS, steps, make_input).check(VARIANTS[:2])


def test_a_gelu_whose_half_is_measured():
    random_graph(664).check(VARIANTS)


def test_both_gelus_and_the_half_of_one_tensor():
    Case("", lambda x: [tf.nn.gelu(x), tf.nn.gelu(x, approximate=True), x * 0.5], x=f32("n", 3)).check()
