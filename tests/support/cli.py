"""The command line, in this process."""

import contextlib
import io
from typing import NamedTuple

from tfport.cli import main


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


def tfport_cli(*arguments):
    out, err = io.TextIOWrapper(io.BytesIO(), "utf-8"), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        status = main([str(argument) for argument in arguments])
    out.seek(0)
    return Outcome(status, out.read(), err.getvalue())
