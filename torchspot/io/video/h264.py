"""Encoding H.264 in the form that phones and browsers play."""

from collections.abc import Callable, Iterable, Iterator
from fractions import Fraction
from itertools import chain
from pathlib import Path

import av
import numpy as np

from torchspot.errors import InputError
from torchspot.io.atomic import atomic_path
from torchspot.io.options import check_fps
from torchspot.lazy import torch

MP4 = (".mp4", ".m4v", ".mov")
TICKS = 90_000
"""The clock of frames that have their own times, in ticks a second."""

COLOURS = "smpte170m"
"""Frames are converted by BT.601. Untagged, players would take large ones for BT.709."""


def write_video(
    path: Path | str, chunks: Iterable["torch.Tensor | np.ndarray"], fps: float
) -> None:
    """Write RGB uint8 chunks `(time, height, width, 3)` as H.264, padding odd sides by a pixel."""
    check_fps(fps)
    if Path(path).suffix.lower() not in (*MP4, ".mkv", ".avi"):
        raise InputError(f"{path} is no name for an H.264 video. End it in .mp4, .mov or .mkv.")
    arrays = (one if isinstance(one, np.ndarray) else one.numpy(force=True) for one in chunks)
    images = chain.from_iterable(arrays)
    first = next(images, None)
    if first is None:
        raise InputError(f"{path} would have no frames. Give at least one.")
    with atomic_path(path) as temporary, open_output(temporary) as container:
        stream = add_h264(container, first, fps)
        for image in chain([first], images):
            container.mux(stream.encode(even_frame(image)))
        container.mux(stream.encode())


def open_output(path: Path) -> av.container.OutputContainer:
    """Open a video file to write. An MP4 gets its index first, so that it plays while it loads."""
    options = {"movflags": "+faststart"} if path.suffix.lower() in MP4 else {}
    return av.open(f"file:{path}", "w", container_options=options)


def add_h264(
    container: av.container.OutputContainer, image: np.ndarray, fps: float
) -> av.VideoStream:
    """Add a stream for images like this one."""
    rate = Fraction(fps).limit_denominator(1001)
    options = {"preset": "veryfast", "crf": "18", "colorspace": COLOURS}
    stream = container.add_stream("libx264", rate, options)
    assert isinstance(stream, av.VideoStream)
    codec = stream.codec_context
    codec.height, codec.width = (side + side % 2 for side in image.shape[:2])
    codec.pix_fmt, codec.thread_type = "yuv420p", "FRAME"  # It encodes while the next is made.
    return stream


def even_frame(image: np.ndarray) -> av.VideoFrame:
    """Return an RGB image as a frame, with odd sides padded by a pixel as H.264 demands."""
    return av.VideoFrame.from_numpy_buffer(np.ascontiguousarray(_even(image)), "rgb24")


def _even(image: np.ndarray) -> np.ndarray:
    rows, columns = (side % 2 for side in image.shape[:2])
    return np.pad(image, ((0, rows), (0, columns), (0, 0)), "edge") if rows or columns else image


def draft_frames(stream: av.VideoStream) -> Callable[[np.ndarray], av.VideoFrame]:
    """Set a stream to its quickest, and return the quickest way to its frames."""
    import cv2

    codec = stream.codec_context
    codec.options = {"preset": "ultrafast", "qp": "23", "colorspace": COLOURS}
    planes = np.empty((codec.height * 3 // 2, codec.width), np.uint8)  # The encoder copies them.

    def convert(image: np.ndarray) -> av.VideoFrame:
        cv2.cvtColor(_even(image), cv2.COLOR_RGB2YUV_I420, planes)
        return av.VideoFrame.from_numpy_buffer(planes, "yuv420p")

    return convert


def timed_packets(
    stream: av.VideoStream,
    frames: Iterable[tuple[float, float, np.ndarray]],
    convert: Callable[[np.ndarray], av.VideoFrame] = even_frame,
) -> Iterator[av.Packet]:
    """Encode RGB images, each given after the seconds at which it begins and is over."""
    stream.codec_context.time_base = Fraction(1, TICKS)
    stream.codec_context.max_b_frames = 0  # With them, MP4 misstates the length at an uneven rate.
    durations: dict[int, int] = {}

    def encode(picture: av.VideoFrame | None) -> Iterator[av.Packet]:
        for packet in stream.encode(picture):
            packet.duration = durations.pop(packet.pts or 0)
            yield packet

    stamp = -1
    for start_s, stop_s, image in frames:
        picture = convert(image)
        picture.pts = stamp = max(stamp + 1, round(start_s * TICKS))
        durations[stamp] = max(1, round(stop_s * TICKS) - stamp)
        yield from encode(picture)
    yield from encode(None)
