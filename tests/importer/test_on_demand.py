"""A conversion imports only what its model needs. Each test has its own process, in which nothing is loaded."""

import subprocess
import sys

from support.graphs import ROOT


def run(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, cwd=ROOT)


def test_lenet_needs_no_other_format_and_few_builders():
    done = run("import sys, tfport; tfport.convert('testdata/lenet/lenet.pb'); print(*sys.modules)")
    loaded = done.stdout.split()
    assert "tfport.importer.tensorflow.builders.matmul" in loaded, done.stderr
    unneeded = ("h5py", "flatbuffers", "onnxruntime", "tensorflow", "tfport.verification", "tfport.int8")
    unneeded += tuple(f"tfport.importer.{name}" for name in ("tensorflow.builders.strings", "tensorflow.oracle"))
    unneeded += tuple(f"tfport.passes.rules.{name}" for name in ("recurrent", "normalization", "gelu", "dropout"))
    unneeded += ("tfport.ir.expansions.special", "tfport.ir.expansions.hashes", "hashlib")
    assert [name for name in loaded if name.startswith(unneeded)] == []


def test_a_second_builder_for_an_op_that_is_not_loaded_yet_is_refused():
    done = run("from tfport.importer import *; registry.add('StringJoin', GraphBuilder())")
    assert "a builder for StringJoin is already registered" in done.stderr


def test_a_builder_that_the_table_of_homes_lacks_is_found():
    done = run(
        "from tfport.importer import registry; del registry._homes['StringJoin']; print('StringJoin' in registry)"
    )
    assert done.stdout == "True\n"
