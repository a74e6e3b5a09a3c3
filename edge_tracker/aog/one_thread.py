"""Keeps numpy's matrix products on the caller's thread."""

from contextlib import AbstractContextManager
from typing import Any

import numpy  # noqa: F401  # its BLAS must be loaded before it can be found
from threadpoolctl import ThreadpoolController

_POOLS = ThreadpoolController().select(user_api="blas")


def one_thread() -> AbstractContextManager[Any]:
    """The products are small: a pool would gain nothing, and would spin on every other core."""
    limited: AbstractContextManager[Any] = _POOLS.limit(limits=1)
    return limited
