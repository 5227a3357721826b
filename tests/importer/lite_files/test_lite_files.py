"""Whole TFLite files: from TensorFlow's converter, with every option, and damaged."""

import contextlib
import io
import json
import zipfile
from collections import Counter
from functools import cache

import flatbuffers
import numpy as np
import onnx
import onnxruntime
import pytest
import tensorflow as tf
import tf_keras
from hypothesis import given, settings
from hypothesis import strategies as st

import tfport
from support.cli import tfport_cli
from support.lite_models import Op, T, build, convert, interpreter, options, schema
from support.runtime import assert_close, count_ops, run_onnx
from tfport.importer.tflite.table import OPERATORS

pytestmark = pytest.mark.filterwarnings("ignore::tfport.TfportWarning", "ignore::DeprecationWarning")
IMAGE = np.random.default_rng(0).normal(size=(1, 12, 12, 3)).astype(np.float32)


def from_function(function, *specs, **settings):
    converter = tf.lite.TFLiteConverter.from_concrete_functions([tf.function(function).get_concrete_function(*specs)])
    vars(converter).update(settings)
    return converter.convert()


@cache
def network(kind="float"):
    tf_keras.utils.set_random_seed(0)
    layers, x = tf_keras.layers, tf_keras.Input(batch_shape=IMAGE.shape)
    y = layers.Conv2D(16, 3, 2, activation=tf.nn.relu6, bias_initializer="normal")(layers.ZeroPadding2D()(x))
    y += layers.Conv2D(16, 1)(layers.DepthwiseConv2D(3, padding="same", activation="relu")(y))
    model = tf_keras.Model(x, layers.Dense(70, bias_initializer="normal")(layers.GlobalAveragePooling2D()(y)))
    settings = {} if kind == "float" else {"optimizations": [tf.lite.Optimize.DEFAULT]}
    if kind == "int8":
        settings |= {"representative_dataset": lambda: [[IMAGE]]}
        settings |= {"inference_input_type": tf.int8, "inference_output_type": tf.int8}
    return from_function(lambda image: model(image), tf.TensorSpec(IMAGE.shape), **settings)


@pytest.mark.parametrize("kind", ["float", "hybrid", "int8"])
@pytest.mark.parametrize(
    "flags", ["", "--dequantize", "--inputs-as-nchw image", "--target portable", "--opset 13", "--fp16"]
)
def test_the_flags_work_and_verify(kind, flags, tmp_path):
    (path := tmp_path / "m.tflite").write_bytes(network(kind))
    outcome = tfport_cli("convert", "--tflite", path, "-o", tmp_path / "m.onnx", "--verify", *flags.split())
    assert outcome.status == 0, outcome
    counts = count_ops((tmp_path / "m.onnx").read_bytes())
    assert bool(counts["QuantizeLinear"]) == (kind == "int8" and flags != "--dequantize")


def test_integer_kernels_take_every_layer(tmp_path):
    converted, settings = convert(network("int8"), tmp_path), onnxruntime.SessionOptions()
    settings.optimized_model_filepath, settings.log_severity_level = str(tmp_path / "optimized.onnx"), 3
    onnxruntime.InferenceSession(converted.to_bytes(), settings)
    counts = Counter(node.op_type for node in onnx.load(tmp_path / "optimized.onnx").graph.node)
    assert counts["QLinearConv"] == 3 and not counts.keys() & {"Add", "Conv", "FusedConv", "Gemm", "MatMul", "Pad"}
    assert count_ops(converted.to_bytes())["Transpose"] == 1


def test_weights_of_a_hybrid_model_stay_small(tmp_path):
    sizes = [len(convert(network(kind), tmp_path).to_bytes()) for kind in ("hybrid", "float")]
    assert sizes[0] < sizes[1] - 2500


def test_inspect_dump_and_cuts(tmp_path):
    (path := tmp_path / "m.tflite").write_bytes(network("int8"))
    assert "DEPTHWISE_CONV_2D" in tfport_cli("inspect", path, "--tensors").out
    assert "Dequantize" in tfport_cli("dump", path).out
    (graph,) = schema.ModelT.InitFromPackedBuf(network("int8")).subgraphs
    name = graph.tensors[graph.operators[-2].inputs[0]].name.decode()
    x = np.int8(IMAGE * 30)
    (middle,) = run_onnx(tfport.convert(path, outputs=[name]).to_bytes(), {"image": x}).values()
    (got,) = run_onnx(tfport.convert(path, inputs=[name], rename_inputs=["x"]).to_bytes(), {"x": middle}).values()
    assert middle.dtype == np.int8 and np.abs(got - interpreter(network("int8"))([x])[0].astype(int)).max() < 4


