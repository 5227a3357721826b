"""The forms that only make ONNX Runtime faster compute the same, and other targets do without them."""

import numpy as np
import pytest

import tfport
from support.ir_graphs import graph_of, operators, weights
from support.keras_models import arrays_for, assert_matches, keras_3, quiet, randomize
from support.runtime import count_ops, optimized, run_onnx
from tfport.ir import ops

pytestmark = quiet
layers = keras_3.layers


def kernels_of(source, target):
    nodes = tfport.convert(source, target=target).to_proto().graph.node
    return [list(x.ints) for node in nodes for x in node.attribute if x.name == "kernel_shape"]


@pytest.mark.parametrize("shape, window", [((40, 5, 16), (5, 3)), ((None, 1, 16), (3, 1))])
def test_a_tall_trunk_is_turned_on_its_side(shape, window, tmp_path):
    convolutions = [layers.Conv2D(16, window, padding="same", activation="relu") for _ in range(3)]
    assert_matches(keras_3.Sequential([keras_3.Input(shape), *convolutions]), tmp_path, [".keras"])
    assert kernels_of(tmp_path / "model.keras", "onnxruntime") == [list(window[::-1])] * 3
    assert all(kernel[0] == window[0] for kernel in kernels_of(tmp_path / "model.keras", "portable"))


def test_the_window_of_a_lone_filter_is_cut_up(tmp_path):
    model = keras_3.Sequential([keras_3.Input((96, 96, 32)), layers.Conv2D(1, 9, padding="same")])
    assert count_ops(assert_matches(model, tmp_path, [".keras"]))["Slice"] > 1
    assert kernels_of(tmp_path / "model.keras", "portable") == [[9, 9]]


def test_prelu_is_spelled_out(tmp_path):
    trunk = [layers.Conv2D(16, 3), layers.PReLU(shared_axes=[1, 2]), layers.Conv2D(16, 3)]
    assert not count_ops(assert_matches(keras_3.Sequential([keras_3.Input((40, 40, 16)), *trunk]), tmp_path))["PRelu"]
    assert count_ops(tfport.convert(tmp_path / "model.keras", target="portable").to_bytes())["PRelu"] == 1


@pytest.mark.parametrize("batch, steps", [(0, 3), (2, 0), (0, 0)])
@pytest.mark.parametrize("first, second", [("LSTM", "GRU"), ("GRU", "LSTM"), ("GRU", "GRU"), ("LSTM", "LSTM")])
def test_stacked_recurrent_layers_share_their_padding(first, second, batch, steps, tmp_path):
    stack = [getattr(layers, first)(3, return_sequences=True), getattr(layers, second)(2, name="y")]
    model = randomize(keras_3.Sequential([keras_3.Input((None, 4), name="x"), *stack]))
    converted = assert_matches(model, tmp_path, [".keras"])
    assert count_ops(converted)["Pad"] == 1
    result = run_onnx(converted, {"x": arrays_for(model)[0][:batch, :steps]})["y"]
    np.testing.assert_array_equal(result, np.zeros((batch, 2), np.float32), strict=True)


@pytest.mark.parametrize("direction", ["forward", "reverse", "bidirectional"])
@pytest.mark.parametrize(("batch", "expected"), [("n", (1, 1)), (2, (1, 0)), (16, (0, 1))])
def test_plain_rnn_scans_large_states(batch, expected, direction):
    count = 1 + (direction == "bidirectional")

    def layers(g, x, first):
        parameters = [weights(g, count, *shape) * 0.3 for shape in ([64, 3], [64, 64], [128])]
        op = ops.RNN(direction=direction)
        return *g.emit_all(op, x, *parameters), *g.emit_all(op.replace(has_states=True), x, *parameters, first)

    graph = optimized(graph_of(layers, [4, batch, 3], [count, batch, 64]), sizes=(0, 2, 16), tolerance=1e-4)
    found = operators(graph)
    assert (found["RNN"], found["Scan"]) == (2 * expected[0], 2 * count * expected[1])
