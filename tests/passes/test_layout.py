from support.golden import assert_rewrites, assert_stays


def test_broadcast_operands_follow():
    assert_rewrites("OptimizeLayout", """
        %x = Pull : f32[n,4,6,5]
        %a = Transpose %x perm=(0,2,3,1)
        %r = Pull : f32[5,4]
        %b = Mul %a f32[4]{1,2,3,4}
        %c = Add %b %r
        %y = Transpose %c perm=(0,3,1,2)
        Push %y""", """
        %0 = Pull : f32[n,4,6,5]
        %1 = Pull : f32[5,4]
        %2 = Mul %0 f32[4,1,1]{1,2,3,4}
        %3 = Transpose %1 perm=(1,0)
        %4 = Unsqueeze %3 axes=(1)
        %5 = Add %2 %4
        Push %5""")  # fmt: skip


def test_concat_split_slice_pad_and_tile():
    assert_rewrites("OptimizeLayout", """
        %x = Pull : f32[n,4,6,5]
        %a = Transpose %x perm=(0,2,3,1)
        %b = Concat %a %a axis=3
        %c, %d = Split %b i64[2]{3,5} axis=3
        %e = Slice %d i64[1]{1} i64[1]{4} axes=(1) steps=(1)
        %f = Pad %e i64[1]{1} i64[1]{0} axes=(2) mode="reflect"
        %g = Tile %f i64[1]{2} axes=(3)
        %y = Transpose %g perm=(0,3,1,2)
        Push %y""", """
        %0 = Pull : f32[n,4,6,5]
        %1 = Concat %0 %0 axis=1
        %2 = Slice %1 i64[2]{1,3} i64[2]{4,8} axes=(2,1) steps=(1,1)
        %3 = Pad %2 i64[1]{1} i64[1]{0} axes=(3) mode="reflect"
        %4 = Tile %3 i64[1]{2} axes=(1)
        Push %4""")  # fmt: skip


def test_reductions_drop_the_transpose():
    assert_rewrites("OptimizeLayout", """
        %x = Pull : f32[n,4,6,5]
        %a = Transpose %x perm=(0,2,3,1)
        %b = Reduce %a kind="sum" axes=(1,2)
        %c = ArgReduce %a kind="max" axis=3
        Push %b
        Push %c""", """
        %0 = Pull : f32[n,4,6,5]
        %1 = Reduce %0 kind="sum" axes=(2,3)
        %2 = ArgReduce %0 kind="max" axis=1
        Push %1
        Push %2""")  # fmt: skip


def test_gather_and_unit_axes():
    assert_rewrites("OptimizeLayout", """
        %x = Pull : f32[n,4,6,5]
        %a = Transpose %x perm=(0,2,3,1)
        %b = Gather %a i64[]{2} axis=1
        %c = Relu %b
        %d = Unsqueeze %c axes=(1)
        %y = Transpose %d perm=(0,3,1,2)
        Push %y""", """
        %0 = Pull : f32[n,4,6,5]
        %1 = Gather %0 i64[]{2} axis=2
        %2 = Relu %1
        %3 = Unsqueeze %2 axes=(2)
        Push %3""")  # fmt: skip


def test_shape_is_read_from_what_is_stored():
    assert_rewrites("OptimizeLayout", """
        %x = Pull : f32[n,4,h,w]
        %a = Transpose %x perm=(0,2,3,1)
        %b = ShapeOf %a
        Push %b""", """
        %0 = Pull : f32[n,4,h,w]
        %1 = ShapeOf %0
        %2 = Gather %1 i64[3]{0,2,3} axis=0
        %3 = Concat %2 i64[1]{4} axis=0
        Push %3""")  # fmt: skip


def test_channel_shuffle():
    assert_rewrites("OptimizeLayout", """
        %x = Pull : f32[n,4,6,5]
        %a = Transpose %x perm=(0,2,3,1)
        %b = Reshape %a i64[5]{-1,6,5,2,2}
        %c = Transpose %b perm=(0,1,2,4,3)
        %d = Reshape %c i64[4]{-1,6,5,4}
        %y = Transpose %d perm=(0,3,1,2)
        Push %y""", """
        %0 = Pull : f32[n,4,6,5]
        %1 = Reshape %0 i64[5]{-1,2,2,6,5}
        %2 = Transpose %1 perm=(0,2,1,3,4)
        %3 = Reshape %2 i64[4]{-1,4,6,5}
        Push %3""")  # fmt: skip


