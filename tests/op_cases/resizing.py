import tensorflow as tf

from support.oracle import Case, f32

IMAGES = f32("n", "h", "w", 2)
CONVENTIONS = [{}, {"align_corners": True}, {"half_pixel_centers": True}]


def each_convention(op, x, size):
    return [getattr(tf.raw_ops, op)(images=x, size=size, **flags) for flags in CONVENTIONS]


CASES = [
    *(
        Case(op, lambda x, op=op, size=size: each_convention(op, x, size(x)), id=name, x=IMAGES)
        for op in ("ResizeBilinear", "ResizeNearestNeighbor")
        for name, size in {"fixed": lambda x: [4, 13], "factor": lambda x: tf.shape(x)[1:3] * [2, 3]}.items()
    ),
]
