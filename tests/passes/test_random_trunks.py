"""Random channels-last networks through every pass, against the interpreter on the graph as written."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from support.runtime import optimized
from tfport import ir
from tfport.ir import DType, fn, ops


class Trunk:
    """Each method but the helpers adds a layer to an NHWC value, whose spatial sizes are fixed."""

    def __init__(self, seed):
        self.rng, self.g = np.random.default_rng(seed), ir.Graph()
        self.values = [self.g.pull("x", DType.F32, ["n", self.pick(1, 6, 7), self.pick(4, 5), self.pick(1, 3, 8)])]

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def noise(self, *shape, scale=1.0):
        return self.g.const(scale * self.rng.standard_normal(shape), DType.F32)

    def planar(self, op, x, *operands):
        return fn.transpose(self.g.emit(op, fn.transpose(x, (0, 3, 1, 2)), *operands), (0, 2, 3, 1))

    def window(self, x):
        kernel = self.pick(1, 1, 2, 3)
        fits = min(x.shape[1:3]) >= kernel
        pads = self.pick("same", ((kernel // 2,) * 2,) * 2, *[((0, 0),) * 2] * fits)
        return (self.pick(1, 1, 2),) * 2, pads, (kernel, kernel)

    def conv(self, x):
        (strides, pads, kernel), groups = self.window(x), self.pick(1, 1, x.shape[3])
        shape = groups if groups > 1 else self.pick(1, 4, 8, 10), x.shape[3] // groups, *kernel
        return self.planar(
            ops.Conv(strides, pads, (1, 1), groups), x, self.noise(*shape, scale=np.prod(shape[1:]) ** -0.5)
        )

    def deconv(self, x):
        op = ops.ConvTranspose((2, 1), ((0, 1), (0, 0)), (1, 1))
        return self.planar(op, x, self.noise(x.shape[3], 4, 2, 1, scale=x.shape[3] ** -0.5))

    def pool(self, x):
        return self.planar(self.pick(ops.MaxPool, ops.AvgPool)(*self.window(x)), x)

    def affine(self, x):
        constant = self.noise(*self.pick((), x.shape[3:], x.shape[3:], (x.shape[2], 1), x.shape[1:]), scale=0.2) + 1
        return self.pick(lambda: x * constant, lambda: x + constant, lambda: constant - x, lambda: x / constant)()

    def activation(self, x):
        return self.pick(
            lambda: fn.relu(x),
            lambda: x * fn.sigmoid(fn.tanh(x)),
            lambda: x * fn.clip(x + 3, 0, 6) / 6,
            lambda: fn.relu(x) + self.noise(x.shape[3]) * fn.relu(-x),
            lambda: fn.softmax(x, self.pick(1, 3)),
        )()

    def join(self, x):
        other = self.pick(*(y for y in self.values if y.shape[:3] == x.shape[:3]))
        return x + other if other.shape == x.shape else fn.concat([x, other], 3)

    def pad(self, x):
        return fn.pad(x, [1, 0], [self.pick(0, 1), 1], self.pick((1, 2), (1, 2), (2, 3)), fill=self.pick(0, 0, 1))

    def crop(self, x):
        return fn.slice_axis(x, self.pick(1, 2, 3), step=self.pick(1, 2))

    def gate(self, x):
        pooled = fn.reshape(fn.reduce(self.pick("mean", "max"), x, (1, 2)), [-1, 1, 1, x.shape[3]])
        op = ops.Conv((1, 1), ((0, 0),) * 2, (1, 1))
        return x * fn.tanh(self.planar(op, pooled, self.noise(x.shape[3], x.shape[3], 1, 1)))

    def upsample(self, x):
        _, height, width, channels = x.shape
        return fn.reshape(fn.tile(fn.unsqueeze(x, (2, 4)), [2, 2], (2, 4)), [-1, 2 * height, 2 * width, channels])

    def rearrange(self, x):
        _, height, width, channels = x.shape
        return self.pick(
            lambda: fn.transpose(x, self.pick((0, 2, 1, 3), (0, 3, 1, 2), (0, 1, 3, 2))),
            lambda: fn.reshape(x, [-1, *self.pick((1, height * width, channels), (height, 1, width * channels))]),
            lambda: fn.unsqueeze(fn.reduce("sum", x, self.pick(1, 2, 3)), self.pick(1, 2, 3)),
            lambda: fn.unsqueeze(fn.gather(x, 0, self.pick(1, 2, 3)), self.pick(1, 2, 3)),
        )()

    def dense(self, x):
        size = int(np.prod(x.shape[1:]))
        return fn.unsqueeze(fn.matmul(fn.reshape(x, [-1, size]), self.noise(size, 3, scale=size**-0.5)), (1, 2))

    def project(self, x):
        return fn.matmul(x, self.noise(x.shape[3], 4, scale=x.shape[3] ** -0.5))

    def recur(self, x):
        op, filter = ops.Conv((1, 1), "same", (1, 1)), self.noise(x.shape[3], x.shape[3], 1, 2, scale=0.2)
        last, each = fn.repeat(self.g, 2, lambda _, state: [fn.tanh(self.planar(op, state, filter) + x)] * 2, [x])
        return self.pick(last, fn.reduce("sum", each, 0))

    def branch(self, x):
        is_small = fn.dim(x, 0) < 3
        return fn.cond(is_small, lambda: [self.affine(x)], lambda: [self.activation(x)])[0]

    def build(self):
        layers = [self.conv, self.affine, self.activation] * 4 + [self.pool, self.join, self.pad] * 2
        layers += [self.deconv, self.crop, self.gate, self.upsample, self.rearrange, self.dense, self.branch]
        layers += [self.project, self.recur]
        while len(self.values) < 12 and np.prod(self.values[-1].shape[1:]) < 4000:
            self.values.append(self.pick(*layers)(self.values[-1]))
        self.g.push(self.values[-1], "last")
        self.g.push(self.pick(*self.values), "other")
        return self.g


@given(st.integers(0, 2**32))
def test_random_trunk(seed):
    optimized(Trunk(seed).build(), tolerance=1e-3, opsets=(None,))


class Volumes(Trunk):
    """The same for NDHWC values, of which any size may be dynamic."""

    def __init__(self, seed):
        self.rng, self.g = np.random.default_rng(seed), ir.Graph()
        sizes = [self.pick(1, 4, 7, "d"), *self.pick((5, 4), (17, 16), ("h", "w"))]
        self.values = [self.g.pull("x", DType.F32, ["n", *sizes, self.pick(1, 3, 8)])]

    def planar(self, op, x, *operands):
        return fn.moveaxis(self.g.emit(op, fn.moveaxis(x, 4, 1), *operands), 1, 4)

    def window(self, x):
        kernel = self.pick(1, 2, 3), *self.pick((1, 1), (3, 3), (2, 3))
        pads = self.pick("same", tuple((size // 2, self.pick((size - 1) // 2, size - 1)) for size in kernel))
        return (self.pick(1, 1, 2, 3), *[self.pick(1, 1, 2)] * 2), pads, kernel

    def conv(self, x):
        (strides, pads, kernel), groups = self.window(x), self.pick(1, 1, x.shape[4])
        shape = groups if groups > 1 else self.pick(1, 8, 10), x.shape[4] // groups, *kernel
        op = ops.Conv(strides, pads, (self.pick(1, 2) if pads == "same" else 1, 1, 1), groups)
        return self.planar(op, x, self.noise(*shape, scale=np.prod(shape[1:]) ** -0.5), self.noise(shape[0]))

    def affine(self, x):
        return fn.tanh(x) * self.noise(*self.pick((), x.shape[4:])) + self.noise(x.shape[4])

    def join(self, x):
        other = self.pick(*(y for y in self.values if y.shape[:4] == x.shape[:4]))
        return x * other if other.shape == x.shape else fn.concat([x, other], 4)

    def build(self):
        for _ in range(6):
            layer = self.pick(self.conv, self.conv, self.pool, self.affine, self.join, fn.relu)
            self.values.append(layer(self.values[-1]))
        self.g.push(self.values[-1], "last")
        return self.g


@given(st.integers(0, 2**32))
def test_random_volumes(seed):
    optimized(Volumes(seed).build(), tolerance=1e-3)
