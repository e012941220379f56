"""Sharing work among the processes that `torchrun` starts. One process needs none of this."""

import atexit
import os
from collections.abc import Callable, Sequence
from datetime import timedelta
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

PATIENCE = timedelta(days=30)
"""Shares can be very unequal, and `torchrun` itself ends the others when a process dies."""


def rank() -> int:
    """Return this process's number. Rank 0 writes the results."""
    return int(os.environ.get("RANK", 0)) if world_size() > 1 else 0


def world_size() -> int:
    """Return how many processes share the work."""
    return int(os.environ.get("WORLD_SIZE", 1)) if "MASTER_ADDR" in os.environ else 1


def spread(work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """Let the processes take the items in turn, and give each process all results in order.

    Work should return its errors, since one that is raised ends all processes.

    >>> spread(abs, [-1, 2])
    [1, 2]
    """
    world = world_size()
    if world > 1:
        _join()  # A process that cannot reach the others should fail before its work.
    own = [work(item) for item in items[rank() :: world]]
    shares: list[Any] = [own] * world
    if world > 1:
        from torch import distributed

        distributed.all_gather_object(shares, own)
    return [shares[number % world][number // world] for number in range(len(items))]


def _join() -> None:
    from torch import distributed

    if not distributed.is_initialized():
        # Only small tables travel, so gloo serves GPUs too.
        distributed.init_process_group("gloo", timeout=PATIENCE)
        atexit.register(distributed.destroy_process_group)
