from support.golden import assert_rewrites, assert_stays


def test_strides_move_into_the_block_before():
    assert_rewrites("ReduceConvWork", """
        %x = Pull : f32[n,4,7,6]
        %a = Conv %x f32[4,4,3,3]{..} strides=(1,1) pads=((1,1),(1,1)) dilations=(1,1)
        %b = Relu %a
        %c = Conv %b f32[4,4,1,1]{..} strides=(1,1) pads=((0,0),(0,0)) dilations=(1,1)
        %d = Add %c %x
        %e = Relu %d
        %f = Conv %e f32[2,4,1,1]{..} strides=(2,2) pads=((0,0),(0,0)) dilations=(1,1)
        %g = Conv %e f32[8,4,1,1]{..} strides=(2,2) pads=((0,0),(0,0)) dilations=(1,1)
        Push %f
        Push %g""", """
        %0 = Pull : f32[n,4,7,6]
        %1 = Conv %0 f32[4,4,3,3]{..} strides=(2,2) pads=((1,1),(1,1)) dilations=(1,1)
        %2 = Relu %1
        %3 = Conv %2 f32[4,4,1,1]{..} strides=(1,1) pads=((0,0),(0,0)) dilations=(1,1)
        %4 = AvgPool %0 strides=(2,2) pads=((0,0),(0,0)) kernel=(1,1)
        %5 = Add %3 %4
        %6 = Relu %5
        %7 = Conv %6 f32[2,4,1,1]{..} strides=(1,1) pads=((0,0),(0,0)) dilations=(1,1)
        %8 = Conv %6 f32[8,4,1,1]{..} strides=(1,1) pads=((0,0),(0,0)) dilations=(1,1)
        Push %7
        Push %8""")  # fmt: skip


def test_near_miss_another_reader_needs_every_position():
    assert_stays("ReduceConvWork", """
        %x = Pull : f32[n,4,7,6]
        %a = Conv %x f32[4,4,3,3]{..} strides=(1,1) pads=((1,1),(1,1)) dilations=(1,1)
        %b = Relu %a
        %c = Conv %b f32[4,4,1,1]{..} strides=(1,1) pads=((0,0),(0,0)) dilations=(1,1)
        %d = Add %c %x
        %e = Relu %d
        %f = Conv %e f32[2,4,1,1]{..} strides=(2,2) pads=((0,0),(0,0)) dilations=(1,1)
        %g = Conv %e f32[8,4,3,3]{..} strides=(2,2) pads=((1,1),(1,1)) dilations=(1,1)
        Push %f
        Push %g""")  # fmt: skip


def test_subsampling_becomes_strides():
    assert_rewrites("ReduceConvWork", """
        %x = Pull : f32[n,3,6,5]
        %a = AvgPool %x strides=(2,2) pads=((0,0),(0,0)) kernel=(1,1)
        %y = Conv %a f32[4,3,1,1]{..} strides=(1,1) pads=((0,0),(0,0)) dilations=(1,1)
        Push %y""", """
        %0 = Pull : f32[n,3,6,5]
        %1 = Conv %0 f32[4,3,1,1]{..} strides=(2,2) pads=((0,0),(0,0)) dilations=(1,1)
        Push %1""")  # fmt: skip


def test_near_miss_subsampling_before_a_wide_kernel():
    assert_stays("ReduceConvWork", """
        %x = Pull : f32[n,3,6,5]
        %a = AvgPool %x strides=(2,2) pads=((0,0),(0,0)) kernel=(1,1)
        %y = Conv %a f32[4,3,3,3]{..} strides=(1,1) pads=((1,1),(1,1)) dilations=(1,1)
        Push %y""")  # fmt: skip


def test_average_before_pointwise():
    assert_rewrites("ReduceConvWork", """
        %x = Pull : f32[n,3,6,5]
        %c = Conv %x f32[4,3,1,1]{..} f32[4]{1,2,3,4} strides=(1,1) pads=((0,0),(0,0)) dilations=(1,1)
        %y = AvgPool %c strides=(2,2) pads=((1,1),(1,1)) kernel=(3,3)
        Push %y""", """
        %0 = Pull : f32[n,3,6,5]
        %1 = AvgPool %0 strides=(2,2) pads=((1,1),(1,1)) kernel=(3,3)
        %2 = Conv %1 f32[4,3,1,1]{..} f32[4]{1,2,3,4} strides=(1,1) pads=((0,0),(0,0)) dilations=(1,1)
        Push %2""")  # fmt: skip


