import numpy as np
import pytest

from support.runtime import mnemonics
from tfport import ir
from tfport.ir import DType, Graph, InvalidModelError, Shape, UsageError, fn, ops


def test_use_lists_follow_edits():
    g = Graph()
    x = g.pull("x", DType.F32, [2])
    y = x * x
    g.push(y, "y")
    assert len(x.uses) == 2 and x.users == [y.producer]
    y.replace_uses(x)
    y.producer.erase()
    assert [user.op.mnemonic for user in x.users] == ["Push"]
    ir.verify(g)


def test_emitting_finds_constants_but_folds_nothing():
    g = Graph()
    total = g.const([1, 2]) + 3
    assert total.const.tolist() == [4, 5]
    assert mnemonics(g) == ["Add"]


def test_a_long_chain_of_constants_needs_no_recursion():
    g = Graph()
    value = g.const(0.0)
    for _ in range(3000):
        value = value + 1
    assert value.const == 3000


def test_sizes_flow_through_integer_tensors():
    g = Graph()
    x = g.pull("x", DType.F32, ["n", "h", 6])
    batch, height, width = fn.sizes(x)
    assert fn.reshape(x, [batch * height, width // 2, -1]).shape == Shape([x.shape[0] * x.shape[1], 3, 2])


def test_a_fed_size_may_be_minus_one():
    g = Graph()
    x, size = g.pull("x", DType.F32, [6]), g.pull("size", DType.I64, [])
    assert fn.reshape(x, [size, 2]).shape == Shape([3, 2])


def test_a_loop_forgets_sizes_that_change():
    g = Graph()
    x = g.pull("x", DType.F32, [1, 3])
    (y,) = fn.repeat(g, g.pull("n", DType.I64, []), lambda _, y: [fn.concat([y, x])], [x])
    g.push(y, "y")
    assert not isinstance(y.shape[0], int) and y.shape[1] == 3
    assert ir.run(g, {"x": np.ones((1, 3)), "n": 4})["y"].shape == (5, 3)


def test_the_verifier_finds_a_use_before_its_definition():
    g = ir.parse("%x = Pull : f32[2]\n%a = Neg %x\n%b = Abs %a\nPush %b")
    _, first, second, _ = g.body
    first.set_input(0, second.output)
    with pytest.raises(InvalidModelError, match="Neg: operand 0 is not defined before its use"):
        ir.verify(g)


def test_the_verifier_finds_a_wrong_type():
    g = ir.parse("%x = Pull : f32[2]\n%a = Neg %x\nPush %a")
    (result,) = g.body.results
    result.type = result.type.with_shape([3])
    with pytest.raises(InvalidModelError, match=r"f32\[3\], but its operands give f32\[2\]"):
        ir.verify(g)


def test_the_interpreter_checks_its_feeds():
    g = ir.parse('%x = Pull name="x" : f32[2]\nPush %x')
    with pytest.raises(UsageError, match="inputs are"):
        ir.run(g, {"y": [1, 2]})
    with pytest.raises(UsageError, match=r"shape \[2\]"):
        ir.run(g, {"x": [1, 2, 3]})


def test_ops_are_immutable_values():
    assert ops.Concat(1) == ops.Concat(axis=1) != ops.Concat(0)
    assert len({ops.Concat(1), ops.Concat(0).replace(axis=1)}) == 1
    with pytest.raises(AttributeError):
        ops.Concat(1).axis = 2
    with pytest.raises(TypeError, match="needs the attribute axis"):
        ops.Concat()


@pytest.mark.parametrize(
    "write",
    [
        lambda flag, x: fn.cond(flag, lambda: [-x], lambda: [fn.transpose(x, [0, 0])]),
        lambda flag, x: fn.cond(flag, lambda: [-x], lambda: [-x, x]),
        lambda flag, x: fn.loop(x.graph, lambda trip, y: [flag, fn.cast(x + y, DType.I32)], [x]),
        lambda flag, x: fn.loop(x.graph, lambda trip, y: [trip, x + y], [x]),
    ],
)
def test_a_branch_or_loop_that_fails_leaves_no_uses(write):
    g = Graph()
    flag, x = g.pull("flag", DType.BOOL, []), g.pull("x", DType.F32, [2, 2])
    with pytest.raises(InvalidModelError):
        write(flag, x)
    assert not x.uses and not flag.uses
