import numpy as np
import tensorflow as tf

from support.oracle import Case, Given, bools

raw = tf.raw_ops
EXTENSIONS = {"extra_opsets": {"ai.onnx.contrib": 1}}
LINES = ["The cat, the HAT!", "", "  café\tΣ😀 x\n", ",a,,b,", " ", "aaa"]


def strings(first, second=None):
    return Given(first, second, object)


def text_case(ops, function, *, since=20, x=None, **options):
    """On lines of all kinds, and then on no lines at all."""
    return Case(ops, function, since=since, x=x or strings(LINES, []), **options)


def ngrams(tokens, splits, widths, pad_width=0, short=False):
    return raw.StringNGrams(
        data=tokens,
        data_splits=splits,
        separator="|",
        ngram_widths=widths,
        left_pad="<",
        right_pad=">",
        pad_width=pad_width,
        preserve_short_sequences=short,
    )


def replaced(x, *pairs):
    return [tf.strings.regex_replace(x, pattern, rewrite) for pattern, rewrite in pairs]


GRID = strings([["aB", "É"], ["", "c d"], ["ß", "Z"]], np.empty((0, 2), object))
FLOATS = [0, -0.0, 1.5, 2.5, -0.125, 0.9999999, 1e-7, 123456.789, 2.0**63, -3.4e38, np.inf, -np.inf, np.nan]
INTEGERS = [0, 7, -42, 123456, 2**63 - 1, -(2**63)]
EVERY_LENGTH = strings([("é0123456789abcdef" * 12)[:n] for n in (*range(70), 127, 128, 129, 200)], [])

