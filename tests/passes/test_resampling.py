from support.golden import assert_rewrites, assert_stays


def test_tiled_upsampling():
    assert_rewrites("FuseResampling", """
        %x = Pull : f32[n,2,3,4]
        %a = Reshape %x i64[6]{-1,2,1,3,1,4}
        %b = Tile %a i64[2]{2,3} axes=(2,4)
        %y = Reshape %b i64[4]{-1,4,9,4}
        Push %y""", """
        %0 = Pull : f32[n,2,3,4]
        %1 = Resize %0 i64[2]{4,9} axes=(1,2) mode="nearest" coordinates="half_pixel"
        Push %1""")  # fmt: skip


def test_one_axis_after_another():
    assert_rewrites("FuseResampling", """
        %x = Pull : f32[n,2,3,4]
        %a = Unsqueeze %x axes=(2)
        %b = Concat %a %a axis=2
        %c = Reshape %b i64[4]{-1,4,3,4}
        %d, %e, %f = Split %c i64[3]{1,1,1} axis=2
        %y = Concat %d %d %e %e %f %f axis=2
        Push %y""", """
        %0 = Pull : f32[n,2,3,4]
        %1 = Resize %0 i64[2]{4,6} axes=(1,2) mode="nearest" coordinates="half_pixel"
        Push %1""")  # fmt: skip


def test_near_miss_whole_image_repeated():
    assert_stays("FuseResampling", """
        %x = Pull : f32[n,2,3,4]
        %a = Reshape %x i64[6]{-1,1,2,1,3,4}
        %b = Tile %a i64[2]{2,3} axes=(1,3)
        %y = Reshape %b i64[4]{-1,4,9,4}
        Push %y""")  # fmt: skip


def test_near_miss_keys_shared_among_heads():
    assert_stays("FuseResampling", """
        %x = Pull : f32[n,5,2,4]
        %a = Unsqueeze %x axes=(3)
        %b = Tile %a i64[1]{2} axes=(3)
        %y = Reshape %b i64[4]{-1,5,4,4}
        Push %y""")  # fmt: skip


def test_pixel_shuffle():
    assert_rewrites("FuseResampling", """
        %x = Pull : f32[n,3,6,5]
        %c = Conv %x f32[8,3,1,1]{..} strides=(1,1) pads=((0,0),(0,0)) dilations=(1,1)
        %t = Transpose %c perm=(0,2,3,1)
        %a = Reshape %t i64[6]{-1,6,5,2,2,2}
        %b = Transpose %a perm=(0,1,3,2,4,5)
        %y = Reshape %b i64[4]{-1,12,10,2}
        Push %y""", """
        %0 = Pull : f32[n,3,6,5]
        %1 = Conv %0 f32[8,3,1,1]{..} strides=(1,1) pads=((0,0),(0,0)) dilations=(1,1)
        %2 = DepthToSpace %1 block=2
        %3 = Transpose %2 perm=(0,2,3,1)
        Push %3""")  # fmt: skip


def test_pixel_shuffle_by_channel():
    assert_rewrites("FuseResampling", """
        %x = Pull : f32[n,3,6,5]
        %c = Conv %x f32[8,3,1,1]{..} strides=(1,1) pads=((0,0),(0,0)) dilations=(1,1)
        %a = Reshape %c i64[6]{-1,2,2,2,6,5}
        %b = Transpose %a perm=(0,1,4,2,5,3)
        %y = Reshape %b i64[4]{-1,2,12,10}
        Push %y""", """
        %0 = Pull : f32[n,3,6,5]
        %1 = Conv %0 f32[8,3,1,1]{..} strides=(1,1) pads=((0,0),(0,0)) dilations=(1,1)
        %2 = DepthToSpace %1 block=2 channel_major=true
        Push %2""")  # fmt: skip


def test_near_miss_shuffle_with_rows_and_columns_swapped():
    assert_stays("FuseResampling", """
        %x = Pull : f32[n,3,6,5]
        %c = Conv %x f32[8,3,1,1]{..} strides=(1,1) pads=((0,0),(0,0)) dilations=(1,1)
        %a = Reshape %c i64[6]{-1,2,2,2,6,5}
        %b = Transpose %a perm=(0,1,4,3,5,2)
        %y = Reshape %b i64[4]{-1,2,12,10}
        Push %y""")  # fmt: skip


def test_single_pixel_is_broadcast():
    assert_rewrites("FuseResampling", """
        %x = Pull : f32[n,3,1,1]
        %z = Pull : f32[h,w]
        %s = ShapeOf %z
        %y = Resize %x %s axes=(2,3) mode="linear" coordinates="half_pixel"
        Push %y""", """
        %0 = Pull : f32[n,3,1,1]
        %1 = Pull : f32[h,w]
        %2 = ShapeOf %1
        %3 = Gather %2 i64[2]{0,1} axis=0
        %4 = Concat i64[2]{1,1} %3 axis=0
        %5 = Broadcast %0 %4
        Push %5""")  # fmt: skip


def test_near_miss_single_row_is_interpolated():
    assert_stays("FuseResampling", """
        %x = Pull : f32[n,3,1,2]
        %z = Pull : f32[h,w]
        %s = ShapeOf %z
        %y = Resize %x %s axes=(2,3) mode="linear" coordinates="half_pixel"
        Push %y""")  # fmt: skip
