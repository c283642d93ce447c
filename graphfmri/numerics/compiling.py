"""Numba's compiler, for installations that may be read-only."""

from collections.abc import Callable
from typing import Any

from numba import njit


def compiled(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """Return a decorator like `njit`, which keeps the machine code on disk wherever it can.

    Numba looks for a writable folder when a function is decorated. In many containers neither the
    package nor the home folder is one, and then each process compiles for itself.
    """

    def decorate(function: Callable[..., Any]) -> Any:
        try:
            return njit(cache=True, **options)(function)
        except RuntimeError:
            return njit(**options)(function)

    return decorate
