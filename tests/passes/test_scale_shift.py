# ruff: noqa: E501  (IR text has one node a line)
from support.golden import assert_rewrites, assert_stays


def test_batch_norm_into_convolution():
    assert_rewrites("FoldScaleAndShift", """
        %x = Pull : f32[n,1,6,5]
        %c = Conv %x f32[2,1,1,1]{1,2} strides=(1,1) pads=((0,0),(0,0)) dilations=(1,1)
        %t = Transpose %c perm=(0,2,3,1)
        %a = Sub %t f32[2]{1,2}
        %b = Div %a f32[2]{2,4}
        %d = Neg %b
        %y = Sub f32[]{1} %d
        Push %y""", """
        %0 = Pull : f32[n,1,6,5]
        %1 = Conv %0 f32[2,1,1,1]{0.5,0.5} f32[2]{0.5,0.5} strides=(1,1) pads=((0,0),(0,0)) dilations=(1,1)
        %2 = Transpose %1 perm=(0,2,3,1)
        Push %2""")  # fmt: skip


def test_into_grouped_transposed_convolution():
    assert_rewrites("FoldScaleAndShift", """
        %x = Pull : f32[n,2,3,3]
        %c = ConvTranspose %x f32[2,2,1,1]{1,2,3,4} strides=(2,2) crops=((0,0),(0,0)) dilations=(1,1) groups=2
        %a = Mul %c f32[4,1,1]{1,10,100,1000}
        %y = Add %a f32[]{1}
        Push %y""", """
        %0 = Pull : f32[n,2,3,3]
        %1 = ConvTranspose %0 f32[2,2,1,1]{1,20,300,4000} f32[4]{1,1,1,1} strides=(2,2) crops=((0,0),(0,0)) dilations=(1,1) groups=2
        Push %1""")  # fmt: skip


def test_into_dense_through_heads():
    assert_rewrites("FoldScaleAndShift", """
        %x = Pull : f32[n,1]
        %a = MatMul %x f32[1,4]{1,2,3,4}
        %b = Add %a f32[4]{2,2,4,4}
        %c = Reshape %b i64[3]{-1,2,2}
        %y = Mul %c f32[]{0.5}
        Push %y""", """
        %0 = Pull : f32[n,1]
        %1 = MatMul %0 f32[1,4]{0.5,1,1.5,2}
        %2 = Add %1 f32[4]{1,1,2,2}
        %3 = Reshape %2 i64[3]{-1,2,2}
        Push %3""")  # fmt: skip


def test_up_to_a_step_along_another_axis():
    assert_rewrites("FoldScaleAndShift", """
        %x = Pull : f32[n,1,6,5]
        %c = Conv %x f32[2,1,1,1]{1,2} strides=(1,1) pads=((0,0),(0,0)) dilations=(1,1)
        %a = Mul %c f32[2,1,1]{2,3}
        %y = Add %a f32[5]{1,2,3,4,5}
        Push %y""", """
        %0 = Pull : f32[n,1,6,5]
        %1 = Conv %0 f32[2,1,1,1]{2,6} strides=(1,1) pads=((0,0),(0,0)) dilations=(1,1)
        %2 = Add %1 f32[5]{1,2,3,4,5}
        Push %2""")  # fmt: skip


def test_into_the_convolution_after():
    assert_rewrites("FoldScaleAndShift", """
        %x = Pull : f32[n,6,5,2]
        %a = Mul %x f32[2]{2,3}
        %b = Add %a f32[]{1}
        %t = Transpose %b perm=(0,3,1,2)
        %y = Conv %t f32[4,1,1,1]{1,2,3,4} strides=(1,1) pads=((0,0),(0,0)) dilations=(1,1) groups=2
        Push %y""", """
        %0 = Pull : f32[n,6,5,2]
        %1 = Transpose %0 perm=(0,3,1,2)
        %2 = Conv %1 f32[4,1,1,1]{2,4,9,12} f32[4]{1,2,3,4} strides=(1,1) pads=((0,0),(0,0)) dilations=(1,1) groups=2
        Push %2""")  # fmt: skip


def test_only_the_scale_passes_padding():
    assert_rewrites("FoldScaleAndShift", """
        %x = Pull : f32[n,1,6,5]
        %a = Mul %x f32[]{0.5}
        %b = Sub %a f32[]{1}
        %y = Conv %b f32[1,1,1,2]{2,4} strides=(1,1) pads=((1,1),(1,1)) dilations=(1,1)
        Push %y""", """
        %0 = Pull : f32[n,1,6,5]
        %1 = Add %0 f32[]{-2}
        %2 = Conv %1 f32[1,1,1,2]{1,2} strides=(1,1) pads=((1,1),(1,1)) dilations=(1,1)
        Push %2""")  # fmt: skip


