"""Where the seconds of labels count from: a recording's first frame, or its own clock's zero."""

from collections.abc import Sequence
from dataclasses import replace
from math import isnan
from typing import NamedTuple

import numpy as np

from torchspot.errors import InputError, warn
from torchspot.events import Event
from torchspot.io.labels.source import LabelSource
from torchspot.io.labels.timeline import ROUNDING_S, Timeline
from torchspot.io.labels.types import Labels
from torchspot.io.options import CLOCKS

MOMENTS = ("start", "end", "emitted")
SECONDS = ("start_s", "end_s", "stop_s")

HARMLESS_S = 0.1
"""Two clocks that differ by no more than this are not worth a question."""


class Timed(NamedTuple):
    """One recording's labels, and its timeline."""

    labels: Labels
    timeline: Timeline

    @property
    def moments(self) -> np.ndarray:
        """The frames and the seconds of all starts and ends `(2, moments)`, NaN where not given."""
        return np.hstack(
            [[self.labels[f"{side}_frame"], self.labels[f"{side}_s"]] for side in ("start", "end")]
        )

    @property
    def needs_seconds(self) -> bool:
        """Whether any label gives no frame for its start or its end."""
        return bool(np.isnan(self.moments[0]).any())

    def misfits(self, clock: str) -> int:
        """Count the seconds that on this clock miss the recording, or their own frames."""
        frames, seconds = self.moments
        seconds = seconds - self.timeline.zero_s(clock)
        outside = (seconds < -ROUNDING_S) | (seconds > self.timeline.duration + ROUNDING_S)
        return int((outside | self.timeline.disagree(frames, seconds)).sum())

    def move(self, by_s: float, slack_s: float = ROUNDING_S) -> None:
        """Subtract from the seconds. What then lies up to `slack_s` below zero becomes zero."""
        for field in SECONDS if by_s else ():
            moved = (self.labels[field] - by_s).round(6)
            self.labels[field] = np.where((-slack_s <= moved) & (moved < 0), 0, moved)


def count_from_first_frame(source: LabelSource, parts: Sequence[Timed]) -> None:
    """Rewrite the labels' seconds to count from the first frame, or clear those that are wrong."""
    parts = [part for part in parts if part.timeline.timed]
    if source.clock == "player":
        for part in parts:
            zero_s = part.timeline.zero_s(source.options.clock)
            part.move(zero_s, slack_s=zero_s)  # A player can be paused before the first picture.
    elif source.clock is None:
        # Where all rows have frames, these tell the clock, and --clock is meant for another file.
        given = source.options.clock if any(part.needs_seconds for part in parts) else None
        clock = given or _fitting_clock(source, parts)
        if alike := _disagreeing_alike(parts, clock):
            warn(
                f"{source.path}: its seconds and frames disagree all alike, as if it was made at "
                "another rate or clock. The frames count; if they should not, check --fps."
            )
        for part in parts:
            if alike and part.misfits(clock):
                _follow_frames(part)
            else:
                part.move(part.timeline.zero_s(clock))


def retimed(events: Sequence[Event], timeline: Timeline) -> Sequence[Event]:
    """Return events with their frames' seconds on `timeline`, if their own all disagree alike."""
    fields = [f"{moment}_{unit}" for moment in MOMENTS for unit in ("frame", "s")]
    labels = {key: np.array([getattr(event, key) for event in events], float) for key in fields}
    if not (timeline.timed and _disagreeing_alike([part := Timed(labels, timeline)], "start")):
        return events
    _follow_frames(part)
    return [
        replace(event, start_s=start, end_s=end, emitted_s=None if isnan(emitted) else emitted)
        for event, start, end, emitted in zip(
            events, *(labels[f"{moment}_s"].tolist() for moment in MOMENTS), strict=True
        )
    ]


def _disagreeing_alike(parts: Sequence[Timed], clock: str) -> bool:
    """Return whether parts do not fit, with all their seconds off by one factor or one amount."""
    wrong = [part for part in parts if part.misfits(clock)]
    if not wrong or any(part.needs_seconds for part in wrong):
        return False
    moments = np.hstack([part.moments for part in wrong])
    true_s = np.concatenate([part.timeline.seconds(part.moments[0]) for part in wrong])
    frames, seconds, true_s = np.vstack([moments, true_s])[:, ~np.isnan(moments[1])]
    step_s = seconds.sum() / max(frames.sum(), 1)
    scaled = step_s > 0 and abs(seconds - step_s * frames).max() <= ROUNDING_S
    moved = np.ptp(seconds - true_s) <= 2 * ROUNDING_S
    # One corrected event would pass for either, so it does not where other rows agree.
    alone = not any(np.isfinite(p.moments).all(0).any() and not p.misfits(clock) for p in parts)
    count = len(np.unique(frames))
    return bool((scaled and (alone or count > 1)) or (moved and (alone or count > 2)))


def _fitting_clock(source: LabelSource, parts: Sequence[Timed]) -> str:
    moved = [part for part in parts if part.timeline.origin_s]
    misfits = {clock: sum(part.misfits(clock) for part in moved) for clock in CLOCKS}
    for part in moved if not any(misfits.values()) else ():
        if part.needs_seconds and abs(origin_s := part.timeline.origin_s) > HARMLESS_S:
            raise InputError(
                f"{source.path}: the clock of {part.labels['file'][0]} reads {origin_s:g} s at its "
                "first frame, and the labels' seconds fit both ways of counting. Give --clock "
                "file if they were read off that clock, or --clock start if they count from 0."
            )
    return min(CLOCKS, key=misfits.__getitem__)


def _follow_frames(part: Timed) -> None:
    for side in MOMENTS:
        frames = part.labels[f"{side}_frame"]
        seconds = part.timeline.seconds(np.nan_to_num(frames))
        part.labels[f"{side}_s"] = np.where(np.isnan(frames), np.nan, seconds)
