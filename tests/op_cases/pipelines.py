import tensorflow as tf

from support.oracle import Case, f32

raw = tf.raw_ops


class PipelineCase(Case):
    """`deliver()` makes the node "x", whose output is fed in TensorFlow and an input in ONNX."""

    def __init__(self, ops, deliver, *shape):
        super().__init__(ops, deliver, x=f32(*shape))

    def _trace(self):
        with tf.Graph().as_default() as graph:
            return graph, [tf.tanh(self.function()[0], "out").name]


def iterated(kind, get, **attributes):
    element = {"output_types": [tf.float32, tf.int32], "output_shapes": [[None, 3], []]}
    iterator = getattr(raw, kind)(shared_name="", container="", **element, **attributes)
    return getattr(raw, get)(iterator=iterator, name="x", **element)


def one_shot():
    return [tf.compat.v1.data.make_one_shot_iterator(tf.data.Dataset.from_tensors([1.0, 2.0])).get_next("x")]


def dequeued(kind, dequeue, shape=(3,), **count):
    queue = getattr(raw, kind)(component_types=[tf.float32], shapes=[shape])
    return getattr(raw, dequeue)(handle=queue, component_types=[tf.float32], name="x", **count)


def queues(v):
    yield PipelineCase(f"FIFOQueue{v} QueueDequeue{v}", lambda: dequeued(f"FIFOQueue{v}", f"QueueDequeue{v}"), 3)
    yield PipelineCase(
        f"PaddingFIFOQueue{v} QueueDequeueMany{v}",
        lambda: dequeued(f"PaddingFIFOQueue{v}", f"QueueDequeueMany{v}", [None], n=2),
        2,
        "k",
    )
    yield PipelineCase(
        f"RandomShuffleQueue{v} QueueDequeueUpTo{v}",
        lambda: dequeued(f"RandomShuffleQueue{v}", f"QueueDequeueUpTo{v}", n=4),
        "n",
        3,
    )


CASES = [
    PipelineCase("IteratorV2 IteratorGetNext", lambda: iterated("IteratorV2", "IteratorGetNext"), "n", 3),
    PipelineCase("Iterator IteratorGetNextSync", lambda: iterated("Iterator", "IteratorGetNextSync"), "n", 3),
    PipelineCase("OneShotIterator", one_shot, 2),
    *queues(""),
    *queues("V2"),
]  # fmt: skip
