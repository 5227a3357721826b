import numpy as np
import tensorflow as tf

from support.oracle import Case, Given, f32, rename, weights

raw = tf.raw_ops


def ints(first, second):
    return Given(first, second, np.int32)


FLAG = Given(True, False, np.bool_)
X = Given([1, -2, 3], [-4, 5, 6])


def both(v2_ops, v1_ops, function, **arguments):
    """The same program with TF2's control flow, and with TF1's."""
    name = function.__name__
    return [Case(v2_ops, function, id=name, **arguments), Case(v1_ops, function, id=name, tf1=True, **arguments)]


def constant_branches(p):
    return tf.cond(p, lambda: (tf.constant(1), tf.constant([1.0, 2.0])), lambda: (tf.constant(2), tf.constant([3.0])))


def captures(x, p):
    y = x * 2
    inner = tf.cond(p, lambda: tf.cond(x[1] > 0, lambda: x + y, lambda: y), lambda: x)
    return tf.cond(p, lambda: (inner, x), lambda: (tf.cond(p, lambda: y, lambda: -inner), y))


def counted(x, n):
    return tf.while_loop(lambda i, _: i < n, lambda i, y: (i + 1, y * x + 1), (0, x))


def mixed_types(x, n):
    def step(i, total, flag, small):
        return i + 1, total + tf.cast(x, tf.float64), ~flag, small + 3

    start = np.int64(0), tf.zeros([3], tf.float64), tf.constant([True, False]), tf.constant(250, tf.uint8)
    return tf.while_loop(lambda i, *_: i < tf.cast(n, tf.int64), step, start)


def growing_shape(x, n):
    invariants = tf.TensorShape([]), tf.TensorShape([None])
    y = tf.while_loop(lambda i, _: i < n, lambda i, y: (i + 1, tf.concat([y, y + 1], 0)), (0, x), invariants)[1]
    return y, tf.shape(y)


def shapes_swap(x, n):
    def step(i, a, b):
        return i + 1, b, tf.concat([a, tf.cast(tf.shape(b), tf.float32)], 0)

    invariants = tf.TensorShape([]), tf.TensorShape([None]), tf.TensorShape([None])
    return tf.while_loop(lambda i, *_: i < n, step, (0, x, x), invariants)


def nested(x, n):
    def inner(i, y):
        def step(j, y):
            return j + 1, tf.cond(j < 1, lambda: y + x, lambda: y * 0.5)

        return i + 1, tf.while_loop(lambda j, _: j < i, step, (0, y))[1]

    return tf.cond(n > 0, lambda: tf.while_loop(lambda i, _: i < n, inner, (0, x))[1], lambda: -x)


def alternating(depth):
    """Loops and branches, each inside the last."""

    def level(k, y, n):
        if k == 0:
            return y + 1
        if k % 2:
            return tf.cond(n > 0, lambda: level(k - 1, y, n), lambda: y * 2)
        return tf.while_loop(lambda i, _: i < n, lambda i, y: (i + 1, level(k - 1, y, n)), (0, y))[1]

    def deep(x, n):
        return level(depth, x, n)

    return deep


def written_under_a_condition(x):
    def step(i, kept):
        return i + 1, tf.cond(x[i] > 0, lambda: kept.write(kept.size(), x[i]), lambda: kept)

    empty = tf.TensorArray(tf.float32, 0, dynamic_size=True, element_shape=[])
    return tf.while_loop(lambda i, _: i < 3, step, (0, empty))[1].stack()


def data_dependent(x):
    return tf.while_loop(lambda y: tf.reduce_sum(y * y) < 500, lambda y: [y * 2], [x], maximum_iterations=4)


def unrolled(x):
    outputs = []
    for scale in range(3):
        x = tf.tanh(x) * float(scale + 1)
        outputs.append(x)
    return outputs


def scanned(x):
    return tf.scan(lambda state, row: tf.tanh(state @ weights(3, 3) + row), x, tf.zeros([2, 3]))


def mapped(x):
    return tf.map_fn(lambda row: (row * 2, row[0] > 0), x, fn_output_signature=(tf.float32, tf.bool))


def partly_written(x, n):
    rows = tf.TensorArray(tf.float32, 5, element_shape=[3], clear_after_read=False)
    rows = tf.while_loop(lambda i, _: i < n, lambda i, rows: (i + 1, rows.write(i, x)), (0, rows))[1]
    return rows.stack(), rows.read(4), rows.size()


def growing_array(x, n):
    rows = tf.TensorArray(tf.float32, 0, dynamic_size=True, element_shape=[3])
    return tf.while_loop(lambda i, _: i < n, lambda i, a: (i + 1, a.write(a.size(), x)), (0, rows))[1].stack()


def ragged_pieces(x, n):
    rows = tf.TensorArray(tf.float32, n + 1, infer_shape=False, element_shape=[None])
    return tf.while_loop(lambda i, _: i <= n, lambda i, a: (i + 1, a.write(i, x[:i])), (0, rows))[1].concat()


def scattered(x, order):
    return tf.TensorArray(tf.float32, 3).scatter(order, x).gather([2, 0])


def cut(x):
    pieces = tf.TensorArray(tf.float32, 2, infer_shape=False).split(x, [1, 2])
    return pieces.read(0), pieces.read(1)


