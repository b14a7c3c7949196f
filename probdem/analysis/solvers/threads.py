"""Threading policy: single-threaded BLAS, with blocks of draws or rows processed concurrently.

A fit consists of many small matrix products. numpy and scipy each have a BLAS thread pool, whose
wake-up and spin-wait overhead is several times the cost of such a product.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import scipy.linalg  # noqa: F401  (the controller only finds BLAS libraries that are loaded)
from threadpoolctl import ThreadpoolController


@cache
def _get_controller() -> ThreadpoolController:
    return ThreadpoolController()


@contextmanager
def limit_blas_threads() -> Iterator[None]:
    """Limit BLAS to one thread, then restore the previous limit. Usable as a decorator."""
    with _get_controller().limit(limits=1, user_api="blas"):
        yield
