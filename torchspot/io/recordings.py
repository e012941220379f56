"""Opening any kind of recording, and saying how it was read."""

from pathlib import Path
from typing import Any

from torchspot.errors import listed
from torchspot.io.arrays import open_array
from torchspot.io.options import ReadOptions, with_fps
from torchspot.io.paths import ARRAYS, TABLES, unreadable
from torchspot.recording import Recording


def open_recording(
    path: Path | str, fps: float | None = None, *, options: ReadOptions | None = None
) -> Recording:
    """Open a video, an image folder, an array or a table; `fps` times those with no time."""
    path, options = Path(path), with_fps(options, fps)
    try:
        path.stat()
    except OSError as error:
        raise unreadable(path, error) from error
    if path.is_dir():
        from torchspot.io.video.images import ImageRecording

        return ImageRecording(path, options.fps)
    if path.suffix.lower() in ARRAYS:
        return open_array(path, options.fps)
    if path.suffix.lower() in TABLES:
        from torchspot.io.tables.recording import read_table_recording

        return read_table_recording(path, options)
    from torchspot.io.video.reader import VideoRecording

    return VideoRecording(path, options.fps)


def describe(recording: Recording) -> dict[str, Any]:
    """Return how a recording is read, as plain values. What does not apply is None."""
    lists = "actors", "points", "channels", "left_out"
    return {
        "kind": recording.kind,
        "frames": recording.frame_count(),
        "frame_shape": list(recording.frame_shape() or ()) or None,
        "fps": recording.fps,
        "timed_by": recording.timed_by if recording.timed else "nothing, so give --fps",
        "clock_starts_s": recording.origin_s or None,
    } | {name: list(getattr(recording, name) or ()) or None for name in lists}


def how_read(recording: Recording) -> str:
    """Say in one line what the frames hold, what times them, and what was left out."""
    rate = f"{recording.fps or 0:.4g} frames a second"
    parts = {
        " with ": listed(recording.channels or ()),
        " of the points ": listed(recording.points or ()),
        "; actors ": listed(recording.actors or ()),
        "; ": recording.fps and ", from ".join(filter(None, (rate, recording.timed_by))),
        "; left out ": listed(recording.left_out),
    }
    return recording.kind + "".join(f"{lead}{text}" for lead, text in parts.items() if text)
