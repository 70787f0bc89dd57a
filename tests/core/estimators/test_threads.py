"""The BLAS thread count is restored, however fits overlap."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

# Runs in a subprocess, because a window limits BLAS to one thread permanently.
SETUP_SCRIPT = """
from concurrent.futures import ThreadPoolExecutor
import numpy as np
from threadpoolctl import threadpool_info
import core
from core.estimators.fit.threads import limit_blas_threads_permanently, limit_blas_threads

def threads():
    return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}

X = np.random.default_rng(0).normal(size=(2_000, 5))
y = 1 + X @ np.arange(5.0) + np.sin(np.arange(2_000))
if threads() != {2}:
    raise SystemExit(77)
"""
CONCURRENT_FITS = """
expected = np.linalg.lstsq(np.column_stack([np.ones(2_000), X]), y)[0]
with ThreadPoolExecutor(4) as pool:
    for _ in range(10):
        for fit in list(pool.map(lambda _: core.ols(X, y), range(8))):
            np.testing.assert_allclose(fit.coefficients, expected, atol=1e-12)
        assert threads() == {2}
"""
OVERLAPPING_BLOCKS = """
first, second = limit_blas_threads(), limit_blas_threads()
first.__enter__()
with ThreadPoolExecutor(1) as pool:
    pool.submit(second.__enter__).result()
    assert threads() == {1}
    first.__exit__(None, None, None)
    pool.submit(second.__exit__, None, None, None).result()
assert threads() == {2}
"""
EXCEPTION_IN_BLOCK = """
try:
    with limit_blas_threads():
        raise KeyError
except KeyError:
    pass
assert threads() == {2}
"""
PERMANENT_LIMIT_IN_BLOCK = """
with limit_blas_threads():
    limit_blas_threads_permanently()
core.ols(X, y)
assert threads() == {1}
"""


@pytest.mark.parametrize(
    "case",
    [CONCURRENT_FITS, OVERLAPPING_BLOCKS, EXCEPTION_IN_BLOCK, PERMANENT_LIMIT_IN_BLOCK],
    ids=["fits at once", "first in is first out", "a failure", "held during a fit"],
)
def test_the_limit_is_removed_unless_it_is_permanent(case):
    command = [sys.executable, "-c", SETUP_SCRIPT + case]
    root, environment = Path(__file__).parents[3], os.environ | {"OPENBLAS_NUM_THREADS": "2"}
    process = subprocess.run(command, cwd=root, env=environment, capture_output=True, text=True, timeout=120)
    if process.returncode == 77:
        pytest.skip("This BLAS cannot be given two threads.")
    assert process.returncode == 0, process.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="Copies the shared library of numpy's Linux wheel.")
def test_limit_applies_to_the_library_name_in_numpys_windows_wheel(tmp_path):
    libraries = list((Path(np.__file__).parents[1] / "numpy.libs").glob("libscipy_openblas64_*"))
    if not libraries:
        pytest.skip("This numpy does not bundle OpenBLAS.")
    windows_path = shutil.copy(libraries[0], tmp_path / "scipy_openblas_64-741ecb88fe06ba79.so")
    script = f"""
import ctypes
from core.estimators.fit.threads import limit_blas_threads
library = ctypes.CDLL({str(windows_path)!r})
library.scipy_openblas_set_num_threads64_(2)
with limit_blas_threads():
    print(library.scipy_openblas_get_num_threads64_())
print(library.scipy_openblas_get_num_threads64_())
"""
    output = subprocess.check_output([sys.executable, "-c", script], cwd=Path(__file__).parents[3], text=True)
    assert output.split() == ["1", "2"]
