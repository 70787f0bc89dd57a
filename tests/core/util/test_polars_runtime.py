"""polars loads its default runtime on a CPU with AVX2, and its compatibility runtime on one without."""

import json
import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from core.util.polars_runtime import select_polars_runtime

PROJECT_DIRECTORY = Path(__file__).parents[3]


def run_python(*arguments, emulator=()):
    environment = {name: value for name, value in os.environ.items() if not name.startswith("POLARS_")}
    command = [*emulator, sys.executable, *arguments]
    return subprocess.check_output(command, cwd=PROJECT_DIRECTORY, env=environment, text=True, timeout=600)


@pytest.mark.parametrize(
    ("machine", "extensions", "expected"),
    [
        ("x86_64", {"baseline": ["X86_V2"], "found": ["X86_V3"]}, "32"),
        ("x86_64", {"baseline": ["X86_V2", "X86_V3"]}, "32"),
        ("AMD64", {"baseline": ["X86_V2"], "not found": ["X86_V3"]}, "compat"),
        ("arm64", {"baseline": ["NEON"]}, "32"),
    ],
)
def test_runtime_follows_the_cpu_features(monkeypatch, machine, extensions, expected):
    monkeypatch.setattr(os, "environ", {})
    monkeypatch.setattr(platform, "machine", lambda: machine)
    monkeypatch.setattr("numpy.show_config", lambda mode: {"SIMD Extensions": extensions})
    select_polars_runtime()
    assert os.environ["POLARS_PREFER_PKG"] == expected


def test_cpu_with_avx2_loads_the_default_runtime():
    cpu_info = Path("/proc/cpuinfo")
    if not cpu_info.exists() or "avx2" not in cpu_info.read_text().split():
        pytest.skip("/proc/cpuinfo does not list avx2.")
    assert "_polars_runtime_32" in run_python("-c", "import main, polars._plr; print(polars._plr.__file__)")


@pytest.mark.skipif(
    platform.machine() != "x86_64" or not shutil.which("qemu-x86_64"), reason="Needs qemu-user on x86-64."
)
def test_fit_reads_a_file_on_a_cpu_without_avx2(tmp_path):
    path = tmp_path / "table.csv"
    path.write_text("x,y\n0,1\n1,2\n3,8\n4,9\n")
    output = run_python("main.py", "fit", path, "--json", emulator=("qemu-x86_64", "-cpu", "Denverton"))
    assert json.loads(output)["rss"] == pytest.approx(1.6)  # Syy − Sxy²/Sxx = 50 − 22²/10.
