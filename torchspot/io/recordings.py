"""Opening any kind of recording."""

from pathlib import Path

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