def test_near_miss_maximum_after_pointwise():
    assert_stays("ReduceConvWork", """
        %x = Pull : f32[n,3,6,5]
        %c = Conv %x f32[4,3,1,1]{..} strides=(1,1) pads=((0,0),(0,0)) dilations=(1,1)
        %y = MaxPool %c strides=(2,2) pads=((0,0),(0,0)) kernel=(2,2)
        Push %y""")  # fmt: skip


def test_pointwise_before_upsampling():
    assert_rewrites("ReduceConvWork", """
        %x = Pull : f32[n,3,6,5]
        %a = Resize %x i64[2]{12,11} axes=(2,3) mode="linear" coordinates="half_pixel"
        %y = Conv %a f32[2,3,1,1]{1,2,3,4,5,6} f32[2]{1,2} strides=(1,1) pads=((0,0),(0,0)) dilations=(1,1)
        Push %y""", """
        %0 = Pull : f32[n,3,6,5]
        %1 = Conv %0 f32[2,3,1,1]{1,2,3,4,5,6} f32[2]{1,2} strides=(1,1) pads=((0,0),(0,0)) dilations=(1,1)
        %2 = Resize %1 i64[2]{12,11} axes=(2,3) mode="linear" coordinates="half_pixel"
        Push %2""")  # fmt: skip


def test_near_miss_pointwise_after_downsampling():
    assert_stays("ReduceConvWork", """
        %x = Pull : f32[n,3,6,5]
        %a = Resize %x i64[2]{3,3} axes=(2,3) mode="linear" coordinates="half_pixel"
        %y = Conv %a f32[4,3,1,1]{..} strides=(1,1) pads=((0,0),(0,0)) dilations=(1,1)
        Push %y""")  # fmt: skip


def test_pointwise_before_smoothing():
    assert_rewrites("ReduceConvWork", """
        %x = Pull : f32[n,3,6,5]
        %a = AvgPool %x strides=(1,1) pads=((1,1),(1,1)) kernel=(3,3)
        %y = Conv %a f32[1,3,1,1]{1,2,3} f32[1]{1} strides=(1,1) pads=((0,0),(0,0)) dilations=(1,1)
        Push %y""", """
        %0 = Pull : f32[n,3,6,5]
        %1 = Conv %0 f32[1,3,1,1]{1,2,3} f32[1]{1} strides=(1,1) pads=((0,0),(0,0)) dilations=(1,1)
        %2 = AvgPool %1 strides=(1,1) pads=((1,1),(1,1)) kernel=(3,3)
        Push %2""")  # fmt: skip


def test_gate_is_spread():
    assert_rewrites("ShapeConvForRuntime", """
        %x = Pull : f32[n,3,6,5]
        %c = Conv %x f32[8,3,1,1]{..} strides=(1,1) pads=((0,0),(0,0)) dilations=(1,1)
        %a = GlobalPool %c kind="mean"
        %b = Conv %a f32[8,8,1,1]{..} strides=(1,1) pads=((0,0),(0,0)) dilations=(1,1)
        %d = Mul %c %b
        %y = Conv %d f32[4,8,1,1]{..} strides=(1,1) pads=((0,0),(0,0)) dilations=(1,1)
        Push %y""", """
        %0 = Pull : f32[n,3,6,5]
        %1 = Conv %0 f32[8,3,1,1]{..} strides=(1,1) pads=((0,0),(0,0)) dilations=(1,1)
        %2 = GlobalPool %1 kind="mean"
        %3 = Conv %2 f32[8,8,1,1]{..} strides=(1,1) pads=((0,0),(0,0)) dilations=(1,1)
        %4 = Resize %3 i64[2]{6,5} axes=(2,3) mode="nearest" coordinates="half_pixel"
        %5 = Mul %1 %4
        %6 = Conv %5 f32[4,8,1,1]{..} strides=(1,1) pads=((0,0),(0,0)) dilations=(1,1)
        Push %6""")  # fmt: skip


def test_near_miss_gate_of_dynamic_size():
    assert_stays("ShapeConvForRuntime", """
        %x = Pull : f32[n,3,h,w]
        %c = Conv %x f32[8,3,1,1]{..} strides=(1,1) pads=((0,0),(0,0)) dilations=(1,1)
        %a = GlobalPool %c kind="mean"
        %b = Conv %a f32[8,8,1,1]{..} strides=(1,1) pads=((0,0),(0,0)) dilations=(1,1)
        %d = Mul %c %b
        %y = Conv %d f32[4,8,1,1]{..} strides=(1,1) pads=((0,0),(0,0)) dilations=(1,1)
        Push %y""")  # fmt: skip


