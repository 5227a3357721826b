import numpy as np
import tensorflow as tf

from support.oracle import Case, Given, f32, f64, i32, weights

raw = tf.raw_ops


def parts(results):
    """Complex results as real ones, since a model cannot return them."""
    results = tf.nest.flatten(results)
    return [tf.stack([tf.math.real(z), tf.math.imag(z)], -1) if z.dtype.is_complex else z for z in results]


def on_complex(ops, function, *shape, make=f32, **options):
    """`function` of one complex tensor."""
    return Case(
        ops,
        lambda a, b, **rest: parts(function(tf.complex(a, b), **rest)),
        **{"a": make(*shape), "b": make(*shape), "constant": [], **options},
    )


def rotation(*shape):
    return tf.constant(weights(*shape) + 1j * weights(*shape)[::-1])


def looped(z, count):
    def step(i, z, items):
        z = tf.cond(i < 2, lambda: z * 1j, lambda: z + 1)
        return i + 1, z, items.write(i, z)

    items = tf.TensorArray(tf.complex64, count, element_shape=z.shape)
    _, z, items = tf.while_loop(lambda i, *_: i < count, step, [0, z, items])
    return z, items.stack()


AXES = [0, 0, 1, -1, 0, -4, -4, 1e-30, 3e30], [0, 1, 0, 0, -2, 0.0, -0.0, 2e-30, -4e30]
FUNCTIONS = "Exp Expm1 Log Log1p Sqrt Rsqrt Reciprocal Sign Square Sin Cos Tan Sinh Cosh Tanh Sigmoid Neg".split()

