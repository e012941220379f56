"""Timing work side by side."""

import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

import torch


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
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return min(times)


@contextmanager
def threads(count: int) -> Iterator[None]:
    """Limit torch and every native library."""
    from threadpoolctl import threadpool_limits  # It comes with the peers.

    before = torch.get_num_threads()
    with threadpool_limits(count):
        torch.set_num_threads(count)
        yield
    torch.set_num_threads(before)


def python(*arguments: object) -> float:
    """Run a new interpreter, and return its seconds."""
    # A child starts from its parent's peak of memory, so a small process stands between them.
    launcher = (
        "import subprocess, sys, time; start = time.perf_counter(); "
        "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL); "
        "print(time.perf_counter() - start)"
    )
    command = [sys.executable, "-c", launcher, sys.executable, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr)
    return float(done.stdout)
