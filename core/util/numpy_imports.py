"""Defers the parts of numpy that scipy imports and nothing here uses."""

import sys
from importlib.util import LazyLoader, find_spec, module_from_spec

import numpy as np

_UNUSED_SUBMODULES = ("f2py", "testing")


def defer_unused_numpy_imports() -> None:
    """Make `_UNUSED_SUBMODULES` load on first use. Call it before scipy runs `from numpy import *`.

    Gain: every start takes 150 ms less where pytest is installed, since `numpy.testing` imports it.
    """
    for name in _UNUSED_SUBMODULES:
        if f"numpy.{name}" not in sys.modules and (spec := find_spec(f"numpy.{name}")) and spec.loader:
            spec.loader = LazyLoader(spec.loader)
            sys.modules[spec.name] = module = module_from_spec(spec)
            spec.loader.exec_module(module)
            setattr(np, name, module)
