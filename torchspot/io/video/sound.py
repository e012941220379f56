"""The sound of a video, sample by sample on the clock of its frames."""

from collections.abc import Iterator
from contextlib import suppress

import av
import numpy as np

RATE = 48_000
JITTER = RATE // 50
"""Containers round timestamps, so a piece this near to the last one's end follows on from it."""


class Sound:
    """Reads a stream forwards as stereo at `RATE`, with silence wherever it has no samples."""

    def __init__(self, packets: Iterator[av.Packet], stream: av.AudioStream, origin_s: float):
        self._pieces = _placed(_resampled(packets, stream), origin_s)
        self._piece = next(self._pieces, None)

    def read(self, start: int, stop: int) -> np.ndarray:
        """Return `(2, stop - start)` samples, counted from the origin. No call may go back."""
        samples = np.zeros((2, stop - start), np.float32)
        while self._piece is not None:
            position, piece = self._piece
            first, end = max(start, position), min(stop, position + piece.shape[1])
            if first < end:
                samples[:, first - start : end - start] = piece[
                    :, first - position : end - position
                ]
            if position + piece.shape[1] > stop:
                break
            self._piece = next(self._pieces, None)
        return samples


def _placed(frames: Iterator[av.AudioFrame], origin_s: float) -> Iterator[tuple[int, np.ndarray]]:
    expected = None
    for frame in frames:
        position = expected or 0 if frame.time is None else round((frame.time - origin_s) * RATE)
        if expected is not None and abs(position - expected) < JITTER:
            position = expected
        yield position, frame.to_ndarray()
        expected = position + frame.samples


def _resampled(packets: Iterator[av.Packet], stream: av.AudioStream) -> Iterator[av.AudioFrame]:
    resampler, form = av.AudioResampler(), None
    with suppress(av.FFmpegError):  # The frames' reader names damage to the container.
        for packet in packets:
            with suppress(av.FFmpegError):
                for frame in stream.decode(packet):
                    # A broadcast can change its channels midway, which no resampler takes.
                    if form != (form := (frame.format.name, frame.layout.name, frame.rate)):
                        resampler = av.AudioResampler("fltp", "stereo", RATE)
                    yield from resampler.resample(frame)
