"""The time and peak memory of a whole process, on Linux or macOS."""

import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

PROJECT_DIRECTORY = Path(__file__).resolve().parents[2]
# key_latency.py and matplotlib_peer.py are kept outside the project, with the reference sets.
TOOLS_DIRECTORY = PROJECT_DIRECTORY.parent / "shared" / "tools"


@dataclass(frozen=True)
class ProcessResult:
    seconds: float
    megabytes: float
    output: str


def run_python(*arguments, quiet=False):
    """Run Python with `arguments`, and return its time, peak memory and output.

    On Linux a child inherits its parent's peak memory, so call this from a small process.
    """
    started = time.perf_counter()
    command = [sys.executable, *map(str, arguments)]
    stderr = subprocess.DEVNULL if quiet else None
    with subprocess.Popen(
        command, cwd=PROJECT_DIRECTORY, stdout=subprocess.PIPE, stderr=stderr, text=True
    ) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"This failed: {' '.join(command)}")
    return ProcessResult(time.perf_counter() - started, get_peak_megabytes(usage), output)


def get_peak_megabytes(usage):
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
