"""Writing video in which each frame has its own time."""

import io
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path

import av
import numpy as np

from torchspot.errors import InputError
from torchspot.io.atomic import append, atomic_path
from torchspot.io.video.h264 import (
    MP4,
    add_h264,
    draft_frames,
    even_frame,
    open_output,
    timed_packets,
)

USUAL_FPS = 30


def check_mp4(path: Path) -> None:
    """Refuse a name that is not an MP4 file's."""
    if path.suffix.lower() not in MP4:
        raise InputError(f"{path} is no name for an MP4 video. End it in .mp4.")


def write_timed_video(
    path: Path | str,
    frames: Iterable[tuple[float, np.ndarray]],
    *,
    bit_rate: int | None = None,
    draft: bool = False,
) -> None:
    """Write pairs of seconds and an RGB image as H.264, with the first at 0 s.

    `bit_rate` is the most bits a second, and trades quality for a small file. A `draft` trades
    it for speed.
    """
    check_mp4(Path(path))
    frames = iter(frames)
    if (first := next(frames, None)) is None:
        raise InputError(f"{path} would have no frames. Give at least one.")
    with atomic_path(path) as temporary, open_output(temporary) as container:
        stream = add_h264(container, first[1], USUAL_FPS)
        if bit_rate:
            limits = {"crf": "28", "maxrate": str(bit_rate), "bufsize": str(2 * bit_rate)}
            stream.codec_context.options |= limits
        spans = _with_stops(chain([first], frames), first[0])
        for packet in timed_packets(stream, spans, draft_frames(stream) if draft else even_frame):
            container.mux(packet)


class GrowingVideo:
    """An MP4 that is whole after every frame, however the program ends."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.frames = 0
        """How many the file holds."""

    def write(self, frames: Iterable[tuple[float, np.ndarray]]) -> None:
        """Add at least one frame to the empty file, as `write_timed_video` takes them."""
        frames, muxed = iter(frames), _Pipe()
        first, count = next(frames), 0

        def save() -> None:
            append(self.path, muxed.take())
            self.frames = count

        options = {"movflags": "+frag_every_frame+empty_moov", "flush_packets": "1"}
        with av.open(muxed, "w", "mp4", container_options=options) as container:
            stream = add_h264(container, first[1], USUAL_FPS)
            stream.codec_context.options |= {"tune": "zerolatency"}
            stream.codec_context.thread_type = "SLICE"  # Frames would wait in the other threads.
            for packet in timed_packets(stream, _with_stops(chain([first], frames), first[0])):
                container.mux(packet)  # This gives out the frame before, whose length is now known.
                save()
                count += 1
        save()
        # Some editors cannot seek in fragments. With no room for a copy, they have to do.
        with suppress(InputError):
            self._join_fragments()

    def _join_fragments(self) -> None:
        with (
            atomic_path(self.path) as temporary,
            av.open(f"file:{self.path}") as source,
            open_output(temporary) as container,
        ):
            stream = container.add_stream_from_template(source.streams.video[0])
            for packet in source.demux():
                if packet.size:
                    packet.stream = stream
                    container.mux(packet)


class _Pipe(io.BytesIO):
    """Holds what FFmpeg wrote until it is taken."""

    def seekable(self) -> bool:
        return False

    def take(self) -> bytes:
        data = self.getvalue()
        self.seek(0)
        self.truncate()
        return data


def _with_stops(
    frames: Iterable[tuple[float, np.ndarray]], origin_s: float
) -> Iterator[tuple[float, float, np.ndarray]]:
    """Let each frame last as long as the one before. MP4 uses only the last one's duration."""
    previous = -1 / USUAL_FPS
    for time, image in frames:
        start = time - origin_s
        yield start, start + (start - previous), image
        previous = start