CASES = [
    Case("Complex Real Imag", lambda a, b: parts(tf.complex(a, b)), a=f32("n", 1), b=f32(3)),
    Case("Complex", lambda a, b: parts(tf.complex(a, b)), id="non_finite", a=Given([np.inf, 1]), b=Given([2, np.nan])),
    on_complex("Conj Angle ComplexAbs", lambda z: [tf.math.conj(z), tf.math.angle(z), tf.abs(z)], "n", 3),
    on_complex("ComplexAbs", lambda z: [tf.abs(z), tf.exp(z) * z / (z + 3)], "z", 3, make=f64, id="c128"),
    Case(
        "ComplexAbs Angle Sqrt",
        lambda a, b: parts(
            [f(tf.complex(a, b)) for f in (tf.abs, tf.math.angle, tf.sqrt)] + [raw.Sign(x=tf.complex(a, b)[:7])]
        ),
        id="axes_and_extremes",
        a=Given(AXES[0]),
        b=Given(AXES[1]),
    ),
    on_complex(
        "ConjugateTranspose", lambda z: [raw.ConjugateTranspose(x=x, perm=[2, 0, 1]) for x in (z, tf.abs(z))], "n", 2, 3
    ),
    on_complex(" ".join(FUNCTIONS), lambda z: [getattr(raw, op)(x=z) for op in FUNCTIONS], "n", 5, id="complex"),
    on_complex(
        "Pow RealDiv Equal DivNoNan SquaredDifference",
        lambda z: [
            z ** rotation(3),
            z**2,
            (z * 0) ** 2,
            rotation(3) / z,
            z - 2j,
            tf.equal(z, z[0]),
            tf.math.divide_no_nan(z, z - z[0]),
            tf.math.squared_difference(z, rotation(3)),
        ],
        "n",
        3,
        id="complex",
    ),
    on_complex(
        "Cast",
        lambda z: [tf.cast(z, tf.complex128), tf.cast(z, tf.float32), tf.cast(tf.abs(z), tf.complex64) * 1j],
        "n",
        3,
        id="complex",
        tolerance=2e-5,
    ),
    on_complex(
        "MatMul BatchMatMulV2 Einsum",
        lambda z: [
            z[0] @ rotation(3, 2),
            tf.matmul(z, z, adjoint_b=True),
            tf.matmul(z[0], z[0], adjoint_a=True),
            raw.Einsum(inputs=[z, z], equation="bij,bkj->ik"),
            raw.Einsum(inputs=[z], equation="bij->jb"),
        ],
        "n",
        2,
        3,
        id="complex",
    ),
    on_complex(
        "Sum Mean Prod Cumsum",
        lambda z: [tf.reduce_sum(z, 0), tf.reduce_mean(z, 1), tf.reduce_prod(z, 1), tf.cumsum(z, 1)],
        "n",
        3,
        id="complex",
    ),
    on_complex(
        "PadV2 ConcatV2 Split GatherV2 SelectV2 Shape",
        lambda z: [
            tf.pad(z, [[1, 0], [0, 2]], constant_values=2j),
            tf.concat([z, tf.zeros_like(z)], 0),
            tf.split(z, 2, 1),
            tf.gather(z, [3, 0], axis=1),
            tf.where(tf.abs(z) > 1, z, 1j),
            tf.shape(z),
            tf.reshape(z, [-1])[::-1],
        ],
        "n",
        4,
        id="complex",
    ),
    on_complex(
        "UnsortedSegmentSum TensorScatterUpdate Cumprod",
        lambda z: [
            tf.math.unsorted_segment_sum(z, [1, 1, 0], 2),
            tf.tensor_scatter_nd_update(z, [[1]], z[:1]),
            tf.math.cumprod(z),
            tf.linalg.band_part(z, 0, -1),
        ],
        3,
        "n",
        id="complex",
        since=14,
    ),
    on_complex("StatelessWhile", looped, "n", 3, count=i32(low=1, high=5), id="complex", since=14),
    # Fourier transforms: one matrix, two stages (600, 1026), a large prime (521), and dynamic lengths.
    *(
        on_complex("FFT IFFT", lambda z: [tf.signal.fft(z), tf.signal.ifft(z)], *shape, id=str(shape[-1]), since=since)
        for shape, since in [
            ((1,), 13),
            (("z", 12), 13),
            (("n", 600), 13),
            ((2, 521), 17),
            (("z", "h"), 17),
            (("w",), 17),
        ]
    ),
    on_complex("FFT", tf.signal.fft, "n", 1026, make=f64, id="c128"),
    on_complex("FFT2D IFFT2D", lambda z: [tf.signal.fft2d(z), tf.signal.ifft2d(z)], "n", 4, 5),
    on_complex("FFT3D IFFT3D", lambda z: [tf.signal.fft3d(z), tf.signal.ifft3d(z)], "k", 4, 3, since=17),
    *(
        Case(
            "RFFT",
            lambda x, n=n: parts([tf.signal.rfft(x, [n]), tf.signal.rfft(x[..., :5], [n])]),
            id=str(n),
            since=since,
            x=f32(*shape),
        )
        for n, shape, since in [
            (8, ("z", 11), 13),
            (7, (7,), 13),
            (9, (2, "h"), 13),
            (1024, ("n", 700), 13),
            (521, (600,), 17),
        ]
    ),
    Case(
        "RFFT",
        lambda x, n: parts(tf.signal.rfft(x, n)),
        id="fed_length",
        since=17,
        x=f64("n", 9),
        n=Given([6], [13], np.int32),
    ),
    *(
        on_complex("IRFFT", lambda z, n=n: tf.signal.irfft(z, [n]), *shape, id=str(n), since=since)
        for n, shape, since in [
            (8, ("z", 7), 13),
            (9, (3,), 13),
            (1024, ("n", 513), 13),
            (603, (400,), 13),
            (521, (2, 200), 17),
        ]
    ),
    on_complex(
        "IRFFT", lambda z, n: tf.signal.irfft(z, n), "n", 6, id="fed_length", since=17, n=Given([6], [13], np.int32)
    ),
    Case("RFFT2D", lambda x: parts([tf.signal.rfft2d(x), tf.signal.rfft2d(x, [3, 8])]), x=f32("n", 4, 5)),
    Case("RFFT3D", lambda x: parts(tf.signal.rfft3d(x, [2, 5, 4])), x=f32("k", 4, 5)),
    on_complex("IRFFT2D", lambda z: [tf.signal.irfft2d(z), tf.signal.irfft2d(z, [3, 7])], "n", 4, 5),
    on_complex("IRFFT3D", lambda z: tf.signal.irfft3d(z, [2, 5, 4]), "k", 4, 5),
    Case(
        "RFFT",
        lambda x: tf.abs(tf.signal.stft(x, 12, 5, 16, pad_end=True)),
        id="stft",
        x=f32("n", "t"),
        sizes={"t": (40, 9)},
    ),
    Case("IRFFT", lambda x: tf.signal.inverse_stft(tf.signal.stft(x, 8, 4), 8, 4), id="inverse_stft", x=f32("n", 24)),
    Case(
        "RFFT IRFFT",
        lambda x: [
            *(tf.signal.dct(x, kind) for kind in (1, 2, 3, 4)),
            tf.signal.idct(x, norm="ortho"),
            tf.signal.mfccs_from_log_mel_spectrograms(x),
        ],
        id="dct",
        x=f32("n", 6),
    ),
    Case(
        "AudioSpectrogram",
        lambda x: [
            raw.AudioSpectrogram(input=x, window_size=10, stride=3, magnitude_squared=squared)
            for squared in (False, True)
        ],
        x=f32("t", 2),
        sizes={"t": (31, 10)},
    ),
    Case(
        "AudioSpectrogram",
        lambda x: raw.AudioSpectrogram(input=x, window_size=8, stride=11),
        id="sparse_or_short",
        x=f32("t", 1),
        sizes={"t": (45, 5)},
    ),
    Case(
        "Mfcc",
        lambda x, rate: raw.Mfcc(spectrogram=x, sample_rate=rate),
        x=f32(2, "n", 129, low=0),
        rate=Given(16000, 8000, np.int32),
    ),
    Case(
        "Mfcc",
        lambda x, rate: raw.Mfcc(
            spectrogram=x,
            sample_rate=rate,
            lower_frequency_limit=0,
            upper_frequency_limit=3000,
            filterbank_channel_count=9,
            dct_coefficient_count=9,
        ),
        id="limit_beyond_spectrum",
        x=f32(1, 2, "k", low=0),
        rate=Given(44100, 4000, np.int32),
        sizes={"k": (65, 17)},
    ),
]
