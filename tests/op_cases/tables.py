import numpy as np
import tensorflow as tf

from support.oracle import Case, Given, f32, i32, i64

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


def dense(x):
    """A dense table imports its buckets, in which an integer is its own hash."""
    keys = tf.compat.v1.placeholder_with_default(np.int64([[0], [-2], [-1], [3]]), None)
    values = tf.compat.v1.placeholder_with_default(np.float32([[1, 2], [9, 9], [9, 9], [3, 4]]), None)
    markers = {"empty_key": np.int64(-1), "deleted_key": np.int64(-2)}
    return read("V2", table("V2", keys, values, "MutableDenseHashTable", value_shape=[2], **markers), x, [7.0, 8.0])


def of_version(v):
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
