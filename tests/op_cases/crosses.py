import tensorflow as tf

from support.oracle import Case, Given, i64

WORDS = Given([["a", ""], ["", ""], ["café", "a longer word than most"]], [["x", "y"]], dtype=object)
IDS = Given([[1, 0, -3], [4, 5, 6], [0, 7, 2**40]], [[0, 0, 0]], dtype="int64")


def joined(words, ids):
    sparse = tf.sparse.map_values(tf.as_string, tf.sparse.from_dense(ids))
    return tf.raw_ops.SparseCross(
        indices=[sparse.indices], values=[sparse.values], shapes=[sparse.dense_shape], dense_inputs=[words],
        hashed_output=False, num_buckets=0, hash_key=0, out_type=tf.string, internal_type=tf.string,
    )  # fmt: skip


def hashed(words, ids):
    return tf.sparse.cross_hashed([ids, tf.sparse.from_dense(words), tf.sparse.from_dense(ids)], hash_key=-5)


CASES = [
    Case("SparseCross", lambda a, b: tf.sparse.cross_hashed([a, b], 1000), a=i64("z", 2), b=i64("z", "m"), since=18),
    Case("SparseCross", hashed, id="sparse", words=WORDS, ids=IDS, since=20),
    Case("SparseCross", joined, id="strings", words=WORDS, ids=IDS, since=20),
]
