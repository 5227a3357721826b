"""The converters' command lines."""

import json
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from harness.cases import Case

TFPORT = shlex.join([sys.executable, "-m", "tfport", "convert"])
TF2ONNX = shlex.join([sys.executable, "-m", "tf2onnx.convert", "--opset", "18"])

# Neither peer converts the long chain in minutes, and tf2onnx exhausts about 20 GB of memory on the other two.
_TOO_LARGE = {
    ("OpenVINO", "chain_100k"),
    *(("tf2onnx", x) for x in ("chain_100k", "causal_masks_20", "three_gigabytes")),
}

# The C++ reader alone, with float32 weights: OpenVINO's shortest way from TensorFlow to its own format.
_OPENVINO_CONVERT = """
import sys, openvino
openvino.save_model(openvino.Core().read_model(sys.argv[1]), sys.argv[2], compress_to_fp16=False)
"""
# Imports neither package: importing OpenVINO is enough to send a report.
_OPENVINO_PROBE = """
import importlib.metadata, importlib.util, json
found = [importlib.util.find_spec(name) is not None for name in ("openvino", "openvino_telemetry")]
print(json.dumps([importlib.metadata.version("openvino") if found[0] else None, found[1]]))
"""


class OnnxConverter(NamedTuple):
    name: str
    command: list[str]

    suffix = ".onnx"

    def takes(self, case: Case) -> bool:
        return (self.name, case.name) not in _TOO_LARGE

    def command_for(self, case: Case, output: Path) -> list[str]:
        return [*self.command, *case.args, "--output", str(output)]


class OpenVino(NamedTuple):
    python: str
    version: str

    name = "OpenVINO"
    suffix = ".xml"

    def takes(self, case: Case) -> bool:
        return not case.is_keras_file and (self.name, case.name) not in _TOO_LARGE

    def command_for(self, case: Case, output: Path) -> list[str]:
        return [self.python, "-c", _OPENVINO_CONVERT, case.args[1], str(output)]


Converter = OnnxConverter | OpenVino


def onnx_converter(name: str, command: str) -> OnnxConverter:
    program, *arguments = shlex.split(command)
    return OnnxConverter(name, [_locate(program), *arguments])


def openvino(python: str | None) -> OpenVino | None:
    """The OpenVINO of that interpreter, or else of this one if it has any."""
    program = _locate(python or sys.executable)
    version, has_telemetry = json.loads(subprocess.check_output([program, "-c", _OPENVINO_PROBE]))
    if version is None and python:
        raise SystemExit(f"{python} has no OpenVINO")
    if version and has_telemetry:
        raise SystemExit(
            "OpenVINO would report every run to its makers. Remove its telemetry package first:\n"
            f"    {shlex.quote(program)} -m pip uninstall --yes openvino-telemetry"
        )
    return OpenVino(program, version) if version else None


def _locate(program: str) -> str:
    """An absolute path, since commands run in the case's folder. Links stay: they make a virtual environment."""
    path = shutil.which(program)
    if path is None:
        raise SystemExit(f"no such program: {program}")
    return os.path.abspath(path)
