"""The time and peak memory of a whole process.

Linux counts a parent's memory into its child's peak, so `measure` starts the command from a bare interpreter that runs
this file.
"""

import json
import os
import signal
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

TIMEOUT_SECONDS = 300
_MAXRSS_BYTES = 1 if sys.platform == "darwin" else 1024


class Cost(NamedTuple):
    seconds: float
    peak_mb: float
    failure: str  # the last line printed by a command that failed; "" if it succeeded


def measure(command: Sequence[str | Path], folder: Path | None = None) -> Cost:
    done = subprocess.run(
        [sys.executable, "-I", "-S", __file__, *command], cwd=folder, capture_output=True, text=True, errors="replace"
    )
    last_line = done.stderr.strip().rpartition("\n")[2].strip()
    if done.returncode:
        raise SystemExit(f"cannot run {command[0]}: {last_line}")
    seconds, peak_mb, status = json.loads(done.stdout)
    if status < 0:
        return Cost(seconds, peak_mb, f"ended by {signal.Signals(-status).name} after {seconds:.0f} s")
    return Cost(seconds, peak_mb, (last_line or f"exit status {status}") if status else "")


def _launch(command: list[str]) -> None:
    start = time.perf_counter()
    child = os.posix_spawnp(command[0], command, os.environ, file_actions=[(os.POSIX_SPAWN_DUP2, 2, 1)])
    signal.signal(signal.SIGALRM, lambda *_: os.kill(child, signal.SIGKILL))
    signal.alarm(TIMEOUT_SECONDS)
    _, status, usage = os.wait4(child, 0)
    seconds = time.perf_counter() - start
    print(json.dumps([seconds, usage.ru_maxrss * _MAXRSS_BYTES / 2**20, os.waitstatus_to_exitcode(status)]))


if __name__ == "__main__":
    _launch(sys.argv[1:])
