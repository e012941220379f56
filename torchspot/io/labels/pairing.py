"""Pairing the events in a file with other events, with given recordings, or with a video."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from torchspot.errors import InputError, listed
from torchspot.evaluation.matching import Comparison
from torchspot.events import Event, spelling_notes, without_repeats
from torchspot.io.labels.clocks import retimed
from torchspot.io.labels.reader import read_labels
from torchspot.io.labels.timeline import Timeline
from torchspot.io.labels.types import LabelledFile
from torchspot.io.options import ReadOptions, with_fps
from torchspot.io.paths import bare, canonical
from torchspot.io.sources import Inputs


def read_comparisons(
    truth: Path, events: Path, options: ReadOptions, note: Callable[[str], None]
) -> list[Comparison]:
    """Return a comparison for each file in `truth`, and `note` the files that one side lacks.

    The recordings may be absent. They, or else the options or the events give the frame rate.
    """
    files = read_labels(truth, check_recordings="readable", options=options)
    detections = read_labels(events, overlaps=True, check_recordings=False, options=options)
    paths = [file.path.resolve() for file in files]
    # Events that were spotted in a video's tracks are that video's.
    videos = {file.tracks.resolve(): file.path.resolve() for file in files if file.tracks}
    found = {_counterpart(file.path.resolve(), paths): file.events for file in detections}
    own = set(found)
    for tracks, video in videos.items():
        if tracks in found and tracks not in paths and video not in found:
            found[video] = found.pop(tracks)
    if found.keys().isdisjoint(paths):
        raise InputError(
            f"{truth} and {events} have no file in common: the first names {_some(paths)} and the "
            f"second {_some([*found])}. Make each `file` relative to its own table's folder."
        )
    if missed := [path for path in paths if path not in found]:
        note(f"{events} has no row for {_some(missed)}. The true events there count as missed.")
    if unknown := sorted(found.keys() - paths):
        note(f"{truth} has no row for {_some(unknown)}. The events found there are left out.")
    for doubt in spelling_notes(e.label for file in (*files, *detections) for e in file.events):
        note(doubt)
    true_actors, found_actors = _actors(files), _actors(detections)
    if true_actors and found_actors and true_actors.isdisjoint(found_actors | {None}):
        note(
            f"{truth} names {_named(true_actors)}, but {events} names {_named(found_actors)}. "
            "Actors must agree to match."
        )

    parts = [
        _comparison(path, file.events, found.get(path, []), path in own, options)
        for path, file in zip(paths, files, strict=True)
    ]
    # A file in which nothing was found has no event to tell its rate.
    rates = {part.fps for part in parts if part.fps}
    return [replace(part, fps=min(rates)) for part in parts] if len(rates) == 1 else parts


def read_truths(
    inputs: Inputs, truth: Path | None, options: ReadOptions
) -> tuple[Inputs, dict[str, list[Event] | None]]:
    """Read `truth`, or else the labels among `inputs`.

    Returns the inputs, with the tracks that it names for those that have none, and each one's
    events or None.
    """
    files = {
        canonical(file.path): file
        for path in ([truth] if truth else inputs.listings)
        for file in read_labels(path, check_recordings="readable", options=options)
    }
    known = {name: files.get(canonical(Path(name))) for name in inputs.names}
    if truth and not any(known.values()):
        raise InputError(
            f"{truth} has no row for {inputs.names[0]} or any other input. "
            "Make each `file` relative to the table's folder."
        )
    tracks = {path: file.tracks for path, file in files.items() if file.tracks}
    truths = {name: file.events if file else None for name, file in known.items()}
    return inputs._replace(tracks=tracks | inputs.tracks), truths


def read_video_events(
    path: Path, video: Path, timeline: Timeline, options: ReadOptions, note: Callable[[str], None]
) -> list[Event]:
    """Return the events of `video`, or of the only recording with its stem, or of the only one."""
    options = with_fps(options, options.fps or 1 / timeline.step)
    files = read_labels(path, overlaps=True, check_recordings=False, options=options)
    own = [file for file in files if file.path.resolve() == video.resolve()]
    fitting = own or [file for file in files if bare(file.path).name == video.stem] or files
    if len(fitting) != 1:
        raise InputError(
            f"{path} has no rows that are clearly for {video}. Name it in the column 'file'."
        )
    events = without_repeats(fitting[0].events, path)
    if not own:
        note(f"{path} is about {fitting[0].path}. Its events are taken to be those of {video}.")
    seconds = np.array([(event.start_s, event.end_s) for event in events], float).reshape(-1, 2)
    frames = np.array([event.span for event in events]).reshape(-1, 2)
    if not own and not np.isnan(seconds).any():  # Tracks may have another rate than their video.
        frames = np.where(
            seconds > timeline.duration, timeline.frames or 0, timeline.nearest(seconds)
        )
    for event, (_, last) in zip(events, frames, strict=True):
        if last >= timeline.frames:
            raise InputError(
                f"{path}: '{event.label}' at frame {event.end_frame} is past the end of {video}, "
                f"which has {timeline.frames} frames. Check that the two belong together."
            )
    return [
        replace(event, start_frame=int(first), end_frame=int(last))
        for event, (first, last) in zip(events, frames, strict=True)
    ]


def _counterpart(path: Path, paths: Sequence[Path]) -> Path:
    """Return the truth's name for a recording. Some formats name an absent one by its stem."""
    if path.exists() or path in paths:
        return path
    return next((other for other in paths if bare(other) == path or other == bare(path)), path)


def _comparison(
    path: Path, truth: Sequence[Event], found: Sequence[Event], own: bool, options: ReadOptions
) -> Comparison:
    timeline = Timeline.of(path, options) if path.exists() else Timeline()
    found = retimed(found, timeline) if own else found  # Tracks may have another rate.
    fps = timeline.with_rate([*truth, *found], options).fps
    if fps and fps != options.fps:
        fps = float(f"{fps:.5g}")  # Without the noise of seconds that a table has rounded.
    return Comparison(truth, found, timeline.frames, fps)


def _actors(files: Sequence[LabelledFile]) -> set[str | None]:
    return {event.actor for file in files for event in file.events if not event.is_marker}


def _named(actors: set[str | None]) -> str:
    return ", ".join(sorted(actor or "nobody" for actor in actors))


def _some(paths: Sequence[Path]) -> str:
    return listed(paths, 1) or "no file"
