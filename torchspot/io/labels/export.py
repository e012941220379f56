"""What the writers of all formats share."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from torchspot.errors import InputError
from torchspot.events import Event, Ongoing
from torchspot.io.labels.timeline import Timeline
from torchspot.io.labels.types import LabelledFile
from torchspot.io.options import ReadOptions
from torchspot.io.paths import canonical, exists

LABEL_COLUMNS = ("file", "label", "start_frame", "end_frame")
EVENT_COLUMNS = (*LABEL_COLUMNS, "start_s", "end_s", "confidence")
OPTIONAL_COLUMNS = ("actor", "layer", "subject", "tracks", "emitted_frame", "emitted_s")


@dataclass(frozen=True)
class Export:
    """A recording's events on their way into a file in `folder`."""

    file: LabelledFile
    folder: Path
    options: ReadOptions

    @property
    def name(self) -> str:
        """The recording's path from the folder."""
        return relative(self.file.path, self.folder)

    @cached_property
    def timeline(self) -> Timeline:
        """The recording's own timeline, or else one from the given rate or the events."""
        own = Timeline.of(self.file.path, self.options) if exists(self.file.path) else Timeline()
        return own.with_rate(self.file.events, self.options)

    def spans(self) -> list[tuple[Event, float, float]]:
        """Return the events in order, with the times at which a player begins and ends them."""
        events, timeline = sorted(self.file.events, key=lambda e: e.start_frame), self.timeline
        # A live source's frames are uneven, and only its events know their times.
        if timeline.times is None and all(None not in (e.start_s, e.end_s) for e in events):
            return [(e, e.start_s or 0, (e.end_s or 0) + timeline.step) for e in events]
        if events and not timeline.timed:
            raise InputError(f"The format needs seconds, but {self.name} gives none. Give --fps.")
        zero_s = timeline.zero_s(self.options.clock)
        starts = (zero_s + timeline.seconds([event.start_frame for event in events])).tolist()
        stops = (zero_s + timeline.seconds([event.end_frame + 1 for event in events])).tolist()
        return list(zip(events, starts, stops, strict=True))


def relative(path: Path, folder: Path) -> str:
    """Return a path as seen from a folder."""
    path = canonical(path)
    # No relative path leads to another Windows drive.
    return Path(os.path.relpath(path, folder) if path.drive == folder.drive else path).as_posix()


def record(
    file: str, event: Event | Ongoing | None, subject: str | None = None, tracks: str | None = None
) -> dict[str, object]:
    """Return the columns of an event table that have a value."""
    given = {"file": file, "subject": subject, "tracks": tracks}
    values = (
        (key, getattr(event, key, given.get(key))) for key in EVENT_COLUMNS + OPTIONAL_COLUMNS
    )
    return {key: round(x, 6) if isinstance(x, float) else x for key, x in values if x is not None}


def records(exports: Sequence[Export]) -> list[dict[str, object]]:
    """Return a row for each event, and for each recording that has none."""
    rows = []
    for export in exports:
        name, file = export.name, export.file
        tracks = None if file.tracks is None else relative(file.tracks, export.folder)
        rows += [record(name, event, file.subject, tracks) for event in file.events or (None,)]
    return rows


def milliseconds(start_s: float, stop_s: float) -> tuple[int, int]:
    """Return a span in whole milliseconds, at least one long."""
    start = round(1000 * start_s)
    return start, max(start + 1, round(1000 * stop_s))