def test_head_as_dense():
    assert_rewrites("ShapeConvForRuntime", """
        %x = Pull : f32[n,512,1,1]
        %y = Conv %x f32[512,512,1,1]{..} f32[512]{..} strides=(1,1) pads=((0,0),(0,0)) dilations=(1,1)
        Push %y""", """
        %0 = Pull : f32[n,512,1,1]
        %1 = Squeeze %0 axes=(2,3)
        %2 = MatMul %1 f32[512,512]{..}
        %3 = Add %2 f32[512]{..}
        %4 = Unsqueeze %3 axes=(2,3)
        Push %4""")  # fmt: skip


def test_near_miss_small_head():
    assert_stays("ShapeConvForRuntime", """
        %x = Pull : f32[n,16,1,1]
        %y = Conv %x f32[8,16,1,1]{..} strides=(1,1) pads=((0,0),(0,0)) dilations=(1,1)
        Push %y""")  # fmt: skip


def test_channels_are_aligned():
    assert_rewrites("ShapeConvForRuntime", """
        %x = Pull : f32[n,3,6,5]
        %a = Conv %x f32[10,3,1,1]{..} f32[10]{..} strides=(1,1) pads=((0,0),(0,0)) dilations=(1,1)
        %s = Sigmoid %a
        %b = Mul %a %s
        %c = Conv %b f32[10,1,3,3]{..} strides=(1,1) pads=((1,1),(1,1)) dilations=(1,1) groups=10
        %d = Relu %c
        %y = Conv %d f32[4,10,1,1]{..} strides=(1,1) pads=((0,0),(0,0)) dilations=(1,1)
        Push %y""", """
        %0 = Pull : f32[n,3,6,5]
        %1 = Conv %0 f32[16,3,1,1]{..} f32[16]{..} strides=(1,1) pads=((0,0),(0,0)) dilations=(1,1)
        %2 = Sigmoid %1
        %3 = Mul %1 %2
        %4 = Conv %3 f32[16,1,3,3]{..} strides=(1,1) pads=((1,1),(1,1)) dilations=(1,1) groups=16
        %5 = Relu %4
        %6 = Conv %5 f32[4,16,1,1]{..} strides=(1,1) pads=((0,0),(0,0)) dilations=(1,1)
        Push %6""")  # fmt: skip


def test_near_miss_odd_channels_that_others_read():
    assert_stays("ShapeConvForRuntime", """
        %x = Pull : f32[n,3,6,5]
        %a = Conv %x f32[10,3,1,1]{..} f32[10]{..} strides=(1,1) pads=((0,0),(0,0)) dilations=(1,1)
        %s = Sigmoid %a
        %b = Mul %a %s
        %c = Conv %b f32[10,1,3,3]{..} strides=(1,1) pads=((1,1),(1,1)) dilations=(1,1) groups=10
        %d = Relu %c
        %y = Conv %d f32[4,10,1,1]{..} strides=(1,1) pads=((0,0),(0,0)) dilations=(1,1)
        Push %y
        Push %b""")  # fmt: skip


def test_average_as_depthwise_convolution():
    assert_rewrites("ShapeConvForRuntime", """
        %x = Pull : f32[n,3,6,5]
        %c = Conv %x f32[4,3,1,1]{..} strides=(1,1) pads=((0,0),(0,0)) dilations=(1,1)
        %y = AvgPool %c strides=(2,2) pads=((1,1),(1,1)) kernel=(3,3)
        Push %y""", """
        %0 = Pull : f32[n,3,6,5]
        %1 = Conv %0 f32[4,3,1,1]{..} strides=(1,1) pads=((0,0),(0,0)) dilations=(1,1)
        %2 = Conv %1 f32[4,1,3,3]{..} strides=(2,2) pads=((1,1),(1,1)) dilations=(1,1) groups=4
        %3 = Div %2 f32[1,1,3,3]{..}
        Push %3""")  # fmt: skip