def test_reshape_that_copies_sizes():
    assert_rewrites("OptimizeLayout", """
        %x = Pull : f32[n,4,h,5]
        %a = Transpose %x perm=(0,2,3,1)
        %b = Reshape %a i64[5]{0,0,5,2,2} zero_copies=true
        %c = Reduce %b kind="max" axes=(4)
        %y = Transpose %c perm=(0,3,1,2)
        Push %y""", """
        %0 = Pull : f32[n,4,h,5]
        %1 = ShapeOf %0
        %2 = Gather %1 i64[1]{0} axis=0
        %3 = Gather %1 i64[1]{2} axis=0
        %4 = Concat %2 i64[2]{2,2} %3 i64[1]{5} axis=0
        %5 = Reshape %0 %4
        %6 = Reduce %5 kind="max" axes=(2)
        Push %6""")  # fmt: skip


def test_flatten_permutes_dense_weights():
    assert_rewrites("OptimizeLayout", """
        %x = Pull : f32[n,2,1,3]
        %a = Transpose %x perm=(0,2,3,1)
        %b = Reshape %a i64[2]{-1,6}
        %y = MatMul %b f32[6,1]{0,1,2,3,4,5}
        Push %y""", """
        %0 = Pull : f32[n,2,1,3]
        %1 = Reshape %0 i64[2]{-1,6}
        %2 = MatMul %1 f32[6,1]{0,2,4,1,3,5}
        Push %2""")  # fmt: skip


def test_squeeze_excite():
    assert_rewrites("OptimizeLayout", """
        %x = Pull : f32[n,4,6,5]
        %a = Transpose %x perm=(0,2,3,1)
        %b = Reduce %a kind="mean" axes=(1,2)
        %c = MatMul %b f32[4,4]{..}
        %d = Reshape %c i64[4]{-1,1,1,4}
        %e = Mul %a %d
        %y = Transpose %e perm=(0,3,1,2)
        Push %y""", """
        %0 = Pull : f32[n,4,6,5]
        %1 = Reduce %0 kind="mean" axes=(2,3)
        %2 = MatMul %1 f32[4,4]{..}
        %3 = Unsqueeze %2 axes=(2,3)
        %4 = Mul %0 %3
        Push %4""")  # fmt: skip


def test_unit_axes_need_no_transpose():
    assert_rewrites("OptimizeLayout", """
        %x = Pull : f32[n,1,1,4]
        %y = Transpose %x perm=(0,3,1,2)
        %z = Pull : f32[n,h,w,1]
        %t = Transpose %z perm=(0,3,1,2)
        Push %y
        Push %t""", """
        %0 = Pull : f32[n,1,1,4]
        %1 = Pull : f32[n,h,w,1]
        %2 = Reshape %0 i64[4]{-1,4,1,1}
        Push %2
        %3 = Squeeze %1 axes=(3)
        %4 = Unsqueeze %3 axes=(1)
        Push %4""")  # fmt: skip


def test_activation_stays_with_its_convolution():
    assert_rewrites("OptimizeLayout", """
        %x = Pull : f32[n,3,6,5]
        %c = Conv %x f32[4,3,1,1]{..} strides=(1,1) pads=((0,0),(0,0)) dilations=(1,1)
        %a = Transpose %c perm=(0,2,3,1)
        %b = Relu %a
        %y = Tile %b i64[1]{4} axes=(1)
        Push %y""", """
        %0 = Pull : f32[n,3,6,5]
        %1 = Conv %0 f32[4,3,1,1]{..} strides=(1,1) pads=((0,0),(0,0)) dilations=(1,1)
        %2 = Relu %1
        %3 = Transpose %2 perm=(0,2,3,1)
        %4 = Tile %3 i64[1]{4} axes=(1)
        Push %4""")  # fmt: skip


def test_colours_are_transposed_first():
    assert_rewrites("OptimizeLayout", """
        %x = Pull : f32[n,6,5,3]
        %a = Sub %x f32[3]{1,2,3}
        %t = Transpose %a perm=(0,3,1,2)
        %y = Conv %t f32[4,3,3,3]{..} strides=(1,1) pads=((1,1),(1,1)) dilations=(1,1)
        Push %y""", """
        %0 = Pull : f32[n,6,5,3]
        %1 = Transpose %0 perm=(0,3,1,2)
        %2 = Sub %1 f32[3,1,1]{1,2,3}
        %3 = Conv %2 f32[4,3,3,3]{..} strides=(1,1) pads=((1,1),(1,1)) dilations=(1,1)
        Push %3""")  # fmt: skip


def test_inside_a_branch():
    assert_rewrites("OptimizeLayout", """
        %p = Pull : bool[]
        %x = Pull : f32[n,4,6,5]
        %a = Transpose %x perm=(0,2,3,1)
        %y = If %p
        {
          %b = Relu %a
          %c = Transpose %b perm=(0,3,1,2)
          Push %c
        }
        {
          Push %x
        }
        Push %y""", """
        %0 = Pull : bool[]
        %1 = Pull : f32[n,4,6,5]
        %2 = If %0
        {
          %3 = Relu %1
          Push %3
        }
        {
          Push %1
        }
        Push %2""")  # fmt: skip