def closed(x):
    array = tf.TensorArray(tf.float32, 1).write(0, x)
    with tf.control_dependencies([array.read(0) * 0]), tf.control_dependencies([array.close()]):
        return tf.identity(x)


def stack_of(x):
    items = raw.EmptyTensorList(element_shape=-1, max_num_elements=-1, element_dtype=x.dtype)
    for item in (x, x + 1, x + 2):
        items = raw.TensorListPushBack(input_handle=items, tensor=item)
    items, last = raw.TensorListPopBack(input_handle=items, element_shape=-1, element_dtype=x.dtype)
    items = raw.TensorListResize(input_handle=items, size=3)
    return last, raw.TensorListStack(input_handle=items, element_shape=-1, element_dtype=x.dtype)


def scatter_and_concat(x, order):
    first = raw.TensorListScatter(tensor=x, indices=order, element_shape=[2])
    second = raw.TensorListScatterV2(tensor=x, indices=order, element_shape=[2], num_elements=5)
    return (
        raw.TensorListConcat(input_handle=first, element_dtype=x.dtype, element_shape=[2]).tensor,
        raw.TensorListStack(input_handle=second, element_shape=[2], element_dtype=x.dtype),
    )


def by_hand(x, p):
    """Switch and Merge without cond(), twice in a row on one predicate."""
    for _ in range(2):
        low, high = raw.Switch(data=x, pred=p)
        x = raw.Merge(inputs=[low - 1, high * 3]).output
    return x


def noisy(x):
    with tf.control_dependencies([tf.print("", end="")]):
        return tf.identity(x)


def five_ways(wrap):
    return lambda x, i: tf.switch_case(i, [lambda k=k: wrap(x * float(k)) for k in range(5)])


TRIPS = ints(0, 4)
FRAME = "Enter Exit LoopCond NextIteration Merge Switch"
CASES = [
    *both("StatelessIf", "Switch Merge", constant_branches, p=FLAG, constant=["p"]),
    *both("StatelessIf", "Switch Merge", captures, x=X, p=FLAG),
    *both("StatelessWhile", FRAME, counted, x=f32("n"), n=TRIPS),
    *both("StatelessWhile", FRAME, mixed_types, x=X, n=ints(3, 0)),
    *both("StatelessWhile", FRAME, growing_shape, x=X, n=ints(3, 0)),
    *both("StatelessWhile", FRAME, shapes_swap, x=f32("n"), n=ints(5, 1)),
    *both("StatelessIf", FRAME, nested, x=X, n=ints(4, 0)),
    *both("StatelessIf", FRAME, alternating(7), x=X, n=ints(2, 0)),
    *both("TensorListSetItem", "TensorArrayWriteV3", written_under_a_condition, x=X),
    *both("StatelessWhile", FRAME, data_dependent, x=X),
    *both("TensorListFromTensor TensorListGetItem TensorListReserve TensorListSetItem TensorListStack",
          "TensorArrayV3 TensorArrayScatterV3 TensorArrayReadV3 TensorArrayWriteV3 TensorArrayGatherV3",
          scanned, x=f32("t", 2, 3)),
    *both("TensorListStack", "TensorArrayV3", mapped, x=f32("z", 3)),
    *both("TensorListStack", "TensorArrayV3", partly_written, x=X, n=ints(2, 0)),
    *both("TensorListLength", "TensorArraySizeV3", growing_array, x=X, n=TRIPS),
    *both("TensorListConcatV2", "TensorArrayConcatV3", ragged_pieces, x=X, n=ints(3, 0)),
    *both("TensorListScatterIntoExistingList TensorListGather", "TensorArrayScatterV3", scattered, x=f32(3, "n"),
          order=ints([2, 0, 1], [0, 1, 2])),
    *both("TensorListSplit", "TensorArraySplitV3", cut, x=X),
    Case("TensorArrayCloseV3", closed, x=X, tf1=True),
    Case("EmptyTensorList TensorListPushBack TensorListPopBack TensorListResize", stack_of, x=f32("n")),
    Case("TensorListScatter TensorListScatterV2 TensorListConcat", scatter_and_concat, x=f32(3, 2),
         order=ints([2, 0, 1], [0, 1, 2])),
    Case("Switch Merge", by_hand, id="by_hand", x=X, p=FLAG),
    Case("RefSwitch", by_hand, edit=rename("Switch", "RefSwitch"), x=X, p=FLAG),
    Case("RefMerge", by_hand, edit=rename("Merge", "RefMerge"), x=X, p=FLAG),
    Case("Switch", lambda x: raw.Switch(data=x, pred=True).output_true, id="constant_without_merge", x=X),
    Case("Tanh", unrolled, id="unrolled", x=f32("n")),
    Case("If", lambda x, p: tf.cond(p, lambda: noisy(x), lambda: -x), x=X, p=FLAG),
    Case("While", lambda x, n: tf.while_loop(lambda i, _: i < n, lambda i, y: (i + 1, noisy(y) + x), (0, x)),
         x=X, n=TRIPS),
    Case("StatelessCase", five_ways(tf.identity), x=X, i=ints(1, 3)),
    Case("Case", five_ways(noisy), id="out_of_range", x=X, i=ints(-1, 7)),
]  # fmt: skip
