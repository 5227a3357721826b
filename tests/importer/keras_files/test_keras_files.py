"""The kinds of Keras files, whole networks, and files that must be refused."""

import json
import subprocess
import sys
import zipfile

import h5py
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tfport
from support.cli import tfport_cli
from support.keras_models import (
    arrays_for,
    assert_file_matches,
    assert_matches,
    both,
    keras_2,
    keras_3,
    quiet,
    randomize,
    results_of,
)
from support.runtime import assert_close, run_onnx
from tfport.importer import ReadOptions
from tfport.importer.keras.reader import read
from tfport.importer.refusals import NeedsFrameworkError

pytestmark = quiet


def small(keras):
    """With two layers of one shape, whose weights must not be swapped."""
    layers = [keras.layers.Dense(3, "tanh", name=name) for name in ("second", "first")]
    return randomize(keras.Sequential([keras.Input((3,), name="x"), *layers, keras.layers.BatchNormalization()]))


def saved(keras, path):
    (model := small(keras)).save(str(path))
    return model


def edit_config(path, edit):
    with h5py.File(path, "r+") as file:
        config = json.loads(file.attrs["model_config"])
        edit(config["config"]["layers"])
        file.attrs["model_config"] = json.dumps(config)


@both
@settings(max_examples=min(settings().max_examples, 40))
@given(st.lists(st.tuples(st.integers(0, 9), st.integers(0, 50), st.integers(0, 50)), min_size=3, max_size=9))
def test_random_layer_graphs(keras, tmp_path_factory, steps):
    """Layers are shared, nested and masked. All tensors have one shape."""
    layers, x = keras.layers, keras.Input((5,), dtype="int32", name="padded")
    shared = layers.Dense(4, "tanh")
    inner = keras.Input((5, 4))
    nested = keras.Model(inner, layers.Add()([inner, layers.BatchNormalization()(layers.Dense(4)(inner))]))
    makers = [
        lambda a, b: shared(a),
        lambda a, b: nested(a),
        lambda a, b: keras.Sequential([layers.Dense(4), layers.LayerNormalization(epsilon=0.1)])(a),
        lambda a, b: layers.Add()([a, b]),
        lambda a, b: layers.Dense(4)(layers.Concatenate()([a, b])),
        lambda a, b: layers.GRU(4, return_sequences=True)(a),
        lambda a, b: layers.Bidirectional(layers.LSTM(2, return_sequences=True))(a),
        lambda a, b: layers.MultiHeadAttention(2, 2)(a, b),
        lambda a, b: layers.Dropout(0.5)(a),
        lambda a, b: layers.Conv1D(4, 2, padding="causal")(a),
    ]
    tensors = [layers.Embedding(5, 4, mask_zero=True)(x)]
    for kind, first, second in steps:
        tensors.append(makers[kind](tensors[~(first % len(tensors))], tensors[second % len(tensors)]))
    outputs = [layers.GlobalAveragePooling1D()(y) for y in tensors[-2:]]
    assert_matches(keras.Model(x, outputs), tmp_path_factory.mktemp("graph"), tolerance=1e-3)


@both
def test_an_architecture_beside_its_weights(keras, tmp_path):
    model, path = small(keras), tmp_path / "net.json"
    path.write_text(model.to_json(), "utf-8-sig")
    with pytest.raises(tfport.InvalidModelError, match="--weights"):
        tfport.convert(path)
    model.save_weights(str(tmp_path / "a.weights.h5"))
    assert_file_matches(path, model)
    randomize(model, 1).save_weights(str(second := tmp_path / ("b.weights.h5" if keras is keras_3 else "b.h5")))
    with pytest.raises(tfport.InvalidModelError, match=r"one of a\.weights\.h5, b\."):
        tfport.convert(path)
    assert_file_matches(path, model, weights=second)


def test_a_folder_and_shards(tmp_path):
    (model := small(keras_3)).save(tmp_path / "folder", zipped=False)
    assert_file_matches(tmp_path / "folder", model)
    (tmp_path / "net.json").write_text(model.to_json())
    model.save_weights(tmp_path / "net.weights.json", max_shard_size=6e-8)
    assert len(list(tmp_path.glob("*.h5"))) > 1
    assert_file_matches(tmp_path / "net.json", model)


