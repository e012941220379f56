"""Grey frames of 16 bits, such as depth in millimetres, as 8 bits that keep their detail."""

from collections.abc import Callable
from functools import cache

import numpy as np

CURVE = {0: 0, 250: 4, 500: 20, 4000: 216, 16_000: 248, 65_535: 255}
"""Millimetres and their grey levels, joined on a log scale. Most go to where people stand."""

FAR, FAR_SHARE = 1 << 14, 0.05
"""No depth camera sees this many millimetres far in this share of its pixels."""


def narrowing(first: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """Return the mapping to uint8 for a recording that begins with this uint16 frame.

    Depth takes one fixed curve, so that a distance is the same grey in every frame and file.
    A photograph, which fills the 16 bits or was widened from 8, only loses its low byte.

    >>> depth = np.array([0, 700, 1200, 1500], np.uint16)
    >>> narrowing(depth)(depth).tolist()
    [0, 52, 102, 124]
    """
    lit = first[(first > 0) & (first < 65_535)]  # Both ends stand for no reading.
    photograph = lit.size > 0 and ((lit >= FAR).mean() > FAR_SHARE or not (lit % 257).any())
    return _levels(bool(photograph)).take


@cache
def _levels(photograph: bool) -> np.ndarray:
    values = np.arange(1 << 16)
    curved = np.interp(np.log1p(values), np.log1p([*CURVE]), [*CURVE.values()]).round()
    return (values >> 8 if photograph else curved).astype(np.uint8)
