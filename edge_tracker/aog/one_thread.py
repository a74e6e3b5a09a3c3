"""Keeps numpy's matrix products on the caller's thread."""

from contextlib import AbstractContextManager
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController


@cache
def _pools() -> Any:
    return ThreadpoolController().select(user_api="blas")


def one_thread() -> AbstractContextManager[Any]:
    """The products are small: a pool would gain nothing, and would spin on every other core."""
    limited: AbstractContextManager[Any] = _pools().limit(limits=1)
    return limited
