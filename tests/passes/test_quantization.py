"""Quantized weights, and rounding left to the runtime."""

from support.runtime import assert_graph, mnemonics, optimized

WEIGHTS = """
%q = ConstGen value=u8[2,3]{0,1,2,3,4,5}
%s = ConstGen value=f32[3]{1,2,4}
%z = ConstGen value=u8[3]{0,1,2}
%w = Dequantize %q %s %z axis=1
"""


def reshaped(*shape):
    sizes = f"i64[{len(shape)}]{{{','.join(map(str, shape))}}}"
    return optimized(f"{WEIGHTS}%t = ConstGen value={sizes}\n%y = Reshape %w %t\nPush %y")


def test_a_transpose_moves_into_the_weights():
    expected = """
        %s = ConstGen value=f32[3]{1,2,4}
        %z = ConstGen value=u8[3]{0,1,2}
        %q = ConstGen value=u8[3,2]{0,3,1,4,2,5}
        %w = Dequantize %q %s %z axis=0
        Push %w"""
    assert_graph(optimized(f"{WEIGHTS}%y = Transpose %w perm=(1,0)\nPush %y"), expected)


def test_a_reshape_that_keeps_the_channels_moves_too():
    assert mnemonics(reshaped(1, 2, 3, 1)) == ["Dequantize"]


def test_a_reshape_that_mixes_channels_stays():
    assert mnemonics(reshaped(3, 2)) == ["Dequantize", "Reshape"]
