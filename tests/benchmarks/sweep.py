"""Table sizes, random data, measurement and formatting shared by the size sweeps. Linux only."""

import argparse
import ctypes
import json
import os
import re
import signal
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from processes import run_python

# A job that takes longer is interrupted, and its time is reported as a lower bound.
TIMEOUT_SECONDS = 8
MAX_WORKBOOK_CELLS = 200_000


class BenchmarkTimeout(BaseException):
    """Raised on timeout. It is not an Exception, which scikit-learn would catch as a failed fold."""


@dataclass(frozen=True)
class TableSize:
    row_count: int
    term_count: int

    @classmethod
    def from_text(cls, text):
        return cls(*map(int, text.split("x")))

    def __str__(self):
        return f"{self.row_count}x{self.term_count}"

    @property
    def title(self):
        return f"{self.row_count:,} × {self.term_count}"

    @property
    def is_wide(self):
        return self.term_count >= self.row_count

    def get_data_file(self, suffix=".csv"):
        """Return the path of the data file, which is generated randomly once per benchmark run."""
        path = get_work_directory() / f"{self}{suffix}"
        if not path.exists():
            run_python(Path(__file__).with_name("generate_data.py"), self, path)
        return path


SIZES = [
    TableSize(row_count, term_count) for row_count in (100, 10_000, 1_000_000) for term_count in (1, 13, 400)
][:-1]


def get_work_directory():
    return Path(os.environ.get("BENCHMARK_DIRECTORY") or sys.exit("Run this through scripts/benchmark."))


def build_parser(description):
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--sizes", nargs="+", type=TableSize.from_text, default=SIZES)
    return parser


def print_omitted_sizes(sizes):
    if sizes == SIZES:
        print("1,000,000 × 400 runs only when named: its numbers are 3.2 GB, and each peer copies them.")


def get_skip_reason(job, size):
    """Return why both sides skip `job` at `size`, or "" if they run it."""
    if job == "import workbook" and size.row_count * size.term_count > MAX_WORKBOOK_CELLS:
        return f"a workbook of over {MAX_WORKBOOK_CELLS:,} cells takes too long to make"
    needs_residuals = (
        "HC3",
        "Newey–West",
        "Laplace",
        "Student",
        "diagnostics",
        "predict",
        "validate",
        "boot",
    )
    if size.is_wide and job.startswith(needs_residuals):
        return "with more terms than rows there are no residuals"
    return ""


def read_memory_megabytes(field="VmHWM"):
    """Return the peak memory since `reset_peak_memory`, or the current memory if `field` is VmRSS."""
    return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024 / 1e6


def reset_peak_memory():
    Path("/proc/self/clear_refs").write_text("5")


def measure_task(task):
    """Run `task`, and return its seconds, its increase in peak memory in MB, and whether it timed out."""

    def raise_timeout(*_):
        raise BenchmarkTimeout

    # Otherwise memory freed by the previous job would hide this one's allocations.
    ctypes.CDLL(None).malloc_trim(0)
    reset_peak_memory()
    baseline_megabytes, started, is_timed_out = read_memory_megabytes("VmRSS"), time.perf_counter(), False
    signal.signal(signal.SIGALRM, raise_timeout)
    signal.alarm(TIMEOUT_SECONDS)
    try:
        task()
    except BenchmarkTimeout:
        is_timed_out = True
    finally:
        signal.alarm(0)
    return time.perf_counter() - started, read_memory_megabytes() - baseline_megabytes, is_timed_out


def measure_peers(size, jobs):
    """Return the peer's library and `measure_task` result for each of `jobs`.

    They are measured in another process, and cached for the benchmark run.
    """
    path = get_work_directory() / f"{size}-peers.json"
    cached = json.loads(path.read_text()) if path.exists() else {}
    if missing := [
        job for job in dict.fromkeys(jobs) if job not in cached and not get_skip_reason(job, size)
    ]:
        cached |= json.loads(run_python(Path(__file__).with_name("peers.py"), size, *missing).output)
        path.write_text(json.dumps(cached))
    return cached


PEER_HEADER = f"{'peer ms':>11}{'MB':>7}{'sooner':>10}  peer"


def format_measurement(seconds, megabytes, is_timed_out=False):
    milliseconds = ">" * is_timed_out + format(1e3 * seconds, ",.1f" if seconds < 0.1 else ",.0f")
    return f"{milliseconds:>11}{megabytes:>7,.0f}"


def format_peer_comparison(seconds, peer, is_timed_out=False):
    if not peer:
        return ""
    library, peer_seconds, peer_megabytes, is_peer_timed_out = peer
    bound = ">" * is_peer_timed_out + "<" * is_timed_out
    ratio = "" if len(bound) == 2 else f"{bound}{peer_seconds / seconds:,.1f}×"
    return f"{format_measurement(peer_seconds, peer_megabytes, is_peer_timed_out)}{ratio:>10}  {library}"
