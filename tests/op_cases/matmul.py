import itertools

import tensorflow as tf

from support.oracle import Case, f16, f32, f64, tensor
from support.values import each, extremes

FLAGS = list(itertools.product((False, True), repeat=2))


def einsums(*equations):
    return lambda **x: [tf.raw_ops.Einsum(inputs=list(x.values()), equation=equation) for equation in equations]


CASES = [
    Case("MatMul", lambda a, b: [tf.matmul(a, b, *flags) for flags in FLAGS], a=f32(3, 3), b=f32(3, 3)),
    *(
        Case("MatMul", lambda a, b: a @ b, id=a.dtype.name, a=a, b=b)
        for a, b in [
            (f32("n", "z"), f32("z", 2)), (f16("n", 3), f16(3, 2)), (f64("z", 3), f64(3, 2)),
            (extremes("int64", "n", 3), extremes("int64", 3, 2)),
        ]
    ),
    Case("SparseMatMul", lambda a, b: each("SparseMatMul", a, b, transpose_b=True, a_is_sparse=True), a=f32("n", 3),
         b=f32(2, 3)),
    Case("BatchMatMul", lambda a, b: [each("BatchMatMul", a, b, adj_x=x, adj_y=y) for x, y in FLAGS], a=f32("n", 3, 3),
         b=f32("n", 3, 3)),
    Case("BatchMatMulV2", lambda a, b: [a @ b, a @ b[0]], a=f32("z", 1, 2, 3), b=f32(4, 3, 5)),
    Case("BatchMatMulV3", lambda a, b: tf.matmul(a, b, output_type=tf.int32), a=extremes("int8", "n", 2, 30),
         b=extremes("int8", 1, 30, 2)),
    Case("Einsum", einsums("abc,cd->abd", "abc,cd->", "...c,cd->d...", "aBc,cb->bBa", "12c,c3->31", "abb,bd->ad"),
         a=f32("z", 3, 3), b=f32(3, 4)),
    Case("Einsum", einsums("...ab,...bc->...ac"), id="broadcast", a=f32("n", 1, 2, 3), b=f32(4, 3, 2)),
    Case("Einsum", einsums("aab->b", "aab->ba", "abc->cab", "...b->...", "aab->aba", "aab->bbb"), id="unary",
         a=f64("n", "n", 4)),
    Case("Einsum", einsums(",a->a", ",a->"), id="scalar", a=f32(), b=f32("n")),
    Case("Einsum", einsums("ab,bc->ac", "ab,bc->c", "ab,cd->"), id="int64", a=extremes("int64", "n", 3),
         b=extremes("int64", 3, 4)),
    Case("Einsum", einsums("ab,ab->a"), id="half", a=tensor("half", "n", 3), b=tensor("half", "n", 3)),
]  # fmt: skip
