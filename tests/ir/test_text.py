import re

import numpy as np
import pytest

from support.graphs import ROOT
from tfport import ir
from tfport.ir import DType, Graph, InvalidModelError, Tensor, fn

AWKWARD_NAME = 'a "b"\\n\n\x1b[31m<b>&amp; é # @'


def read_back(tensor):
    g = Graph()
    g.push(g.const(tensor))
    (value,) = ir.parse(ir.to_text(g)).body.results
    assert value.dtype is tensor.dtype and value.const.shape == tensor.array.shape
    return value.const


@pytest.mark.parametrize("count", [0, 5, 200])
@pytest.mark.parametrize("dtype", [d for d in DType if d.numpy.kind != "O"])
def test_constants_come_back_bit_for_bit(dtype, count):
    array = (np.random.default_rng(0).random(count) * 100).astype(dtype.numpy)
    assert read_back(Tensor(array, dtype)).tobytes() == array.tobytes()


@pytest.mark.parametrize(
    "array",
    [
        np.float32([np.inf, -np.inf, np.nan, -0.0, 3.4028235e38, 1e-45]),
        np.int64([-(2**63), 2**63 - 1]),
        np.uint64([2**64 - 1]),
        np.broadcast_to(np.float32(0.1), (300, 400)),
    ],
)
def test_extreme_constants(array):
    assert read_back(Tensor(array)).tobytes() == array.tobytes()


def test_strings_need_not_be_utf8():
    strings = [b"\xff\x00", AWKWARD_NAME.encode(), b""]
    assert read_back(Tensor(np.array(strings, object))).tolist() == strings


def branching_graph():
    g = Graph()
    x = g.pull(AWKWARD_NAME, DType.F32, ["n", None])
    with g.named(AWKWARD_NAME):
        (y,) = fn.cond(fn.reduce("sum", x) > 0, lambda: [fn.slice_axis(x, 0, 1, step=2)], lambda: [x])
    g.push(fn.repeat(g, 3, lambda _, y: [y * 2], [y])[0], "y")
    return g


def test_regions_symbols_and_names_come_back():
    text = ir.to_text(branching_graph())
    assert "\x1b" not in text
    assert ir.to_text(ir.parse(text)) == text
    assert list(ir.parse(text).inputs) == [AWKWARD_NAME]
    assert ir.to_text(ir.parse("\ufeff# saved on Windows\r\n" + text.replace("\n", "\r\n"))) == text


@pytest.mark.parametrize("path", sorted((ROOT / "testdata" / "ir_text").glob("*.ir")), ids=lambda path: path.name)
def test_stored_text_still_opens(path):
    """These files are never regenerated: they stand for what users have stored."""
    graph = ir.parse(path.read_text(encoding="utf-8"))
    ir.verify(graph)
    nodes = re.findall(r"^ *(?:%.* = \w|Push)", path.read_text(encoding="utf-8"), re.MULTILINE)
    assert len(list(graph.walk())) == len(nodes)


def test_dot_keeps_names_as_text():
    dot = ir.to_dot(branching_graph())
    labels = re.findall(r'label=("(?:[^"\\]|\\.)*")[,\];]', dot)
    assert len(labels) == dot.count("label=")
    assert "\x1b" not in dot and "&amp;amp;" in dot and dot.count("subgraph") == 3


@pytest.mark.parametrize(
    "text, message",
    [
        ("version 2", "line 1: the format's version is 2"),
        ("%x = Pull : f32[2]\n%y = Reluu %x", "line 2: there is no op 'Reluu'; did you mean 'Relu'"),
        ("%y = Relu %x", "%x is not defined"),
        ("%x = Pull : f32[2]\n%x = Relu %x", "defined twice"),
        ("%x = Pull : f32[2]\n%y = Relu %x : f32[3]", "do not match"),
        ("%x = Pull : f32[2]\n%y = Concat %x", "needs the attribute axis"),
        ("%x = ConstGen value=f32[99]{elided}", "the weights were left out"),
        ("%x = Pull : f32[2", "line 1"),
    ],
)
def test_errors_name_the_line_and_the_cause(text, message):
    with pytest.raises(InvalidModelError, match=re.escape(message)):
        ir.parse(text)
