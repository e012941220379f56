"""Sharing the streams of a serial CPU kernel among torch's own threads.

They spin for a while after each operation, so any other thread would wait for a core. Numba's
pool has that fault too, and hangs forked workers.
"""

import ctypes
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import torch

WORK_A_THREAD = 1 << 18
"""The states to advance that are worth waking a thread for."""

PIECES_A_THREAD = 4
"""Threads take pieces as they come free, since streams differ in length."""

Task = ctypes.CFUNCTYPE(None, ctypes.c_void_p)

# The entry to an OpenMP parallel region. A build of torch that lacks it gets one thread.
_in_parallel = getattr(ctypes.CDLL(torch._C.__file__), "GOMP_parallel", None)


def share_streams(
    kernel: Callable[..., None], arguments: Sequence[Any], streams: int, work: int
) -> None:
    """Call `kernel(first, stop, *arguments)` for ranges that cover all streams."""
    threads = min(torch.get_num_threads(), streams, work // WORK_A_THREAD)
    if threads <= 1 or _in_parallel is None:
        kernel(0, streams, *arguments)
        return
    count = min(streams, threads * PIECES_A_THREAD)
    pieces = iter(list(pairwise(streams * piece // count for piece in range(count + 1))))
    failures = []

    def take_pieces(_: object) -> None:
        try:
            for first, stop in pieces:
                kernel(first, stop, *arguments)
        except BaseException as failure:  # None can pass through the C library.
            failures.append(failure)

    _in_parallel(Task(take_pieces), None, torch.get_num_threads(), 0)
    if failures:
        raise failures[0]
