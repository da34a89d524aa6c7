"""Compiling the learners' inner loops."""

from collections.abc import Callable
from typing import Any

from numba import njit


def kernel(**options: bool | str) -> Callable[[Callable[..., Any]], Any]:
    """Numba's `njit`, cached on disk wherever there is a folder to write to."""

    def compiled(function: Callable[..., Any]) -> Any:
        try:
            return njit(cache=True, **options)(function)
        except RuntimeError:  # A read-only install and home.
            return njit(**options)(function)

    return compiled
