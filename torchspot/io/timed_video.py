"""Writing video in which each frame has its own time."""

from collections.abc import Iterable
from fractions import Fraction
from itertools import chain
from pathlib import Path

import numpy as np

from torchspot.errors import InputError
from torchspot.io.atomic import atomic_path
from torchspot.io.cutting import TICKS
from torchspot.io.video import MP4, add_h264, even_frame, open_output


def check_mp4(path: Path) -> None:
    """Refuse a name that is not an MP4 file's."""
    if path.suffix.lower() not in MP4:
        raise InputError(f"{path} is no name for an MP4 video. End it in .mp4.")


def write_timed_video(
    path: Path | str, frames: Iterable[tuple[float, np.ndarray]], *, bit_rate: int | None = None
) -> None:
    """Write pairs of seconds and an RGB image as H.264, with the first at 0 s.

    `bit_rate` is the most bits a second, and trades quality for a small file.
    """
    check_mp4(Path(path))
    frames = iter(frames)
    if (first := next(frames, None)) is None:
        raise InputError(f"{path} would have no frames. Give at least one.")
    with atomic_path(path) as temporary, open_output(temporary) as container:
        stream = add_h264(container, first[1], fps=30)
        codec = stream.codec_context
        codec.time_base, codec.max_b_frames = Fraction(1, TICKS), 0
        if bit_rate:
            codec.options |= {"crf": "28", "maxrate": str(bit_rate), "bufsize": str(2 * bit_rate)}
        stamp, step = -1, TICKS // 30
        for frame in chain([first], frames, [None]):
            picture = None
            if frame is not None:
                picture = even_frame(frame[1])
                picture.pts = max(stamp + 1, round((frame[0] - first[0]) * TICKS))
                stamp, step = picture.pts, picture.pts - stamp if picture.pts else step
            for packet in stream.encode(picture):
                packet.duration = step  # MP4 needs it for the last frame only.
                container.mux(packet)