def test_near_miss_average_of_whole_blocks():
    assert_stays("ShapeConvForRuntime", """
        %x = Pull : f32[n,3,6,5]
        %c = Conv %x f32[8,3,1,1]{..} strides=(1,1) pads=((0,0),(0,0)) dilations=(1,1)
        %y = AvgPool %c strides=(2,2) pads=((1,1),(1,1)) kernel=(3,3)
        Push %y""")  # fmt: skip


def test_average_of_a_volume():
    assert_rewrites("ShapeConvForRuntime", """
        %x = Pull : f32[n,8,d,4,5]
        %y = AvgPool %x strides=(2,2,2) pads="same" kernel=(3,2,3)
        Push %y""", """
        %0 = Pull : f32[n,8,d,4,5]
        %1 = Reshape %0 i64[4]{0,0,0,20} zero_copies=true
        %2 = AvgPool %1 strides=(2,1) pads="same" kernel=(3,1)
        %3 = Reshape %2 i64[4]{-1,8,4,5}
        %4 = AvgPool %3 strides=(2,2) pads="same" kernel=(2,3)
        %5 = ShapeOf %0
        %6 = Gather %5 i64[1]{0} axis=0
        %7 = Gather %5 i64[1]{2} axis=0
        %8 = Add i64[]{1} %7
        %9 = FloorDiv %8 i64[]{2}
        %10 = Concat %6 i64[1]{8} %9 i64[2]{2,3} axis=0
        %11 = Reshape %4 %10
        Push %11""")  # fmt: skip


def test_convolution_of_a_volume():
    assert_rewrites("ShapeConvForRuntime", """
        %x = Pull : f32[n,8,5,4,5]
        %c = Conv %x f32[16,8,2,3,2]{..} strides=(2,1,2) pads=((1,0),(2,1),(0,1)) dilations=(1,2,2)
        %r = Relu %c
        %y = MaxPool %r strides=(1,1,1) pads=((0,0),(0,0),(0,0)) kernel=(2,2,2)
        Push %y""", """
        %0 = Pull : f32[n,8,5,4,5]
        %1 = Transpose %0 perm=(0,2,1,3,4)
        %2 = Pad %1 i64[1]{1} i64[1]{0} f32[]{0} axes=(1)
        %3 = Slice %2 i64[1]{0} i64[1]{-1} axes=(1) steps=(2)
        %4 = Slice %2 i64[1]{1} i64[1]{9.22337e+18} axes=(1) steps=(2)
        %5 = Reshape %3 i64[4]{-1,8,4,5}
        %6 = Conv %5 f32[16,8,3,2]{..} strides=(1,2) pads=((2,1),(0,1)) dilations=(2,2)
        %7 = Reshape %4 i64[4]{-1,8,4,5}
        %8 = Conv %7 f32[16,8,3,2]{..} strides=(1,2) pads=((2,1),(0,1)) dilations=(2,2)
        %9 = Add %6 %8
        %10 = Relu %9
        %11 = MaxPool %10 strides=(1,1) pads=((0,0),(0,0)) kernel=(2,2)
        %12 = Reshape %11 i64[5]{-1,3,16,2,1}
        %13 = Slice %12 i64[1]{0} i64[1]{-1} axes=(1) steps=(1)
        %14 = Slice %12 i64[1]{1} i64[1]{9.22337e+18} axes=(1) steps=(1)
        %15 = Maximum %13 %14
        %16 = Transpose %15 perm=(0,2,1,3,4)
        Push %16""")  # fmt: skip


def test_convolution_along_the_depth():
    assert_rewrites("ShapeConvForRuntime", """
        %x = Pull : f32[n,8,d,4,5]
        %y = Conv %x f32[16,8,3,1,1]{..} strides=(2,1,1) pads=((1,1),(0,0),(0,0)) dilations=(1,1,1)
        Push %y""", """
        %0 = Pull : f32[n,8,d,4,5]
        %1 = Reshape %0 i64[4]{0,8,0,20} zero_copies=true
        %2 = Conv %1 f32[16,8,3,1]{..} strides=(2,1) pads=((1,1),(0,0)) dilations=(1,1)
        %3 = Reshape %2 i64[5]{0,16,0,4,5} zero_copies=true
        Push %3""")  # fmt: skip


def test_near_miss_volume_with_a_deep_window():
    assert_stays("ShapeConvForRuntime", """
        %x = Pull : f32[n,8,9,4,5]
        %y = Conv %x f32[4,8,9,3,2]{..} strides=(1,2,1) pads=((0,0),(0,0),(0,0)) dilations=(1,1,1)
        Push %y""")  # fmt: skip
