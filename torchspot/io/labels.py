"""Label tables and folders of labelled clips."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import chain, pairwise
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np

from torchspot.errors import InputError
from torchspot.events import IGNORE, LABELLED, Event
from torchspot.io.options import ReadOptions, with_fps
from torchspot.io.paths import ARRAYS, TABLES, VIDEOS, canonical, entries
from torchspot.io.table import MISSING, Row, Table, open_table, unescaped

BACKGROUND = "_background"
"""Clips in a folder of this name have no events."""

MARKERS = {LABELLED: LABELLED, "_labeled": LABELLED, IGNORE: IGNORE}
POSITIONS = ("start_frame", "end_frame", "start_s", "end_s", "frame", "time_s")
COLUMNS = "file,label and start_frame,end_frame or start_s,end_s (for instants, frame or time_s)"
ROUNDING_S = 1e-3

T = TypeVar("T")


@dataclass(frozen=True)
class LabelledFile:
    """A recording, its events in order of time, and who is in it."""

    path: Path
    events: list[Event]
    subject: str | None = None


def read_labels(
    path: Path | str,
    fps: float | None = None,
    *,
    overlaps: bool = False,
    check_recordings: bool = True,
    options: ReadOptions | None = None,
) -> list[LabelledFile]:
    """Read a label table, an event table or a folder of `<label>/<clip>` files.

    Paths come back absolute. Events have seconds where the table or an opened recording gives
    them. Without `check_recordings`, a recording is opened only to turn seconds into frames.
    """
    path, fps = Path(path), with_fps(options, fps).fps
    if path.is_dir():
        return _read_clips(path, fps)
    with open_table(path, lambda keys: len({"file", "label", *POSITIONS} & set(keys)) > 1) as table:
        _check_columns(table)
        files: dict[Path, list[_Label]] = defaultdict(list)
        for row in table.rows():
            label = _Label(table, row)
            files[label.file(path.parent)].append(label)
    return [
        LabelledFile(file, _events(file, labels, fps, overlaps, check_recordings), _subject(labels))
        for file, labels in files.items()
    ]


class _Timeline(NamedTuple):
    """A recording's number of frames and their times, each None if unknown."""

    frames: int | None = None
    times: np.ndarray | None = None


def _open_timeline(path: Path, fps: float | None) -> _Timeline:
    from torchspot.io.recordings import timeline  # Loads torch, which scoring does without.

    return _Timeline(*timeline(path, fps))


class _Label:
    """One row of a label table."""

    def __init__(self, table: Table, row: Row) -> None:
        self.table, self.row = table, row
        self.start, self.end = self._moment("start"), self._moment("end")

    def text(self, key: str) -> str | None:
        column = self.table.column(key)
        return None if column is None else unescaped(self.row.cells[column]) or None

    def file(self, folder: Path) -> Path:
        name = self.text("file")
        if name is None:
            raise self.error("names no file. Fill it in on every row.")
        return canonical(folder / name.replace("\\", "/"))

    def needs_times(self) -> bool:
        return any(frame is None and time is not None for frame, time in (self.start, self.end))

    def event(self, timeline: _Timeline) -> Event | None:
        label = self.text("label")
        if label is None:
            if self.start == self.end == (None, None):
                return None
            raise self.error("has a time but no label. Fill in the label, or clear the time.")
        start_frame, start_s = self._placed("start", *self.start, timeline)
        end_frame, end_s = self._placed("end", *self.end, timeline)
        if end_frame < start_frame or (self.start[1] or 0) > (self.end[1] or np.inf):
            raise self.error("ends before it starts. Swap or correct the two.")
        confidence = self._value("confidence", self.table.number)
        if confidence is not None and not 0 <= confidence <= 1:
            raise self.error(f"has a confidence of {confidence:g}. Give one from 0 to 1.")
        return Event(
            MARKERS.get(label.casefold(), label),
            start_frame,
            end_frame,
            confidence,
            self.text("actor"),
            start_s,
            end_s,
            self._value("emitted_frame", self.table.frame),
            self._value("emitted_s", self.table.seconds),
        )

    def error(self, problem: str) -> InputError:
        return self.table.error(self.row, problem)

    def _value(self, key: str, parse: Callable[[Row, int], T]) -> T | None:
        column = self.table.column(key)
        if column is None or self.row.cells[column].casefold() in MISSING:
            return None
        return parse(self.row, column)

    def _moment(self, side: str) -> tuple[int | None, float | None]:
        """Return the frame and the seconds given for one side, or else those of the instant."""
        for frame, time in ((f"{side}_frame", f"{side}_s"), ("frame", "time_s")):
            moment = self._value(frame, self.table.frame), self._value(time, self.table.seconds)
            if moment != (None, None):
                break
        return moment

    def _placed(
        self, side: str, frame: int | None, seconds: float | None, timeline: _Timeline
    ) -> tuple[int, float | None]:
        """Return one side's frame and that frame's time, checked against the recording."""
        frames, times = timeline
        name = self.text("file")
        if frame is not None and frames is not None and frame >= frames:
            raise self.error(
                f"frame {frame} is past the end of {name}, which has {frames} frames. "
                "Count from 0 and include the end."
            )
        if seconds is not None and times is not None:
            nearest = self._nearest(seconds, times)
            if frame is None:
                frame = nearest
            elif frame != nearest and abs(times[frame] - seconds) > ROUNDING_S:
                raise self.error(
                    f"the {side} is frame {frame}, but {seconds:g} s is frame {nearest} of {name}. "
                    "Correct or clear one of the two, or check --fps."
                )
        if frame is None and seconds is None:
            raise self.error(f"has no {side}. Fill it in; an instant ends where it starts.")
        if frame is None:
            raise self.error(f"gives seconds, but {name} carries no time. Give --fps.")
        return frame, seconds if times is None else float(times[frame])

    def _nearest(self, seconds: float, times: np.ndarray) -> int:
        # A player's duration includes the time for which the last frame is shown.
        duration = times[-1] + np.diff(times[-10:]).max(initial=0) if len(times) else 0.0
        if not len(times) or not 0 <= seconds <= duration + ROUNDING_S:
            raise self.error(
                f"{seconds:g} s is {'before the start' if seconds < 0 else 'past the end'} of "
                f"{self.text('file')}, which lasts {duration:g} s. Count from its first frame."
            )
        after = min(int(times.searchsorted(seconds)), len(times) - 1)
        return after - bool(after and seconds - times[after - 1] < times[after] - seconds)


