"""Sources that deliver frames as they happen."""

import re
import sys
import time
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from copy import copy
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

from torchspot.errors import DamagedRecordingError, InputError, untimed
from torchspot.io.background import in_background
from torchspot.io.frames import Frame, fitted_size, gather
from torchspot.io.options import ReadOptions, with_fps
from torchspot.io.recordings import open_recording
from torchspot.io.tables.stream import RowRecording
from torchspot.recording import Chunk, Recording

if TYPE_CHECKING:
    import cv2

CAMERA = "camera:"


class CameraRecording(Recording):
    """A camera by its number, or a file played at its own pace.

    Each chunk is what arrived since the last. Only the newest `backlog` frames wait for a slow
    reader, and `first_frame` shows the gap.
    """

    def __init__(
        self, source: int | Path | str, *, backlog: int = 32, options: ReadOptions | None = None
    ) -> None:
        self.name, self.backlog = f"{CAMERA}{source}", backlog
        self._source = (
            source if isinstance(source, int) else open_recording(source, options=options)
        )
        self.kind, self.timed = "video", True
        if isinstance(self._source, Recording):
            self._declare(self._source)

    def with_channels(self, names: Sequence[str]) -> Recording:
        camera = copy(self)
        if isinstance(self._source, Recording):
            camera._declare(self._source.with_channels(names))
        return camera

    def _declare(self, source: Recording) -> None:
        self._source, self.kind, self.timed = source, source.kind, source.timed
        self.channels, self.points, self.actors = source.channels, source.points, source.actors

    def chunks(self, max_side: int | None = None) -> Iterator[Chunk]:
        source = self._source
        frames = _grab(source, max_side) if isinstance(source, int) else _play(source, max_side)
        with closing(in_background(frames, self.backlog, drop=True)) as batches:
            for batch in batches:
                yield from gather(batch)


def is_live(name: str) -> bool:
    """Return whether `name` is a camera or standard input."""
    return name == "-" or name.startswith(CAMERA)


def open_source(
    name: str, fps: float | None = None, *, options: ReadOptions | None = None
) -> Recording:
    """Open `camera:NUMBER`, `camera:FILE`, `-` for standard input, or a path."""
    options = with_fps(options, fps)
    if name == "-":
        # Python aborts at exit if a thread is blocked on sys.stdin itself.
        # Noise on a serial line costs only its own row.
        lines = open(  # noqa: SIM115
            sys.stdin.fileno(), encoding="utf-8-sig", errors="replace", newline="", closefd=False
        )
        return RowRecording(lines, options=options)
    if name.startswith(CAMERA):
        source = name.removeprefix(CAMERA) or "0"
        camera = int(source) if re.fullmatch(r"\d{1,4}", source) else source
        return CameraRecording(camera, options=options)
    return open_recording(name, options=options)


def _grab(camera: int, max_side: int | None) -> Generator[Frame, None, None]:
    import cv2

    # Not on the reader's thread: macOS asks for permission only from the main one.
    return _captured(cv2.VideoCapture(camera), camera, max_side)


def _captured(
    capture: "cv2.VideoCapture", camera: int, max_side: int | None
) -> Generator[Frame, None, None]:
    from torchspot.io.video.images import to_rgb

    try:
        working, image = capture.read()
        if not working:
            raise InputError(
                f"{CAMERA}{camera} gives no picture. Check that it is connected, allowed and "
                "not in use, or try another number."
            )
        size = fitted_size(image.shape[1], image.shape[0], max_side)
        start, seconds = time.perf_counter(), 0.0
        for number in count():
            yield Frame(number, seconds, to_rgb(image, size))
            working, image = capture.read()
            seconds = time.perf_counter() - start
            if not working:
                raise DamagedRecordingError(
                    f"{CAMERA}{camera} stopped at {seconds:.2f} s. Check its connection."
                )
    finally:
        capture.release()


def _play(recording: Recording, max_side: int | None) -> Generator[Frame, None, None]:
    start = None
    for frames, times, first in recording.chunks(max_side):
        if times is None:
            raise untimed(recording.name)
        start = start or time.perf_counter()
        for number, seconds, values in zip(count(first), times, frames.numpy()):
            time.sleep(max(0, start + seconds - time.perf_counter()))
            yield Frame(number, seconds, values)
