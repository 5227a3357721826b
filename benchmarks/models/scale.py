"""Cases that show how a conversion's cost grows: long chains, large loops, large masks, and 3.2 GB of weights."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import tensorflow as tf
from harness import cases


def feeds(width: int) -> list[np.ndarray]:
    return [np.random.default_rng(batch).standard_normal((batch, width), np.float32) for batch in (1, 2)]


def chain(folder: Path, nodes: int) -> None:
    """A GraphDef as deep as it is large, its nodes in reverse order. NumPy gives the expected values."""
    rng = np.random.default_rng(nodes)
    biases = rng.normal(0, 0.01, (nodes // 4, 4)).astype(np.float32)
    with tf.Graph().as_default() as graph:
        x = tf.compat.v1.placeholder(tf.float32, [None, 4], "x")
        for bias in biases:
            x = tf.abs(tf.negative(tf.nn.bias_add(x, bias)))
        tf.identity(x, "y")
    graph_def = graph.as_graph_def()
    graph_def.node.reverse()
    (folder / "model.pb").write_bytes(graph_def.SerializeToString())

    def expected(x: np.ndarray) -> np.ndarray:
        for bias in biases:
            x = np.abs(x + bias)
        return x

    runs = [({"x:0": 10 * x}, {"y:0": expected(10 * x)}) for x in feeds(4)]
    cases.write(folder, ["--graphdef", "model.pb", "--inputs", "x:0", "--outputs", "y:0"], runs)


def _save_function(folder: Path, function: Callable[[tf.Tensor], tf.Tensor], width: int = 4) -> None:
    traced = tf.function(lambda x: {"y": function(x)}, autograph=False)
    serve = traced.get_concrete_function(tf.TensorSpec([None, width], name="x"))
    tf.saved_model.save(tf.Module(), str(folder / "saved_model"), signatures=serve)
    cases.write(folder, ["--saved-model", "saved_model"], [({"x": x}, serve(tf.constant(x))) for x in feeds(width)])


def nested_loops(folder: Path, depth: int) -> None:
    """Each loop starts from a value of known shape and makes it longer, so that its body needs wider types."""

    def nest(x: tf.Tensor, level: int) -> tf.Tensor:
        if level == depth:
            return tf.sin(x)

        def body(trip: tf.Tensor, rows: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            return trip + 1, tf.concat([rows, nest(x, level + 1)], 0)

        trips, shapes = tf.cast(tf.size(x) > 0, tf.int32), (tf.TensorShape([]), tf.TensorShape([None, 4]))
        return tf.while_loop(lambda trip, _: trip < trips, body, (0, tf.zeros([1, 4])), shapes)[1]

    _save_function(folder, lambda x: nest(x, 0))


def tensor_arrays(folder: Path, count: int) -> None:
    """One loop that fills many TensorArrays."""

    def fill(x: tf.Tensor) -> tf.Tensor:
        def body(trip: tf.Tensor, total: tf.Tensor, arrays: list[tf.TensorArray]) -> tuple[object, ...]:
            total += x[trip]
            return trip + 1, total, [array.write(trip, total * index) for index, array in enumerate(arrays)]

        rows = tf.shape(x)[0]
        empty = [tf.TensorArray(tf.float32, rows, element_shape=[4]) for _ in range(count)]
        *_, arrays = tf.while_loop(lambda trip, *_: trip < rows, body, (0, tf.zeros([4]), empty))
        return tf.add_n([array.stack() for array in arrays])

    _save_function(folder, fill)


def shift_register(folder: Path, length: int) -> None:
    """Each trip hands every carried value on to the next one, and with it a shape that is less well known."""

    def shift(x: tf.Tensor) -> tf.Tensor:
        def body(trip: tf.Tensor, values: list[tf.Tensor]) -> tuple[tf.Tensor, list[tf.Tensor]]:
            return trip + 1, [x + values[-1][:1], *values[:-1]]

        shapes = tf.TensorShape([]), [tf.TensorShape([None, 4])] * length
        first = [tf.ones([1, 4])] * length
        return tf.concat(tf.while_loop(lambda trip, _: trip < tf.size(x), body, (0, first), shapes)[1], 0)

    _save_function(folder, shift)


def unrolled_lstm(folder: Path, steps: int, units: int = 32) -> None:
    """A cell that the graph repeats for each step, as `static_rnn` does."""
    kernel = np.random.default_rng(0).normal(0, 0.2, (1 + units, 4 * units)).astype(np.float32)

    def run(x: tf.Tensor) -> tf.Tensor:
        weights = tf.constant(kernel)
        h = cell = tf.zeros([tf.shape(x)[0], units])
        for column in tf.unstack(x[..., None], axis=1):
            i, f, candidate, o = tf.split(tf.concat([column, h], 1) @ weights, 4, 1)
            cell = tf.sigmoid(f) * cell + tf.sigmoid(i) * tf.tanh(candidate)
            h = tf.sigmoid(o) * tf.tanh(cell)
        return h

    _save_function(folder, run, steps)


def causal_masks(folder: Path, layers: int, size: int = 4096) -> None:
    """Each layer makes a large mask of its own, and uses a corner of it."""

    def attend(x: tf.Tensor) -> tf.Tensor:
        rows = tf.shape(x)[0]
        for _ in range(layers):
            mask = (1 - tf.linalg.band_part(tf.ones([size, size]), -1, 0)) * -1e9
            x = tf.nn.softmax(tf.matmul(x, x, transpose_b=True) + mask[:rows, :rows]) @ x
        return x

    _save_function(folder, attend)


def three_gigabytes(folder: Path, width: int = 8192, layers: int = 12) -> None:
    rng = np.random.default_rng(0)
    module = tf.Module()
    module.kernels = [tf.Variable(rng.standard_normal((width, width), np.float32) / width**0.5) for _ in range(layers)]

    @tf.function(input_signature=[tf.TensorSpec([None, width], name="x")])
    def serve(x: tf.Tensor) -> dict[str, tf.Tensor]:
        for kernel in module.kernels:
            x = tf.tanh(x @ kernel)
        return {"y": x}

    tf.saved_model.save(module, str(folder / "saved_model"), signatures=serve)
    cases.write(folder, ["--saved-model", "saved_model"], [({"x": x}, serve(x)) for x in feeds(width)])
