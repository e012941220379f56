"""Single frames, as sources produce them, and their way into chunks."""

from collections.abc import Generator, Iterable
from typing import NamedTuple

import numpy as np

from torchspot.errors import InputError
from torchspot.lazy import torch
from torchspot.recording import CHUNK_VALUES, Chunk

FEW_FRAMES, STRETCH = 48, 4
"""Each chunk has a fixed cost, so one of fewer frames may hold this many times the usual values."""


class Frame(NamedTuple):
    """A frame's number in its source, its time in seconds, and its values."""

    number: int
    time: float | None
    values: np.ndarray


def gather(
    frames: Iterable[Frame], most: int = 1 << 16, first: int | None = None
) -> Generator[Chunk, None, None]:
    """Stack frames into chunks of bounded size. A gap in their numbers starts a new chunk.

    Sizes double from `first` up to `most`, so that a glance at a recording is cheap.
    """
    run: list[Frame] = []
    size = min(first or most, most)
    try:
        for frame in frames:
            room = CHUNK_VALUES * (STRETCH if len(run) < FEW_FRAMES else 1)
            full = len(run) == size or (len(run) + 1) * frame.values.size > room
            if run and (full or frame.number != run[-1].number + 1):
                yield _stacked(run)
                run, size = [], min(2 * size, most)
            run.append(frame)
    except InputError:
        if run:
            yield _stacked(run)
        raise
    if run:
        yield _stacked(run)


def fitted_size(width: float, height: float, max_side: int | None) -> tuple[int, int]:
    """Return a width and height shrunk, if need be, to a longer side of `max_side`.

    >>> fitted_size(1920, 1080, 192)
    (192, 108)
    """
    scale = min(1.0, max_side / max(width, height)) if max_side else 1.0
    return max(1, round(width * scale)), max(1, round(height * scale))


def _stacked(run: list[Frame]) -> Chunk:
    numbers, times, values = zip(*run, strict=True)
    seconds = None if times[0] is None else np.array(times, np.float64)
    return Chunk(torch.from_numpy(np.array(values, order="C")), seconds, numbers[0])