def test_verify_names_the_operator_that_is_wrong(tmp_path, monkeypatch):
    (path := tmp_path / "m.tflite").write_bytes(network("int8"))
    right = tfport.convert(path).to_bytes()
    monkeypatch.setitem(OPERATORS, "ADD", OPERATORS["SUB"])
    assert tfport.verify(path, wrong := tfport.convert(path).to_bytes()).diagnosis.op == "ADD"
    monkeypatch.undo()
    assert tfport.verify(path, right) and "stale" in tfport.verify(path, wrong).diagnosis.note


def test_roundings_that_add_up_are_no_mismatch(tmp_path):
    """The pool has ties, which LiteRT rounds up, and the product makes nine steps of that one."""
    x, pooled, y = (T(np.zeros((1, 8, 8, 4), np.uint8), 1.0) for _ in range(3))
    window = options("Pool2D", strideW=1, strideH=1, filterWidth=2, filterHeight=1)
    operators = [Op("AVERAGE_POOL_2D", [x], [pooled], window), Op("MUL", [pooled, T(np.uint8([9]), 1.0)], [y])]
    converted = convert(build(([x], operators, [y])), tmp_path)
    feed = {"t0": np.random.default_rng(0).integers(0, 15, (1, 8, 8, 4), np.uint8)}
    verification = tfport.verify(tmp_path / "model.tflite", converted.to_bytes(), feeds=feed)
    assert verification.ok and "add up" in verification.warnings[-1]
    for tolerance, passes in ((0.3, True), (0.01, False)):
        assert (
            tfport.verify(tmp_path / "model.tflite", converted.to_bytes(), feeds=feed, tolerance=tolerance).ok == passes
        )


def test_flex_ops_and_dynamic_sizes(tmp_path):
    spec = tf.lite.TargetSpec([tf.lite.OpsSet.TFLITE_BUILTINS, tf.lite.OpsSet.SELECT_TF_OPS])
    content = from_function(lambda x: tf.math.cumprod(x, 1, True), tf.TensorSpec([None, 3]), target_spec=spec)
    (got,) = run_onnx(convert(content, tmp_path).to_bytes(), {"x": np.float32([[2, 3, 4], [5, 6, 7]])}).values()
    assert b"FlexCumprod" in content and got.tolist() == [[1, 2, 6], [1, 5, 30]]


def test_a_table_of_flex_ops(tmp_path):
    module = tf.Module()
    module.table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(np.int64([3, 5]), [0.5, 2.0]), -1.0)
    serve = tf.function(lambda x: module.table.lookup(x), input_signature=[tf.TensorSpec([None], tf.int64)])
    tf.saved_model.save(module, str(tmp_path / "saved"), serve)
    converter = tf.lite.TFLiteConverter.from_saved_model(str(tmp_path / "saved"))
    converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS, tf.lite.OpsSet.SELECT_TF_OPS]
    model = convert(content := converter.convert(), tmp_path).to_bytes()
    (got,) = run_onnx(model, {"serving_default_x:0": np.int64([5, 4, 3])}).values()
    assert b"FlexHashTableV2" in content and got.tolist() == [2, -1, 0.5]


def test_sparse_weights(tmp_path):
    weights = np.float32(np.random.default_rng(0).normal(size=(32, 16)))
    weights[np.abs(weights) < 1.5] = 0
    sparse = [tf.lite.Optimize.EXPERIMENTAL_SPARSITY]
    content = from_function(
        lambda x: tf.nn.conv2d(x, weights[None, None], 1, "SAME"), tf.TensorSpec([1, 2, 2, 32]), optimizations=sparse
    )
    assert schema.BuiltinOperator.DENSIFY in [
        x.builtinCode for x in schema.ModelT.InitFromPackedBuf(content).operatorCodes
    ]
    x = np.ones((1, 2, 2, 32), np.float32)
    assert_close(*run_onnx(convert(content, tmp_path).to_bytes(), {"x": x}).values(), x @ weights)