def test_out_of_both_branches():
    assert_rewrites("OptimizeLayout", """
        %p = Pull : bool[]
        %x = Pull : f32[n,4,6,5]
        %a = Transpose %x perm=(0,2,3,1)
        %r = If %p
        {
          %b = Relu %a
          Push %b
        }
        {
          Push %a
        }
        %y = Transpose %r perm=(0,3,1,2)
        Push %y""", """
        %0 = Pull : bool[]
        %1 = Pull : f32[n,4,6,5]
        %2 = If %0
        {
          %3 = Relu %1
          Push %3
        }
        {
          Push %1
        }
        Push %2""")  # fmt: skip


def test_carried_and_scanned_values():
    assert_rewrites("OptimizeLayout", """
        %x = Pull : f32[n,4,6,5]
        %a = Transpose %x perm=(0,2,3,1)
        %r, %s = Loop i64[]{3} bool[]{true} %a
        {
          %i = Pull : i64[]
          %h = Pull : f32[n,6,5,4]
          %b = Transpose %h perm=(0,3,1,2)
          %c = Conv %b f32[4,4,3,3]{..} strides=(1,1) pads=((1,1),(1,1)) dilations=(1,1)
          %d = Transpose %c perm=(0,2,3,1)
          %e = Tanh %d
          Push bool[]{true}
          Push %e
          Push %e
        }
        %y = Transpose %r perm=(0,3,1,2)
        %z = Transpose %s perm=(0,1,4,2,3)
        Push %y
        Push %z""", """
        %0 = Pull : f32[n,4,6,5]
        %1, %2 = Loop i64[]{3} bool[]{true} %0
        {
          %3 = Pull : i64[]
          %4 = Pull : f32[n,4,6,5]
          %5 = Conv %4 f32[4,4,3,3]{..} strides=(1,1) pads=((1,1),(1,1)) dilations=(1,1)
          %6 = Tanh %5
          Push bool[]{true}
          Push %6
          Push %6
        }
        Push %1
        Push %2""")  # fmt: skip


def test_dense_layer_inside_a_trunk():
    assert_rewrites("OptimizeLayout", """
        %x = Pull : f32[n,4,6,5]
        %a = Transpose %x perm=(0,2,3,1)
        %b = MatMul %a f32[4,3]{..}
        %y = Transpose %b perm=(0,3,1,2)
        Push %y""", """
        %0 = Pull : f32[n,4,6,5]
        %1 = Conv %0 f32[3,4,1,1]{..} strides=(1,1) pads=((0,0),(0,0)) dilations=(1,1)
        Push %1""")  # fmt: skip


def test_near_miss_dense_layer_after_a_trunk():
    assert_stays("OptimizeLayout", """
        %x = Pull : f32[n,4,6,5]
        %a = Transpose %x perm=(0,2,3,1)
        %y = MatMul %a f32[4,4]{..}
        Push %y""")  # fmt: skip


def test_near_miss_moving_gains_nothing():
    assert_stays("OptimizeLayout", """
        %x = Pull : f32[n,4,6,5]
        %a = Transpose %x perm=(0,2,3,1)
        %y = Relu %a
        Push %y""")  # fmt: skip


def test_near_miss_moving_would_transpose_more():
    assert_stays("OptimizeLayout", """
        %x = Pull : f32[n,4,6,5]
        %a = Transpose %x perm=(0,2,3,1)
        %y = Tile %a i64[1]{3} axes=(1)
        Push %y""")  # fmt: skip


def test_near_miss_softmax_keeps_its_last_axis():
    assert_stays("OptimizeLayout", """
        %x = Pull : f32[n,4,6,5]
        %a = Transpose %x perm=(0,2,3,1)
        %y = Softmax %a axis=3
        Push %y""")  # fmt: skip


def test_near_miss_flatten_with_another_reader():
    assert_stays("OptimizeLayout", """
        %x = Pull : f32[n,4,6,5]
        %a = Transpose %x perm=(0,2,3,1)
        %b = Reshape %a i64[2]{-1,120}
        %y = MatMul %b f32[120,2]{..}
        Push %y
        Push %b""")  # fmt: skip


def test_near_miss_heads_are_merged_in_their_order():
    assert_stays("OptimizeLayout", """
        %x = Pull : f32[n,2,5,3]
        %a = Transpose %x perm=(0,2,1,3)
        %b = Reshape %a i64[3]{-1,5,6}
        %y = MatMul %b f32[6,2]{..}
        Push %y""")  # fmt: skip


def test_near_miss_product_absorbs_the_transpose():
    assert_stays("OptimizeLayout", """
        %x = Pull : f32[n,5,7]
        %z = Pull : f32[n,7,5]
        %a = Transpose %x perm=(0,2,1)
        %y = MatMul %x %a
        %w = Add %a %z
        Push %y
        Push %w""")  # fmt: skip
