"""Numba's compiler, for installations that may be read-only.

The first run waits for it, so compiled code keeps to loops over numbers. Assigning an array to a
slice takes 2 s to compile, for the sake of its error message. An array expression, and each kind of
call to NumPy, takes a few tenths.
"""

from collections.abc import Callable
from typing import Any, TypeVar

from numba import njit
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """Return a decorator like `njit`, which keeps the machine code on disk wherever it can.

    Numba looks for a writable folder when a function is decorated. In many containers neither the
    package nor the home folder is one, and then each process compiles for itself.
    """
    options["no_cfunc_wrapper"] = True  # only a function that is passed as an argument needs one

    def decorate(function: Callable[..., Any]) -> Any:
        try:
            return njit(cache=True, **options)(function)
        except RuntimeError:
            return njit(**options)(function)

    return decorate


def compiled_into_callers(function: Function) -> Function:
    """Let compiled code call a `function` that makes no array, as part of its own machine code.

    That spares compiling what converts Python's arguments and counts references, which is often
    the larger part. Called from Python, it stays plain Python.
    """
    register_jitable(no_cfunc_wrapper=True, _nrt=False, error_model="numpy")(function)
    return function