def _check_columns(table: Table) -> None:
    keys = set(table.keys)
    placed = [{"start_frame", "end_frame"}, {"start_s", "end_s"}, {"frame"}, {"time_s"}]
    if not ({"file", "label"} <= keys and any(columns <= keys for columns in placed)):
        found = f"the columns {','.join(table.header)}" if keys else "no header of a label table"
        raise InputError(f"{table.name} has {found}. It needs {COLUMNS}.")


def _events(
    file: Path, labels: list[_Label], fps: float | None, overlaps: bool, check: bool
) -> list[Event]:
    timeline = _Timeline()
    if check or any(label.needs_times() for label in labels):
        try:
            timeline = _open_timeline(file, fps)
        except InputError as error:
            raise labels[0].error(str(error)) from error
    events = {label: event for label in labels if (event := label.event(timeline))}
    order = sorted(events, key=lambda label: (events[label].start_frame, events[label].end_frame))
    actors = defaultdict(list)
    for label in order:
        if not events[label].is_marker:
            actors[events[label].actor].append(label)
    for first, second in chain.from_iterable(map(pairwise, actors.values())):
        event, end = events[first], events[second].start_frame - 1
        if event.end_frame <= end:
            continue
        # Spans in seconds that only touch round to one frame, which goes to the later span.
        touching = first.needs_times() and (first.end[1] or np.inf) <= (second.start[1] or 0)
        if touching and timeline.times is not None and event.length > 1 < events[second].length:
            events[first] = replace(event, end_frame=end, end_s=float(timeline.times[end]))
        elif not overlaps:
            raise second.error(
                f"overlaps row {first.row.number}, which includes frame {end + 1}. "
                "Shorten or remove one, or give them different actors."
            )
    return [events[label] for label in order]


def _subject(labels: list[_Label]) -> str | None:
    named = [label for label in labels if label.text("subject")]
    for first, second in pairwise(named):
        if first.text("subject") != second.text("subject"):
            raise second.error(
                f"gives its file another subject than row {first.row.number}. "
                "Give a file one subject, and tell people within it apart by actor."
            )
    return named[0].text("subject") if named else None


def _read_clips(root: Path, fps: float | None) -> list[LabelledFile]:
    files = []
    for folder in filter(Path.is_dir, entries(root)):
        for clip in entries(folder):
            if not (clip.is_dir() or clip.suffix.lower() in VIDEOS | ARRAYS | TABLES):
                continue
            frames, times = _open_timeline(clip, fps)
            if not frames:
                raise InputError(f"{clip} has no frames. Remove it.")
            event = Event(folder.name, 0, frames - 1)
            if times is not None:
                event = replace(event, start_s=0.0, end_s=float(times[-1]))
            files.append(
                LabelledFile(canonical(clip), [] if folder.name == BACKGROUND else [event])
            )
    if not files:
        raise InputError(f"{root} holds no clips. Arrange them as <label>/<clip>, or give a table.")
    return files