@both
def test_layers_can_be_cut_at_and_verified(keras, tmp_path):
    model, x = saved(keras, path := tmp_path / "m.keras"), np.float32([[1, -2, 3]])
    converted = tfport.convert(path, inputs=["second"], outputs=["first"]).to_bytes()
    assert_close(run_onnx(converted, {"second": x})["first"], np.asarray(model.get_layer("first")(x)))
    outcome = tfport_cli("convert", path, "-o", tmp_path / "m.onnx", "--verify")
    assert outcome.status == 0 and "Keras" in outcome.out + outcome.err


@both
def test_state_goes_from_call_to_call(keras, tmp_path):
    x = keras.Input(batch_shape=(2, 3, 4), name="x")
    model = randomize(keras.Model(x, keras.layers.LSTM(2, stateful=True, name="y")(x)))
    model.save(str(path := tmp_path / "m.keras"))
    with pytest.raises(tfport.UnsupportedError, match="--expose-state"):
        tfport.convert(path)
    converted, (array,) = tfport.convert(path, expose_state=True), arrays_for(model)
    state = dict(converted.initial_state)
    for _ in range(3):
        results = run_onnx(converted.to_bytes(), {"x": array, **state})
        state = {name: results[name.replace(":in", ":out")] for name in state}
        assert_close(results["y"], results_of(model, [array])[0])


def test_no_framework_is_imported(tmp_path):
    saved(keras_3, tmp_path / "a.keras")
    keras_3.Sequential([keras_3.Input((1,)), keras_3.layers.Hashing(3, name="bins")]).save(tmp_path / "b.keras")
    code = "import sys; sys.modules.update(tensorflow=None, keras=None); from tfport.cli import run; run()"
    first, second = (
        subprocess.run([sys.executable, "-c", code, "convert", name, "-o", "m.onnx"], cwd=tmp_path, capture_output=True)
        for name in ("a.keras", "b.keras")
    )
    assert first.returncode == 0
    assert b"Hashing 'bins'" in second.stderr and b"pip install" in second.stderr


def test_what_serves_training_is_never_looked_up(tmp_path):
    model = saved(keras_2, path := tmp_path / "m.h5")
    edit_config(path, lambda layers: layers[1]["config"].update(kernel_initializer={"class_name": "Mine"}))
    assert_file_matches(path, model)


@pytest.mark.parametrize(
    "edit, message",
    [
        (lambda layers: layers.pop(), "stores weights for 3 layers"),
        (lambda layers: layers[1]["config"].update(use_bias=False), "has 1 weights, but the file stores 2"),
        (lambda layers: layers[1]["config"].update(units=4), "asks for 4"),
        (lambda layers: layers[1]["config"].update(novelty=True), "the key 'novelty'"),
        (lambda layers: layers[1].pop("config"), "damaged"),
    ],
)
def test_a_configuration_that_does_not_fit_is_refused(edit, message, tmp_path):
    saved(keras_2, path := tmp_path / "m.h5")
    edit_config(path, edit)
    with pytest.raises((tfport.InvalidModelError, tfport.UnsupportedError), match=message):
        tfport.convert(path)


@pytest.mark.parametrize("way", ["link", "storage", "virtual"])
def test_hdf5_may_not_point_to_other_files(way, tmp_path):
    saved(keras_2, path := tmp_path / "m.h5")
    with h5py.File(other := str(tmp_path / "other.h5"), "w") as file:
        file["data"] = np.zeros(3, np.float32)
    with h5py.File(path, "r+") as file:
        del file[name := "model_weights/first/first/bias:0"]
        if way == "link":
            file[name] = h5py.ExternalLink(other, "data")
        elif way == "storage":
            file.create_dataset(name, (3,), "f4", external=[(other, 0, 12)])
        else:
            layout = h5py.VirtualLayout((3,), "f4")
            layout[:] = h5py.VirtualSource(other, "data", (3,))
            file.create_virtual_dataset(name, layout)
    with pytest.raises(tfport.InvalidModelError, match="another file"):
        tfport.convert(path)


