"""Exponentials and the logarithm of their sum, in plain arithmetic that Numba can vectorise.

A call to the C library's exp or log would keep a loop scalar, and ten times slower.
"""

import math
from typing import Any

import numba

LEAST = -40.0
"""A term this far below the largest is lost in a double's rounding."""

EXP_SERIES = tuple(1 / math.factorial(power) for power in range(7, -1, -1))
ATANH_SERIES = tuple(2 / power for power in range(23, 0, -2))
MIDDLE = math.sqrt(3)

fused = numba.njit(forceinline=True, fastmath={"contract"}, error_model="numpy")


@fused
def log_sum(first: Any, second: Any, third: Any) -> Any:
    """Return `log(exp(first) + exp(second) + exp(third))`, to about 1e-14. NaN passes through."""
    high, low, other = _ranked(first, second, third)
    total = high + _log(1 + _exp(low - high) + _exp(other - high))
    return low + other if high == -math.inf else total


@fused
def softmax(first: Any, second: Any, third: Any) -> tuple[Any, Any, Any]:
    """Return each term's share of that sum."""
    high, low, other = _ranked(first, second, third)
    low, other = _exp(low - high), _exp(other - high)
    whole = 1 / (1 + low + other)
    leader, last = (other if third == high else 1), (1 if third == high else other)
    first, second = (leader if first > second else low), (low if first > second else leader)
    return first * whole, second * whole, last * whole


@fused
def _ranked(first: Any, second: Any, third: Any) -> tuple[Any, Any, Any]:
    """Return the highest term, the lower of the first two, and the one that is left."""
    high, low = (first if first > second else second), (second if first > second else first)
    return (third if third > high else high), low, (high if third > high else third)


@fused
def _exp(value: Any) -> Any:
    """For values up to zero: a series for the 128th root, squared seven times."""
    root = _polynomial(value / 128, EXP_SERIES)
    for _ in range(7):
        root *= root
    return 0.0 if value < LEAST else root


@fused
def _log(value: Any) -> Any:
    """For values from one to three: a series around their geometric mean."""
    ratio = (value - MIDDLE) / (value + MIDDLE)
    return math.log(MIDDLE) + ratio * _polynomial(ratio * ratio, ATANH_SERIES)


@fused
def _polynomial(value: Any, coefficients: tuple[float, ...]) -> Any:
    """Even and odd powers are summed apart, so that neither waits for the other."""
    odd, even, square = coefficients[0], coefficients[1], value * value
    for place in range(2, len(coefficients), 2):
        odd, even = odd * square + coefficients[place], even * square + coefficients[place + 1]
    return odd * value + even
