import itertools

import tensorflow as tf

from support.oracle import Case, Given, f32, f64, weights
from support.values import each

DETERMINANTS = "MatrixDeterminant LogMatrixDeterminant"
NEEDS_PIVOTING = [[[0, 2, 1], [1e-9, 1, 5], [3, 0, 1]], [[0, 1, 0], [1, 0, 0], [0, 0, 1]]]
UNREAD = [[0, 99, 99], [0, 0, 99], [0, 0, 0]]
SINGULAR = [[[1, 2, 3], [2, 4, 6], [1, 0, 1]], [[0] * 3] * 3]


def triangular(a, b):
    flags = itertools.product((False, True), repeat=2)
    return [each("MatrixTriangularSolve", a, b, lower=lower, adjoint=adjoint) for lower, adjoint in flags]


def positive_definite(x):
    return tf.matmul(x, x, transpose_b=True) + tf.eye(3) + UNREAD


CASES = [
    *(
        Case(DETERMINANTS, lambda x: each(DETERMINANTS, x), id=id, x=x)
        for id, x in [
            ("float32", Given(NEEDS_PIVOTING + SINGULAR)), ("singular", Given(SINGULAR, dtype="double")),
            ("float64", f64("n", "k", "k")), ("empty", f64("z", "z")),
        ]
    ),
    Case("MatrixInverse", lambda x: [tf.linalg.inv(x), tf.linalg.inv(x[0], adjoint=True)], x=Given(NEEDS_PIVOTING)),
    Case("MatrixInverse", lambda x: tf.linalg.inv(x), id="dynamic", x=f64("z", "k", "k")),
    Case("MatrixInverse", lambda x: x @ tf.linalg.inv(weights(3, 3)), id="constant", x=f32("n", 3)),
    Case("MatrixSolve", lambda a, b: [tf.linalg.solve(a, b, adjoint) for adjoint in (False, True)], a=f64("n", 4, 4),
         b=f64("n", 4, "m")),
    Case("MatrixTriangularSolve", triangular, a=f64("n", 1, 4, 4, low=1, high=2), b=f64(3, 4, 2)),
    Case("Cholesky", lambda x: tf.linalg.cholesky(positive_definite(x)), x=f32("n", 3, 3)),
    *(
        Case("MatrixSolveLs", lambda a, b: each("MatrixSolveLs", a, b, 0.1), id=str(rows), a=f64(2, rows, 4),
             b=f64(2, rows, 2))
        for rows in (6, "k")
    ),
]  # fmt: skip
