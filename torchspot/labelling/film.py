"""Any frames of a video as pictures that a browser can show, whatever the video's format."""

import struct
from collections.abc import Iterator
from contextlib import suppress
from threading import Lock

import numpy as np

from torchspot.errors import DamagedRecordingError
from torchspot.io.video.images import ImageRecording
from torchspot.io.video.reader import VideoRecording
from torchspot.recording import ArrayRecording, Recording
from torchspot.report.images import jpeg, pictures
from torchspot.tracking.footage import Footage

SIDE = 1280

READ_ON = 32
"""Up to this many frames ahead, reading on costs less than seeking."""


class Film:
    """Keeps its place in the video, since the frames after the last are usually wanted next."""

    def __init__(self, recording: Recording) -> None:
        self._video = recording.video if isinstance(recording, Footage) else recording
        self._lock = Lock()
        self._images: Iterator[tuple[int, np.ndarray]] = iter(())
        self._next: tuple[int, np.ndarray] | None = None

    def jpegs(self, first: int, stop: int) -> bytes:
        """Return each frame's JPEG after its size in four bytes. One that is lost has none."""
        found = dict.fromkeys(range(first, stop), b"")
        with self._lock:
            if not (self._next and 0 <= first - self._next[0] <= READ_ON):
                self._images = self._from(first)
                self._next = next(self._images, None)
            while self._next and self._next[0] < stop:
                number, image = self._next
                if number >= first:
                    found[number] = jpeg(image)
                self._next = next(self._images, None)
        return b"".join(struct.pack("<I", len(data)) + data for data in found.values())

    def _from(self, first: int) -> Iterator[tuple[int, np.ndarray]]:
        video, skipped = self._video, 0
        if isinstance(video, VideoRecording | ImageRecording):
            with suppress(DamagedRecordingError):
                yield from ((number, image) for number, _, image in video.frames_from(first, SIDE))
            return
        if isinstance(video, ArrayRecording):
            video, skipped = ArrayRecording(video.frames[first:]), first
        side = min(SIDE, max(video.frame_shape() or [SIDE]))
        yield from ((skipped + number, image) for number, _, image in pictures(video, 1, side))
