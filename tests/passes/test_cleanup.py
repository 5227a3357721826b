"""Neutral operations, casts, reshapes, slices and broadcasts."""

import pytest

from support.runtime import assert_graph, mnemonics, optimized
from tfport import ir, passes


def graph_text(body):
    """Lines are separated by semicolons; `%y` is the output."""
    return "\n".join([*map(str.strip, body.split(";")), "Push %y"])


X = "%x = Pull : f32[n,4,6]"
AB = "%a = Pull : f32[n,2]; %b = Pull : f32[n,3]; %c = Concat %a %b axis=1"


def const(name, value):
    return f"%{name} = ConstGen value={value}"


def bounds(suffix, start, stop):
    return f"{const('s' + suffix, f'i64[1]{{{start}}}')}; {const('e' + suffix, f'i64[1]{{{stop}}}')}"


def casts(source, middle, last):
    return f"%x = Pull : {source}[n]; %m = Cast %x to={middle}; %y = Cast %m to={last}"


REWRITTEN = {
    "not all": ('%x = Pull : bool[n]; %m = Not %x; %a = Reduce %m kind="min" axes=(0); %y = Not %a', "Reduce"),
    "element of a cast stack": (
        "%a = Pull : f32[1]; %b = Pull : f32[1]; %c = Concat %a %b axis=0; %w = Cast %c to=f64; "
        "%i = ConstGen value=i64[]{1}; %y = Gather %w %i axis=0",
        "Squeeze Cast",
    ),
    "times one": (f"{X}; {const('c', 'f32[6]{all 1}')}; %y = Mul %c %x", ""),
    "minus zero": (f"{X}; {const('c', 'f32[]{0}')}; %y = Sub %x %c", ""),
    "plus zeros_like": (f"{X}; {const('c', 'f32[]{0}')}; %s = ShapeOf %x; %z = Broadcast %c %s; %y = Add %x %z", ""),
    "and true": (f"%x = Pull : bool[n]; {const('c', 'bool[]{true}')}; %y = And %c %x", ""),
    "double negation": (f"{X}; %m = Neg %x; %y = Neg %m", ""),
    "double abs": (f"{X}; %m = Abs %x; %y = Abs %m", "Abs"),
    "square": (f"{X}; {const('c', 'f32[]{2}')}; %y = Pow %x %c", "Mul"),
    "constant choice": (f"{X}; {const('c', 'bool[]{false}')}; %m = Exp %x; %y = Select %c %m %x", ""),
    "negated choice": (f"{X}; %c = Pull : bool[6]; %d = Not %c; %m = Exp %x; %y = Select %d %m %x", "Exp Select"),
    "cast there and back": (casts("i32", "i64", "i32"), ""),
    "cast through a wider float": (casts("u8", "f32", "f64"), "Cast"),
    "reduction of one": ('%x = Pull : f32[n,1]; %y = Reduce %x kind="max" axes=(1)', "Squeeze"),
    "squeeze of unsqueeze": (f"{X}; %m = Unsqueeze %x axes=(1,2); %y = Squeeze %m axes=(1,2)", ""),
    "reshape that adds ones": (f"{X}; {const('c', 'i64[4]{-1,4,1,6}')}; %y = Reshape %x %c", "Unsqueeze"),
    "squeeze of reshape": (
        f"{X}; {const('c', 'i64[3]{-1,1,8}')}; %m = Reshape %x %c; %y = Squeeze %m axes=(1)",
        "Reshape",
    ),
    "whole slice": (f"{X}; {bounds('', 0, 9)}; %y = Slice %x %s %e axes=(1) steps=(1)", ""),
    "slice of slice": (
        f"{X}; {bounds('', -2, -99)}; {bounds('2', 1, 9)}; %m = Slice %x %s %e axes=(2) steps=(-1);"
        "%y = Slice %m %s2 %e2 axes=(2) steps=(3)",
        "Slice",
    ),
    "slice of concat": (f"{AB}; {bounds('', 2, 5)}; %y = Slice %c %s %e axes=(1) steps=(1)", ""),
    "gather of concat": (f"{AB}; {const('i', 'i64[]{-2}')}; %y = Gather %c %i axis=1", "Gather"),
    "split of concat": (f"{AB}; {const('s', 'i64[2]{2,3}')}; %z, %y = Split %c %s axis=1; Push %z", ""),
    "one part of a split": (f"{X}; {const('s', 'i64[3]{1,2,3}')}; %p, %y, %q = Split %x %s axis=2", "Slice"),
    "concat of split": (f"{X}; {const('s', 'i64[2]{1,3}')}; %p, %q = Split %x %s axis=1; %y = Concat %p %q axis=1", ""),
    "nested concat": (f"{AB}; %e = Pull : f32[n,0]; %y = Concat %c %e %a axis=1", "Concat"),
    "no padding": (f'{X}; {const("c", "i64[1]{0}")}; %y = Pad %x %c %c axes=(1) mode="edge"', ""),
    "one tile": (f"{X}; {const('c', 'i64[1]{1}')}; %y = Tile %x %c axes=(0)", ""),
    "broadcast operand": (f"{X}; %v = Pull : f32[6]; %s = ShapeOf %x; %b = Broadcast %v %s; %y = Div %x %b", "Div"),
    "tiled operand": (
        f"{X}; %v = Pull : f32[1,6]; {const('c', 'i64[1]{4}')}; %b = Tile %v %c axes=(0); %y = Sub %b %x",
        "Sub",
    ),
    "function of a broadcast": (
        f"%v = Pull : f32[n,1]; {const('s', 'i64[2]{1,5}')}; %b = Broadcast %v %s; %y = Exp %b",
        "Exp Broadcast",
    ),
    "unsqueezed broadcast": (
        f"%v = Pull : f32[6]; %w = Pull : f32[3,4,6]; {const('t', 'i64[2]{3,6}')};"
        "%b = Broadcast %v %t; %u = Unsqueeze %b axes=(1); %y = Add %w %u",
        "Unsqueeze Add",
    ),
    "wrapped indices": (
        f"{X}; %j = Pull : i32[n]; %i = Neg %j; {const('z', 'i32[]{0}')}; {const('c', 'i32[]{4}')}; %l = Less %i %z;"
        "%p = Add %i %c; %w = Select %l %p %i; %y = Gather %x %w axis=1",
        "Neg Gather",
    ),
}

