"""The logarithm of a sum of exponentials, in plain arithmetic that Numba can vectorise.

A call to the C library's exp or log would keep a loop scalar, and ten times slower.
"""

import math
from typing import Any

import numba

LEAST = -40.0
"""A term this far below the largest is lost in a double's rounding."""

EXP_SERIES = tuple(1 / math.factorial(power) for power in range(12, -1, -1))
ATANH_SERIES = tuple(1 / power for power in range(17, 0, -2))


@numba.njit(inline="always")
def log_sum(first: Any, second: Any, third: Any) -> Any:
    """Return `log(exp(first) + exp(second) + exp(third))`, to about 1e-14. NaN passes through."""
    high, low = (first if first > second else second), (second if first > second else first)
    high, other = (third if third > high else high), (high if third > high else third)
    total = high + _log(1 + _exp(low - high) + _exp(other - high))
    return low + other if high == -math.inf else total


@numba.njit(inline="always")
def _exp(value: Any) -> Any:
    """For values up to zero: a series for the 64th root, squared six times."""
    root = _polynomial((LEAST if value < LEAST else value) / 64, EXP_SERIES)
    for _ in range(6):
        root *= root
    return root


@numba.njit(inline="always")
def _log(value: Any) -> Any:
    """For values from one to three: a series for the fourth root, times four."""
    root = math.sqrt(math.sqrt(value))
    ratio = (root - 1) / (root + 1)
    return 8 * ratio * _polynomial(ratio * ratio, ATANH_SERIES)


@numba.njit(inline="always")
def _polynomial(value: Any, coefficients: tuple[float, ...]) -> Any:
    total = 0.0
    for power in range(len(coefficients)):
        total = total * value + coefficients[power]
    return total