def test_into_the_dense_layer_after():
    assert_rewrites("FoldScaleAndShift", """
        %x = Pull : f32[n,2]
        %a = Sub %x f32[2]{1,2}
        %b = Mul %a f32[2]{2,3}
        %y = MatMul %b f32[2,2]{1,2,3,4}
        Push %y""", """
        %0 = Pull : f32[n,2]
        %1 = MatMul %0 f32[2,2]{2,4,9,12}
        %2 = Add %1 f32[2]{-20,-28}
        Push %2""")  # fmt: skip


def test_steps_are_combined():
    assert_rewrites("FoldScaleAndShift", """
        %x = Pull : f32[n,2]
        %a = Mul %x f32[2]{2,3}
        %b = Add %a f32[2]{1,2}
        %y = Mul %b f32[]{2}
        Push %y""", """
        %0 = Pull : f32[n,2]
        %1 = Mul %0 f32[2]{4,6}
        %2 = Add %1 f32[2]{2,4}
        Push %2""")  # fmt: skip


def test_lone_batch_norm_takes_one_pass():
    assert_rewrites("FoldScaleAndShift", """
        %x = Pull : f32[n,2,6,5]
        %a = Sub %x f32[2,1,1]{1,2}
        %y = Mul %a f32[2,1,1]{2,3}
        Push %y""", """
        %0 = Pull : f32[n,2,6,5]
        %1 = ChannelAffine %0 f32[2]{2,3} f32[2]{-2,-6}
        Push %1""")  # fmt: skip


def test_near_miss_shared_result():
    assert_stays("FoldScaleAndShift", """
        %x = Pull : f32[n,1,6,5]
        %c = Conv %x f32[2,1,1,1]{1,2} strides=(1,1) pads=((0,0),(0,0)) dilations=(1,1)
        %y = Mul %c f32[2,1,1]{2,3}
        Push %y
        Push %c""")  # fmt: skip


def test_near_miss_infinite_scale():
    assert_stays("FoldScaleAndShift", """
        %x = Pull : f32[n,1,6,5]
        %c = Conv %x f32[2,1,1,1]{1,2} strides=(1,1) pads=((0,0),(0,0)) dilations=(1,1)
        %y = Mul %c f32[2,1,1]{2,inf}
        Push %y""")  # fmt: skip


def test_near_miss_division_by_zero():
    assert_stays("FoldScaleAndShift", """
        %x = Pull : f32[n,1,6,5]
        %c = Conv %x f32[2,1,1,1]{1,2} strides=(1,1) pads=((0,0),(0,0)) dilations=(1,1)
        %y = Div %c f32[2,1,1]{2,0}
        Push %y""")  # fmt: skip


def test_near_miss_reciprocal():
    assert_stays("FoldScaleAndShift", """
        %x = Pull : f32[n,1,6,5]
        %c = Conv %x f32[2,1,1,1]{1,2} strides=(1,1) pads=((0,0),(0,0)) dilations=(1,1)
        %y = Div f32[2,1,1]{2,3} %c
        Push %y""")  # fmt: skip


def test_near_miss_constant_adds_channels():
    assert_stays("FoldScaleAndShift", """
        %x = Pull : f32[n,1,6,5]
        %c = Conv %x f32[1,1,1,1]{1} strides=(1,1) pads=((0,0),(0,0)) dilations=(1,1)
        %y = Mul %c f32[2,1,1]{2,3}
        Push %y""")  # fmt: skip


def test_near_miss_shift_before_padding():
    assert_stays("FoldScaleAndShift", """
        %x = Pull : f32[n,2,6,5]
        %a = Add %x f32[2,1,1]{1,2}
        %y = Conv %a f32[2,2,3,3]{..} strides=(1,1) pads=((1,1),(1,1)) dilations=(1,1)
        Push %y""")  # fmt: skip


def test_near_miss_large_mean():
    assert_stays("FoldScaleAndShift", """
        %x = Pull : f32[n,2]
        %a = Sub %x f32[2]{1e6,2}
        %b = Mul %a f32[2]{2,3}
        %y = MatMul %b f32[2,2]{1,2,3,4}
        Push %y""")  # fmt: skip


def test_near_miss_steps_before_rounding():
    assert_stays("FoldScaleAndShift", """
        %x = Pull : f32[n,2]
        %a = Div %x f32[2]{3,7}
        %b = Mul %a f32[2]{3,5}
        %y = Floor %b
        Push %y""")  # fmt: skip


def test_near_miss_half_precision_scale():
    assert_stays("FoldScaleAndShift", """
        %x = Pull : f16[n,1,6,5]
        %c = Conv %x f16[2,1,1,1]{1,2} strides=(1,1) pads=((0,0),(0,0)) dilations=(1,1)
        %y = Mul %c f16[]{0.001}
        Push %y""")  # fmt: skip
