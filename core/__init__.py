"""Plumbline's statistics. This package does not depend on Qt."""

from core.util.errors import InputError
from core.util.numpy_imports import defer_unused_numpy_imports
from core.util.polars_runtime import select_polars_runtime

defer_unused_numpy_imports()
select_polars_runtime()

from core.estimators.fit.ols import ols  # noqa: E402
from core.estimators.fit.result import Fit  # noqa: E402

__all__ = ["Fit", "InputError", "ols"]
