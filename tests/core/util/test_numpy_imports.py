import subprocess
import sys

SCRIPT = """
import sys, core, numpy, scipy.special
assert not {"numpy.f2py.f2py2e", "numpy.testing._private"} & set(sys.modules)
from numpy.testing import assert_equal
assert_equal(numpy.testing.assert_equal, assert_equal)
assert numpy.f2py.get_include()
"""


def test_deferred_submodules_load_on_first_use(pytestconfig):
    subprocess.run([sys.executable, "-c", SCRIPT], cwd=pytestconfig.rootpath, check=True)
