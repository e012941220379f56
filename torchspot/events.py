"""The one type for labels and detections."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from torchspot.errors import warn

Kind = Literal["gesture", "state", "instant"]
"""A label's events have a course and a usual length, go on for any time, or are moments."""

LABELLED = "_labelled"
"""Where a recording has spans with this label, only those spans count."""

IGNORE = "_ignore"
"""Spans with this label count neither in training nor in scoring."""

ENDS = "far", "near"
"""Actors with these names are whoever is at that end of a net sport's court."""


@dataclass(frozen=True, slots=True)
class Event:
    """Something that happened in a recording.

    Frames are the source's own, count from 0, and include the end. `start_s` and `end_s` are the
    times of those two frames. `emitted_frame` is the frame on whose arrival a detection was final.
    Intervals overlap only if their labels lie in different layers; an only `layer` is None.

    >>> Event("wave", 10, 19).length
    10
    """

    label: str
    start_frame: int
    end_frame: int
    confidence: float | None = None
    actor: str | None = None
    start_s: float | None = None
    end_s: float | None = None
    emitted_frame: int | None = None
    emitted_s: float | None = None
    layer: str | None = None

    @property
    def length(self) -> int:
        """The number of frames."""
        return self.end_frame - self.start_frame + 1

    @property
    def span(self) -> tuple[int, int]:
        """The first and the last frame."""
        return self.start_frame, self.end_frame

    @property
    def middle_frame(self) -> int:
        """The frame halfway through, or the earlier of two."""
        return (self.start_frame + self.end_frame) // 2

    @property
    def claim(self) -> tuple[str, int, int, str | None]:
        """What happened when, and who did it. Two events with one claim are the same."""
        return self.label, self.start_frame, self.end_frame, self.actor

    @property
    def is_marker(self) -> bool:
        """Whether this marks a span as labelled or ignored, and is no gesture."""
        return self.label in (LABELLED, IGNORE)


@dataclass(frozen=True, slots=True)
class Ongoing:
    """Something that seems to be under way in a live stream. It may yet come to nothing.

    `progress` is the share of the label's usual length that has passed, up to 1.
    """

    label: str
    actor: str | None
    start_frame: int
    start_s: float
    progress: float
    confidence: float
    layer: str | None = None


def events_of(events: Sequence[Event], actor: str | None) -> list[Event]:
    """Return one actor's events and those that name nobody, for `counted_frames`.

    With the empty span that is added, nothing counts for an actor whom no `_labelled` row covers.

    >>> counted_frames(events_of([Event(LABELLED, 0, 1, actor="Ann")], "Bo"), 2).tolist()
    [False, False]
    """
    empty = [Event(LABELLED, 0, -1)] * any(event.label == LABELLED for event in events)
    return [event for event in events if event.actor in (None, actor)] + empty


def counted_frames(events: Iterable[Event], frames: int) -> NDArray[np.bool_]:
    """Return which of a recording's frames count, given the markers among its events.

    >>> counted_frames([Event(LABELLED, 1, 4), Event(IGNORE, 3, 3)], 6).tolist()
    [False, True, True, False, True, False]
    """
    spans = {LABELLED: np.zeros(frames, bool), IGNORE: np.zeros(frames, bool)}
    partly_labelled = False
    for event in events:
        if event.is_marker:
            spans[event.label][event.start_frame : event.end_frame + 1] = True
            partly_labelled |= event.label == LABELLED
    return (spans[LABELLED] | (not partly_labelled)) & ~spans[IGNORE]


def runs(mask: NDArray[np.bool_]) -> NDArray[np.intp]:
    """Return the start and the stop of each run of True.

    >>> runs(np.array([True, True, False, True])).tolist()
    [[0, 2], [3, 4]]
    """
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)


def without_repeats(events: Iterable[Event], source: object) -> list[Event]:
    """Return events in order of time, and name any that their `source` has more than once."""
    distinct: dict[tuple, Event] = {}
    for event in events:
        if event.claim in distinct and not event.is_marker:
            warn(
                f"{source} has {event.label!r} at frame {event.start_frame} twice. It counts once."
            )
        distinct.setdefault(event.claim, event)
    return sorted(distinct.values(), key=lambda event: event.span)


def spelling_notes(labels: Iterable[str]) -> list[str]:
    """Name the labels that differ only in letter case, and so are probably meant as one.

    >>> spelling_notes(["wave", "Wave", "pinch", "wave"])
    ["The labels 'Wave' and 'wave' count as different classes. Spell them alike if they are one."]
    """
    spellings: dict[str, list[str]] = {}
    for label in sorted(set(labels)):
        spellings.setdefault(label.casefold(), []).append(repr(label))
    return [
        f"The labels {' and '.join(alike)} count as different classes. "
        "Spell them alike if they are one."
        for alike in spellings.values()
        if len(alike) > 1
    ]
