"""Portable files in OpenVINO and OpenCV, and what the target tensorrt says."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from keras import layers

import tfport
from support.runtime import assert_close, count_ops, run_onnx, session
from tfport import converter, ir
from tfport.knobs import TARGETS

RNG = np.random.default_rng(0)


def chain(shape, *steps, dtype="float32"):
    keras.utils.set_random_seed(0)
    return keras.Sequential([keras.Input(shape, batch_size=2, dtype=dtype, name="x"), *steps])


def floats(*shape):
    return RNG.standard_normal((2, *shape), np.float32)


MODELS = {
    "hard activations": lambda: (
        chain(
            [8, 8, 3],
            layers.Conv2D(4, 3),
            layers.ReLU(6),
            layers.Rescaling(1 / 6),
            layers.Conv2DTranspose(2, 3, 2, "same"),
        ),
        3 * floats(8, 8, 3),
    ),
    "masked": lambda: (
        chain([6], layers.Embedding(9, 4, mask_zero=True), layers.Bidirectional(layers.LSTM(3)), dtype="int32"),
        np.int32([[1, 0, 2, 3, 0, 0], [0, 4, 5, 0, 6, 7]]),
    ),
    "causal": lambda: (chain([7, 2], layers.Conv1D(3, 3, padding="causal"), layers.GRU(4)), floats(7, 2)),
    "volume": lambda: (chain([4, 4, 4, 1], layers.Conv3D(2, 2), layers.GlobalAveragePooling3D()), floats(4, 4, 4, 1)),
}


def in_openvino(path, x):
    openvino = pytest.importorskip("openvino", reason="`make test` installs it")
    return openvino.Core().compile_model(path, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})([x])[0]


def in_opencv(path, x):
    import cv2

    net = cv2.dnn.readNetFromONNX(path)
    net.setInput(cv2.Mat(x, wrap_channels=False) if x.ndim == 3 else x)
    return net.forward()


@pytest.mark.parametrize("run", [in_openvino, in_opencv])
@pytest.mark.parametrize("name", MODELS)
def test_other_runtimes(name, run, tmp_path):
    model, x = MODELS[name]()
    conversion = tfport.convert(model, tmp_path / "m.onnx", target="portable")
    assert conversion.opset == 17 and "If" not in count_ops(conversion.to_bytes())
    assert_close(run(str(tmp_path / "m.onnx"), x), model(x), 1e-4)


def test_branch_that_gives_an_empty_constant_in_openvino(tmp_path):
    g = ir.Graph()
    x = g.pull("x", ir.DType.F32, ["n", 4])
    g.push(ir.fn.cond(ir.fn.dim(x, 0) > 1, lambda: [-x], lambda: [g.const(np.zeros((0, 4), np.float32))])[0])
    converter.to_onnx(g, target=TARGETS["portable"]).save(tmp_path / "m.onnx")
    assert_close(in_openvino(str(tmp_path / "m.onnx"), x := floats(4)), -x)


@pytest.mark.parametrize("has_states", [False, True])
@pytest.mark.parametrize("direction", ["forward", "reverse", "bidirectional"])
@pytest.mark.parametrize("kind", [ir.ops.LSTM, ir.ops.GRU, ir.ops.RNN])
def test_rows_of_several_lengths_need_no_sequence_lens(kind, direction, has_states):
    g, count, rows = ir.Graph(), 1 + (direction == "bidirectional"), 3 * kind.gate_count
    weights = [
        g.const(RNG.standard_normal(shape, np.float32))
        for shape in [(count, rows, 2), (count, rows, 3), (count, 2 * rows)]
    ]
    states = [g.const(RNG.standard_normal((count, 3, 3), np.float32)) for _ in range(kind.state_count * has_states)]
    x, lengths = g.pull("x", ir.DType.F32, ["t", 3, 2]), g.pull("lengths", ir.DType.I32, [3])
    for result in g.emit_all(
        kind(direction=direction, has_lengths=True, has_states=has_states), x, *weights, lengths, *states
    ):
        g.push(result)
    model = converter.to_onnx(g, target=TARGETS["portable"])
    assert not any(
        node.input[4:5] not in ([], [""]) for node in model.skeleton.graph.node if node.op_type == kind.__name__
    )
    feeds = {"x": RNG.standard_normal((4, 3, 2), np.float32), "lengths": np.int32([4, 0, 2])}
    for got, want in zip(run_onnx(model.to_bytes(), feeds).values(), ir.run(g, feeds).values(), strict=True):
        assert_close(got, want, 1e-4)


def test_the_opset_rises_only_if_the_model_needs_it():
    function, specs = tf.function(lambda x: tf.strings.join([x, x])), [tf.TensorSpec([None], tf.string)]
    assert tfport.convert(function, input_signature=specs, target="portable").opset == 20
    with pytest.raises(tfport.UnsupportedError, match="--opset 20"):
        tfport.convert(function, input_signature=specs, target="portable", opset=17)


def test_tensorrt_lists_what_remains():
    function = tf.function(lambda x: tf.unique(x, name="distinct")[0])
    with pytest.warns(tfport.TfportWarning, match=r"TensorRT documents.*the operator Unique \('distinct'\)"):
        tfport.convert(function, input_signature=[tf.TensorSpec([None])], target="tensorrt")


@pytest.mark.filterwarnings("error::tfport.TfportWarning")
@pytest.mark.parametrize("target", ["tensorrt", "rs6,tensorrt", "nhwc"])
def test_tf2onnxs_targets_work_in_silence(target):
    function = tf.function(lambda x: tf.reduce_all(x > 0, 1))
    session(tfport.convert(function, input_signature=[tf.TensorSpec([None, 3])], target=target).to_bytes())


def test_an_unknown_target_gets_a_warning():
    with pytest.warns(tfport.TfportWarning, match="did you mean 'portable'"):
        assert tfport.convert(tf.function(tf.abs), input_signature=[tf.TensorSpec([1])], target="portabel").opset == 20


def test_a_recurrent_layer_is_in_no_subgraph():
    model = keras.Sequential([keras.Input([None, 2]), layers.LSTM(3)])
    assert count_ops(tfport.convert(model).to_bytes()).keys() & {"LSTM", "If", "Loop"} == {"LSTM"}


def test_a_walk_through_a_sequence_is_a_scan():
    function = tf.function(lambda x: tf.scan(lambda total, row: tf.sin(total) + row, x, tf.zeros([2])))
    conversion = tfport.convert(function, input_signature=[tf.TensorSpec([5, 2])], verify=True)
    assert conversion.verification.ok and count_ops(conversion.to_bytes()).keys() & {"Scan", "Loop"} == {"Scan"}


def test_a_list_that_is_only_joined_needs_no_sequence():
    @tf.function
    def prefixes(x):
        found = tf.TensorArray(tf.float32, 0, dynamic_size=True, infer_shape=False, element_shape=[None, 2])
        for i in tf.range(tf.shape(x)[0]):
            found = found.write(i, x[:i])
        return found.concat()

    conversion = tfport.convert(prefixes, input_signature=[tf.TensorSpec([None, 2])], target="portable", verify=True)
    assert conversion.verification.ok and "SequenceInsert" not in count_ops(conversion.to_bytes())
