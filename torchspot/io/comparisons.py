"""Pairing a label table with an event table, for scoring."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from torchspot.errors import InputError
from torchspot.evaluation.matching import Comparison
from torchspot.events import Event
from torchspot.io.labels import read_labels


def read_comparisons(
    truth: Path, events: Path, fps: float | None, note: Callable[[str], None]
) -> list[Comparison]:
    """Return a comparison for each file in `truth`, and `note` the files that one table lacks.

    The recordings may be absent. They, or else `fps`, or else the events give the frame rate.
    """
    files = read_labels(truth, fps, check_recordings=False)
    detections = read_labels(events, fps, overlaps=True, check_recordings=False)
    found = {file.path.resolve(): file.events for file in detections}
    paths = [file.path.resolve() for file in files]
    if found.keys().isdisjoint(paths):
        raise InputError(
            f"{truth} and {events} have no file in common: the first names {_some(paths)} and the "
            f"second {_some([*found])}. Make each `file` relative to its own table's folder."
        )
    if missed := [path for path in paths if path not in found]:
        note(f"{events} has no row for {_some(missed)}. The true events there count as missed.")
    if unknown := sorted(found.keys() - paths):
        note(f"{truth} has no row for {_some(unknown)}. The events found there are left out.")
    if all(path.exists() for path in paths):
        files = read_labels(truth, fps)  # Checks the labels, and gives them their frames' times.

    parts = [
        _comparison(path, file.events, found.get(path, []), fps)
        for path, file in zip(paths, files, strict=True)
    ]
    # A file in which nothing was found has no event to tell its rate.
    rates = {part.fps for part in parts if part.fps}
    return [replace(part, fps=min(rates)) for part in parts] if len(rates) == 1 else parts


def _comparison(
    path: Path, truth: Sequence[Event], found: Sequence[Event], fps: float | None
) -> Comparison:
    frames, times = None, None
    if path.exists():
        from torchspot.io.recordings import timeline  # Loads torch.

        frames, times = timeline(path)
    if times is not None and len(times) > 1:
        fps = _rate(len(times) - 1, times[-1] - times[0])
    elif fps is None:
        moments = [(e.end_frame, e.end_s) for e in (*truth, *found) if e.end_frame and e.end_s]
        fps = _rate(*max(moments)) if moments else None
    return Comparison(truth, found, frames, fps)


def _rate(frames: int, seconds: float) -> float:
    """Return frames a second, without the noise of seconds that a table has rounded."""
    return float(f"{frames / seconds:.5g}")


def _some(paths: Sequence[Path]) -> str:
    if len(paths) > 1:
        return f"{paths[0]} and {len(paths) - 1} more"
    return str(paths[0]) if paths else "no file"
