"""The process-wide limit on BLAS threads.

On small or narrow matrices the threads mostly synchronise, and then busy-wait on cores that other work
needs. Only the thread that set the limit can restore it, so it has one owner at a time, and a block that
overlaps the owner's has no effect.
"""

import contextlib
import threading
from collections.abc import Iterator
from functools import cache

import scipy.linalg  # noqa: F401  Its BLAS is not numpy's, and only one that is loaded can be found.
from threadpoolctl import OpenBLASController, ThreadpoolController, register


class _WindowsOpenBLASController(OpenBLASController):  # type: ignore[misc]
    """numpy's Windows wheel has scipy_openblas_64-HASH.dll, and threadpoolctl 3.8 expects a "lib" prefix."""

    filename_prefixes = ("scipy_openblas",)


# Last in threadpoolctl's search order, so it applies only to a library that no built-in controller matches.
register(_WindowsOpenBLASController)

_lock = threading.Lock()
_owner: object = None


@contextlib.contextmanager
def limit_blas_threads() -> Iterator[None]:
    """Limit BLAS to one thread within the block. Blocks may nest, and may overlap across threads."""
    global _owner
    limit = contextlib.ExitStack()
    with _lock:
        if _owner is None:
            limit.enter_context(_get_blas_controller().limit(limits=1))
            _owner = limit
    try:
        yield
    finally:
        with _lock:
            if _owner is limit:
                _owner = None
                limit.close()


def limit_blas_threads_permanently() -> None:
    """Limit BLAS to one thread for the rest of the process, even inside `limit_blas_threads`."""
    global _owner
    with _lock:
        _owner = _get_blas_controller().limit(limits=1)


@cache
def _get_blas_controller() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")
