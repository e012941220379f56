"""Compilation of host loops."""

from collections.abc import Callable
from contextlib import suppress
from typing import ParamSpec, TypeVar

import numba

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def jit(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Compile with Numba. Kernels are serial, since its thread pool hangs forked workers."""
    kernel = numba.njit(nogil=True, error_model="numpy")(function)
    with suppress(RuntimeError):  # With no writable folder, every process compiles anew.
        kernel.enable_caching()
    return kernel
