"""How kernels are compiled."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, cast

import numba


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile on first use, without the GIL, and keep the machine code where that is possible."""
    # Reordered and fused sums let loops use vector instructions; infinities keep their meaning.
    rules = {"reassoc", "nsz", "contract"}
    compiled = numba.njit(nogil=True, error_model="numpy", fastmath=rules)(function)
    with suppress(RuntimeError):  # Neither the installation nor the home folder is writable.
        compiled.enable_caching()
    return cast(Function, compiled)
