"""Finding one video's events in a file that may be about others, or about its tracks."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from torchspot.errors import InputError
from torchspot.events import Event
from torchspot.io.labels.reader import read_labels
from torchspot.io.options import ReadOptions, with_fps
from torchspot.io.paths import bare
from torchspot.io.labels.timeline import Timeline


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
    events = fitting[0].events
    if not own:
        note(f"{path} is about {fitting[0].path}. Its events are taken to be those of {video}.")
    seconds = np.array([(event.start_s, event.end_s) for event in events], float).reshape(-1, 2)
    frames = np.array([(event.start_frame, event.end_frame) for event in events]).reshape(-1, 2)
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
