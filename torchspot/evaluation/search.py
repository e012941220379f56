"""Grids of settings, laid out as a batch axis and cut to fit a device."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch

from torchspot.errors import InputError

MOST_SETTINGS = 2_000_000

CPU_BATCH = 1 << 22
"""About how many numbers one stage holds for a batch of settings. More would leave the cache."""

BYTES_A_VALUE = 256
"""On a GPU, room for each such number's copies in all stages, in double precision."""


class Batch(NamedTuple):
    """Distinct values `(batch, columns)`, the rows that have them, and each row's place."""

    values: np.ndarray
    rows: np.ndarray
    places: np.ndarray


def grid(**axes: Sequence[Any] | np.ndarray) -> dict[str, np.ndarray]:
    """Return every combination of the values, as one column for each setting.

    >>> {name: values.tolist() for name, values in grid(a=[1, 2], b=[5, 6]).items()}
    {'a': [1, 1, 2, 2], 'b': [5, 6, 5, 6]}
    """
    check_count(math.prod(map(len, axes.values())))
    columns = np.meshgrid(*axes.values(), indexing="ij")
    return {name: column.ravel() for name, column in zip(axes, columns, strict=True)}


def check_count(count: int, most: int = MOST_SETTINGS, what: str = "settings") -> None:
    """Refuse a grid that would not finish."""
    if count > most:
        raise InputError(
            f"The grid makes {count:,} {what}. Keep to {most:,}: take larger steps, then refine."
        )


def batch_size(values_each: int, device: torch.device) -> int:
    """Return how many settings fit a device at once, if each holds this many numbers."""
    room = CPU_BATCH
    if device.type == "cuda":
        cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        room = (torch.cuda.mem_get_info(device)[0] + cached) // BYTES_A_VALUE
    return max(1, room // max(1, values_each))


def distinct(rows: np.ndarray, columns: Sequence[np.ndarray], size: int) -> Iterator[Batch]:
    """Yield each distinct combination in `columns` once, in batches of at most `size`.

    A stage depends on its own settings and on its place in the batch of the stage before.

    >>> [b.rows.tolist() for b in distinct(np.arange(4), [np.array([7, 5, 7, 9])], 2)]
    [[1, 0, 2], [3]]
    """
    order = np.lexsort(columns[::-1])
    values = np.stack(columns, 1)[order]
    is_new = np.append(True, (values[1:] != values[:-1]).any(1))[: len(rows)]
    places, edges = is_new.cumsum() - 1, [*np.flatnonzero(is_new)[::size], len(rows)]
    for number in range(len(edges) - 1):
        own = slice(edges[number], edges[number + 1])
        yield Batch(values[own][is_new[own]], rows[order[own]], places[own] % size)