UNCHANGED = {
    "not any": '%x = Pull : bool[n]; %a = Reduce %x kind="max" axes=(0); %y = Not %a',
    "ones that broadcast": f"%x = Pull : f32[n,1]; {const('c', 'f32[6]{all 1}')}; %y = Mul %x %c",
    "ones that may broadcast": f"%x = Pull : f32[n]; {const('c', 'f32[6]{all 1}')}; %y = Mul %x %c",
    "zero minus": f"{X}; {const('c', 'f32[]{0}')}; %y = Sub %c %x",
    "times zero, which keeps NaN": f"{X}; {const('c', 'f32[]{0}')}; %y = Mul %x %c",
    "bitwise and with one": f"%x = Pull : i32[n]; {const('c', 'i32[]{1}')}; %y = And %x %c",
    "cube": f"{X}; {const('c', 'f32[]{3}')}; %y = Pow %x %c",
    "choice that broadcasts": f"{X}; %v = Pull : f32[6]; {const('c', 'bool[]{true}')}; %y = Select %c %v %x",
    "cast that rounds": casts("f32", "f16", "f32"),
    "cast that truncates": casts("f32", "i64", "f32"),
    "cast beyond the mantissa": casts("i32", "f32", "i32"),
    "cast that drops the sign": casts("i8", "u16", "i32"),
    "cast between the half types": casts("f16", "bf16", "f32"),
    "reduction of maybe one": '%x = Pull : f32[n]; %y = Reduce %x kind="sum" axes=(0)',
    "unsqueeze elsewhere": "%x = Pull : f32[n,1,4]; %m = Squeeze %x axes=(1); %y = Unsqueeze %m axes=(2)",
    "reversal": f"{X}; {bounds('', -1, -9)}; %y = Slice %x %s %e axes=(1) steps=(-1)",
    "slice that may cut": f"{X}; {bounds('', 0, 9)}; %y = Slice %x %s %e axes=(0) steps=(1)",
    "slice across parts": f"{AB}; {bounds('', 1, 3)}; %y = Slice %c %s %e axes=(1) steps=(1)",
    "split elsewhere": f"{AB}; {const('s', 'i64[2]{3,2}')}; %z, %y = Split %c %s axis=1; Push %z",
    "parts swapped": f"{X}; {const('s', 'i64[2]{1,3}')}; %p, %q = Split %x %s axis=1; %y = Concat %q %p axis=1",
    "tile that repeats": f"{X}; %v = Pull : f32[2,6]; {const('c', 'i64[1]{2}')}; "
    "%b = Tile %v %c axes=(0); %y = Sub %b %x",
}


@pytest.mark.parametrize(("body", "left"), REWRITTEN.values(), ids=REWRITTEN)
def test_rewritten(body, left):
    assert mnemonics(optimized(graph_text(body), "Simplify")) == left.split()


@pytest.mark.parametrize("body", UNCHANGED.values(), ids=UNCHANGED)
def test_near_miss(body):
    assert_graph(passes.simplify(ir.parse(graph_text(body))), graph_text(body))


def test_a_chain_of_reshapes_is_one():
    graph = optimized("""
        %x = Pull : f32[n,m,6]
        %a = ConstGen value=i64[4]{0,0,2,3}
        %r = Reshape %x %a zero_copies=true
        %u = Unsqueeze %r axes=(3)
        %b = ConstGen value=i64[4]{0,0,3,2}
        %y = Reshape %u %b zero_copies=true
        Push %y""")
    assert_graph(graph, """
        %x = Pull : f32[n,m,6]
        %b = ConstGen value=i64[4]{0,0,3,2}
        %y = Reshape %x %b zero_copies=true
        Push %y""")  # fmt: skip
