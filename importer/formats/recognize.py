"""Names the files that are mistaken for models."""

from __future__ import annotations

import re
from pathlib import Path

from tfport.ir import InvalidModelError

_FOREIGN = {
    rb"\Z": "empty; copy or save the model again",
    rb"version https://git-lfs": "a Git LFS pointer, not the file itself; fetch that with `git lfs pull`",
    rb"(?is)\s*<(!doctype|html|\?xml)": "a web page, probably from a failed download",
    rb"(?s)....TFL3": "a TensorFlow Lite model, which is not supported; convert the model that it was made from",
    rb"\x1f\x8b\x08|(?s:.{257})ustar": "an archive; unpack it first",
}


def refuse_foreign(path: Path, data: memoryview) -> None:
    """For a file that could not be read as what it should be: raise if it is something else that we know."""
    for pattern, what in _FOREIGN.items():
        if re.match(pattern, data[:512]):
            raise InvalidModelError(f"{path} is {what}")
