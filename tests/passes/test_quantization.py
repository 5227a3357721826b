"""Quantized weights, and rounding left to the runtime."""

import pytest

from support.runtime import assert_graph, count_ops, mnemonics, optimized
from tfport import converter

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


def fake_quant(attributes):
    return f"""
        %x = Pull : f32[n,3]
        %low = ConstGen value=f32[]{{-0.7}}
        %high = ConstGen value=f32[]{{1.1}}
        %y = FakeQuant %x %low %high {attributes}
        Push %y"""


@pytest.mark.parametrize(("lowest", "clips"), [(0, {}), (1, {"Clip": 1})])
def test_rounding_is_left_to_the_runtime_on_request(lowest, clips):
    graph = optimized(fake_quant(f"lowest={lowest}"), "FuseQuantization")
    assert_graph(graph, fake_quant(f"lowest={lowest} halves_to_even=true"))
    assert count_ops(converter.to_onnx(graph).to_bytes()) == {"QuantizeLinear": 1, "DequantizeLinear": 1, **clips}


def test_other_widths_keep_their_rounding():
    assert_graph(optimized(fake_quant("highest=15"), "FuseQuantization"), fake_quant("highest=15"))
