"""How often and how long each label happened, by recording and actor."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from math import isnan, nan
from pathlib import Path
from typing import Any

import numpy as np

from torchspot.errors import InputError, listed, warn
from torchspot.evaluation.matching import Comparison
from torchspot.events import LABELLED, Event, counted_frames, events_of, runs, without_repeats
from torchspot.io.labels.reader import read_labels
from torchspot.io.labels.timeline import Timeline
from torchspot.io.labels.types import LabelledFile
from torchspot.io.options import ReadOptions, with_fps
from torchspot.io.paths import natural_key
from torchspot.lazy import pd

NAMES = ("file", "subject", "label", "layer", "actor")
FIGURES = ("count", "total_s", "mean_s", "per_minute", "share", "first_s", "observed_s")
OPTIONAL = ("subject", "layer", "actor")


def summary(
    events: Path | str | Iterable[LabelledFile] | Iterable[Event],
    fps: float | None = None,
    *,
    options: ReadOptions | None = None,
) -> "pd.DataFrame":
    """Return counts, durations and rates, in a row for each recording, label and actor.

    `events` are a file of any format, labelled files, or one recording's events. Lengths come from
    the recordings, less the spans that markers leave out. What cannot be known is NaN.

    >>> events = [Event("_labelled", 0, 599), Event("wave", 10, 29), Event("wave", 50, 59)]
    >>> summary(events, fps=10)
      label  count  total_s  mean_s  per_minute  share  first_s  observed_s
    0  wave      2      3.0     1.5         2.0   0.05      1.0        60.0
    """
    options = with_fps(options, fps)
    files = _files(events, options)
    named = [event for file in files for event in file.events if not event.is_marker]
    layers = {event.label: event.layer for event in named}
    labels: Sequence[str | None] = [*sorted(layers, key=natural_key)] if layers else [None]
    has_actors = any(event.actor for event in named)
    rows = [
        {"file": str(file.path), "subject": file.subject, "layer": layers.get(row["label"])} | row
        for file, timeline in zip(files, _timelines(files, options), strict=True)
        for row in _rows(file, timeline, labels, timeline.actors if has_actors else ())
    ]
    table = pd.DataFrame(rows, columns=[*NAMES, *FIGURES])
    unused = [name for name in OPTIONAL if table[name].isna().all()]
    if len(files) == 1 and files[0].path == Path():
        return table.drop(columns=["file", *unused])
    if len(unknown := table["file"][table["observed_s"].isna()].unique()):
        warn(
            f"The length of {listed(unknown, 1)} is unknown, so rates are left blank. Put each "
            "recording where the table names it, and give --fps if it carries no time."
        )
    return table.drop(columns=unused)


def _files(events: Path | str | Iterable[Any], options: ReadOptions) -> list[LabelledFile]:
    if isinstance(events, Path | str):
        return read_labels(events, overlaps=True, check_recordings="readable", options=options)
    items: list[Any] = list(events)
    return [LabelledFile(Path(), items)] if items and isinstance(items[0], Event) else items


def _timelines(files: Sequence[LabelledFile], options: ReadOptions) -> Iterator[Timeline]:
    """Yield each recording's timeline. Where it carries no time, its events may show the rate."""
    for file in files:
        timeline = Timeline()
        if file.path != Path():
            with suppress(InputError):  # It is absent or unreadable, so its length is unknown.
                timeline = Timeline.of(file.path, options)
        yield timeline.with_rate(file.events, options)


def _rows(
    file: LabelledFile,
    timeline: Timeline,
    labels: Sequence[str | None],
    present: Sequence[str],
) -> Iterator[dict[str, Any]]:
    """Yield one recording's figures, also for labels and `present` actors that have no event."""
    events = without_repeats(file.events, file.path.name or "The recording")
    markers = [event for event in events if event.is_marker]
    groups: dict[tuple[str | None, str | None], list[Event]] = defaultdict(list)
    for event in Comparison(events, [], timeline.frames).counted().truth:
        groups[event.label, event.actor].append(event)
    actors = {event.actor for event in events if event.actor or not event.is_marker} | {*present}
    observed = {
        actor: _observed_s(events_of(markers, actor), timeline)
        for actor in sorted(actors, key=lambda actor: natural_key(actor or "")) or [None]
    }
    for label in labels:
        for actor, observed_s in observed.items():
            starts, stops = _spans(groups[label, actor], timeline)
            # Time that two events share counts once.
            reached = np.maximum.accumulate(np.append(-np.inf, stops))
            count, total_s = len(starts), float((reached[1:] - np.fmax(starts, reached[:-1])).sum())
            yield {
                "label": label,
                "actor": actor,
                "count": count,
                "total_s": total_s,
                "mean_s": (stops - starts).mean() if count else nan,
                "per_minute": _per(60 * count, observed_s),
                "share": _per(total_s, observed_s),
                "first_s": starts.min() if count else nan,
                "observed_s": observed_s,
            }


def _per(amount: float, observed_s: float) -> float:
    """Return an amount a second. None at all is zero, however long the recording."""
    if observed_s > 0:
        return amount / observed_s
    return 0.0 if isnan(observed_s) and amount == 0 else nan


def _spans(events: Sequence[Event], timeline: Timeline) -> np.ndarray:
    """Return the seconds at which the events begin, and those at which they are over."""
    frames = np.array([event.span for event in events], int).reshape(-1, 2).T
    if not timeline.timed:
        return np.full(frames.shape, nan)
    if timeline.times is not None:
        # The frame before a long gap does not last through it.
        starts, ends = timeline.seconds(frames)
        return np.array([starts, np.minimum(timeline.seconds(frames[1] + 1), ends + timeline.step)])
    given = np.array([(e.start_s, e.end_s) for e in events], float).reshape(-1, 2).T
    starts, ends = np.where(np.isnan(given), timeline.seconds(frames), given)
    return np.array([starts, ends + timeline.step])


def _observed_s(markers: Sequence[Event], timeline: Timeline) -> float:
    labelled = [marker.end_frame + 1 for marker in markers if marker.label == LABELLED]
    frames = max(labelled, default=None) if timeline.frames is None else timeline.frames
    if frames is None or not timeline.timed:
        return nan
    if not markers:
        return float(timeline.seconds(frames))
    return float(np.diff(timeline.seconds(runs(counted_frames(markers, frames)))).sum())
