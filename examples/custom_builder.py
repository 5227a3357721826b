"""Teach tfport an op that it lacks: MySoftClip(x) = limit * tanh(x / limit)."""

from pathlib import Path

import tfport
from tfport.importer import registry
from tfport.ir import fn, to_text


@registry.lowering("MySoftClip")
def soft_clip(g, node, x):
    limit = node.attr("limit")
    return limit * fn.tanh(x / limit)


if __name__ == "__main__":
    print(to_text(tfport.load(Path(__file__).with_name("soft_clip.pbtxt"))))
