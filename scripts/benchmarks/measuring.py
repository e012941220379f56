"""Timing work side by side."""

import time
from collections.abc import Callable
from typing import NamedTuple


class Row(NamedTuple):
    """Seconds for the same work, by torchspot and by a peer or a limit."""

    work: str
    seconds: float
    peer: str = ""
    peer_seconds: float | None = None
    peak_mb: float | None = None


def best_time(work: Callable[[], object], repeats: int = 5) -> float:
    """Return the shortest of some runs, which other processes disturbed least."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)
