"""Selects between polars' two native runtimes."""

import os
import platform

import numpy as np


def select_polars_runtime() -> None:
    """Prefer the default runtime unless the CPU is x86 without AVX2. Call before importing polars.

    If the slower compatibility runtime is installed, polars loads it on every CPU.
    """
    extensions = np.show_config(mode="dicts").get("SIMD Extensions", {})
    has_avx2 = "X86_V3" in (*extensions.get("baseline", ()), *extensions.get("found", ()))
    is_x86 = platform.machine().lower() in ("x86_64", "amd64")
    os.environ.setdefault("POLARS_PREFER_PKG", "compat" if is_x86 and not has_avx2 else "32")
