import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from support.oracle import Given, assert_matches_tf

LINES = st.lists(st.text("ab, \té", max_size=8), max_size=4)


@given(first=LINES, second=LINES, separator=st.sampled_from(["", ",", "ab", "aa", "é"]), limit=st.integers(-1, 2))
def test_split(first, second, separator, limit):
    def split(x):
        return tf.raw_ops.StringSplitV2(input=x, sep=separator, maxsplit=limit)

    assert_matches_tf(split, x=Given(first, second, object), since=20)


@given(
    lines=LINES,
    pattern=st.sampled_from(["[,a]", "[a-b]+", r"a|\t", "([[:punct:]])", "ab", "é", r"\,"]),
    rewrite=st.sampled_from(["", "-", "é,"]),
)
def test_simple_replacements(lines, pattern, rewrite):
    assert_matches_tf(lambda x: tf.strings.regex_replace(x, pattern, rewrite), x=Given(lines, dtype=object), since=20)
