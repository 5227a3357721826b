import tempfile
from pathlib import Path

import numpy as np
import tensorflow as tf

import tfport
from support.oracle import Case, Given, f32, i32, i64
from support.runtime import assert_close, run_onnx

raw = tf.raw_ops
WORDS = Given([["b", "nope"], ["é", ""]], np.empty((0, 2), object), object)


def op(name, version):
    return getattr(raw, name + version)


def table(version, keys, values, kind="HashTable", fill="LookupTableImport", **attributes):
    keys, values = tf.convert_to_tensor(keys), tf.convert_to_tensor(values)
    if "Dense" not in kind:
        attributes["key_dtype"] = keys.dtype
    handle = op(kind, version)(value_dtype=values.dtype, use_node_name_sharing=True, **attributes)
    tf.compat.v1.add_to_collection(
        "table_initializer", op(fill, version)(table_handle=handle, keys=keys, values=values)
    )
    return handle


def read(version, handle, keys, default):
    found = op("LookupTableFind", version)(table_handle=handle, keys=keys, default_value=default)
    return found, op("LookupTableSize", version)(table_handle=handle)


def exported(version):
    """Summed, since TensorFlow's order is unspecified."""
    handle = table(version, np.int64([5, -2, 9]), [0.5, 1.5, 4.0], "MutableHashTable")
    keys, values = op("LookupTableExport", version)(table_handle=handle, Tkeys=tf.int64, Tvalues=tf.float32)
    return tf.reduce_sum(tf.cast(keys, tf.float32) * values)


def inserted(version, x):
    """An initializer that inserts, and then imports into a second table, which is how a bare graph reaches it."""
    handle = op("MutableHashTable", version)(key_dtype=tf.string, value_dtype=tf.int64, use_node_name_sharing=True)
    with tf.control_dependencies(
        [op("LookupTableInsert", version)(table_handle=handle, keys=["b"], values=np.int64([4]))]
    ):
        table(version, ["unused"], [0])
    return read(version, handle, x, np.int64(-1))


def dense(x):
    """A dense table imports its buckets, in which an integer is its own hash."""
    keys = tf.compat.v1.placeholder_with_default(np.int64([[0], [-2], [-1], [3]]), None)
    values = tf.compat.v1.placeholder_with_default(np.float32([[1, 2], [9, 9], [9, 9], [3, 4]]), None)
    markers = {"empty_key": np.int64(-1), "deleted_key": np.int64(-2)}
    return read("V2", table("V2", keys, values, "MutableDenseHashTable", value_shape=[2], **markers), x, [7.0, 8.0])


class FileCase(Case):
    """Tables filled from a file, which has to lie beside the graph."""

    def __init__(self, version):
        super().__init__(f"InitializeTableFromTextFile{version}", None)
        self.version = version

    def lookups(self, path):
        columns = [(-2, -1, "string", "int64", {"offset": 5}), (0, 1, "string", "float32", {"delimiter": ";"})]
        columns.append((-1, 0, "int64", "string", {"delimiter": ";", "vocab_size": 2}))
        for key_index, value_index, keys, values, options in columns:
            handle = op("HashTable", self.version)(key_dtype=keys, value_dtype=values)
            fill = op("InitializeTableFromTextFile", self.version)
            with tf.control_dependencies(
                [fill(table_handle=handle, filename=path, key_index=key_index, value_index=value_index, **options)]
            ):
                wanted = ["é", "b;-2", "b", "c;1e3"] if keys == "string" else np.int64([0, 1, 2])
                yield from read(self.version, handle, wanted, tf.zeros([], values))

    def check(self, variants):
        with tempfile.TemporaryDirectory() as name, tf.Graph().as_default() as graph:
            folder = Path(name)
            (folder / "words.txt").write_bytes("é;0.5\r\nb;-2\nc;1e3".encode())
            outputs = [result.name for result in self.lookups(str(folder / "words.txt"))]
            (folder / "model.pb").write_bytes(graph.as_graph_def().SerializeToString())
            with tf.compat.v1.Session() as oracle:
                expected = oracle.run(outputs)
            for variant in variants:
                model = tfport.convert(folder / "model.pb", outputs=outputs, opset=variant.opset, knobs=variant.knobs)
                for got, want in zip(run_onnx(model.to_bytes(), {}).values(), expected, strict=True):
                    assert_close(got, want)


def of_version(v):
    yield FileCase(v)
    yield Case(f"LookupTableInsert{v}", lambda x: inserted(v, x), x=WORDS)
    yield Case(
        f"HashTable{v} InitializeTable{v} LookupTableFind{v} LookupTableSize{v}",
        lambda x, default: read(
            v, table(v, ["é", "b", "", "b"], np.int64([2**40, -3, 0, -3]), fill="InitializeTable"), x, default
        ),
        x=WORDS,
        default=i64(),
    )
    yield Case(
        f"MutableHashTable{v} LookupTableImport{v}",
        lambda x, default: read(v, table(v, np.int64([1, 2, 1]), [0.5, 1.5, 2.5], "MutableHashTable"), x, default),
        x=i64(6, low=0, high=4),
        default=f32(6),
    )
    yield Case(
        f"MutableHashTableOfTensors{v}",
        lambda x, default: read(
            v,
            table(v, ["b", ""], np.float32([[1, 2, 3], [4, 5, 6]]), "MutableHashTableOfTensors", value_shape=[3]),
            x,
            default,
        ),
        x=WORDS,
        default=f32(3),
    )
    yield Case(f"LookupTableExport{v}", lambda: exported(v))


CASES = [
    *of_version(""),
    *of_version("V2"),
    Case("MutableDenseHashTableV2", dense, x=i64(9, low=0, high=4)),
    Case(
        "LookupTableFindV2",
        lambda x: read("V2", table("V2", np.int64([2**40, 1]), ["x", "é"]), x, "?"),
        id="to_strings",
        x=Given([1, 2**40, 0], [], np.int64),
    ),
    Case(
        "LookupTableFindV2",
        lambda x: read("V2", table("V2", [3, -1], [7, 8]), x, -5),
        id="int32",
        x=i32("n", 9, low=-2, high=4),
    ),
    Case(
        "LookupTableFindV2",
        lambda x: read("V2", table("V2", ["b"], [True]), x, False),
        id="scalar",
        x=Given("b", "c", object),
    ),
    Case(
        "LookupTableFindV2",
        lambda x: read("V2", table("V2", np.int64([]), np.float64([]), "MutableHashTable"), x, np.float64(2)),
        id="empty",
        x=i64("n", 2),
    ),
]
