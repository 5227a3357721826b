import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from support.oracle import assert_matches_tf, f32

LENGTHS = st.integers(2, 40) | st.integers(500, 1100)


@given(width=st.integers(1, 700), forward=LENGTHS, back=LENGTHS)
def test_real_transforms_of_any_length(width, forward, back):
    def there_and_back(x):
        spectrum = tf.signal.rfft(x, [forward])
        return tf.math.real(spectrum), tf.math.imag(spectrum), tf.signal.irfft(spectrum, [back])

    # Where the signal comes back as its padding, rounding errors are compared with zeros.
    assert_matches_tf(lambda x: [y + 1 for y in there_and_back(x)], x=f32("n", width), since=17)