def test_a_zip_is_unpacked_up_to_a_limit(tmp_path, monkeypatch):
    model = saved(keras_3, tmp_path / "m.keras")
    with zipfile.ZipFile(tmp_path / "m.keras") as old, zipfile.ZipFile(path := tmp_path / "z.keras", "w", 8) as new:
        for name in old.namelist():
            new.writestr(name, old.read(name) + b" " * 1_000_000 * name.endswith("json"))
    assert_file_matches(path, model)
    monkeypatch.setattr("tfport.importer.keras.hdf5.FREE_BYTES", 1000)
    with pytest.raises(tfport.UnsupportedError, match="would unpack to"):
        tfport.convert(path)


def test_own_layers_come_from_an_imported_module(tmp_path):
    (tmp_path / "mine.py").write_text(
        "import keras\n"
        "class Twice(keras.layers.Layer):\n"
        "    def call(self, x): return x * 2\n"
        "keras.Sequential([keras.Input((2,), name='x'), Twice(name='y')]).save('m.keras')\n"
    )
    code = "import mine; from tfport.cli import run; run()"
    command = [sys.executable, "-c", code, "convert", "m.keras", "--import", "mine", "-o", "m.onnx"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    assert run_onnx(str(tmp_path / "m.onnx"), {"x": np.float32([[1, 2]])})["y"].tolist() == [[2, 4]]


def save_as_release(model, path, version):
    """Today's file, marked as one of another release of Keras 3."""
    randomize(model).save(path, zipped=False)
    (path / "metadata.json").write_text(json.dumps({"keras_version": version}))
    return path


def test_a_training_flag_that_its_keras_overrides(tmp_path):
    x = keras_3.Input((40,), name="x")
    model = keras_3.Model(x, keras_3.layers.Dropout(0.5, name="y")(x, training=True))
    with pytest.raises(NeedsFrameworkError, match="training=True"):
        read(save_as_release(model, tmp_path / "new", "3.16.0"), ReadOptions())
    tfport.convert(path := save_as_release(model, tmp_path / "old", "3.8.0"), output := tmp_path / "m.onnx")
    (array,) = arrays_for(model)
    assert_close(run_onnx(str(output), {"x": array})["y"], array)
    assert tfport.verify(path, output).ok


def test_a_class_that_is_named_otherwise_than_its_weights(tmp_path):
    x = keras_3.Input((3, 4))
    model = keras_3.Model(x, keras_3.layers.GroupQueryAttention(2, 4, 2)(x, x))
    config = save_as_release(model, tmp_path / "m", "3.8.0") / "config.json"
    config.write_text(config.read_text().replace("GroupedQueryAttention", "GroupQueryAttention"))
    assert_file_matches(tmp_path / "m", model)


@pytest.mark.parametrize("merge", ["Add", "Concatenate"])
def test_merging_loses_masks_up_to_keras_3_3(merge, tmp_path):
    layers, x = keras_3.layers, keras_3.Input((5,), dtype="int32", name="padded")
    merged = getattr(layers, merge)()([layers.Embedding(5, 4, mask_zero=True)(x) for _ in range(2)])
    model = keras_3.Model(x, layers.GlobalAveragePooling1D(name="y")(merged))
    converted = tfport.convert(save_as_release(model, tmp_path / "m", "3.3.3")).to_bytes()
    (tokens,) = arrays_for(model)
    first, second = (table[tokens].mean(1) for table in model.get_weights())
    expected = first + second if merge == "Add" else np.hstack([first, second])
    assert_close(run_onnx(converted, {"padded": tokens})["y"], expected)


@pytest.mark.parametrize("apply", [lambda x: keras_3.layers.Activation("sparsemax")(x), keras_3.ops.sparsemax])
def test_an_earlier_sparsemax_is_refused(apply, tmp_path):
    x = keras_3.Input((4,))
    with pytest.raises(tfport.UnsupportedError, match="do not add up to 1"):
        tfport.convert(save_as_release(keras_3.Model(x, apply(x)), tmp_path / "m", "3.8.0"))
