import json
import sys

import keras
import numpy as np
import onnx
import pytest
import tensorflow as tf

import tfport
from support.cli import tfport_cli
from support.graphs import LENET, const, graph_def, node, placeholder
from tfport import passes
from tfport.importer import DirectBuilder, registry
from tfport.ir import fn, ops
from tfport.passes.rule import RULES, Rule
from tfport.verification import runtime


@pytest.fixture(scope="module")
def saved_model(tmp_path_factory):
    """Its layers lie two function calls deep, behind an embedding."""
    rng, module = np.random.default_rng(0), tf.Module()
    module.table = tf.Variable(rng.standard_normal((7, 4), np.float32))
    module.kernels = [tf.Variable(rng.standard_normal((4, 4), np.float32)) for _ in range(8)]

    @tf.function(input_signature=[tf.TensorSpec([None, None], tf.int32, "ids")])
    def serve(ids):
        x = tf.gather(module.table, ids)
        for layer, kernel in enumerate(module.kernels):
            x = (tf.nn.softsign if layer == 5 else tf.tanh)(x @ kernel, name=f"layer{layer}")
        return {"y": x}

    path = tmp_path_factory.mktemp("model")
    tf.saved_model.save(module, str(path), signatures=serve)
    return path


def test_a_right_model_passes_at_two_sizes_with_valid_ids(saved_model, tmp_path):
    status, out, err = tfport_cli("convert", saved_model, "-o", tmp_path / "m.onnx", "--verify")
    assert (status, err) == (0, "") and "matches TensorFlow within the tolerance, 0.0001" in out
    report = json.loads(tfport_cli("verify", saved_model, tmp_path / "m.onnx", "--json").out)
    assert report["ok"] and len({tuple(entry["shape"]) for entry in report["outputs"]}) == 2


def test_a_wrong_builder_is_named(saved_model, tmp_path, monkeypatch):
    monkeypatch.setitem(registry._builders, "Softsign", DirectBuilder(ops.Sigmoid()))
    status, out, _ = tfport_cli("convert", saved_model, "-o", tmp_path / "m.onnx", "--verify")
    assert status == 1 and "MISMATCH" in out and "#" * 20 in out
    assert "diverges is Softsign 'StatefulPartitionedCall/StatefulPartitionedCall/layer5'" in out
    assert "Turning off passes does not cure it" in out and "(ORT_DISABLE_ALL) does not cure it" in out


def test_a_wrong_rule_is_named(saved_model):
    def fuse_wrongly(g, node):
        return fn.tanh(node.inputs[0]) if node.inputs[0].made_by(ops.MatMul) and len(node.inputs[0].uses) == 1 else None

    RULES.append(Rule(fuse_wrongly, (ops.Softsign,), "FuseActivations", passes.Stage.FUSE))
    try:
        found = tfport.convert(saved_model, verify=True).verification
    finally:
        RULES.pop()
    assert not found.ok and found.diagnosis.node.endswith("/layer5")
    assert found.diagnosis.cured_by_knobs == ["FuseActivations"]
    verdicts = [layer.ok for layer in found.diagnosis.layers]
    assert verdicts == sorted(verdicts, reverse=True) and verdicts[0]
    json.dumps(found.to_json())


def test_a_fault_of_the_runtimes_optimiser_is_told_apart(monkeypatch):
    class Faulty(runtime.Runtime):
        def __init__(self, model, *, optimize=True, contrib=False):
            super().__init__(model, optimize=optimize)
            self.gain = 2 if optimize else 1

        def run(self, names, feeds):
            return [x * self.gain for x in super().run(names, feeds)]

    for module in ("check", "diagnosis"):
        monkeypatch.setattr(f"tfport.verification.{module}.Runtime", Faulty)
    found = tfport.convert(graph_def(placeholder("x", [3]), node("y", "Neg", "x", T="type: DT_FLOAT")), verify=True)
    assert found.verification.diagnosis.cured_without_runtime_optimizer


def test_a_damaged_file_is_told_from_a_wrong_conversion():
    model = tfport.convert(LENET).to_proto()
    next(x for x in model.graph.node if x.op_type == "Relu").op_type = "Abs"
    assert "converting again gives a right model" in tfport.verify(LENET, model).diagnosis.note
    del model.metadata_props[:]
    found = tfport.verify(LENET, model)
    assert not found and found.diagnosis is None


def test_the_file_remembers_its_options(tmp_path):
    flags = ["--inputs", "truediv", "--outputs", "conv2/Relu", "--rename-inputs", "x", "--fp16"]
    flags += ["--inputs-as-nchw", "x", "--outputs-as-nchw", "conv2/Relu"]
    assert tfport_cli("convert", LENET, "-o", tmp_path / "m.onnx", *flags).status == 0
    found = tfport.verify(LENET, tmp_path / "m.onnx")
    assert found.ok and found.tolerance == 2e-2 and found.comparisons[0].shape == (2, 16, 10, 10)


def test_the_users_feed(tmp_path):
    tfport.convert(LENET, output := tmp_path / "m.onnx")
    images = np.load(LENET.with_name("digits.npz"))["images"]
    for arrays, status, message in [
        ({"image": images[:5]}, 0, "[5, 10]"),
        ({"imag:0": images}, 2, "did you mean 'image:0'"),
        ({"image:0": images[0]}, 2, "expected uint8[?,28,28,1]"),
        ({}, 2, "no array for the input 'image:0'"),
    ]:
        np.savez(tmp_path / "x.npz", **arrays)
        outcome = tfport_cli("verify", "--graphdef", LENET, output, "--feed", tmp_path / "x.npz")
        assert outcome.status == status and message in outcome.out + outcome.err
    assert "numpy.savez" in tfport_cli("verify", LENET, output, "--feed", LENET).err
    assert tfport_cli("verify", LENET, output, "--tolerance", "0").status == 1


def test_outputs_that_ignore_the_inputs_earn_a_warning():
    nodes = const("tiny", [], [1e-9]), node("z", "Mul", "x", "tiny", T="type: DT_FLOAT")
    model = graph_def(placeholder("x", [3]), *nodes, node("y", "Exp", "z", T="type: DT_FLOAT"))
    found = tfport.convert(model, verify=True).verification
    assert found.ok and "hardly depends on the inputs" in found.warnings[0]


def test_sizes_grow_until_the_model_takes_them_and_tables_get_their_keys():
    image, word = keras.Input((None, None, 3), name="image"), keras.Input((), dtype="string", name="word")
    features = keras.layers.GlobalAveragePooling2D()(keras.layers.Conv2D(2, 20)(image))
    model = keras.Model([image, word], [features, keras.layers.StringLookup(vocabulary=["oslo", "lima", "pune"])(word)])
    found = tfport.convert(model, verify=True).verification
    assert found.ok and not found.warnings


def test_a_checkpoint(tmp_path):
    v1 = tf.compat.v1
    with tf.Graph().as_default(), v1.Session() as session:
        tf.multiply(v1.placeholder(tf.float32, [None, 2], "x"), v1.Variable([2.0, 3.0]), "y")
        session.run(v1.global_variables_initializer())
        prefix = v1.train.Saver().save(session, str(tmp_path / "model"))
    assert tfport.convert(prefix, outputs="y", verify=True).verification.ok


def test_without_tensorflow_the_error_gives_the_install_command(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorflow", None)
    status, _, err = tfport_cli("convert", LENET, "-o", tmp_path / "m.onnx", "--verify")
    assert status == 1 and "pip install" in err
    onnx.checker.check_model(tmp_path / "m.onnx")
