"""Rules pass over an operand of unknown rank, also where a result's shape has been declared."""

import pytest

from support.runtime import assert_close, random_feeds
from tfport import ir, passes

_LOOP = """
    %x = Pull : f32{x}
    %first = Pull : f32{first}
    %count = ConstGen value=i64[]{{2}}
    %true = ConstGen value=bool[]{{true}}
    %w = ConstGen value=f32[2,2]{{0.1,0.2,-0.3,0.4}}
    %last = Loop %count %true %first : f32[n,2]
    {{
      %trip = Pull : i64[]
      %state = Pull : f32[n,2]
      %step = Gather %x %trip axis=0 : f32[n,2]
      %a = MatMul %step %w
      %b = MatMul %state %w
      %sum = Add %a %b
      %new = Tanh %sum
      Push %true
      Push %new
    }}
    Push %last"""

# Each graph, and the shape that its operand of unknown rank has at run time.
GRAPHS = {
    "keys": ("""
        %q = Pull : f32[n,2,t,4]
        %k = Pull : f32[*]
        %kt = Transpose %k perm=(0,1,3,2)
        %scores = MatMul %q %kt
        %p = Softmax %scores axis=3
        %y = MatMul %p %q
        Push %y""", "[n,2,t,4]"),
    "normalized": ("""
        %x = Pull : f32[*]
        %square = Mul %x %x : f32[n,4]
        %mean = Reduce %square kind="mean" axes=(1) keepdims=true
        %root = Sqrt %mean
        %y = Div %x %root
        Push %y""", "[n,4]"),
    "sliced": ("""
        %x = Pull : f32[*]
        %start = ConstGen value=i64[1]{0}
        %stop = ConstGen value=i64[1]{1}
        %y = Slice %x %start %stop axes=(1) steps=(1) : f32[n,1]
        Push %y""", "[n,4]"),
    "sequence": (_LOOP.format(x="[*]", first="[n,2]"), "[2,n,2]"),
    "first state": (_LOOP.format(x="[2,n,2]", first="[*]"), "[n,2]"),
}  # fmt: skip


@pytest.mark.parametrize(("text", "shape"), GRAPHS.values(), ids=GRAPHS)
def test_operand_of_unknown_rank(text, shape):
    feeds = random_feeds(ir.parse(text.replace("[*]", shape)), 3)
    results = ir.run(passes.optimize(ir.parse(text)), feeds)
    for name, want in ir.run(ir.parse(text), feeds).items():
        assert_close(results[name], want)
