import mmap
import operator

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tfport.ir import DType, InvalidModelError, Shape, Tensor, UnsupportedError, dims
from tfport.ir.shape import broadcast_shapes
from tfport.ir.tensor import release_pages

n, m = dims.symbol("n"), dims.symbol("m")


@pytest.mark.parametrize("dtype", [d for d in DType if d.numpy.kind != "O"])
def test_tensor_shares_memory_with_numpy(dtype):
    array = np.zeros((2, 3), dtype.numpy)
    tensor = Tensor(array, dtype)
    assert tensor.dtype is dtype
    assert np.shares_memory(np.asarray(tensor), array)


def test_tensor_shares_memory_with_onnx_runtime():
    array = np.arange(6, dtype=np.float32).reshape(2, 3)
    assert Tensor(array).to_ort().data_ptr() == array.ctypes.data


def test_strings_are_bytes_and_keep_trailing_nuls():
    assert Tensor(["é", b"a\0"]).array.tolist() == ["é".encode(), b"a\0"]


def test_mapped_weights_survive_releasing_their_pages(tmp_path):
    (path := tmp_path / "weights").write_bytes(np.arange(5000, dtype=np.float32).tobytes())
    with path.open("rb") as file:
        array = np.frombuffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ), np.float32).reshape(50, 100).T
    release_pages(array)
    assert array[99, 49] == 4999


@pytest.mark.parametrize(
    "left, right",
    [
        (n + m - n, m),
        ((n + 1) * (n - 1), n * n - 1),
        (6 * n * m // (2 * m), 3 * n),
        ((n * m + m) // (n + 1), m),
        (dims.ceildiv(dims.ceildiv(n, 2), 2), dims.ceildiv(n, 4)),
        ((4 * n + 3) % 2, 1),
        (dims.maximum(n + 2, 1), n + 2),
        (dims.broadcast(dims.broadcast(n, m), n, 1), dims.broadcast(m, n)),
    ],
)
def test_identities(left, right):
    assert left == right


OPERATORS = [
    (operator.add, operator.add),
    (operator.sub, operator.sub),
    (operator.mul, operator.mul),
    (dims.floordiv, operator.floordiv),
    (operator.mod, operator.mod),
    (dims.maximum, max),
    (dims.minimum, min),
]
TREES = st.recursive(
    st.sampled_from("nm") | st.integers(-5, 9),
    lambda trees: st.tuples(st.sampled_from(OPERATORS), trees, trees),
    max_leaves=7,
)


@settings(max_examples=400)
@given(TREES, st.integers(0, 30), st.integers(0, 30))
def test_the_algebra_agrees_with_integers(tree, n_value, m_value):
    values = {"n": n_value, "m": m_value}

    def evaluate(tree, side):
        if isinstance(tree, tuple):
            return tree[0][side](evaluate(tree[1], side), evaluate(tree[2], side))
        return tree if isinstance(tree, int) else values[tree] if side else dims.symbol(tree)

    try:
        expected = evaluate(tree, 1)
    except ZeroDivisionError:
        return
    symbolic = evaluate(tree, 0)
    assert expected >= 0 or not dims.is_nonnegative(symbolic)
    if all(atom.name for atom in dims.symbols(symbolic)):
        assert dims.substitute(symbolic, lambda atom: values[atom.name]) == expected


def test_unknown_sizes_are_distinct_and_unknown_rank_is_a_state():
    first, second = Shape([None, None])
    assert first != second and not dims.differ(first, second)
    with pytest.raises(UnsupportedError, match="rank"):
        _ = Shape(None).rank


def test_broadcasting():
    assert broadcast_shapes([Shape(["n", 1, "m"]), Shape([4, 3])]) == Shape(["n", 4, 3])
    with pytest.raises(InvalidModelError, match=r"\[2\] and \[3\] do not broadcast"):
        broadcast_shapes([Shape([2]), Shape([3])])
