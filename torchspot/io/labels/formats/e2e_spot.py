"""E2E-Spot's JSON: instants, counted in the frames that were extracted from each video."""

from collections.abc import Iterator, Sequence
from math import isnan, nan
from pathlib import Path

from torchspot.errors import InputError, warn
from torchspot.io.labels.export import Export
from torchspot.io.labels.formats.json_fields import Node, dumped, present, roots
from torchspot.io.labels.source import LabelSource
from torchspot.io.labels.types import Label, Labels, stacked
from torchspot.io.paths import bare

SPARE_FRAMES = 2
"""By so many frames, decoders may differ on the length of one video."""


def read(source: LabelSource) -> Labels:
    """Read labels or predictions."""
    source.clock = "start"
    return stacked(label for video in roots(source, "video") for label in _labels(video))


def write(exports: Sequence[Export]) -> str:
    """Return every recording, with each event at its middle frame."""
    names = [bare(Path(export.name)).as_posix() for export in exports]
    if len(set(names)) < len(names):
        names = [export.name for export in exports]
    return dumped(list(map(_video, exports, names)))


def _labels(video: Node) -> Iterator[Label]:
    if not (name := video.text("video")):
        raise video.error("names no recording. Fill in 'video'.")
    file = video.source.recording(name)
    timeline = video.source.timeline(file, video.place)
    # Data sets that came as images give a rate of -1.
    fps = video.number("fps", 1e-3) if video.get("fps", int | float, 0) > 0 else nan
    # The frames may have been extracted at another rate than the recording's.
    count = video.number("num_frames")
    other = timeline.timed and not isnan(fps) and count != timeline.frames
    if isnan(fps) and abs(count - (timeline.frames or count)) > SPARE_FRAMES:
        warn(
            f"{video.source.path}, {video.place}: counts {count:.0f} frames at an unknown rate, "
            f"but {file} has {timeline.frames}. They are taken as its own; if not, fill in 'fps'."
        )
    yield Label(video.place, file)
    for event in video.children("events", "event"):
        frame = event.number("frame", whole=True)
        seconds = frame / fps if other or not timeline.timed else nan
        frame = nan if other else frame
        label = Label(event.place, file, event.text("label"), event.text("actor"))
        yield label._replace(
            start_frame=frame,
            end_frame=frame,
            start_s=seconds,
            end_s=seconds,
            confidence=event.number("score"),
            layer=event.text("layer"),
        )


def _video(export: Export, name: str) -> dict[str, object]:
    timeline = export.timeline
    events = [
        present(
            frame=e.middle_frame,
            label=e.label,
            score=e.confidence,
            actor=e.actor,
            layer=e.layer,
        )
        for e in export.file.events
        if not e.is_marker
    ]
    if events and timeline.fps is None:
        raise InputError(f"E2E-Spot needs a frame rate, but {export.name} gives none. Give --fps.")
    return present(
        video=name,
        num_frames=timeline.frames,
        fps=timeline.fps and round(timeline.fps, 6),
        num_events=len(events),
        events=events,
    )
