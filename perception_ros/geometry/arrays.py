"""The array type, and how hot loops are compiled."""

from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar, cast

import numba
import numpy.typing as npt

Array: TypeAlias = npt.NDArray[Any]
Function = TypeVar("Function", bound=Callable[..., Any])

# All of fastmath except its assumption that nothing is NaN or infinite: sensors send both.
_FLOAT_RULES = {"contract", "reassoc", "arcp", "nsz", "afn"}


def compiled(function: Function) -> Function:
    return cast(Function, numba.njit(cache=True, nogil=True, fastmath=_FLOAT_RULES, error_model="numpy")(function))


def inlined(function: Function) -> Function:
    """For the small helpers of a compiled loop, where a call would cost more than the work."""
    return cast(Function, numba.njit(inline="always", fastmath=_FLOAT_RULES, error_model="numpy")(function))
