"""Small views of a recording, for the report."""

from base64 import b64encode
from collections.abc import Collection
from itertools import takewhile

import cv2
import numpy as np

from torchspot.pipeline.inspection import Inspection
from torchspot.report.images import frames_through, pictures, readable
from torchspot.report.style import curve_name

Span = tuple[int, int]

SIDE, STRIP = 112, 3
MOST_CHANNELS, MOST_POINTS, SPAN_POINTS = 6, 4000, 64
LINES = [(0, 114, 178), (230, 159, 0), (0, 158, 115), (204, 121, 167), (86, 180, 233), (0, 0, 0)]


def image_thumbnails(inspection: Inspection, spans: Collection[Span]) -> dict[Span, str]:
    """Return an early, the middle and a late frame of each span, as a data URL."""
    wanted = {span: _readable_through(inspection, span, STRIP + 2)[1:-1] for span in spans}
    numbers = {number for row in wanted.values() for number in row}
    frames = pictures(inspection.recording, inspection.fps, SIDE)
    last = max(numbers, default=-1)
    read = takewhile(lambda picture: picture.number <= last, frames)
    images = {number: image for number, _, image in read if number in numbers}
    return {span: _data_url(np.hstack([images[n] for n in row])) for span, row in wanted.items()}


class SignalSample:
    """The most varied channels, from 0 to 1: evenly over a recording, and closely in `spans`."""

    def __init__(self, inspection: Inspection, spans: Collection[Span]) -> None:
        self._spans = {span: _readable_through(inspection, span, SPAN_POINTS) for span in spans}
        self._even = np.unique(
            _readable_through(inspection, (0, inspection.frames[-1]), MOST_POINTS)
        )
        self._numbers = np.unique(np.concatenate([self._even, *self._spans.values()]))
        self._times = np.interp(self._even, inspection.frames, inspection.times)
        recording = inspection.recording
        values = np.concatenate(
            [
                frames.flatten(1).float().numpy()[np.isin(numbers, self._numbers)]
                for frames, _, numbers in readable(recording, inspection.fps)
            ]
        )
        known = np.ma.masked_invalid(values)
        chosen = np.sort(np.argsort(-known.std(0).filled(0), kind="stable")[:MOST_CHANNELS])
        known = known[:, chosen]
        self._values = ((known - known.min(0)) / known.ptp(0).clip(1e-30)).filled(0)
        names = [
            curve_name(name, actor)
            for actor in recording.actors or [None]
            for name in recording.channels or ()
        ]
        named = len(names) == values.shape[1]
        self._names = [names[n] if named else f"channel {n + 1}" for n in chosen]

    def curves(self) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        """Return each channel's times and values."""
        columns = zip(self._names, self._at(self._even).T, strict=True)
        return {name: (self._times, values) for name, values in columns}

    def thumbnails(self) -> dict[Span, str]:
        """Return a plot of each span, as a data URL."""
        return {span: _data_url(_plot(self._at(row))) for span, row in self._spans.items()}

    def _at(self, numbers: np.ndarray) -> np.ndarray:
        return self._values[self._numbers.searchsorted(numbers)]


def _readable_through(inspection: Inspection, span: Span, count: int) -> np.ndarray:
    """Return `count` readable frames through a span."""
    places = frames_through(*span, count, inspection.fps)
    return inspection.frames.take(inspection.frames.searchsorted(places), mode="clip")


def _plot(values: np.ndarray) -> np.ndarray:
    image = np.full((84, STRIP * SIDE, 3), 255, np.uint8)
    x = np.linspace(0, image.shape[1] - 1, len(values))
    for column, colour in zip(values.T, LINES, strict=False):
        line = np.stack([x, 81 - 78 * column], 1).astype(np.int32)
        cv2.polylines(image, [line], False, colour, 1, cv2.LINE_AA)
    return image


def _data_url(image: np.ndarray) -> str:
    _, data = cv2.imencode(".jpg", image[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 80])
    return "data:image/jpeg;base64," + b64encode(data.tobytes()).decode()
