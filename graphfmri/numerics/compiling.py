"""Numba's compiler, for installations that may be read-only.

The first run waits for it, so compiled code is best kept to loops over numbers, in arrays that
Python made. Assigning an array to a slice takes 2 s to compile, for the sake of its error message.
An array expression, and each kind of call to NumPy, takes a few tenths.
"""

import inspect
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from numba import njit
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

# Code that makes no array need not count references to any. Dividing by 0 gives ∞, with no test.
_OF_LOOPS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_compiled_into_callers: list[Callable[..., Any]] = []


def compiled(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """Return a decorator like `njit`, which keeps the machine code on disk wherever it can.

    Numba looks for a writable folder when a function is decorated. In many containers neither the
    package nor the home folder is one, and then each process compiles for itself.
    """

    def decorate(function: Callable[..., Any]) -> Any:
        # Numba notices changes only to the function's own file, and names its code after this.
        function.__qualname__ += _checksum_of_imported_code(function)
        try:
            return njit(cache=True, **options)(function)
        except RuntimeError:
            return njit(**options)(function)

    return decorate


def compiled_loops(function: Callable[..., Any]) -> Any:
    """Return a `function` that makes no array as `compiled` does, but quicker to compile."""
    return compiled(nogil=True, **_OF_LOOPS)(function)


def compiled_into_callers(function: Function) -> Function:
    """Let compiled code call a `function` that makes no array, as part of its own machine code.

    That spares compiling what converts Python's arguments. Called from Python, it stays Python.
    """
    register_jitable(**_OF_LOOPS)(function)
    _compiled_into_callers.append(function)
    return function


def _checksum_of_imported_code(function: Callable[..., Any]) -> str:
    """Return a checksum of the other files from which a function's module has code to compile."""
    files = {
        inspect.getfile(value)
        for value in function.__globals__.values()
        if inspect.isfunction(value) and value in _compiled_into_callers
    }
    others = sorted(files - {inspect.getfile(function)})
    return "".join(f"_{zlib.crc32(Path(file).read_bytes()):08x}" for file in others)
