import numpy as np
import tensorflow as tf

from support.arrays import in_types, ints, longs, with_shape
from support.oracle import Case, Given, f32, u8

raw = tf.raw_ops
BANDS = [((-2, 1), "LEFT_RIGHT"), ((1, 2), "RIGHT_LEFT"), ((-2, -1), "RIGHT_RIGHT")]


def through_band(x, k, align):
    packed = tf.linalg.diag_part(x, k=k, padding_value=9, align=align)
    return (
        packed,
        tf.linalg.diag(packed, k=k, padding_value=7, align=align),
        tf.linalg.set_diag(-x, packed, k=k, align=align),
    )


def in_every_way(x):
    return tf.linalg.band_part(x, 1, 0), tf.linalg.diag(x[0]), tf.linalg.diag_part(x), tf.linalg.set_diag(x, x[1])


CASES = [
    Case("MatrixBandPart MatrixDiagV3 MatrixDiagPartV3 MatrixSetDiagV3", lambda x: in_types(in_every_way, x),
         id="types", x=u8(3, 3)),
    Case("MatrixBandPart", tf.linalg.band_part, input=f32("z", "k", 4), num_lower=longs(-1, 1), num_upper=longs(0, -1)),
    Case("MatrixBandPart", lambda x: tf.linalg.band_part(x, 0, 0), id="nan", x=Given([[np.inf, np.nan], [np.inf, 1]])),
    Case("MatrixDiag MatrixDiagPart MatrixSetDiag", lambda x: [with_shape(part := raw.MatrixDiagPart(input=x)),
         with_shape(raw.MatrixDiag(diagonal=part)), raw.MatrixSetDiag(input=x, diagonal=-part)], x=f32(2, "z", 3)),
    Case("MatrixDiagPartV2 MatrixDiagV2 MatrixSetDiagV2", lambda x: [
         part := raw.MatrixDiagPartV2(input=x, k=[-1, 2], padding_value=5.0),
         raw.MatrixDiagV2(diagonal=part, k=[-1, 2], num_rows=-1, num_cols=-1, padding_value=3.0),
         raw.MatrixSetDiagV2(input=-x, diagonal=part, k=[-1, 2])], x=f32(3, 4)),
    Case("MatrixDiagPartV3", lambda x: [through_band(x, *band) for band in BANDS], id="bands", x=f32(2, 5, 4)),
    Case("MatrixDiagPartV3", lambda x: tf.linalg.diag(tf.linalg.diag_part(x, k=(-1, 2)), k=(-1, 2)), id="dynamic_band",
         x=f32("k", 4)),
    Case("MatrixDiagPartV3", lambda x, k: through_band(x, k, "RIGHT_LEFT"), id="fed", x=f32("k", 4), k=ints(-2, 1)),
    Case("MatrixDiagV3", lambda x, size: [tf.linalg.diag(x, k=1, num_rows=size[0], num_cols=size[1]),
         tf.linalg.diag(x, k=(-1, 0), num_cols=5)], x=f32(2, 3), size=ints([-1, 6], [5, -1])),
    Case("Diag DiagPart", lambda x: [square := tf.linalg.tensor_diag(x), tf.linalg.tensor_diag_part(square + 1),
         tf.linalg.tensor_diag(x[0])], x=f32("n", 2)),
    Case("MatrixSetDiagV3", lambda x: [tf.eye(tf.shape(x)[0], 3, [2]), tf.linalg.trace(x)], id="eye", x=f32("k", 4)),
]  # fmt: skip
