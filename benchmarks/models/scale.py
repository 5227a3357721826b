"""Cases that show how a conversion's cost grows: long chains of nodes, and 3.2 GB of weights."""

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