def test_a_type_that_needs_a_later_opset_gets_it(tmp_path):
    x, y = T(np.float32([[1, 2, 3]])), T(np.float32([[0]]))
    weights = T(np.int8([[1, -2, 7]]), 0.5, stored=("INT4", bytes([0xE1, 0x07])))
    content = build(([x], [Op("FULLY_CONNECTED", [x, weights, None], [y], options("FullyConnected"))], [y]))
    model = convert(content, tmp_path).to_bytes()
    assert onnx.load_from_string(model).opset_import[0].version == 21
    assert_close(*run_onnx(model, {"t0": x.array}).values(), np.float32([[9]]), 1e-2)
    with pytest.raises(tfport.UnsupportedError, match="opset 21"):
        convert(content, tmp_path, opset=18)


def table(builder, **fields):
    """Fields are named by their numbers, as in f3. Their values are offsets, or else bytes in a tuple."""
    builder.StartObject(8)
    for name, value in fields.items():
        add = builder.PrependUint8Slot if isinstance(value, tuple) else builder.PrependUOffsetTRelativeSlot
        add(int(name[1:]), *(value if isinstance(value, tuple) else [value]), 0)
    return builder.EndObject()


def test_labels_and_normalization_reach_the_metadata(tmp_path):
    b = flatbuffers.Builder()

    def one(offset):
        b.StartVector(4, 1, 4)
        b.PrependUOffsetTRelative(offset)
        return b.EndVector()

    numbers = table(b, f0=b.CreateNumpyVector(np.float32([127.5])), f1=b.CreateNumpyVector(np.float32([2])))
    first = one(table(b, f4=one(table(b, f0=(1,), f1=numbers))))
    last = one(table(b, f6=one(table(b, f0=b.CreateString("labels.txt"), f2=(2,)))))
    b.Finish(table(b, f3=one(table(b, f2=first, f3=last))))
    model = schema.ModelT.InitFromPackedBuf(network())
    model.metadata = [schema.MetadataT("TFLITE_METADATA", len(model.buffers))]
    model.buffers.append(schema.BufferT(list(b.Output())))
    whole = flatbuffers.Builder()
    whole.Finish(model.Pack(whole), b"TFL3")
    with zipfile.ZipFile(content := io.BytesIO(whole.Output()), "a") as archive:
        archive.writestr("labels.txt", "\ufeffcat\r\nbär\r\n")
    found = {
        x.key: x.value for x in onnx.load_from_string(convert(content.getvalue(), tmp_path).to_bytes()).metadata_props
    }
    assert json.loads(found["tflite.normalization.image"]) == {"mean": [127.5], "std": [2]}
    assert json.loads(found["tflite.labels.Identity"]) == ["cat", "bär"]


def test_all_unknown_operators_are_named_at_once(tmp_path):
    x, a, b = (T(np.float32([1])) for _ in range(3))
    content = build(([x], [Op("Homemade", [x], [a], b""), Op("SKIP_GRAM", [a], [b])], [b]))
    with pytest.raises(tfport.UnsupportedError, match=r"(?s)Homemade.*SKIP_GRAM"):
        convert(content, tmp_path)


def test_the_advised_cut_converts(tmp_path):
    x, a, b = (T(np.float32([1])) for _ in range(3))
    content = build(([x], [Op("ABS", [x], [a]), Op("Homemade", [a], [b], b"")], [b]))
    with pytest.raises(tfport.UnsupportedError, match="--outputs") as refusal:
        convert(content, tmp_path)
    name = str(refusal.value).partition("--outputs")[2].split()[0]
    assert list(convert(content, tmp_path, outputs=[name]).outputs) == [name]


@pytest.mark.parametrize("size, message", [(0, "is empty"), (100, "cut short"), (3000, "cut short")])
def test_a_file_that_is_cut_short(size, message, tmp_path):
    with pytest.raises(tfport.InvalidModelError, match=message):
        convert(network()[:size], tmp_path)


@settings(max_examples=150)
@given(st.sampled_from(["float", "int8"]), st.randoms(use_true_random=False))
def test_a_damaged_file_converts_or_gets_our_error(tmp_path_factory, kind, random):
    content = bytearray(network(kind))
    for _ in range(3):
        content[random.randrange(len(content)) & ~random.choice([0, 3])] = random.choice([0, 1, 2, 7, 127, 255])
    with contextlib.suppress(tfport.TfportError):
        onnx.checker.check_model(convert(bytes(content), tmp_path_factory.mktemp("damaged")).to_bytes())
