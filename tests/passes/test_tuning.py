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


@pytest.mark.parametrize(
    ("shape", "options", "kernel"),
    [
        ((20, 18, 3), {"kernel_size": 3, "strides": 2, "padding": "same"}, [3, 9]),
        ((17, 19, 9), {"kernel_size": (2, 4), "padding": "same", "dilation_rate": (2, 1)}, [2, 36]),
        ((32, 32, 4), {"kernel_size": 8, "strides": (8, 5)}, [8, 32]),
        ((20, 18, 8), {"kernel_size": 3}, [3, 3]),
        ((20, None, 3), {"kernel_size": 3}, [3, 3]),
        ((20, 18, 3), {"kernel_size": 3, "dilation_rate": 2}, [3, 3]),
        ((20, 18, 3), {"kernel_size": 7, "padding": "same"}, [7, 7]),
    ],
)
def test_an_image_is_read_as_it_is_stored(shape, options, kernel, tmp_path):
    model = keras_3.Sequential([keras_3.Input(shape, name="x"), layers.Conv2D(16, **options, name="y")])
    converted = assert_matches(model, tmp_path, [".keras"])
    assert kernels_of(tmp_path / "model.keras", "onnxruntime") == [kernel]
    assert kernels_of(tmp_path / "model.keras", "portable") == [list(model.layers[0].kernel_size)]
    assert len(run_onnx(converted, {"x": np.zeros((0, *(size or 9 for size in shape)), np.float32)})["y"]) == 0


@pytest.mark.parametrize(("offset", "kernel"), [(-1.0, [3, 9]), ([-1.0, -0.5, 0.25], [3, 3])])
def test_only_preprocessing_by_colour_needs_planes(offset, kernel, tmp_path):
    x = keras_3.Input((20, 18, 3))
    y = layers.Conv2D(16, 3, padding="same")(keras_3.ops.tanh(layers.Rescaling(0.5, offset)(x)))
    assert_matches(keras_3.Model(x, y), tmp_path, [".keras"])
    assert kernels_of(tmp_path / "model.keras", "onnxruntime") == [kernel]


@pytest.mark.parametrize("place", [None, 0, 1, 2])
@pytest.mark.parametrize(("window", "padding", "factors"), [(3, "same", 2), (2, "same", 2), ((3, 4), "valid", (3, 2))])
def test_an_upsampled_map_is_convolved_as_it_was(window, padding, factors, place, tmp_path):
    x = keras_3.Input((None, None, 8), name="x")
    y = layers.UpSampling2D(factors)(layers.Conv2D(64, 1)(x))
    if place is not None:
        skips = [layers.UpSampling2D(factors)(layers.Conv2D(8, 1)(x)) for _ in range(2)]
        y = layers.Concatenate()([*skips[:place], y, *skips[place:]])
    model = keras_3.Model(x, layers.Conv2D(16, window, padding=padding, activation="relu", name="y")(y))
    converted = assert_matches(model, tmp_path, [".keras"])
    assert (count_ops(converted)["ConvTranspose"], count_ops(converted)["Resize"]) == (1, 0 if place is None else 2)
    assert len(run_onnx(converted, {"x": np.zeros((0, 3, 3, 8), np.float32)})["y"]) == 0
    assert not count_ops(tfport.convert(tmp_path / "model.keras", target="portable").to_bytes())["ConvTranspose"]


@pytest.mark.parametrize(
    ("channels", "interpolation", "options"),
    [(32, "nearest", {}), (64, "bilinear", {}), (64, "nearest", {"dilation_rate": 2}), (64, "nearest", {"groups": 2})],
)
def test_near_miss_upsampled_map(channels, interpolation, options, tmp_path):
    trunk = [layers.Conv2D(channels, 1), layers.UpSampling2D(2, interpolation=interpolation)]
    model = keras_3.Sequential([keras_3.Input((6, 6, 8)), *trunk, layers.Conv2D(16, 3, **options)])
    assert not count_ops(assert_matches(model, tmp_path, [".keras"]))["ConvTranspose"]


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