CASES = [
    text_case("StringLower StringUpper", lambda x: [tf.strings.lower(x), tf.strings.upper(x)], x=GRID, since=13),
    text_case("StringLower", lambda x: tf.strings.lower(x), id="scalar", x=strings("ÀB", "cD"), since=13),
    text_case(
        "StringToNumber",
        lambda x: [tf.strings.to_number(x, t) for t in ("float32", "float64")],
        since=13,
        x=strings([" 1.5 ", "-1e3", "+3", ".5", "inf", "nan", "0x10"], []),
    ),
    text_case(
        "StringToNumber",
        lambda x: [tf.strings.to_number(x, t) for t in ("int32", "int64")],
        id="integers",
        since=13,
        x=strings([[" 12", "-2147483648", "010"]], [["7"]]),
    ),
    Case(
        "AsString",
        lambda x, b: [tf.as_string(v) for v in (x, tf.cast(x, tf.int8), tf.cast(x, tf.uint64), b)],
        x=Given(INTEGERS, [], np.int64),
        b=bools("n", 2),
    ),
    text_case(
        "AsString",
        lambda x: [tf.as_string(x, width=5, fill=fill) for fill in ("", " ", "0")],
        id="width",
        x=Given(INTEGERS, [3], np.int64),
    ),
    text_case(
        "AsString",
        lambda x: [
            tf.as_string(x),
            tf.as_string(x, 0),
            tf.as_string(x, 2, width=7, fill="0"),
            tf.as_string(x, 12, fill=" "),
        ],
        id="floats",
        x=Given(FLOATS, []),
    ),
    text_case("StringJoin", lambda x, y: [tf.strings.join([x, y, "!"], "é"), tf.strings.join([x])], y=strings("a", "")),
    text_case(
        "ReduceJoin",
        lambda x: [
            tf.strings.reduce_join(x, axis, keep, separator)
            for axis, keep, separator in [(0, False, "-"), (-1, True, ""), ([0, 1], False, ","), (None, True, ",")]
        ],
        x=GRID,
    ),
    text_case(
        "UnsortedSegmentJoin",
        lambda x, ids: [tf.strings.unsorted_segment_join(v, ids, 3, "+") for v in (x, x[:, 0])],
        x=strings([["a", "b"], ["", "c"], ["d", "e"]], [["f", "g"]]),
        ids=Given([2, 0, 2], [1], np.int32),
    ),
    text_case("StringSplitV2", lambda x: [raw.StringSplitV2(input=x, sep=sep) for sep in ("", ",", "aa", "é")]),
    text_case(
        "StringSplitV2",
        lambda x: [raw.StringSplitV2(input=x, sep=sep, maxsplit=limit) for sep, limit in [("", 0), ("", 1), (",", 2)]],
        id="maxsplit",
    ),
    text_case(
        "StringSplit", lambda x: [raw.StringSplit(input=x, delimiter=", ", skip_empty=skip) for skip in (True, False)]
    ),
    text_case(
        "StringSplit",
        lambda x: raw.StringSplit(input=x, delimiter=""),
        id="bytes",
        options=EXTENSIONS,
        x=strings(["ab", "", "c d"], ["", ""]),
    ),
    text_case(
        "StringToHashBucketStrong",
        lambda x: tf.strings.to_hash_bucket_strong(x, 2**40, [-7, 2**50]),
        since=18,
        options=EXTENSIONS,
        x=EVERY_LENGTH,
    ),
    text_case(
        "StringLower StringUpper",
        lambda x: [tf.strings.lower(x, "utf-8"), tf.strings.upper(x, "utf-8")],
        id="unicode",
        options=EXTENSIONS,
        x=strings([*LINES, "ÉİßﬁǅΣ", "Σ", "ΔΩΣ. ΩΣ'Ω", "Λ.Σ", "𐐀"], []),
    ),
    text_case("StringStrip", lambda x: tf.strings.strip(x)),
    text_case("StringLength", lambda x: [tf.strings.length(x), tf.strings.length(x, "UTF8_CHAR")], options=EXTENSIONS),
    text_case(
        "Substr",
        lambda x, start, length: tf.strings.substr(x, start, length),
        options=EXTENSIONS,
        x=strings(["hello", "ab cd"], ["world"]),
        start=Given([[0], [-2], [1], [5]], dtype=np.int32),
        length=Given([[2], [9], [-1], [1]], dtype=np.int32),
    ),
    text_case(
        "Substr",
        lambda x: [tf.strings.substr(x, *span, unit="UTF8_CHAR") for span in [(1, 2), (-2, 1), (0, -1), (1, 0)]],
        id="characters",
        options=EXTENSIONS,
        x=strings(["é😀Σx", "ab"], []),
    ),
    text_case(
        "UnicodeDecode UnicodeDecodeWithOffsets",
        lambda x: [
            raw.UnicodeDecode(input=x, input_encoding="utf-8", replace_control_characters=True, Tsplits=tf.int32),
            raw.UnicodeDecodeWithOffsets(input=x, input_encoding="UTF-8"),
        ],
        options=EXTENSIONS,
        x=strings([*LINES, "€\x7f\x85"], []),
    ),
    text_case(
        "UnicodeEncode",
        lambda x, splits: [
            raw.UnicodeEncode(input_values=x, input_splits=splits, output_encoding="UTF-8", errors=errors)
            for errors in ("replace", "ignore")
        ],
        x=Given([65, 0x7F, 0x80, 0x7FF, 0x800, 0xFFFF, 0xFDD0, 0x1F600, 0xD800, 0x110000, -1], [], np.int32),
        splits=Given([0, 3, 3, 11], [0, 0], np.int64),
    ),
    text_case(
        "StringNGrams",
        lambda x, splits: [
            ngrams(x, splits, *options)
            for options in [([2],), ([1, 3], -1), ([3, 5], 1), ([3], 0, True), ([6], 1, True)]
        ],
        x=strings(["a", "b", "", "d", "e", "f", "g"], []),
        splits=Given([0, 4, 4, 5, 7], [0, 0], np.int32),
    ),
    text_case(
        "StaticRegexFullMatch RegexFullMatch",
        lambda x: [
            tf.strings.regex_full_match(x, r".*[[:punct:]]$"),
            tf.strings.regex_full_match(x, r"\s*\S+\s..[^a]\w\s"),
            raw.RegexFullMatch(input=x, pattern="(a|b)*"),
        ],
    ),
    text_case(
        "StaticRegexReplace", lambda x: replaced(x, ("[,!]", ""), (r"\s+", "_"), ("([,a])", r" \1 "), ("aa", "é"))
    ),
    text_case(
        "StaticRegexReplace",
        lambda x: [
            *replaced(x, (r"(\w)(\w+)", r"\2\1"), ("a*", "-"), (r"^\s+|\s+$", "")),
            tf.strings.regex_replace(x, "a", "", replace_global=False),
        ],
        id="extensions",
        since=13,
        options=EXTENSIONS,
    ),
    text_case(
        "RegexReplace",
        lambda x, pattern, rewrite: tf.strings.regex_replace(x, pattern, rewrite),
        since=13,
        options=EXTENSIONS,
        x=GRID,
        pattern=strings("[a-z]", "b"),
        rewrite=strings(r"<\0>", ""),
    ),
    text_case(
        "StringToHashBucketFast",
        lambda x: tf.strings.to_hash_bucket_fast(x, 2**62 + 1),
        since=18,
        options=EXTENSIONS,
        x=EVERY_LENGTH,
    ),
    text_case(
        "StringToHashBucket",
        lambda x: tf.strings.to_hash_bucket(x, 1000003),
        since=18,
        options=EXTENSIONS,
        x=EVERY_LENGTH,
    ),
]
