import numpy as np
import tensorflow as tf
from tensorflow import raw_ops as raw

from support.oracle import Case, Given, f32, f64, u8

IMAGES, COLORS = f32("n", "h", "w", 2), f32("n", "h", 4, 3, low=0, high=1)
ODD_COLORS = Given([[[0, 0, 0], [1, 1, 1], [1, 1, 0], [0, 1, 1], [1, 0, 1], [-1, -2, -3], [255, 3, 90], [2, -1, 0]]])
BOXES = [[0, 0, 1, 1], [0.1, 0.2, 0.8, 0.7], [0.9, 1, 0.2, 0], [-0.3, 0.5, 0.6, 1.4], [0.5, 0.5, 0.5, 0.5]]
TRANSFORMS = Given([[0.9, -0.4, 1.3, 0.3, 1.1, -2.2, 0.01, 0.02], [3, 0, -17.5, 0, 4, -20.5, 0, 0]],
                   [[1, 0, 0.5, 0, 1, 0, -0.25, 0]])  # fmt: skip


def crops(x, boxes, sources, size):
    return [tf.image.crop_and_resize(x, boxes, sources, size, method, -7) for method in ("bilinear", "nearest")]


def transformed(fill_mode):
    return lambda x, t: [
        raw.ImageProjectiveTransformV3(
            images=x, transforms=t, output_shape=[9, 12], fill_value=3, interpolation=kind, fill_mode=fill_mode
        )
        for kind in ("NEAREST", "BILINEAR")
    ]


def glimpses(op):
    return lambda x, offsets: [
        op(input=x, size=[3, 6], offsets=offsets * (1 if normalized else 5), centered=centered, normalized=normalized,
           uniform_noise=False, noise="zero")
        for centered in (False, True) for normalized in (False, True)
    ]  # fmt: skip


def adjustments(x):
    return [tf.image.adjust_hue(x, 0.3), tf.image.adjust_saturation(x, 1.5), tf.image.adjust_contrast(x, 0.4)]


def only_crop(op, **options):
    """With these ranges the constraints leave one choice, or none."""
    return lambda size, boxes: op(image_size=size, bounding_boxes=boxes, use_image_if_no_bounding_boxes=True, **options)


CASES = [
    Case("RGBToHSV", tf.image.rgb_to_hsv, images=COLORS),
    Case("RGBToHSV", tf.image.rgb_to_hsv, id="odd", images=ODD_COLORS),
    Case("HSVToRGB", tf.image.hsv_to_rgb, images=f64("n", 20, 3, low=-0.2, high=1.2)),
    Case("AdjustHue", lambda x, d: [raw.AdjustHue(images=x, delta=y) for y in (d, -d)], x=COLORS, d=Given(0.2, 0.9)),
    Case("AdjustSaturation", lambda x, s: raw.AdjustSaturation(images=x, scale=s), x=COLORS, s=Given(0.2, 3)),
    Case("AdjustContrastv2", lambda x, f: raw.AdjustContrastv2(images=x, contrast_factor=f), x=IMAGES, f=f32()),
    Case("AdjustHue AdjustSaturation AdjustContrastv2", adjustments, id="odd", x=ODD_COLORS),
    Case("CropAndResize", crops, x=IMAGES, boxes=Given(BOXES), sources=Given([0, 1, 1, 0, 1], dtype=np.int32),
         size=Given([4, 7], [1, 3], np.int32)),
    Case("CropAndResize", lambda x, boxes: crops(x, boxes, tf.zeros(tf.shape(boxes)[:1], tf.int32), [14, 8]),
         id="no_boxes", x=u8(1, 30, 62, 2), boxes=Given(np.zeros((0, 4)), BOXES)),
    Case("CropAndResizeGradImage",
         lambda x, boxes: [tf.gradients(y, x, tf.sin(y)) for y in crops(x, boxes, [0, 1, 1, 0, 1], [4, 7])],
         x=IMAGES, boxes=Given(BOXES)),
    *(
        Case("ImageProjectiveTransformV3", transformed(mode), id=mode, x=IMAGES, t=TRANSFORMS)
        for mode in ("CONSTANT", "REFLECT", "WRAP", "NEAREST")
    ),
    Case("ImageProjectiveTransformV2",
         lambda x, t: raw.ImageProjectiveTransformV2(images=x, transforms=t, output_shape=tf.shape(x)[1:3],
                                                     interpolation="BILINEAR"),
         x=u8("n", "h", "w", 3, high=256), t=TRANSFORMS),
    Case("ExtractGlimpse", glimpses(raw.ExtractGlimpse), x=IMAGES, offsets=f32("n", 2, low=-1, high=1)),
    Case("ExtractGlimpseV2", glimpses(raw.ExtractGlimpseV2), x=IMAGES, offsets=f32("n", 2, low=-1, high=1)),
    Case("SampleDistortedBoundingBox",
         only_crop(raw.SampleDistortedBoundingBox, min_object_covered=1.0, area_range=[0.1, 0.5]),
         size=Given([20, 30, 3], [9, 9, 1], np.int32), boxes=Given(np.zeros((1, 0, 4)), [[[0, 0, 1, 1]]])),
    Case("SampleDistortedBoundingBoxV2",
         only_crop(raw.SampleDistortedBoundingBoxV2, min_object_covered=1.0, area_range=[0.25, 0.25],
                   aspect_ratio_range=[1, 1], max_attempts=2000),
         size=Given([8, 8, 3], dtype=np.int64), boxes=Given([[[0.125, 0.25, 0.625, 0.75]]])),
]  # fmt: skip
