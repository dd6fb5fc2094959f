"""The array type, and how hot loops are compiled."""

from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar, cast

import numba
import numpy.typing as npt

Array: TypeAlias = npt.NDArray[Any]
Function = TypeVar("Function", bound=Callable[..., Any])

# Sensors send NaN and infinity, so no rule may assume them away. `reassoc` would: it makes `isfinite` always true.
_FLOAT_RULES = {"contract", "arcp", "nsz", "afn"}


def compiled(function: Function) -> Function:
    return cast(Function, numba.njit(cache=True, nogil=True, fastmath=_FLOAT_RULES, error_model="numpy")(function))


def inlined(function: Function) -> Function:
    """For the small helpers of a compiled loop, where a call would cost more than the work."""
    return cast(Function, numba.njit(inline="always", fastmath=_FLOAT_RULES, error_model="numpy")(function))
