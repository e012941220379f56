"""Labels as a file gives them, and as they are once checked."""

from collections.abc import Iterable
from dataclasses import dataclass
from math import nan
from pathlib import Path
from typing import NamedTuple

import numpy as np

from torchspot.events import Event


@dataclass(frozen=True)
class LabelledFile:
    """A recording, its events in order of time, who is in it, and a video's table of tracks."""

    path: Path
    events: list[Event]
    subject: str | None = None
    tracks: Path | None = None


class Label(NamedTuple):
    """A label as its file gives it. With no text and no position, it only lists a recording.

    `end_s` is the time of the last frame, and `stop_s` the time at which that frame is over.
    """

    place: int | str
    file: str
    label: str = ""
    actor: str = ""
    subject: str = ""
    start_frame: float = nan
    end_frame: float = nan
    start_s: float = nan
    end_s: float = nan
    stop_s: float = nan
    confidence: float = nan
    emitted_frame: float = nan
    emitted_s: float = nan
    tracks: str = ""
    layer: str = ""


Labels = dict[str, np.ndarray]
"""An array for each field of `Label`."""


def stacked(labels: Iterable[Label]) -> Labels:
    """Return labels field by field."""
    rows = np.array(list(labels), object).reshape(-1, len(Label._fields))
    return {
        field: values.astype(float) if Label.__annotations__[field] is float else values
        for field, values in zip(Label._fields, rows.T, strict=True)
    }
