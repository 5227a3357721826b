"""`--int8`: the bound holds, the bytes repeat, and what cannot gain stays in float."""

import numpy as np
import onnx
import onnxruntime
import pytest

import tfport
from support.cli import tfport_cli
from support.graphs import ROOT
from support.keras_models import keras_3, randomize
from support.runtime import count_ops, run_onnx

pytestmark = pytest.mark.filterwarnings("ignore::tfport.TfportWarning")
IMAGES = np.random.default_rng(0).normal(size=(40, 24, 24, 32)).astype(np.float32)


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    keras_3.utils.set_random_seed(0)
    convolutions = [keras_3.layers.Conv2D(64, 3, activation="relu") for _ in range(3)]
    head = [keras_3.layers.MaxPooling2D(6), keras_3.layers.Flatten(), keras_3.layers.Dense(256, name="y")]
    model = keras_3.Sequential([keras_3.Input(IMAGES.shape[1:], name="x"), *convolutions, *head])
    randomize(model).save(path := tmp_path_factory.mktemp("int8") / "m.keras")
    return path


def error_of(conversion, source, images):
    got, want = (run_onnx(x.to_bytes(), {"x": images})["y"] for x in (conversion, tfport.convert(source)))
    return np.linalg.norm(got - want) / np.linalg.norm(want)


@pytest.mark.parametrize("target", ["onnxruntime", "portable"])
def test_the_bound_holds_on_other_samples(source, target):
    first, second = (tfport.convert(source, int8=True, feeds={"x": IMAGES[:32]}, target=target) for _ in range(2))
    assert first.to_bytes() == second.to_bytes()
    assert len(first.quantization.in_int8) >= 3 and first.quantization.held_out == 8
    assert first.quantization.int8_bytes < first.quantization.float_bytes * 0.7
    assert 0 < error_of(first, source, IMAGES[32:]) < 0.05


def test_a_tighter_bound_leaves_more_in_float(source):
    loose, tight = (tfport.convert(source, int8=True, feeds={"x": IMAGES[:32]}, max_error=x) for x in (0.1, 0.012))
    assert len(tight.quantization.in_int8) < len(loose.quantization.in_int8)
    assert "would add too much error" in tight.quantization.in_float.values()
    assert error_of(tight, source, IMAGES[32:]) < 0.012


def test_without_samples_convolutions_stay_in_float(source):
    with pytest.warns(tfport.TfportWarning, match="convolutions stay in float"):
        conversion = tfport.convert(source, int8=True)
    assert count_ops(conversion.to_bytes())["Conv"] == 3 and len(conversion.quantization.in_int8) == 1


def quantized(layers, shape, folder):
    """The conversion of these layers, and the nodes that ONNX Runtime runs for it."""
    keras_3.utils.set_random_seed(0)
    x = keras_3.Input(shape, name="x")
    randomize(keras_3.Model(x, keras_3.layers.Identity(name="y")(layers(x)))).save(source := folder / "m.keras")
    images = np.random.default_rng(0).normal(size=(12, *shape)).astype(np.float32)
    conversion = tfport.convert(source, int8=True, feeds={"x": images[:8]}, max_error=0.2)
    assert 0 < error_of(conversion, source, images[8:]) < 0.2
    options = onnxruntime.SessionOptions()
    options.optimized_model_filepath, options.log_severity_level = str(folder / "loaded.onnx"), 4
    onnxruntime.InferenceSession(conversion.to_bytes(), options)
    return conversion, onnx.load(folder / "loaded.onnx").graph.node


def test_a_float_pool_before_integers_stays_in_float_once_loaded(tmp_path):
    def layers(x):
        pooled = keras_3.layers.MaxPooling2D()(keras_3.layers.Conv2D(32, 3, activation="relu")(x))
        return keras_3.layers.Conv2D(64, 3)(pooled)

    conversion, nodes = quantized(layers, (66, 66, 3), tmp_path)
    (pool,) = (node for node in nodes if node.op_type == "MaxPool")
    assert len(conversion.quantization.in_int8) == 1
    assert all(pool.input[0] not in node.output for node in nodes if node.op_type == "QuantizeLinear")


def test_a_gate_is_broadcast_in_integers(tmp_path):
    def layers(x):
        x = keras_3.layers.Conv2D(128, 3, activation="relu")(x)
        gate = keras_3.layers.GlobalAveragePooling2D(keepdims=True)(x)
        return keras_3.layers.Conv2D(128, 3)(x * keras_3.layers.Conv2D(128, 1, activation="sigmoid")(gate))

    conversion, nodes = quantized(layers, (20, 20, 64), tmp_path)
    assert count_ops(tfport.convert(tmp_path / "m.keras").to_bytes())["Resize"] == 1
    assert not count_ops(conversion.to_bytes())["Resize"] and any(node.op_type == "QLinearMul" for node in nodes)


def test_the_command_line_summarizes_and_verifies(tmp_path):
    lenet = ROOT / "testdata" / "lenet"
    np.savez(feed := tmp_path / "samples.npz", **{"image:0": np.load(lenet / "digits.npz")["images"]})
    outcome = tfport_cli("convert", lenet / "lenet.pb", "-o", tmp_path / "m.onnx", "--int8", "--feed", feed)
    assert outcome.status == 0 and "In int8" in outcome.out
    assert tfport_cli("verify", lenet / "lenet.pb", tmp_path / "m.onnx", "--feed", feed).status == 0


@pytest.mark.parametrize("options", [{"fp16": True}, {"max_error": 0}, {"target": "tensorrt"}])
def test_wrong_usage(source, options):
    with pytest.raises(tfport.UsageError):
        tfport.convert(source, int8=True, **options)
