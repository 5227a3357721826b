"""The command line."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Sequence

import tfport
from tfport import ir


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="tfport")
    parser.add_argument("command", choices=["convert", "dump"])
    parser.add_argument("model", nargs="?")
    for flag in ("--graphdef", "--saved-model", "--checkpoint", "--keras"):
        parser.add_argument(flag, dest="path")
    for flag in ("--inputs", "--outputs", "--signature_def", "--rename-inputs", "--rename-outputs"):
        parser.add_argument(flag)
    parser.add_argument("--ignore_default", default=())
    parser.add_argument("-o", "--output")
    parser.add_argument("--opset", type=int)
    parser.add_argument("--stage", default="optimized")
    parser.add_argument("--knob", action="append", default=[])
    args = vars(parser.parse_args(argv))
    command, output, opset, stage = (args.pop(name) for name in ("command", "output", "opset", "stage"))
    source = next(filter(None, [args.pop("model"), args.pop("path")]))
    args["knobs"] = dict(setting.split("=") for setting in args.pop("knob"))
    try:
        if command == "convert":
            tfport.convert(source, output, opset=opset, **args)
        else:
            print(ir.to_text(tfport.load(source, stage=stage, **args), weights=False))
    except tfport.TfportError as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    return 0
