"""Pairing true labels with found events, for scoring."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from torchspot.errors import InputError
from torchspot.evaluation.matching import Comparison
from torchspot.events import Event, spelling_notes
from torchspot.io.labels.reader import LabelledFile, read_labels
from torchspot.io.options import ReadOptions, with_fps
from torchspot.io.paths import bare
from torchspot.io.labels.timeline import Timeline, implied_fps


def read_comparisons(
    truth: Path,
    events: Path,
    fps: float | None,
    note: Callable[[str], None],
    *,
    options: ReadOptions | None = None,
) -> list[Comparison]:
    """Return a comparison for each file in `truth`, and `note` the files that one side lacks.

    The recordings may be absent. They, or else `fps`, or else the events give the frame rate.
    """
    options = with_fps(options, fps)
    files = read_labels(truth, check_recordings="readable", options=options)
    detections = read_labels(events, overlaps=True, check_recordings=False, options=options)
    paths = [file.path.resolve() for file in files]
    # Events that were spotted in a video's tracks are that video's.
    videos = {file.tracks.resolve(): file.path.resolve() for file in files if file.tracks}
    found = {_counterpart(file.path.resolve(), paths): file.events for file in detections}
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
            f"{truth} names {_listed(true_actors)}, but {events} names {_listed(found_actors)}. "
            "Actors must agree to match."
        )

    parts = [
        _comparison(path, file.events, found.get(path, []), options)
        for path, file in zip(paths, files, strict=True)
    ]
    # A file in which nothing was found has no event to tell its rate.
    rates = {part.fps for part in parts if part.fps}
    return [replace(part, fps=min(rates)) for part in parts] if len(rates) == 1 else parts


def _counterpart(path: Path, paths: Sequence[Path]) -> Path:
    """Return the truth's name for a recording. Some formats name an absent one by its stem."""
    if path.exists() or path in paths:
        return path
    return next((other for other in paths if bare(other) == path or other == bare(path)), path)


def _comparison(
    path: Path, truth: Sequence[Event], found: Sequence[Event], options: ReadOptions
) -> Comparison:
    timeline = Timeline.of(path, options) if path.exists() else Timeline()
    fps = timeline.fps or options.fps or implied_fps([*truth, *found])
    if fps and fps != options.fps:
        fps = float(f"{fps:.5g}")  # Without the noise of seconds that a table has rounded.
    return Comparison(truth, found, timeline.frames, fps)


def _actors(files: Sequence[LabelledFile]) -> set[str | None]:
    return {event.actor for file in files for event in file.events if not event.is_marker}


def _listed(actors: set[str | None]) -> str:
    return ", ".join(sorted(actor or "nobody" for actor in actors))


def _some(paths: Sequence[Path]) -> str:
    if len(paths) > 1:
        return f"{paths[0]} and {len(paths) - 1} more"
    return str(paths[0]) if paths else "no file"
