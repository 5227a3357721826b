import pytest

from support.runtime import assert_graph, mnemonics, optimized

PADDED = """
    %x = Pull : f32[n,5]
    %length = ConstGen value=i64[]{{8}}
    %before = ConstGen value=i64[1]{{{before}}}
    %after = ConstGen value=i64[1]{{3}}
    %fill = ConstGen value=f32[]{{{fill}}}
    %padded = Pad %x %before %after %fill axes=({axis})
    %real, %imag = Fourier %length %padded kind="half"
    Push %real
    Push %imag"""


def test_a_transform_absorbs_zeros_at_the_end():
    expected = """
        %x = Pull : f32[n,5]
        %length = ConstGen value=i64[]{8}
        %real, %imag = Fourier %length %x kind="half"
        Push %real
        Push %imag"""
    assert_graph(optimized(PADDED.format(before=0, fill=0, axis=1)), expected)


@pytest.mark.parametrize("before, fill, axis", [(1, 0, 1), (0, 1, 1), (0, 0, 0)])
def test_other_padding_stays(before, fill, axis):
    assert mnemonics(optimized(PADDED.format(before=before, fill=fill, axis=axis))) == ["Pad", "Fourier"]
